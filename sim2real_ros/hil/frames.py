"""The frame that devices speak. docs/hil.md describes it, and firmware/s2r_frame.h is the same in C."""

import struct
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

VERSION = 1
STATE, COMMAND, STATUS, MODE = 1, 2, 3, 4
EMULATED, IN_CONTROL, THROTTLED = 1, 2, 4
MAX_VALUES = 1280
_HEADER = struct.Struct("<BBBxIQQI")
_CRC = struct.Struct("<I")
_LONGEST = _HEADER.size + 4 * MAX_VALUES + _CRC.size
_LONGEST_STUFFED = _LONGEST + _LONGEST // 254 + 1
_FULL_RUN = 254


class Frame(NamedTuple):
    kind: int
    flags: int
    sequence: int
    # Microseconds: the sender's clock; `sent` of the last frame that it received; how long ago that came.
    sent: int
    echo: int
    held: int
    values: NDArray[np.float32]


def _stuffed(data: bytes) -> bytes:
    """Consistent overhead byte stuffing: no zero is left, so a zero always ends a frame."""
    out = bytearray()
    for run in data.split(b"\0"):
        full = len(run) - len(run) % _FULL_RUN
        for start in range(0, full, _FULL_RUN):
            out += b"\xff" + run[start : start + _FULL_RUN]
        out += bytes([len(run) - full + 1]) + run[full:]
    return bytes(out)


def _unstuffed(data: bytes) -> bytes | None:
    out, at = bytearray(), 0
    while at < len(data):
        code = data[at]
        out += data[at + 1 : at + code]
        at += code
        if code <= _FULL_RUN and at < len(data):
            out.append(0)
    return bytes(out) if at == len(data) else None


def encode(frame: Frame) -> bytes:
    body = _HEADER.pack(VERSION, *frame[:-1]) + np.asarray(frame.values, "<f4").tobytes()
    # The zero in front cuts off whatever noise came before.
    return b"\0" + _stuffed(body + _CRC.pack(zlib.crc32(body))) + b"\0"


class Parser:
    """Takes bytes in any pieces, and holds at most one frame's worth."""

    def __init__(self) -> None:
        self._pending = b""
        self.corrupt = self.other_version = 0

    def feed(self, data: bytes) -> list[Frame]:
        *whole, rest = (self._pending + data).split(b"\0")
        self._pending = rest[: _LONGEST_STUFFED + 1]
        return [frame for stuffed in whole if stuffed and (frame := self._decode(stuffed))]

    def _decode(self, stuffed: bytes) -> Frame | None:
        data = (_unstuffed(stuffed) if len(stuffed) <= _LONGEST_STUFFED else None) or b""
        body = data[: -_CRC.size]
        if (
            not _HEADER.size + _CRC.size <= len(data) <= _LONGEST
            or len(data) % 4
            or data[len(body) :] != _CRC.pack(zlib.crc32(body))
        ):
            self.corrupt += 1
            return None
        version, kind, flags, sequence, sent, echo, held = _HEADER.unpack_from(body)
        if version != VERSION:
            self.other_version += 1
            return None
        return Frame(kind, flags, sequence, sent, echo, held, np.frombuffer(body, "<f4", offset=_HEADER.size))
