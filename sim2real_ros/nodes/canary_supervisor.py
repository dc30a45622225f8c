"""The only publisher of commands."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger

from sim2real_ros.loop.barrier import Barrier
from sim2real_ros.loop.guard import Guard
from sim2real_ros.loop.monitor import APPLIED_TOPIC
from sim2real_ros.metrics.wording import describe
from sim2real_ros.nodes import graph, qos
from sim2real_ros.nodes.command_messages import CommandCodec, TargetsCodec
from sim2real_ros.nodes.inputs import Inputs
from sim2real_ros.nodes.loop_topics import ALARM_TOPIC, IN_CONTROL_TOPIC, SUPERVISOR, hear_proposals
from sim2real_ros.nodes.parameters import INCUMBENT_SOURCE, Parameter
from sim2real_ros.nodes.stage_node import ERROR, OK, WARN, Diagnosis, StageNode, run_node
from sim2real_ros.robot.commands import Applied, Command, Proposal
from sim2real_ros.robot.driving import as_driven
from sim2real_ros.robot.samples import Sample
from sim2real_ros.supervision.authority import STOPPED
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.supervisor import Supervisor

# The last stop is sent a few times, as a best-effort driver may miss one and the process is about to end.
_LAST_STOPS = 3


class CanarySupervisor(StageNode):
    NAME = SUPERVISOR
    PARAMETERS = INCUMBENT_SOURCE | {
        "has_candidate": Parameter(False, "Give a candidate authority in the robot file's steps."),
    }

    def __init__(self, node: Node, settings: dict[str, Any]) -> None:
        super().__init__(node, settings)
        robot = self._robot = self.load_robot(settings)
        supervisor = Supervisor(robot, self.period, settings["has_candidate"], settings["outside_incumbent"])
        self._supervisor = supervisor
        self._guard = Guard(robot, self.period, supervisor, self._send, self.ros_time)
        self._barrier = Barrier(self._guard.hub.sensors, supervisor.roles, self.hang_timeout)
        self._topic = robot.settings.topics.command
        self._codec, self._applied_codec = CommandCodec(robot, self.period), TargetsCodec(robot)
        self._commands = node.create_publisher(
            self._codec.kind, self._topic, qos.LOCKSTEP if self.lockstep else qos.RELIABLE
        )
        self._applied = node.create_publisher(JointState, APPLIED_TOPIC, self.qos)
        self._logged: dict[str, Any] | None = None
        self._inputs = Inputs(self, robot)
        self._inputs.sensors(
            self._guard.hub.sensors, self._collect if self.lockstep else self._guard.ticker.add
        )
        hear_proposals(
            self, robot, supervisor.roles, self._collect if self.lockstep else self._guard.on_proposal
        )
        if settings["outside_incumbent"]:
            self._inputs.commands(robot.settings.topics.incumbent, self._on_outside_command)
        if robot.settings.driver and not settings["simulated"]:
            supervisor.driver_in_control = False
            self.loop.listen(Bool, IN_CONTROL_TOPIC, self._on_handover, qos.RELIABLE)
        if not self.lockstep:
            self.loop.listen(String, ALARM_TOPIC, self._on_alarm, qos.BEST_EFFORT)
        requests = {"arm": self._arm, "stop": self._stop, "rollback": self._roll_back, "status": lambda: None}
        for name, request in requests.items():
            node.create_service(Trigger, f"{SUPERVISOR}/{name}", self._service(request))

    def _now(self) -> int:
        return self._supervisor.stamp if self.lockstep else time.monotonic_ns()

    def _send(self, applied: Applied) -> None:
        if applied.command is not None:
            self._commands.publish(self._codec.write(applied.stamp, applied.command))
        self._applied.publish(self._applied_codec.write(*applied))

    def _collect(self, key: str, item: Sample | Proposal, arrival: int) -> None:
        self._barrier.put(key, item.stamp, item, arrival)

    def _on_outside_command(self, command: Command, arrival: int) -> None:
        self._guard.on_outside_command(as_driven(command, self._robot), arrival)

    def _on_handover(self, data: bytes, arrival: int) -> None:
        self._supervisor.driver_in_control = deserialize_message(data, Bool).data

    def _on_alarm(self, data: bytes, arrival: int) -> None:
        self._guard.on_monitor(deserialize_message(data, String).data, arrival)

    def step(self, now: int) -> int | None:
        if not self.lockstep:
            return self._guard.poll(now)
        hub = self._guard.hub
        while tick := self._barrier.take(now):
            stamp, items = tick
            for sensor in hub.sensors:
                hub.add(sensor, items[sensor], stamp)
            self._guard.lockstep_tick(stamp, items)
        return None

    def _service(self, request: Callable[[], str | None]) -> Callable[[Any, Any], Any]:
        """Every answer is the status as JSON, with the reason if the request was refused."""

        def answer(_request: Any, response: Any) -> Any:
            refusal = request()
            status = self._guard.status(self._now()) | {"refusal": refusal}
            if "cannot_arm" in status:
                status["cannot_arm"] = self._miswiring() or status["cannot_arm"]
            response.success, response.message = refusal is None, json.dumps(status)
            return response

        return answer

    def _miswiring(self) -> str | None:
        ours = graph.type_name(self._codec.kind)
        readers = graph.subscribers(self.node, self._topic)
        if readers and all(each.topic_type != ours for each in readers):
            return (
                f"{graph.owner(readers[0])} reads {self._topic} as {readers[0].topic_type}, but "
                f"`command.type` in {self._robot.path.name} sends {ours}"
            )
        return self._inputs.mismatch()

    def _arm(self) -> str | None:
        if self._supervisor.authority.phase == STOPPED and (miswiring := self._miswiring()):
            return miswiring
        return self._guard.arm(self._now())

    def _stop(self) -> None:
        self._guard.stop("operator_stop", self._now(), at_once=not self.lockstep)

    def _roll_back(self) -> str | None:
        if self._supervisor.schedule is None:
            return "there is no candidate with authority in this stage; `stop` stops the robot"
        self._supervisor.report(Event("operator_rollback"))
        return None

    def housekeep(self, now: int) -> None:
        self._inputs.housekeep()
        events = self._supervisor.authority.events
        if not events or events[-1] is self._logged:
            return
        seen = next((index for index, event in enumerate(events) if event is self._logged), -1)
        for event in list(events)[seen + 1 :]:
            if event["kind"] != "arm":
                self.node.get_logger().warning(f"{event['kind']}: {describe(event)}")
        self._logged = events[-1]

    def diagnose(self, now: int) -> Diagnosis:
        status = self._guard.status(self._now())
        values = {"state": status["state"], "authority": status["authority"]} | (status["canary"] or {})
        if status["stop"]:
            return Diagnosis(ERROR, f"stopped: {describe(status['stop'])}", values)
        if status["state"] == STOPPED:
            obstacle = self._miswiring() or status["cannot_arm"]
            return Diagnosis(
                WARN, f"cannot be armed: {obstacle}" if obstacle else "waiting to be armed", values
            )
        if status["rollback"]:
            return Diagnosis(WARN, f"rolled back: {describe(status['rollback'])}", values)
        return Diagnosis(OK, status["state"], values)

    def close(self) -> None:
        for _ in range(_LAST_STOPS):
            self._guard.stop("shutdown", self._now())
            time.sleep(0.01)

    def record(self) -> dict[str, Any]:
        obstacle = None if self._supervisor.authority.ever_armed else self._miswiring()
        return self._supervisor.record() | {"dropped": self._barrier.dropped, "miswiring": obstacle}


def main() -> int:
    return run_node(CanarySupervisor)


if __name__ == "__main__":
    sys.exit(main())
