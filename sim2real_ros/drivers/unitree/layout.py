"""A fixed-size Unitree message in its two forms: the C struct that the CRC covers, and CDR on the wire.

They differ in padding only, so each is a gather of the other's bytes. That takes microseconds, where the
serializer of `cyclonedds` takes a good part of the 2 ms between two frames.
"""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from sim2real_ros.wire.cdr import LITTLE_ENDIAN, Malformed

# One message, as a numpy array of no dimension with the struct's fields.
Message = Any
# For describing a type to DDS. A message that has one of these has no `Layout`.
TEXT, BYTES = np.dtype("U1"), np.dtype("S1")
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def crc32(data: bytes) -> int:
    """Polynomial 0x04C11DB7 from 0xFFFFFFFF, over little-endian words, highest bit first.

    zlib has the same polynomial with every bit mirrored, and inverts its result.
    """
    mirrored = np.frombuffer(data, "<u4").byteswap().tobytes().translate(_MIRRORED)
    return int.from_bytes((zlib.crc32(mirrored) ^ 0xFFFFFFFF).to_bytes(4, "little").translate(_MIRRORED))


def struct_of(name: str, *fields: Any) -> Any:
    """`name` is as in unitree_go/MotorCmd. A field's type is numpy's, another struct, `TEXT` or `BYTES`."""
    return np.dtype(list(fields), align=True, metadata={"name": name.replace("/", "::msg::dds_::") + "_"})


def type_name(struct: Any) -> str:
    return str(struct.metadata["name"])


def _scalars(kind: Any, offset: int = 0) -> Iterator[tuple[int, int]]:
    """The offset and size of each number in the struct."""
    if kind.names:
        for name in kind.names:
            yield from _scalars(kind[name], offset + kind.fields[name][1])
    elif kind.subdtype:
        for start in range(offset, offset + kind.itemsize, kind.base.itemsize):
            yield from _scalars(kind.base, start)
    else:
        yield offset, kind.itemsize


class Layout:
    def __init__(self, name: str, *fields: Any) -> None:
        self.struct = struct_of(name, *fields)
        self.type_name = type_name(self.struct)
        self.size: int = self.struct.itemsize
        in_struct: list[int] = []
        on_wire: list[int] = []
        end = 0
        for offset, size in _scalars(self.struct):
            start = end + -end % size
            end = start + size
            in_struct += range(offset, offset + size)
            on_wire += range(4 + start, 4 + end)
        self._in_struct, self._on_wire, self._wire_size = np.array(in_struct), np.array(on_wire), 4 + end

    def blank(self) -> Message:
        return np.zeros(self.size, np.uint8).view(self.struct).reshape(())

    def _bytes_of(self, message: Message) -> Any:
        """With its padding, which a copy of the struct would not keep."""
        return message.reshape(1).view(np.uint8)

    def crc(self, message: Message) -> int:
        """Of all but the last word, which is where it goes."""
        return crc32(self._bytes_of(message)[:-4].tobytes())

    def write(self, message: Message) -> bytes:
        data = np.zeros(self._wire_size, np.uint8)
        data[self._on_wire] = self._bytes_of(message)[self._in_struct]
        return LITTLE_ENDIAN + data[4:].tobytes()

    def sealed(self, message: Message) -> bytes:
        message["crc"] = self.crc(message)
        return self.write(message)

    def read(self, data: bytes) -> Message:
        # DDS may pad to a whole word. More than that is another message under the same name.
        if data[:2] != LITTLE_ENDIAN[:2] or not 0 <= len(data) - self._wire_size < 4:
            raise Malformed(f"{len(data)} bytes are no little-endian {self.type_name} of {self._wire_size}")
        message = self.blank()
        self._bytes_of(message)[self._in_struct] = np.frombuffer(data, np.uint8)[self._on_wire]
        return message
