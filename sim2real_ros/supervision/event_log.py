"""What happened, and who had authority when."""

from collections import deque

from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR, START, STOP
from sim2real_ros.robot.time import SECOND

MAX_ENTRIES = 2000


class EventLog:
    def __init__(self) -> None:
        self.source = STOP
        self.count = 0
        self.stops = {CANDIDATE: 0, INCUMBENT: 0}
        self.events: deque[EventRecord] = deque(maxlen=MAX_ENTRIES)
        self.timeline: deque[tuple[int, str]] = deque(maxlen=MAX_ENTRIES)
        self._held = dict.fromkeys((INCUMBENT, CANDIDATE, OPERATOR, START, STOP), 0)

    def add(self, entry: EventRecord) -> None:
        self.events.append(entry)
        self.count += 1
        if entry.kind == "stop" and entry.blame in self.stops:
            self.stops[entry.blame] += 1

    def since(self, count: int) -> list[EventRecord]:
        """The events after the first `count`."""
        return list(self.events)[count - self.count :] if count < self.count else []

    def hold(self, source: str, stamp: int, elapsed: int) -> None:
        """Note who has authority at `stamp`, and credit them with the time."""
        if source != self.source or not self.timeline:
            self.timeline.append((stamp, source))
        self.source = source
        self._held[source] += elapsed

    def seconds(self) -> dict[str, float]:
        return {source: held / SECOND for source, held in self._held.items()}
