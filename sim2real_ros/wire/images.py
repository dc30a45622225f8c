"""sensor_msgs/Image and CompressedImage. Only the header is read until someone asks for the pixels."""

import io
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.samples import Grey16Sample, ImageSample, PackedImage
from sim2real_ros.wire import cdr
from sim2real_ros.wire.cdr import Unreadable

# A small message can claim a huge picture. This is more than 4K has.
MAX_PIXELS = 4096 * 4096
# The type of a value, channels per pixel, the ones that are kept in order, and their scale.
_ENCODINGS = {
    "rgb8": ("u1", 3, [0, 1, 2], 1 / 255),
    "bgr8": ("u1", 3, [2, 1, 0], 1 / 255),
    "rgba8": ("u1", 4, [0, 1, 2], 1 / 255),
    "bgra8": ("u1", 4, [2, 1, 0], 1 / 255),
    "mono8": ("u1", 1, [0], 1 / 255),
    "8UC1": ("u1", 1, [0], 1 / 255),
    "mono16": ("u2", 1, [0], 1 / 65535),
    "16UC1": ("u2", 1, [0], 0.001),
    "32FC1": ("f4", 1, [0], 1.0),
}
_DEPTHS = ("16UC1", "32FC1")
# What compressedDepth puts before the picture: a kind, and the two constants of inverse depth.
_DEPTH_HEADER, _RVL_SIZE = struct.Struct("<i2f"), struct.Struct("<2I")
Values = NDArray[Any]


def _sample(stamp: int, values: Values, encoding: str) -> ImageSample:
    """`values` are rows x columns x the channels that are kept."""
    pixels = values.astype(np.float32) * np.float32(_ENCODINGS[encoding][3])
    if encoding in _DEPTHS:
        # REP 118 has 0 for "no return" in integers. Many drivers write it in floats too.
        pixels[(pixels <= 0) & (pixels > -np.inf)] = np.nan
    return (Grey16Sample if encoding == "mono16" else ImageSample)(stamp, pixels)


def read_image(data: bytes, image: Any) -> PackedImage:
    if image.encoding not in _ENCODINGS:
        raise Unreadable(f"its encoding is {image.encoding}; publish one of {', '.join(_ENCODINGS)}")
    kind, channels, kept, _ = _ENCODINGS[image.encoding]
    value, stamp = np.dtype((">" if image.is_bigendian else "<") + kind), cdr.read_stamp(data)
    row = image.width * channels * value.itemsize
    if not (image.height and 0 < row <= image.step and len(image.data) == image.height * image.step):
        raise Unreadable("its size does not match its width, height and step")

    def unpack() -> ImageSample:
        rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)[:, :row]
        values = np.ascontiguousarray(rows).view(value).reshape(image.height, image.width, channels)
        return _sample(stamp, values[:, :, kept], image.encoding)

    return PackedImage(stamp, unpack)


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise Unreadable(f"it has {width} x {height} pixels, and 1 to {MAX_PIXELS} can be read")


def _opened(payload: bytes) -> Any:
    # Here, since it is slow to import. `Image.open` would try other decoders too, and warn of large sizes.
    from PIL import JpegImagePlugin, PngImagePlugin

    kinds = {b"\xff\xd8": JpegImagePlugin.JpegImageFile, b"\x89P": PngImagePlugin.PngImageFile}
    if payload[:2] not in kinds:
        raise Unreadable("it holds neither a JPEG nor a PNG; set the publisher's `format` to one of them")
    try:
        picture = kinds[payload[:2]](io.BytesIO(payload))
    except (OSError, SyntaxError, ValueError) as error:
        raise Unreadable(f"its picture is damaged ({error})") from error
    _check_size(*picture.size)
    return picture


def _decoded(picture: Any) -> Values:
    try:
        is_grey = picture.mode.startswith(("I", "L", "1"))
        picture = picture if picture.mode.startswith("I") else picture.convert("L" if is_grey else "RGB")
        return np.atleast_3d(np.asarray(picture))
    except (OSError, SyntaxError, ValueError) as error:
        raise Unreadable(f"its picture is damaged ({error})") from error


