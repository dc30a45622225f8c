"""Takes a bundle across a fleet in waves, and back."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import String

from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.records import to_json
from sim2real_ros.policy.bundle import read_bundle
from sim2real_ros.release.fleet import messages
from sim2real_ros.release.fleet.coverage import coverage_of
from sim2real_ros.release.fleet.fleet_file import load_fleet
from sim2real_ros.release.fleet.options import COORDINATOR, CoordinatorOptions
from sim2real_ros.release.fleet.progress import COMPLETE, REVERTED
from sim2real_ros.release.fleet.prometheus import FleetMetrics
from sim2real_ros.release.fleet.rollout import Rollout
from sim2real_ros.release.keys import read_key
from sim2real_ros.release.ledger import Ledger, ledger_beside
from sim2real_ros.release.records import RolloutStatus
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import qos
from sim2real_ros.ros.parameters import CommonParameters
from sim2real_ros.ros.stage_node import ERROR, OK, WARN, Diagnosis, StageNode
from sim2real_ros.wire import cdr

_TICK = SECOND // 2
_VERIFY = 10 * SECOND


class RolloutCoordinator(StageNode):
    NAME = COORDINATOR

    class Parameters(CommonParameters, CoordinatorOptions):
        """The options of `sim2real rollout start`."""

    settings: Parameters

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        fleet, bundle, trust, key = (settings.path(e) for e in ("fleet", "bundle", "trust", "key"))
        ledger = settings.path("ledger") if settings.ledger else ledger_beside(trust)
        self._rollout = Rollout(
            load_fleet(fleet), read_bundle(bundle), trust, read_key(key), Ledger(ledger), settings.again
        )
        self._rollout.coverage = coverage_of(self._rollout.fleet)
        self._status = self._rollout.status(time.monotonic())
        port = settings.metrics_port
        self._metrics = FleetMetrics(settings.metrics_address, port, self._status) if port else None
        self._publishers: dict[str, Any] = {}
        self._ticked_at, self._verified_at = 0, time.monotonic_ns()
        self._refusal: str | None = None
        self._said = ""
        deep = QoSProfile(depth=max(100, 2 * len(self._rollout.fleet.members)))
        self.loop.listen(String, messages.REPORTS_TOPIC, self._on_report, deep)
        self.loop.listen(String, f"{COORDINATOR}/resume", self._on_resume, qos.RELIABLE)
        requests = {
            "status": lambda: None,
            "pause": lambda: self._rollout.pause("an operator paused it"),
            "revert": lambda: self._rollout.revert("an operator reverted it"),
        }
        for name, request in requests.items():
            self.serve(name, partial(self._answer, request))

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except InputError as error:
            self._refusal = str(error)

    def _answer(self, request: Callable[[], None]) -> tuple[bool, str]:
        self._attempt(request)
        status = self._rollout.status(time.monotonic())
        status.refusal, self._refusal = self._refusal, None
        return not status.refusal, to_json(status)

    def _on_resume(self, data: bytes, arrival: int) -> None:
        if isinstance(message := messages.decoded(cdr.read_string(data)), messages.Signed):
            self._attempt(lambda: self._rollout.resume(message))

    def _on_report(self, data: bytes, arrival: int) -> None:
        report = messages.decoded(cdr.read_string(data))
        if not isinstance(report, messages.Report) or report.robot not in self._rollout.fleet.members:
            return
        if report.robot not in self._publishers:
            topic = f"/{report.robot}/{messages.INSTRUCTIONS_TOPIC}"
            self._publishers[report.robot] = self.node.create_publisher(String, topic, qos.RELIABLE)
        if answer := self._rollout.receive(report, arrival / SECOND):
            self._publishers[report.robot].publish(String(data=messages.encoded(answer)))

    def _settled(self) -> bool:
        """Every robot has been heard to be where the rollout's end wants it."""
        status = self._status
        held = [status.bundle in (each.running, each.last_good) for each in status.robots]
        if status.state == COMPLETE:
            return all(each.last_good == status.bundle for each in status.robots)
        return status.state == REVERTED and "silent" not in status.conditions and not any(held)

    def housekeep(self, now: int) -> None:
        if now - self._ticked_at < _TICK:
            return
        rollout, self._ticked_at = self._rollout, now
        if now - self._verified_at > _VERIFY:
            self._verified_at = now
            rollout.verify()
        rollout.coverage = coverage_of(rollout.fleet)
        self._attempt(lambda: rollout.tick(now / SECOND))
        status = self._status = rollout.status(now / SECOND)
        if self._metrics:
            self._metrics.status = status
        if (line := self.diagnose(now).message) != self._said:
            self._said = line
            self.journal.log(f"[INFO] [{COORDINATOR}]: {line}")
        self.done = self.settings.until_settled and self._settled()

    def diagnose(self, now: int) -> Diagnosis:
        status = self._status
        level = ERROR if status.state == REVERTED else WARN if status.waiting else OK
        text = f"{status.policy}: {status.state}, wave {status.wave} of {status.waves}"
        return Diagnosis(level, f"{text}: {status.waiting}" if status.waiting else text, status.conditions)

    def record(self) -> RolloutStatus:
        return self._status

    def exit_status(self) -> int:
        return int(self.done and self._status.state == REVERTED)


main = RolloutCoordinator.main
if __name__ == "__main__":
    raise SystemExit(main())
