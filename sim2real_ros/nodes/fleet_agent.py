"""Runs a robot's good bundle, and tries the ones that a coordinator sends."""

import contextlib
import fcntl
import shlex
from typing import Any

from rclpy.node import Node
from std_msgs.msg import String

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.parameters import Parameter
from sim2real_ros.release.fleet import messages
from sim2real_ros.release.fleet.agent import Agent
from sim2real_ros.release.fleet.store import Store
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import qos
from sim2real_ros.ros.managed_stage import ManagedStage
from sim2real_ros.ros.parameters import TRUST, CommonParameters
from sim2real_ros.ros.stage_node import OK, WARN, Diagnosis, StageNode
from sim2real_ros.stages.request import EXTERNAL, PLANTS
from sim2real_ros.wire import cdr


class FleetAgent(StageNode):
    NAME = "fleet_agent"

    class Parameters(CommonParameters):
        trust = TRUST
        store = Parameter("", "The folder for this robot's bundles, its ledger and its stages' results.")
        policy = Parameter("", "The bundle in production. Only read while the store is empty.")
        plant = Parameter(EXTERNAL, "With an engine's name each canary is a simulation, for practice.")
        rearm = Parameter(False, "Arm a new stage if the robot was driving when the agent ended the last.")
        stage_arguments = Parameter("", "Further options for `sim2real run`, as in a shell.")

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        robot, name, plant = settings.load_robot(), node.get_namespace(), settings.plant
        trust, folder = settings.path("trust"), settings.path("store")
        if name == "/" or plant not in PLANTS:
            raise InputError(f"A fleet agent needs a namespace, and a `plant` of {', '.join(PLANTS)}.")
        words = [f"--robot={robot.path}", f"--trust={trust}", f"--namespace={name}", f"--plant={plant}"]
        words.append(f"--incidents={folder / 'incidents'}")
        try:
            words += ["--transport=direct"] * (plant != EXTERNAL) + shlex.split(settings.stage_arguments)
        except ValueError as error:
            raise InputError(f"The parameter `stage_arguments` cannot be read: {error}.") from error
        store = Store(folder)
        self._lock = (folder / "agent.lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            raise InputError(f"Another agent uses {folder}. Give each robot a store of its own.") from error
        self._stage = ManagedStage(node, words, folder / "stages", plant != EXTERNAL, settings.rearm)
        self._agent = Agent(name, robot, store, trust, self._stage)
        self._agent.start(settings.path("policy") if settings.policy else None)
        self._reports = node.create_publisher(String, messages.REPORTS_TOPIC, qos.RELIABLE)
        self._told: tuple[object, ...] = ()
        self._told_at = 0
        self.loop.listen(String, messages.INSTRUCTIONS_TOPIC, self._on_message, qos.RELIABLE)
        self.serve("revert", self._revert)

    @contextlib.contextmanager
    def _surviving_errors(self) -> Any:
        """A full disk is no reason to end, and so to stop the robot."""
        try:
            yield
        except InputError as error:
            self._agent.note = str(error)

    def _on_message(self, data: bytes, arrival: int) -> None:
        with self._surviving_errors():
            self._agent.receive(messages.decoded(cdr.read_string(data)), arrival / SECOND)
        self._tell(arrival)

    def _revert(self) -> tuple[bool, str]:
        with self._surviving_errors():
            self._agent.revert("an operator reverted this robot", own_finding=True)
        return True, messages.encoded(self._agent.report())

    def _tell(self, now: int) -> None:
        report = self._agent.report()
        news = (report.state, report.received, report.running, report.stopped)
        if news != self._told or now - self._told_at >= SECOND:
            if news[::2] != self._told[::2]:
                self.journal.log(f"[INFO] [{report.robot}]: {report.state} {report.note}".rstrip())
            self._told, self._told_at = news, now
            self._reports.publish(String(data=messages.encoded(report)))

    def housekeep(self, now: int) -> None:
        with self._surviving_errors():
            self._agent.poll(now / SECOND)
        self._tell(now)

    def diagnose(self, now: int) -> Diagnosis:
        report = self._agent.report()
        values = {"running": report.running, "last_good": report.last_good}
        return Diagnosis(WARN if report.note else OK, f"{report.state} {report.note}".strip(), values)

    def close(self) -> None:
        self._stage.close()
        with self._surviving_errors():
            self._agent.end()

    def record(self) -> dict[str, str]:
        return {"state": self._agent.report().state}


main = FleetAgent.main
if __name__ == "__main__":
    raise SystemExit(main())
