"""A signal's value when several publishers send it: each is kept apart, and the worst decides.

rclpy does not say who sent a message. DDS numbers each publisher's messages, so that tells them apart.
"""

import math
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple

from sim2real_ros.robot.time import SECOND

MAX_SOURCES = 1000
_LOST_IN_A_ROW = 4
# Stored messages come within this of each other.
_REPLAY = SECOND // 10
# In time-outs: how long a press holds where its publisher's release cannot be told from another's.
_MIXED_PATIENCE = 10


class Origin(NamedTuple):
    # Subscription 0 hears every publisher. Further ones match their QoS, and so get what was stored or lost.
    subscription: int = 0
    # None where the RMW has no sequence numbers.
    sequence: int | None = None
    publishers: int = 1
    # The frame_id of a thermometer or a battery.
    label: str = ""
    # The subscription is also sent what was published before it began.
    durable: bool = False


@dataclass(slots=True, eq=False)
class _Source:
    raised: bool
    sequence: int
    first_heard: int
    heard: int
    # Since when it has repeated its present value without a gap.
    steady_since: int
    # It has repeated that all is well, so its silence means something.
    is_heartbeat: bool = False
    # What released it may have been the stored message of a publisher that is otherwise unheard.
    in_doubt: bool = False


class Switch:
    """A Bool. It is `raised` by the value that takes authority away."""

    def __init__(self, timeout: int) -> None:
        self._timeout = timeout
        self._sources: defaultdict[int, list[_Source]] = defaultdict(list)
        self._raised_until = -math.inf
        self.published = False
        # How many publishers there are that cannot be told apart, as on Cyclone DDS.
        self.mixed = 0

    def hear(self, raised: bool, now: int, origin: Origin) -> None:
        sources = self._sources[origin.subscription]
        source = self._sender(sources, raised, origin) or self._admit(sources, raised, now, origin)
        stored = origin.durable and len(sources) < origin.publishers and now - source.first_heard < _REPLAY
        source.in_doubt = stored and (source.raised or source.in_doubt)
        if origin.subscription == 0:
            self.mixed = origin.publishers if origin.sequence is None and origin.publishers > 1 else 0
        if raised != source.raised or self._silent(source, now):
            source.steady_since = now
        source.raised, source.sequence, source.heard = raised, origin.sequence or 0, now
        self.published = True
        # Lost messages can mix two publishers up. A repeated press holds all the same.
        if raised and origin.publishers > 1:
            self._raised_until = now + self._timeout * (_MIXED_PATIENCE if self.mixed else 1)
        if self._repeats(source):
            source.is_heartbeat |= not raised
            self._succeed(sources, source, now)

    def _silent(self, source: _Source, now: int) -> bool:
        return now - source.heard > self._timeout

    def _repeats(self, source: _Source) -> bool:
        return source.heard - source.steady_since >= self._timeout

    @staticmethod
    def _sender(sources: list[_Source], raised: bool, origin: Origin) -> _Source | None:
        if (sequence := origin.sequence) is None:
            return next(iter(sources), None)
        # After a gap in the numbers it may be a publisher that was not heard before, unless all have been.
        all_heard = len(sources) >= origin.publishers
        fitting = (
            source
            for source in sources
            if (gap := sequence - source.sequence) > 0
            and (all_heard or gap <= (_LOST_IN_A_ROW if source.raised == raised else 1))
        )
        # Of two that it fits, it is the released one's, so that no press is merged or undone. Unless one of
        # them has left.
        left = len(sources) > origin.publishers and not raised
        return min(fitting, key=lambda e: (-e.sequence, e.raised != left, e.heard), default=None)

    def _admit(self, sources: list[_Source], raised: bool, now: int, origin: Origin) -> _Source:
        """A publisher's last word outlives it, until a new one takes its place."""
        alone = origin.publishers <= 1
        quiet = [e for e in sources if alone or (self._silent(e, now) and not e.is_heartbeat)]
        # With one publisher left, one other source can be its former self. Two were two.
        if alone and len(sources) > 1:
            quiet = [each for each in quiet if not each.is_heartbeat]
        gone = max(len(sources) + 1 - origin.publishers, 0)
        for source in sorted(quiet, key=lambda each: (each.raised, each.heard))[:gone]:
            sources.remove(source)
        sources.append(_Source(raised, 0, now, now, now))
        for source in sources if len(sources) >= origin.publishers else ():
            source.in_doubt = False
        return sources[-1]

    def _succeed(self, sources: list[_Source], source: _Source, now: int) -> None:
        """A heartbeat that began after another had ended is that one, restarted."""
        for other in sources:
            repeated = other.is_heartbeat or self._repeats(other)
            if repeated and other.heard <= source.first_heard and self._silent(other, now):
                source.first_heard = other.first_heard
                sources.remove(other)
                return

    def count_publishers(self, subscription: int, publishers: int) -> None:
        if subscription == 0:
            self.published = publishers > 0
        elif not publishers:
            self._sources[subscription].clear()

    def raised(self, now: int) -> bool:
        sources = (source for each in self._sources.values() for source in each)
        return now <= self._raised_until or any(source.raised or source.in_doubt for source in sources)

    def heard(self) -> bool:
        return any(self._sources.values())

    def live(self, now: int) -> int:
        return sum(not self._silent(source, now) for source in self._sources[0]) * (self.mixed or 1)

    def lost(self, now: int) -> bool:
        """One that a new source followed in time has been restarted, or many of its messages were lost."""
        live = [source.first_heard for source in self._sources[0] if not self._silent(source, now)]
        silent = [e.heard for e in self._sources[0] if e.is_heartbeat and self._silent(e, now)]
        followers = [began for began in live if any(0 <= began - ended <= self._timeout for ended in silent)]
        return len(silent) > len(followers)


class Gauge:
    """A reading of which the highest is the worst, kept by its label."""

    def __init__(self, timeout: int) -> None:
        self._timeout = timeout
        # Falling values with their times: the first that is recent is the highest.
        self._readings: dict[str, deque[tuple[float, int]]] = {}
        self._publishers = Switch(timeout)

    def hear(self, value: float, now: int, origin: Origin) -> None:
        """NaN is as a lost message."""
        if origin.label not in self._readings and len(self._readings) >= MAX_SOURCES:
            return
        readings = self._readings.setdefault(origin.label, deque())
        if math.isnan(value):
            return
        self._publishers.hear(False, now, origin)
        # Publishers that share a label cannot be told apart, so each reading then stands for its whole time.
        while readings and (origin.publishers <= 1 or readings[-1][0] <= value):
            readings.pop()
        readings.append((value, now))
        while now - readings[0][1] > self._timeout:
            readings.popleft()

    def readings(self, now: int) -> dict[str, float]:
        """NaN for a label or a publisher that has gone silent, and if there is none."""
        readings = {
            label: next((value for value, heard in each if now - heard <= self._timeout), math.nan)
            for label, each in self._readings.items()
        }
        return readings | ({"a publisher": math.nan} if self._publishers.lost(now) else {}) or {"": math.nan}
