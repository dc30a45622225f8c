"""What the console knows of robots and fleets. It listens, so a supervisor never waits for it."""

import contextlib
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import String

from sim2real_ros.console.requests import ARM, EPISODE_VERBS, Requests, decoded
from sim2real_ros.loop.monitor import EVENTS_TOPIC
from sim2real_ros.metrics.records.supervisor import EventRecord, Status
from sim2real_ros.release.fleet.options import COORDINATOR
from sim2real_ros.release.records import RolloutStatus
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import qos
from sim2real_ros.ros.loop_topics import STATE_TOPIC, SUPERVISOR
from sim2real_ros.ros.messages import decoded as deserialized
from sim2real_ros.ros.probe import Probe
from sim2real_ros.wire import cdr

MOST_ROBOTS, MOST_FLEETS = 500, 20
ROBOT_VERBS, FLEET_VERBS = ("stop", "rollback", ARM), ("pause", "revert")
_EVENTS, _MOST_NODES, _LARGEST = 20, 40, 2**18
_TURN, _DISCOVERY, _FLEET_POLL, _LOOKED_AT = SECOND // 20, 1.0, 0.3, 5.0


class Diagnosis(NamedTuple):
    level: int
    message: str
    values: dict[str, str]
    heard_at: float


class Watched:
    """A supervisor or a coordinator. Times are those of `time.monotonic`."""

    def __init__(self, namespace: str, requests: Requests, kind: Any) -> None:
        self.namespace, self.requests, self._kind = namespace, requests, kind
        self.status: Any = None
        self.heard_at: float | None = None
        # By verb, when it was last refused, and why.
        self.refusals: dict[str, tuple[float, str]] = {}

    def hear(self, heard: Any, at: float) -> None:
        with contextlib.suppress(msgspec.ValidationError):
            if self.heard_at is None or at >= self.heard_at:
                self.status, self.heard_at = msgspec.convert(heard, self._kind), at

    def take_answers(self, now: float) -> None:
        for verb, answer in self.requests.answers(now):
            self.hear(answer, now)
            if isinstance(answer, dict) and answer.get("refusal"):
                self.refusals = self.refusals | {verb: (now, str(answer["refusal"]))}


class WatchedRobot(Watched):
    def __init__(self, probe: Probe, namespace: str) -> None:
        super().__init__(namespace, Requests(probe.node, f"{namespace}/{SUPERVISOR}", ROBOT_VERBS), Status)
        self.events: deque[EventRecord] = deque(maxlen=_EVENTS)
        self.nodes: dict[str, Diagnosis] = {}
        # Only a robot that someone looks at has its diagnostics decoded.
        self.looked_at = -_LOOKED_AT
        listen = probe.loop.listen
        listen(
            String, f"{namespace}/{STATE_TOPIC}", self._on_state, qos.BEST_EFFORT, wakes=False, newest=True
        )
        listen(String, f"{namespace}/{EVENTS_TOPIC}", self._on_event, qos.LOCKSTEP, wakes=False)

    def _on_state(self, data: bytes, arrival: int) -> None:
        if len(data) < _LARGEST:
            self.hear(decoded(cdr.read_string(data)), arrival / SECOND)

    def _on_event(self, data: bytes, _arrival: int) -> None:
        with contextlib.suppress(msgspec.ValidationError):
            self.events.append(msgspec.convert(decoded(cdr.read_string(data[:_LARGEST])), EventRecord))


class Watch(Probe):
    def __init__(self, namespaces: Sequence[str]) -> None:
        """With no `namespaces`, every supervisor in the ROS domain."""
        super().__init__("")
        # Each is replaced and never changed, as another thread reads them.
        self.robots = {each: WatchedRobot(self, each) for each in dict.fromkeys(namespaces)}
        self.fleets: dict[str, Watched] = {}
        self._discovers, self._discover_at, self._poll_at = not namespaces, 0.0, 0.0
        self._looked_at: list[WatchedRobot] = []
        self.loop.listen(DiagnosticArray, "/diagnostics", self._on_diagnostics, qos.BEST_EFFORT, wakes=False)

    def _on_diagnostics(self, data: bytes, arrival: int) -> None:
        if not any(each.namespace.encode() in data for each in self._looked_at):
            return
        for status in deserialized(data, DiagnosticArray).status:
            namespace, _, name = status.name.rpartition("/")
            robot = self.robots.get(namespace) if status.name.startswith("/") else None
            if robot and (name in robot.nodes or len(robot.nodes) < _MOST_NODES):
                values = {each.key: each.value for each in status.values}
                robot.nodes = robot.nodes | {
                    name: Diagnosis(ord(status.level), status.message, values, arrival / SECOND)
                }

    def _discover(self) -> None:
        for name, place in self.node.get_node_names_and_namespaces():
            namespace = place.rstrip("/")
            if (
                name == SUPERVISOR
                and self._discovers
                and namespace not in self.robots
                and len(self.robots) < MOST_ROBOTS
            ):
                self.robots = self.robots | {namespace: WatchedRobot(self, namespace)}
            if name == COORDINATOR and namespace not in self.fleets and len(self.fleets) < MOST_FLEETS:
                requests = Requests(self.node, f"{namespace}/{COORDINATOR}", (*FLEET_VERBS, "status"))
                self.fleets = self.fleets | {namespace: Watched(namespace, requests, RolloutStatus)}
                self.loop.note_new_clients()

    def turn(self) -> None:
        self.loop.turn(_TURN)
        now = time.monotonic()
        self._looked_at = [each for each in self.robots.values() if now - each.looked_at < _LOOKED_AT]
        for each in (*self.robots.values(), *self.fleets.values()):
            each.take_answers(now)
        # Only for those that have them, as each client is something more for DDS to discover.
        for robot in (each for each in self.robots.values() if each.status and each.status.episodes):
            if robot.requests.offer(EPISODE_VERBS):
                self.loop.note_new_clients()
        if now >= self._poll_at:
            self._poll_at = now + _FLEET_POLL
            for fleet in self.fleets.values():
                fleet.requests.send("status", now)
        if now >= self._discover_at:
            self._discover_at = now + _DISCOVERY
            self._discover()
