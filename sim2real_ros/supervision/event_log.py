"""What happened, and who had authority when."""

from collections import deque
from typing import Any

from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR, START, STOP
from sim2real_ros.robot.time import SECOND

MAX_ENTRIES = 2000


class EventLog:
    def __init__(self) -> None:
        self.source = STOP
        self.count = 0
        self.stops = {CANDIDATE: 0, INCUMBENT: 0}
        self._events: deque[dict[str, Any]] = deque(maxlen=MAX_ENTRIES)
        self._timeline: deque[tuple[int, str]] = deque(maxlen=MAX_ENTRIES)
        self._held = dict.fromkeys((INCUMBENT, CANDIDATE, OPERATOR, START, STOP), 0)

    def add(self, entry: dict[str, Any]) -> None:
        self._events.append(entry)
        self.count += 1
        if entry["kind"] == "stop" and entry["blame"] in self.stops:
            self.stops[entry["blame"]] += 1

    def since(self, count: int) -> list[dict[str, Any]]:
        """The events after the first `count`."""
        return list(self._events)[count - self.count :] if count < self.count else []

    def hold(self, source: str, stamp: int, elapsed: int) -> None:
        """Note who has authority at `stamp`, and credit them with the time."""
        if source != self.source or not self._timeline:
            self._timeline.append((stamp, source))
        self.source = source
        self._held[source] += elapsed

    def seconds(self) -> dict[str, float]:
        return {source: held / SECOND for source, held in self._held.items()}

    def record(self) -> dict[str, Any]:
        return {"events": list(self._events), "timeline": list(self._timeline)}
