"""Percentiles of durations in bounded memory."""

import math
from collections.abc import Iterator

from sim2real_ros.metrics.records.timing import Percentiles
from sim2real_ros.robot.time import SECOND

# Bins grow by 2%, so a percentile is within 1%, and a day's range of values needs 1,300 of them.
_LOG_GROWTH = math.log(1.02)
_SMALLEST = 1000


class Histogram:
    """Takes nanoseconds and reports seconds."""

    def __init__(self) -> None:
        self.count = 0
        self._bins: dict[int, int] = {}
        self._least = math.inf
        self._most = 0.0

    def add(self, duration: float) -> None:
        index = int(math.log(duration / _SMALLEST) / _LOG_GROWTH) if duration >= _SMALLEST else -1
        self._bins[index] = self._bins.get(index, 0) + 1
        self.count += 1
        self._least = min(self._least, max(duration, 0))
        self._most = max(self._most, duration)

    def bins(self) -> Iterator[tuple[float, int]]:
        """The middle of each bin in nanoseconds with its count, smallest first."""
        for index in sorted(self._bins):
            middle = _SMALLEST * math.exp((index + 0.5) * _LOG_GROWTH) if index >= 0 else 0.0
            yield min(max(middle, self._least), self._most), self._bins[index]

    def quantile(self, share: float) -> float:
        """In nanoseconds; NaN with no samples."""
        left = max(1, math.ceil(share * self.count))
        for middle, count in self.bins():
            left -= count
            if left <= 0:
                return middle
        return math.nan

    def summary(self) -> Percentiles | None:
        if not self.count:
            return None
        p50, p95, p99 = (self.quantile(share) / SECOND for share in (0.5, 0.95, 0.99))
        return Percentiles(p50, p95, p99, self._most / SECOND)
