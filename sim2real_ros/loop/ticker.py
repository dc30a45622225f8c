"""Which observations start a tick in wall time.

Every node applies the same rule to the same stamps, so they agree without talking to each other.
"""

from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot.samples import Sample


class Ticker:
    def __init__(self, hub: SensorHub, pace: str, period: int) -> None:
        self._hub = hub
        self._pace = pace
        self._period = period
        self._last = 0
        self._pending: int | None = None
        # When the pacing sample of the latest tick arrived.
        self.observed_at = 0

    def add(self, sensor: str, sample: Sample, now: int) -> None:
        stream = self._hub.add(sensor, sample, now)
        if stream is None or sensor != self._pace:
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

    def wake_at(self) -> int | None:
        return None if self._pending is None else self.observed_at + self._period // 4

    def due(self, now: int) -> int | None:
        """The stamp of a tick, once its other sensors are in or have had a quarter period to come."""
        stamp = self._pending
        if stamp is None or (now < self.observed_at + self._period // 4 and self._hub.awaits(stamp, now)):
            return None
        self._pending = None
        return stamp
