"""Another computer's clock, from the times of questions and answers."""

from collections import deque

import numpy as np

from sim2real_ros.metrics.records.timing import ClockRecord
from sim2real_ros.robot.time import SECOND

_KEPT_SECONDS = 120
_SECONDS_FOR_DRIFT = 4


class ClockSync:
    """It takes the way there to be as long as the way back; half of any difference goes into the offset."""

    def __init__(self) -> None:
        # The quickest exchange of each second, which waited least: its middle, round trip and offset.
        self._best: deque[tuple[int, int, int]] = deque(maxlen=_KEPT_SECONDS)
        self._origin = self._offset = 0
        self._drift: float | None = None

    @property
    def known(self) -> bool:
        return bool(self._best)

    def add(self, asked: int, heard: int, answered: int, returned: int) -> None:
        """`asked` and `returned` are on our clock, the other two on theirs."""
        middle, trip = (asked + returned) // 2, returned - asked - (answered - heard)
        exchange = middle, trip, (heard - asked + answered - returned) // 2
        if (
            self._best
            and abs(exchange[2] - self.offset_at(exchange[0]))
            > SECOND // 10 + exchange[1] + self._best[-1][1]
        ):
            # No delay explains that, so one of the clocks was set.
            self._best.clear()
        if not self._best or exchange[0] // SECOND != self._best[-1][0] // SECOND:
            self._best.append(exchange)
        elif exchange[1] < self._best[-1][1]:
            self._best[-1] = exchange
        else:
            return
        self._fit()

    def _fit(self) -> None:
        self._origin, _, self._offset = min(self._best, key=lambda each: each[1])
        self._drift = None
        if len(self._best) >= _SECONDS_FOR_DRIFT:
            rows = [(time - self._origin, trip, offset - self._offset) for time, trip, offset in self._best]
            times, trips, offsets = np.array(rows, float).T
            slope, intercept = np.polyfit(times / SECOND, offsets, 1, w=1 / np.maximum(trips, 1e3))
            self._drift, self._offset = float(slope) / SECOND, self._offset + round(intercept)

    def offset_at(self, time: int) -> int:
        """Their clock less ours."""
        return self._offset + round((self._drift or 0.0) * (time - self._origin))

    def record(self) -> ClockRecord:
        return ClockRecord(self.offset_at(self._best[-1][0]) / SECOND if self._best else None, self._drift)
