"""What all our nodes share: parameters, housekeeping, diagnostics and a record."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Trigger

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.journal import Journal
from sim2real_ros.metrics.records.nodes import NodeFacts
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.ros import qos
from sim2real_ros.ros.event_loop import EventLoop
from sim2real_ros.ros.parameters import CommonParameters
from sim2real_ros.ros.process import scheduling
from sim2real_ros.ros.process.running import run_nodes
from sim2real_ros.wire import cdr

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
FINISHED_TOPIC = "plant/finished"
HOUSEKEEPING = SECOND // 10
_LONGEST_DELAY = SECOND // 20
_RATES = (1.0, 1000.0)


class Diagnosis(NamedTuple):
    level: bytes
    message: str
    values: Mapping[str, Any] = {}


class StageNode:
    NAME: ClassVar[str]
    Parameters: ClassVar[type[CommonParameters]]
    # With no message coming, it wakes only for its diagnostics. Not so a node that has a heartbeat.
    SLEEPS_WHEN_IDLE = False
    # If it fails in another node's process, that node goes on.
    IS_DISPENSABLE = False

    def __init__(self, node: Node, settings: CommonParameters, rate: float | None = None) -> None:
        self.node = node
        self.settings = settings
        self.loop = EventLoop(node)
        self.ros_time = self.loop.ros_time
        self.lockstep = settings.lockstep
        rate = settings.rate if rate is None else rate
        if not _RATES[0] <= rate <= _RATES[1]:
            raise InputError(f"The parameter `rate` is {rate:g}. Give 1 to 1000 Hz.")
        self.period = nanoseconds(1 / rate)
        self.hang_timeout = nanoseconds(settings.hang_timeout)
        # For what is published and read every tick.
        self.qos = qos.LOCKSTEP if self.lockstep else qos.BEST_EFFORT
        self.reliable = qos.LOCKSTEP if self.lockstep else qos.RELIABLE
        self.done = self.ended_cleanly = self.has_failed = False
        self.journal = Journal()
        # In steady time, when the supervisor's last command was heard.
        self.command_at = 0
        self._refused: list[str] = []
        self._housekeep_at = self._diagnose_at = 0
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", qos.RELIABLE)

    @classmethod
    def main(cls) -> int:
        return run_nodes(cls)

    def schedule(self, host: "StageNode") -> None:
        """The settings are those of a whole process, so only its `host` may have any."""
        ours, theirs = self.settings, host.settings
        if host is not self:
            if ours.niceness not in (0, theirs.niceness) or ours.cpus not in ("", theirs.cpus):
                self.warn(f"its `niceness` and `cpus` are those of {host.NAME}, in whose process it runs")
            return
        if ours.niceness:
            scheduling.lower_priority(ours.niceness)
        if ours.cpus:
            self.warn(scheduling.keep_on(ours.cpus))

    def warn(self, refusal: str | None) -> None:
        """Of a setting that cannot be had. The node runs without it."""
        if refusal:
            self._refused.append(refusal)
            self.journal.log(f"[WARN] [{self.node.get_name()}]: {refusal}.")

    def serve(self, name: str, answer: Callable[[], tuple[bool, str]]) -> None:
        """As a Trigger service. `answer` gives its success and its message."""

        def respond(_request: Any, response: Any) -> Any:
            response.success, response.message = answer()
            return response

        self.node.create_service(Trigger, f"{self.NAME}/{name}", respond)

    def step(self, now: int) -> int | None:
        """Act on what has come, and return the steady time at which to be called at the latest."""
        return None

    def housekeep(self, now: int) -> None:
        """Slow work, ten times a second."""

    def diagnose(self, now: int) -> Diagnosis:
        raise NotImplementedError

    def record(self) -> object:
        raise NotImplementedError

    def facts(self) -> NodeFacts:
        return NodeFacts()

    def close(self) -> None:
        """The last thing done while the node can still publish."""

    def exit_status(self) -> int:
        return 0

    def on_finished(self, data: bytes, arrival: int) -> None:
        self.done = True

    def _publish_diagnostics(self, now: int) -> None:
        level, message, values = self.diagnose(now)
        if self._refused:
            level, message = max(level, WARN), "; ".join([message, *self._refused])
        names = self.node.get_fully_qualified_name(), message, Path(self.settings.robot).stem
        self._diagnostics.publish(cdr.write_diagnostics(self.ros_time(), level, names, values))

    def begin(self) -> None:
        self.loop.does_chores = False
        # Subscribed last, because the plant takes it as the sign that this node is ready.
        if self.settings.simulated:
            self.loop.listen(String, FINISHED_TOPIC, self.on_finished, qos.RELIABLE)

    def moment_for(self, due: int, now: int) -> int:
        """For work that is `due`: the first moment from then on that takes no core from a tick."""
        period, at = self.period, max(due, now)
        if self.lockstep or period > _LONGEST_DELAY or now - self.command_at > SECOND:
            return at
        # The standby runs just after the command, and the next tick ends the period.
        late = (at - self.command_at - period // 5) % period
        return at if late < period * 2 // 5 else at + period - late

    def keep_house(self, now: int) -> None:
        self.loop.do_chores(now)
        self.housekeep(now)
        if now >= self._diagnose_at:
            self._diagnose_at = now + SECOND - HOUSEKEEPING // 2
            self._publish_diagnostics(now)

    def work(self) -> int:
        """All that is due. Returns the steady time at which to be called again at the latest."""
        now, loop = time.monotonic_ns(), self.loop
        wake_at = self.step(now) or now + SECOND
        if now >= self._housekeep_at and now >= self.moment_for(self._housekeep_at, now):
            looked_at, due = loop.looked_at, self._housekeep_at + HOUSEKEEPING
            self._housekeep_at = due if due > now else now + HOUSEKEEPING
            self.keep_house(now)
            # If that had messages handled, the node must act on them now.
            wake_at = wake_at if looked_at == loop.looked_at else now
        if self.SLEEPS_WHEN_IDLE and loop.is_idle:
            return min(wake_at, max(self._diagnose_at, self._housekeep_at))
        # A queue that fills does not wait for a later moment, but an earlier one will do.
        early = loop.read_by - self.period
        read_at = min(self.moment_for(early, now), loop.read_by) if early > now else loop.read_by
        return min(wake_at, self.moment_for(self._housekeep_at, now), read_at)

    def wait(self, timeout: int) -> None:
        self.loop.turn(timeout)
