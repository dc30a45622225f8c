"""The state machine: stopped, starting or driving, and whether the candidate is out for good."""

from collections import deque
from typing import Any

from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR, START, STOP
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.events import RESPONSES, Event, Response

STOPPED, STARTING, DRIVING = "stopped", "starting", "driving"
MAX_ENTRIES = 2000


class Authority:
    def __init__(self) -> None:
        self.phase = STOPPED
        self.ever_armed = False
        self.rollback: dict[str, Any] | None = None
        self.stop: dict[str, Any] | None = None
        self.source = STOP
        self.events: deque[dict[str, Any]] = deque(maxlen=MAX_ENTRIES)
        self.event_count = 0
        self._timeline: deque[tuple[int, str]] = deque(maxlen=MAX_ENTRIES)
        self._held = dict.fromkeys((INCUMBENT, CANDIDATE, OPERATOR, START, STOP), 0)

    def _add(self, entry: dict[str, Any]) -> None:
        self.events.append(entry)
        self.event_count += 1

    def since(self, count: int) -> list[dict[str, Any]]:
        """The events after the first `count`."""
        return list(self.events)[count - self.event_count :] if count < self.event_count else []

    def arm(self, stamp: int) -> None:
        if self.phase == STOPPED:
            self.phase, self.ever_armed, self.stop = STARTING, True, None
            self.note("arm", Event("arm"), stamp)

    def note(self, kind: str, event: Event, stamp: int) -> None:
        self._add({"stamp": stamp, "kind": kind} | event.record())

    def started(self) -> None:
        if self.phase == STARTING:
            self.phase = DRIVING

    def apply(self, event: Event, stamp: int) -> None:
        """Only the first cause of a rollback or a stop is kept: the rest follow from it."""
        response = RESPONSES[event.trigger]
        entry = {"stamp": stamp, "kind": response.value} | event.record()
        if response is Response.STOP and self.phase != STOPPED:
            self.phase, self.stop = STOPPED, entry
            self._add(entry)
        elif response is Response.ROLL_BACK and self.rollback is None:
            self.rollback = entry
            self._add(entry)

    def hold(self, source: str, stamp: int, elapsed: int) -> None:
        """Note who has authority at `stamp`, and credit them with the tick."""
        if source != self.source or not self._timeline:
            self._timeline.append((stamp, source))
        self.source = source
        self._held[source] += elapsed

    def seconds(self) -> dict[str, float]:
        return {source: held / SECOND for source, held in self._held.items()}

    def record(self) -> dict[str, Any]:
        return {"events": list(self.events), "timeline": list(self._timeline), "seconds": self.seconds()}
