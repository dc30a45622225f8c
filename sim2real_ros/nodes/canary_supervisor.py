"""The only publisher of commands."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Header, String
from std_srvs.srv import Trigger

from sim2real_ros.loop.barrier import Barrier
from sim2real_ros.loop.guard import Guard
from sim2real_ros.loop.monitor import APPLIED_TOPIC, EVENTS_TOPIC
from sim2real_ros.metrics.wording import describe
from sim2real_ros.nodes import graph, qos
from sim2real_ros.nodes.command_messages import CommandCodec
from sim2real_ros.nodes.inputs import Inputs
from sim2real_ros.nodes.loop_topics import (
    ALARM_TOPIC,
    HEARTBEAT_TOPIC,
    IN_CONTROL_TOPIC,
    SUPERVISOR,
    hear_proposals,
)
from sim2real_ros.nodes.parameters import DEVICE, INCUMBENT_SOURCE, Parameter
from sim2real_ros.nodes.site_signals import hear_signals
from sim2real_ros.nodes.stage_node import ERROR, OK, WARN, Diagnosis, StageNode, run_node
from sim2real_ros.robot import cdr
from sim2real_ros.robot.command_wire import TargetsCodec, label_of
from sim2real_ros.robot.commands import Applied, Command, Proposal
from sim2real_ros.robot.driving import as_driven
from sim2real_ros.robot.samples import Sample
from sim2real_ros.supervision.authority import STOPPED
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.latch import Latch
from sim2real_ros.supervision.site import Site
from sim2real_ros.supervision.supervisor import Supervisor

# The last stop is sent a few times, as a best-effort driver may miss one and the process is about to end.
_LAST_STOPS = 3


class CanarySupervisor(StageNode):
    NAME = SUPERVISOR
    PARAMETERS = (
        INCUMBENT_SOURCE
        | DEVICE
        | {
            "has_candidate": Parameter(False, "Give a candidate authority in the robot file's steps."),
            "seed": Parameter(0, "Seeds the order of the turns in each block."),
            "latch_file": Parameter(
                "", "While this file stands, a restarted supervisor keeps the candidate out."
            ),
            "tests_driver": Parameter(
                False, "After arming, measure the driver's command time-out. For a bench."
            ),
        }
    )

    def __init__(self, node: Node, settings: dict[str, Any]) -> None:
        super().__init__(node, settings)
        robot = self._robot = self.load_robot(settings)
        simulated, outside = settings["simulated"], settings["outside_incumbent"]
        supervisor = Supervisor(
            robot, self.period, settings["has_candidate"], outside, settings["seed"], simulated
        )
        supervisor.tests_driver = settings["tests_driver"]
        self._supervisor = supervisor
        # A simulation has no site around it.
        site = Site(robot)
        self._guard = Guard(
            robot,
            self.period,
            supervisor,
            self._send,
            self.ros_time,
            site if site.topics and not simulated else None,
        )
        self._barrier = Barrier(self._guard.hub.sensors, supervisor.roles, self.hang_timeout)
        self._topic = robot.settings.topics.command
        self._codec, self._applied_codec = CommandCodec(robot, self.period), TargetsCodec(robot)
        self._commands = node.create_publisher(
            self._codec.kind, self._topic, qos.LOCKSTEP if self.lockstep else qos.RELIABLE
        )
        self._applied = node.create_publisher(JointState, APPLIED_TOPIC, self.qos)
        self._heartbeat = node.create_publisher(Header, HEARTBEAT_TOPIC, qos.RELIABLE)
        self._events = node.create_publisher(String, EVENTS_TOPIC, qos.LOCKSTEP)
        self._announced = self._logged = 0
        self._latch = (
            Latch(Path(settings["latch_file"])) if settings["latch_file"] and supervisor.canary else None
        )
        if self._latch and (rollback := self._latch.claim()):
            supervisor.report(rollback)
        self._subscribe(site)
        requests = {"arm": self._arm, "stop": self._stop, "rollback": self._roll_back, "status": lambda: None}
        self._told_to_stop = False
        for name, request in (requests | {"rearm": self._rearm}).items():
            node.create_service(Trigger, f"{SUPERVISOR}/{name}", self._service(request))

    def _subscribe(self, site: Site) -> None:
        robot, guard, simulated = self._robot, self._guard, self.settings["simulated"]
        self._inputs = Inputs(self, robot)
        self._inputs.sensors(guard.hub.sensors, self._collect if self.lockstep else guard.ticker.add)
        hear_proposals(
            self, robot, self._supervisor.roles, self._collect if self.lockstep else guard.on_proposal
        )
        if self.settings["outside_incumbent"]:
            self._inputs.commands(robot.settings.topics.incumbent, self._on_outside_command)
        if (robot.settings.driver or self.settings["device"]) and not simulated:
            self._supervisor.driver_in_control = False
            self.loop.listen(Bool, IN_CONTROL_TOPIC, self._on_handover, qos.RELIABLE)
        if not simulated:
            hear_signals(self, site.topics, guard.on_signal)
        if not self.lockstep:
            self.loop.listen(String, ALARM_TOPIC, self._on_alarm, qos.BEST_EFFORT)

    def _now(self) -> int:
        return self._supervisor.stamp if self.lockstep else time.monotonic_ns()

    def _send(self, applied: Applied) -> None:
        if applied.command is not None:
            self._commands.publish(self._codec.write(applied.stamp, applied.command))
        self._announce()
        self._applied.publish(self._applied_codec.write(applied.stamp, applied.command, label_of(applied)))

    def _announce(self) -> None:
        authority = self._supervisor.authority
        for event in authority.since(self._announced):
            self._events.publish(cdr.write_string(json.dumps(event)))
        self._announced = authority.event_count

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
            wake_at = self._guard.poll(now)
            self.loop.attentive = self._guard.ticker.wake_at() is not None
            return wake_at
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

    def _rival(self) -> str | None:
        if len(graph.publishers(self.node, HEARTBEAT_TOPIC)) > 1:
            return (
                "a second supervisor is running here, "
                "or one that was killed has not been forgotten by DDS yet"
            )
        ours = self.node.get_fully_qualified_name()
        rivals = [
            name for each in graph.publishers(self.node, self._topic) if (name := graph.owner(each)) != ours
        ]
        return f"{rivals[0]} also publishes on {self._topic}" if rivals else None

    def _miswiring(self) -> str | None:
        if self._robot.settings.command.timeout is None and not self.settings["simulated"]:
            return (
                f"{self._robot.path.name} declares no `command.timeout`. If this node dies, "
                "only the driver's own "
                "time-out stops the robot: make sure that it has one, and state it"
            )
        ours = graph.type_name(self._codec.kind)
        readers = graph.subscribers(self.node, self._topic)
        if readers and all(each.topic_type != ours for each in readers):
            return (
                f"{graph.owner(readers[0])} reads {self._topic} as {readers[0].topic_type}, but "
                f"`command.type` in {self._robot.path.name} sends {ours}"
            )
        return self._rival() or self._inputs.mismatch()

    def _arm(self) -> str | None:
        if self._supervisor.authority.phase == STOPPED and (miswiring := self._miswiring()):
            return miswiring
        return self._guard.arm(self._now())

    def _rearm(self) -> str | None:
        """For a fleet agent that has replaced a driving stage. It never overrules a person or a fault."""
        if self._told_to_stop or self._supervisor.authority.stop:
            return "it has been stopped since it started"
        return self._arm()

    def _stop(self) -> None:
        self._told_to_stop = True
        self._guard.stop(Event("operator_stop"), self._now(), at_once=not self.lockstep)

    def _roll_back(self) -> str | None:
        if self._supervisor.canary is None:
            return "there is no candidate with authority in this stage; `stop` stops the robot"
        self._supervisor.report(Event("operator_rollback"))
        return None

    def housekeep(self, now: int) -> None:
        authority = self._supervisor.authority
        # From the control loop itself, so that it stops when that does.
        self._heartbeat.publish(cdr.write_header(self.ros_time(), authority.phase))
        self._inputs.housekeep()
        crowded = authority.phase != STOPPED and self.node.count_publishers(self._commands.topic_name) > 1
        if crowded and (rival := self._rival()):
            self._guard.stop(Event("rival_publisher", rival), self._now(), at_once=not self.lockstep)
        self._tell_news()

    def _tell_news(self) -> None:
        self._announce()
        for event in self._supervisor.authority.since(self._logged):
            if event["kind"] != "arm" and event["trigger"] != "shutdown":
                self.journal.log(f"[WARN] [{self.node.get_name()}]: {event['kind']}: {describe(event)}")
            if event["kind"] == "rollback" and self._latch:
                self.journal.do(partial(self._latch.explain, event))
        self._logged = self._supervisor.authority.event_count

    def diagnose(self, now: int) -> Diagnosis:
        status = self._guard.status(self._now())
        values = {"state": status["state"], "authority": status["authority"]} | status["seconds"]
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
        # Nothing may arm the robot again while the stop sequence runs, so no more is read.
        left = _LAST_STOPS
        while left:
            self._guard.stop(Event("shutdown"), self._now())
            self._heartbeat.publish(cdr.write_header(self.ros_time(), STOPPED))
            left -= self.lockstep or not self._supervisor.stopping
            time.sleep(0.01)
        self._tell_news()
        if self._latch and self._supervisor.authority.rollback is None and self.ended_cleanly:
            self._latch.release()

    def record(self) -> dict[str, Any]:
        obstacle = None if self._supervisor.authority.ever_armed else self._miswiring()
        return self._supervisor.record() | {"dropped": self._barrier.dropped, "miswiring": obstacle}


def main() -> int:
    return run_node(CanarySupervisor)


if __name__ == "__main__":
    sys.exit(main())
