"""msgpack with arrays in it, as each protocol spells them. Only numbers are read: nothing is unpickled."""

import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.extras import library

# Of a server's answer.
MAX_BYTES = 2**22
_LONGEST = 2**17


def _numbers(data: bytes, kind: Any, shape: Any) -> NDArray[Any]:
    if not isinstance(kind, str | np.dtype) or np.dtype(kind).kind not in "biuf":
        raise ValueError("an array is not one of numbers")
    if not all(isinstance(each, int) and each >= 0 for each in shape):
        raise ValueError("an array has no valid shape")
    if math.prod(shape) * np.dtype(kind).itemsize != len(data):
        raise ValueError("an array's size is not that of its shape")
    return np.frombuffer(data, kind).reshape(shape)


def _from_npy(data: bytes) -> NDArray[Any]:
    """`np.load` would set aside all the memory that the header claims."""
    file, form = io.BytesIO(data), np.lib.format
    read = form.read_array_header_1_0 if form.read_magic(file) == (1, 0) else form.read_array_header_2_0
    shape, by_columns, kind = read(file)
    return _numbers(file.read(), kind, shape[::-1]).T if by_columns else _numbers(file.read(), kind, shape)


def _decoded(entry: dict[Any, Any]) -> Any:
    if b"__ndarray__" in entry:
        return _numbers(entry[b"data"], entry[b"dtype"], entry[b"shape"])
    if b"__npgeneric__" in entry:
        return entry[b"data"]
    if b"nd" in entry:
        return _numbers(entry[b"data"], entry[b"type"], entry.get(b"shape", ()))
    return _from_npy(entry["as_npy"]) if "__ndarray_class__" in entry else entry


def unpacked(data: bytes) -> Any:
    """Raises ValueError."""
    msgpack, limits = library("msgpack", "serve"), {"max_array_len": _LONGEST, "max_map_len": _LONGEST}
    try:
        return msgpack.unpackb(data, object_hook=_decoded, strict_map_key=False, **limits)
    except Exception as error:
        raise ValueError(str(error) or type(error).__name__) from error


def _encoded(array: NDArray[Any], protocol: str) -> dict[Any, Any]:
    if protocol == "openpi":
        return {
            b"__ndarray__": True,
            b"data": array.tobytes(),
            b"dtype": array.dtype.str,
            b"shape": array.shape,
        }
    if protocol == "gr00t":
        return {
            b"nd": True,
            b"type": array.dtype.str,
            b"kind": b"",
            b"shape": array.shape,
            b"data": array.tobytes(),
        }
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return {"__ndarray_class__": True, "as_npy": file.getvalue()}


def packed(value: Any, protocol: str) -> bytes:
    return bytes(library("msgpack", "serve").packb(value, default=lambda array: _encoded(array, protocol)))
