"""Whether a sensor's stamps run faster than any real clock does."""

from sim2real_ros.robot.time import SECOND

# For a queue that was full at the start, and for a crystal that is off.
_HEAD_START, _TOLERANCE = 2 * SECOND, 1.1


class StampPace:
    def __init__(self) -> None:
        self._first_arrival: int | None = None
        self._last = self._stamped = 0

    def outruns(self, stamp: int, arrival: int) -> bool:
        """`arrival` is on the steady clock. A jump of the stamps, as when NTP sets a clock, is left out."""
        if self._first_arrival is None:
            self._first_arrival = arrival
        elif 0 <= stamp - self._last <= SECOND // 2:
            self._stamped += stamp - self._last
        self._last = stamp
        return self._stamped > _TOLERANCE * (arrival - self._first_arrival) + _HEAD_START