def _rvl_numbers(payload: bytes) -> NDArray[np.int64]:
    """Each is groups of three bits, lowest first. A fourth bit says that another group follows."""
    words = np.frombuffer(payload, "<u4", len(payload) // 4).astype(">u4").view(np.uint8)
    nibbles = np.column_stack([words >> 4, words & 15]).ravel()
    ends = np.flatnonzero(nibbles < 8) + 1
    lengths = np.diff(ends, prepend=0)
    if not len(ends) or lengths.max() > 9:
        raise Unreadable("its RVL data is damaged")
    places = np.arange(ends[-1]) - np.repeat(ends - lengths, lengths)
    return np.add.reduceat((nibbles[: ends[-1]] & 7).astype(np.int64) << (3 * places), ends - lengths)


def _rvl(payload: bytes, width: int, height: int) -> Values:
    """Runs of zeros take turns with runs of differences between the pixels that are not zero."""
    numbers, size = _rvl_numbers(payload), width * height
    is_difference, is_known = np.zeros(len(numbers), dtype=bool), np.zeros(size, dtype=bool)
    read = pixel = 0
    while pixel < size:
        zeros, others = numbers[read : read + 2].tolist() if read + 2 <= len(numbers) else (0, 0)
        read, pixel = read + 2 + others, pixel + zeros + others
        if not zeros + others or read > len(numbers) or pixel > size:
            raise Unreadable("its RVL data is damaged")
        is_difference[read - others : read] = is_known[pixel - others : pixel] = True
    zigzag, values = numbers[is_difference], np.zeros(size, dtype=np.uint16)
    values[is_known] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16)
    return values.reshape(height, width, 1)


def _compressed_depth(stamp: int, encoding: str, codec: str, payload: bytes) -> PackedImage:
    if encoding not in (*_DEPTHS, "mono16") or len(payload) < _DEPTH_HEADER.size + _RVL_SIZE.size:
        raise Unreadable(f"it is compressedDepth of `{encoding}`, or is cut off; publish 16UC1 or 32FC1")
    (_, scale, offset), payload = _DEPTH_HEADER.unpack_from(payload), payload[_DEPTH_HEADER.size :]
    decode: Callable[[], Values]
    if "rvl" in codec:
        _check_size(*(size := _RVL_SIZE.unpack_from(payload)))
        decode = partial(_rvl, payload[_RVL_SIZE.size :], *size)
    elif (picture := _opened(payload)).mode.startswith("I"):
        decode = partial(_decoded, picture)
    else:
        raise Unreadable("it is compressedDepth, but its picture is not 16-bit grey")
    if encoding != "32FC1":
        return PackedImage(stamp, lambda: _sample(stamp, decode(), "16UC1"))

    def unpack() -> ImageSample:
        inverse = decode().astype(np.float32)
        depth = np.divide(scale, inverse - offset, out=0 * inverse, where=inverse > max(offset, 0))
        return _sample(stamp, depth, encoding)

    return PackedImage(stamp, unpack)


def read_compressed_image(data: bytes, image: Any) -> PackedImage:
    """`format` is such as `jpeg`, `rgb8; jpeg compressed bgr8` or `16UC1; compressedDepth png`."""
    (source, _, codec), stamp = image.format.partition(";"), cdr.read_stamp(data)
    source, payload = source.strip(), bytes(image.data)
    if "compressedDepth" in image.format:
        return _compressed_depth(stamp, source, codec, payload)
    picture = _opened(payload)
    is_deep = picture.mode.startswith("I")
    if source.startswith(("bayer", "32F")) or (source in ("16UC1", "mono16") and not is_deep):
        raise Unreadable(
            f"`{image.format}` has lost its meaning; publish colour, or depth as compressedDepth"
        )
    encoding = ("16UC1" if source == "16UC1" else "mono16") if is_deep else "rgb8"
    # OpenCV takes whatever it is given for BGR, so a picture that was compressed from RGB is reversed.
    step = -1 if "compressed rgb" in codec else 1
    return PackedImage(stamp, lambda: _sample(stamp, _decoded(picture)[:, :, ::step], encoding))
