"""Which observations start a tick in wall time.

Every node applies the same rule to the same stamps, so they agree without talking to each other.
"""

from collections import deque

from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.time import SECOND

# A node gets ready for a tick this long before it.
_EARLY = 3 * SECOND // 2000
# For so many ticks after one came sooner than that, no sample is slept through.
_WARY_TICKS = 25


class Ticker:
    def __init__(self, hub: SensorHub, pace: str, period: int) -> None:
        self._hub = hub
        self._pace = pace
        self._period = period
        self._last = 0
        self._pending: int | None = None
        # When the pacing sample of the latest tick arrived.
        self.observed_at = 0
        # In steady time: shortly before the next tick, and the same if a fast sensor can be ignored so long.
        self.expected = self.quiet_until = self._wary = 0
        # Arrival less stamp, of the last ticks.
        self._transits: deque[int] = deque(maxlen=8)

    def add(self, sensor: str, sample: Sample, now: int) -> None:
        stream = self._hub.add(sensor, sample, now)
        if stream is None or sensor != self._pace or not self._hub.leads(stream, self._period, now):
            return
        stamp, period = stream.stamp, self._period
        since = stamp - self._last
        if -stream.timeout <= since <= 0:
            return
        # A faster sensor ticks once per slot of the clock; one at our rate or slower, every time.
        slow = stream.gap >= 0.9 * period
        if abs(since) >= period // 4 if slow else stamp // period != self._last // period:
            self._pending = self._last = stamp
            self.observed_at = now
            self._expect(stamp + int(stream.gap) if slow else (stamp // period + 1) * period, stamp, now)
            # An unstamped sample would get its stamp only when it is read.
            self.quiet_until = (
                self.expected if sample.stamp and stream.gap and not (slow or self._wary) else 0
            )

    def _expect(self, next_stamp: int, stamp: int, now: int) -> None:
        """A fast clock, or samples that come in bursts, defeat the forecast."""
        self._wary = _WARY_TICKS if now < self.expected else max(self._wary - 1, 0)
        self._transits.append(now - stamp)
        self.expected = next_stamp + min(self._transits) - _EARLY

    def answered_by(self, stamp: int) -> bool:
        """Whether a command with this stamp is that of the tick which is still to come here."""
        return self._pending is not None and abs(stamp - self._pending) <= self._period // 2

    def wake_at(self) -> int | None:
        return None if self._pending is None else self.observed_at + self._period // 4

    def due(self, now: int) -> int | None:
        """The stamp of a tick, once its other sensors are in or have had a quarter period to come."""
        stamp = self._pending
        if stamp is None or (now < self.observed_at + self._period // 4 and self._hub.awaits(stamp, now)):
            return None
        self._pending = None
        return stamp
