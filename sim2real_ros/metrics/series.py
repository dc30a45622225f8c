"""Curves for plots, in bounded memory."""

import math
from collections.abc import Sequence

from sim2real_ros.metrics.records.timing import Curves

MAX_POINTS = 1500


class Series:
    """When full it halves its resolution, keeping the row where the first column peaks."""

    def __init__(self, *columns: str) -> None:
        self._columns = ("stamp", *columns)
        self._rows: list[Sequence[float]] = []
        self._stride = 1
        self._filled = 0

    def add(self, stamp: int, *values: float) -> None:
        row = (stamp, *values)
        if self._filled == 0:
            if len(self._rows) == MAX_POINTS:
                self._rows = list(map(self._peak, self._rows[::2], self._rows[1::2]))
                self._stride *= 2
            self._rows.append(row)
        else:
            self._rows[-1] = self._peak(self._rows[-1], row)
        self._filled = (self._filled + 1) % self._stride

    @staticmethod
    def _peak(first: Sequence[float], second: Sequence[float]) -> Sequence[float]:
        return second if second[1] > first[1] else first

    def record(self) -> Curves:
        return {
            name: [round(row[index], 6) if math.isfinite(row[index]) else None for row in self._rows]
            for index, name in enumerate(self._columns)
        }
