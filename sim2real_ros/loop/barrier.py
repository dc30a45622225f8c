"""Collects the inputs of lockstep ticks, which arrive on several topics in any order."""

from collections.abc import Iterable
from typing import Any

from sim2real_ros.robot.commands import Applied, Proposal
from sim2real_ros.robot.samples import Sample

APPLIED = "applied"
# Processes start slowly on a busy machine, so the first tick is given this many time-outs.
_FIRST_TICK_FACTOR = 6
_MAX_OPEN_TICKS = 16


class Barrier:
    def __init__(self, needed: Iterable[str], runners: Iterable[str] = (), hang_timeout: int = 0) -> None:
        """`runners` are needed too, until they have kept everything else waiting for `hang_timeout`."""
        self._needed = frozenset(needed)
        self._runners = set(runners)
        self._hang_timeout = hang_timeout
        self._patience = hang_timeout * _FIRST_TICK_FACTOR
        self._ticks: dict[int, dict[str, Any]] = {}
        self._opened: dict[int, int] = {}
        self._last = 0
        self.dropped: list[str] = []

    def put(self, key: str, stamp: int, item: Any, now: int) -> None:
        if stamp <= self._last or key in self.dropped:
            return
        self._ticks.setdefault(stamp, {})[key] = item
        self._opened.setdefault(stamp, now)
        if len(self._ticks) > _MAX_OPEN_TICKS:
            self._discard_through(min(self._ticks))

    def collect(self, key: str, item: Sample | Proposal | Applied, now: int) -> None:
        self.put(key, item.stamp, item, now)

    def _discard_through(self, stamp: int) -> None:
        for old in [each for each in self._ticks if each <= stamp]:
            del self._ticks[old], self._opened[old]

    def take(self, now: int) -> tuple[int, dict[str, Any]] | None:
        """The earliest tick that has all its inputs."""
        for stamp, items in sorted(self._ticks.items()):
            if not self._needed <= items.keys():
                continue
            if silent := self._runners - items.keys():
                if now - self._opened[stamp] < self._patience:
                    continue
                self._runners -= silent
                self.dropped += sorted(silent)
            self._last, self._patience = stamp, self._hang_timeout
            self._discard_through(stamp)
            return stamp, items
        return None
