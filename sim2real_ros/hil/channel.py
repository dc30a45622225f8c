"""Frames over a link, and what they tell of it."""

import math
from collections import deque

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from sim2real_ros.hil import frames
from sim2real_ros.hil.frames import Frame
from sim2real_ros.hil.links import Link
from sim2real_ros.metrics.records.timing import DeviceRecord
from sim2real_ros.metrics.timing.histogram import Histogram
from sim2real_ros.robot.time import SECOND

_MICROSECOND = 1000
_WRAP = 2**32
# A frame further out of order than this is from a device that has started again.
_WINDOW = 64
_LONGEST_GAP = 2**16


class Channel:
    """`now` is steady time in nanoseconds."""

    def __init__(self, link: Link, flags: int = 0) -> None:
        self.link, self._flags = link, flags
        self._parser = frames.Parser()
        self._sequence = 0
        self._newest: Frame | None = None
        self._newest_at = 0
        self._missing: deque[int] = deque(maxlen=_WINDOW)
        self._round_trip = Histogram()
        self._counts = DeviceRecord(link.url)
        self._seen_flags = 0
        self._hottest, self._lowest_voltage = -math.inf, math.inf

    def send(self, kind: int, values: ArrayLike, now: int, flags: int = 0) -> int:
        """Returns the frame's time, which an answer will echo."""
        echo, held = (self._newest.sent, (now - self._newest_at) // _MICROSECOND) if self._newest else (0, 0)
        self._sequence, sent = (self._sequence + 1) % _WRAP, now // _MICROSECOND
        held, floats = min(held, _WRAP - 1), np.asarray(values, np.float32)
        frame = Frame(kind, flags | self._flags, self._sequence, sent, echo, held, floats)
        self.link.write(frames.encode(frame), now)
        return sent

    def receive(self, now: int) -> list[Frame]:
        """Without those that a newer one has overtaken."""
        return [frame for frame in self._parser.feed(self.link.read(now)) if self._is_news(frame, now)]

    def _is_news(self, frame: Frame, now: int) -> bool:
        counts, newest = self._counts, self._newest
        ahead = (frame.sequence - newest.sequence) % _WRAP if newest else 1
        if (ahead == 0 or ahead > _WRAP - _WINDOW) and now - self._newest_at < SECOND // 2:
            if frame.sequence in self._missing:
                self._missing.remove(frame.sequence)
                counts.received += 1
                counts.lost -= 1
                counts.reordered += 1
            return False
        if 0 < ahead <= _LONGEST_GAP:
            counts.lost += ahead - 1
            skipped = range(min(ahead - 1, _WINDOW), 0, -1)
            self._missing.extend((frame.sequence - back) % _WRAP for back in skipped)
        else:
            counts.restarts += 1
        counts.received += 1
        if frame.echo and (newest is None or frame.echo != newest.echo):
            self._time(now - (frame.echo + frame.held) * _MICROSECOND)
        self._newest, self._newest_at = frame, now
        self._seen_flags |= frame.flags
        if frame.kind == frames.STATUS and len(frame.values) >= 2:
            temperature, voltage = frame.values[:2].tolist()
            self._hottest = max(self._hottest, temperature)
            self._lowest_voltage = min(self._lowest_voltage, voltage)
        return True

    def _time(self, round_trip: int) -> None:
        if 0 <= round_trip < 60 * SECOND:
            self._round_trip.add(round_trip)

    def record(self) -> DeviceRecord:
        counts = self._counts
        return msgspec.structs.replace(
            counts,
            emulated=bool(self._seen_flags & frames.EMULATED) or self.link.stays_on_this_computer,
            round_trip=self._round_trip.summary(),
            loss=counts.lost / (counts.lost + counts.received) if counts.received else None,
            corrupt=self._parser.corrupt,
            other_version=self._parser.other_version,
            reconnections=max(self.link.connections - 1, 0),
            error=self.link.error,
            throttled=bool(self._seen_flags & frames.THROTTLED),
            temperature=self._hottest if math.isfinite(self._hottest) else None,
            voltage=self._lowest_voltage if math.isfinite(self._lowest_voltage) else None,
        )
