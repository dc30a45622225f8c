"""Holds a live graph against a robot file."""

import math
import statistics
from collections import deque
from collections.abc import Iterator
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.qos import DurabilityPolicy, LivelinessPolicy, ReliabilityPolicy

from sim2real_ros.files.errors import suggest
from sim2real_ros.loop.sensors import SENT_ONCE, SensorHub, may_be_silent, sensor_timeout
from sim2real_ros.metrics.timing.topic_timing import TopicTiming
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot import rotations
from sim2real_ros.robot.cell.parts import TASK_GOAL
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import ImuSample, JointSample, PosesSample, ScanSample
from sim2real_ros.robot.time import SECOND
from sim2real_ros.robot.transforms import frame_name
from sim2real_ros.ros import graph, qos
from sim2real_ros.ros.doctor.finding import Finding
from sim2real_ros.ros.doctor.placement_check import PlacementCheck
from sim2real_ros.ros.doctor.reading_check import ReadingCheck
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.messages import COMMAND_TYPES, SENSOR_TYPES, kind_to_follow, reader_for, types_of
from sim2real_ros.ros.probe import Probe
from sim2real_ros.ros.wiring.command_route import ControllerCheck, bypass, way_back
from sim2real_ros.supervision.echo import loop_through
from sim2real_ros.supervision.supervisor import Supervisor
from sim2real_ros.wire import cdr
from sim2real_ros.wire.cdr import Unreadable
from sim2real_ros.wire.commands import COMMAND_TYPE_NAMES

_SLOW = 0.9
_ABSENCES = ("missing topic", "silent topic", "no transform", "silent controller")
# Radians between "up" by the orientation and by the accelerometer, and of tilt, that no robot at work shows.
_DISAGREEMENT, _ASKEW = 0.5, 1.0


def _unmet_policies(offered: Any, requested: Any) -> str:
    """rclpy's own check takes the infinite lease that discovery reports for a demand."""

    def limit(duration: Any) -> float:
        return duration.nanoseconds if 0 < duration.nanoseconds < 2**60 else math.inf

    def demands(policy: str, strict: Any) -> bool:
        return getattr(requested, policy) == strict != getattr(offered, policy)

    unmet = {
        "reliability": demands("reliability", ReliabilityPolicy.RELIABLE),
        "durability": demands("durability", DurabilityPolicy.TRANSIENT_LOCAL),
        "liveliness": demands("liveliness", LivelinessPolicy.MANUAL_BY_TOPIC)
        or limit(requested.liveliness_lease_duration) < limit(offered.liveliness_lease_duration),
        "of a deadline": limit(requested.deadline) < limit(offered.deadline),
    }
    return " and ".join(policy for policy, is_unmet in unmet.items() if is_unmet)


def _needed_rates(robot: Robot, policy: Policy | None) -> dict[str, float]:
    sensors = Supervisor(robot, SECOND, has_candidate=True).sensors | (policy.sensors if policy else set())
    if robot.navigation and not sensors.isdisjoint(SENT_ONCE):
        sensors = (sensors - {"goal"}) | {"path"}
    # An object that comes from TF has no topic.
    sensors = set(filter(robot.topic, sensors))
    # Two messages to a time-out, so that one may be lost.
    rates = {sensor: 2 * SECOND / sensor_timeout(robot, sensor) for sensor in sorted(sensors - {"operator"})}
    loop_rate = policy.contract.rate if policy else robot.kind.usual_rate
    return rates | {robot.pace: max(rates[robot.pace], loop_rate)}


class Doctor:
    def __init__(self, probe: Probe, robot: Robot, policy: Policy | None, commands: bool) -> None:
        """With `commands` our supervisor will publish."""
        rates = _needed_rates(robot, policy)
        self._probe, self._robot, self._rates, self._commands = probe, robot, rates, commands
        self._timing = {sensor: TopicTiming() for sensor in rates}
        self._unreadable: dict[str, str] = {}
        self._joints: set[str] = set()
        self._imu: deque[ImuSample] = deque(maxlen=200)
        self._frames: dict[str, str] = {}
        self._stamp = 0
        self._placement = PlacementCheck(probe, robot, rates) if robot.tf else None
        self._readings = ReadingCheck(probe, robot, policy)
        self._controllers = ControllerCheck(probe.node, robot)
        for sensor in rates:
            self._listen(sensor)

    def _listen(self, sensor: str) -> None:
        readers = {kind: reader_for(sensor, name) for name, kind in types_of(sensor).items()}

        def handle(data: bytes, arrival: int) -> None:
            self._timing[sensor].add(arrival, self._probe.ros_time(arrival), cdr.read_stamp(data))
            try:
                sample = readers[feed.kind](data)
            except Unreadable as error:
                self._unreadable[sensor] = str(error)
                return
            self._readings.add(sensor, sample, arrival)
            if isinstance(sample, JointSample) and len(self._joints) < 1000:
                self._joints.update(sample.names)
            if isinstance(sample, ImuSample):
                self._imu.append(sample)
            if isinstance(sample, ScanSample | PosesSample) and sample.frame and sensor != "pose":
                self._frames[sensor] = frame_name(sample.frame)
            if sensor == self._robot.pace:
                self._stamp = sample.stamp

        wants = Wants.LATEST if sensor in (*SENT_ONCE, TASK_GOAL) else Wants.FRESH
        feed: Feed = Feed(self._probe.loop, kind_to_follow(sensor), self._topic(sensor), handle, wants)

    def _topic(self, sensor: str) -> str:
        return str(self._robot.topic(sensor))

    def has_heard_all(self) -> bool:
        return not any(each.kind in _ABSENCES for each in self.findings())

    def rates(self) -> dict[str, float | None]:
        return {self._topic(sensor): timing.figures().rate for sensor, timing in self._timing.items()}

    def findings(self) -> list[Finding]:
        found = [finding for sensor in self._rates for finding in self._of_sensor(sensor)]
        others = self._of_joints, self._of_imu, self._of_clocks, self._of_operator, self._of_command
        found += [finding for check in others for finding in check()]
        found += [*self._of_gripper(), *self._readings.findings()]
        if self._placement:
            found += self._placement.findings(self._frames.values(), self._stamp)
        return found + list(self._of_route() if self._commands else ())

    def _elsewhere(self, kind: Any, topic: str) -> str:
        node = self._probe.node
        topics = node.get_topic_names_and_types()
        ours, wanted = node.resolve_topic_name(topic), graph.type_name(kind)
        same_type = [name for name, types in topics if wanted in types and name != ours]
        return f" Of that type there is {', '.join(sorted(same_type)[:5])}." if same_type else ""

    def _of_sensor(self, sensor: str) -> Iterator[Finding]:
        node, topic, kind = self._probe.node, self._topic(sensor), SENSOR_TYPES[sensor]
        publishers, timing = graph.publishers(node, topic), self._timing[sensor]
        key = self._robot.key_of(sensor)
        if not publishers:
            fix = f"Start its driver, or set `{key}` or --namespace.{self._elsewhere(kind, topic)}"
            yield Finding("missing topic", f"Nobody publishes {topic} {self._probe.where}.", fix)
        elif mismatch := graph.wrong_publisher(node, topic, *types_of(sensor).values()):
            fix = f"Point `{key}` at a topic of that type, or use a driver adapter."
            yield Finding("wrong type", f"{mismatch}.", fix)
        elif may_be_silent(sensor):
            return
        elif not timing.count:
            fix = "Check that the driver is active, and that no firewall drops its data."
            yield Finding("silent topic", f"{graph.owner(publishers[0])} sends nothing on {topic}.", fix)
        elif why := self._unreadable.get(sensor):
            yield Finding("unusable message", f"On {topic}, {why}.", "Change the driver's setting.")
        elif (rate := timing.figures().rate) is None and timing.count > 2:
            problem = f"The stamp on {topic} does not change, which counts as stale."
            yield Finding("frozen stamp", problem, "Stamp each message, or leave the stamp zero.")
        elif (rate or 0.0) < _SLOW * self._rates[sensor]:
            problem = f"{topic} comes at {rate or 0:.1f} Hz, and {self._rates[sensor]:g} Hz is needed."
            fix = "Raise the driver's rate, or look for loss with `sim2real monitor`."
            yield Finding("low rate", problem, fix)

    @staticmethod
    def _of_qos(topic: str, pairs: list[tuple[Any, Any, Any]], fix: str) -> Iterator[Finding]:
        for other, offered, requested in pairs:
            if unmet := _unmet_policies(offered, requested):
                problem = f"Nothing would pass on {topic} with {graph.owner(other)}"
                yield Finding("QoS mismatch", f"{problem}: the subscriber asks for more {unmet}.", fix)

    def _of_joints(self) -> Iterator[Finding]:
        missing = [joint for joint in self._robot.joints if joint not in self._joints]
        if self._joints and missing:
            spare = sorted(self._joints - set(self._robot.joints))
            hint = f" For `{missing[0]}`: {suggest(missing[0], spare)}" if spare else ""
            problem = f"{self._topic('joint_states')} does not name {', '.join(missing[:8])}."
            fix = f"Use the driver's names in `joints`, or publish these too.{hint}"
            yield Finding("unknown joints", problem, fix)

    def _gravity_angles(self, order: str) -> tuple[float, float]:
        """Median angles of the accelerometer's "up" from the orientation's, and of the base from upright."""
        settings = self._robot.settings.imu
        hub, apart, tilts = SensorHub(self._robot, ["imu"]), [], []
        for number, sample in enumerate(self._imu, 1):
            x, y, z, w = sample.orientation
            other = (y, z, w, x) if settings.quaternion_order == "xyzw" else (w, x, y, z)
            orientation = sample.orientation if order == settings.quaternion_order else other
            hub.add("imu", sample._replace(stamp=number, orientation=orientation), 0)
            up = rotations.rotate(hub.state.orientation, hub.state.linear_acceleration)
            apart.append(math.atan2(math.hypot(*up[:2]), up[2]) if math.hypot(*up) > 5 else 0.0)
            tilts.append(rotations.tilt(hub.state.orientation))
        return statistics.median(apart), statistics.median(tilts)

    def _of_imu(self) -> Iterator[Finding]:
        if not self._imu:
            return
        declared = self._robot.settings.imu.quaternion_order
        other = "wxyz" if declared == "xyzw" else "xyzw"
        apart, tilt = self._gravity_angles(declared)
        if math.isnan(tilt):
            fix = "Run a filter such as imu_filter_madgwick, and read its output."
            yield Finding("no orientation", f"{self._topic('imu')} gives no orientation.", fix)
        elif apart > _DISAGREEMENT and max(self._gravity_angles(other)) < _DISAGREEMENT:
            problem = f"Read as {declared}, the IMU's orientation is {apart:.1f} rad from its accelerometer"
            fix = f"Set `imu.quaternion_order: {other}`."
            yield Finding("quaternion order", f"{problem}; as {other} they agree.", fix)
        elif tilt > _ASKEW:
            fix = "If the robot is upright, declare the mounting in `imu.rpy`."
            yield Finding("IMU mounting", f"By the IMU the base is tilted {tilt:.1f} rad.", fix)

    def _of_clocks(self) -> Iterator[Finding]:
        reasons = {self._topic(key): e.figures().unmeasured.get("age", "") for key, e in self._timing.items()}
        if astray := {topic: reason for topic, reason in reasons.items() if reason.startswith("two clocks")}:
            fix = "Stamp with the system clock, and synchronize the computers with chrony or PTP."
            if graph.publishers(self._probe.node, "/clock"):
                fix = "Something publishes /clock: give every node `use_sim_time`, and doctor --use-sim-time."
            cause = next(iter(astray.values())).removeprefix("two clocks: ")
            yield Finding("two clocks", f"On {', '.join(astray)}, {cause}.", fix)

    def _of_operator(self) -> Iterator[Finding]:
        topic = self._robot.topic("operator")
        if topic and (mismatch := graph.wrong_publisher(self._probe.node, topic, Twist, TwistStamped)):
            yield Finding("wrong type", f"{mismatch}.", "Point `topics.operator` at a Twist.")

    def _of_command(self) -> Iterator[Finding]:
        node, settings = self._probe.node, self._robot.settings
        topic = settings.topics.command if self._commands else self._robot.outside_commands
        kind = COMMAND_TYPES[settings.command.type]
        readers = graph.subscribers(node, topic)
        others = [each for each in graph.publishers(node, topic) if each.node_name != "canary_supervisor"]
        if not self._commands:
            kinds = (Twist, TwistStamped) if kind in (Twist, TwistStamped) else (kind,)
            if not others:
                problem = f"Nobody publishes {topic}, so shadow has nothing to compare with."
                yield Finding("missing topic", problem, "Start the incumbent, or set `topics.command`.")
            elif mismatch := graph.wrong_publisher(node, topic, *kinds):
                yield Finding("wrong type", f"{mismatch}.", "Set `command.type` to match.")
            return
        for rival in others:
            problem = f"{graph.owner(rival)} publishes on the command topic {topic}."
            fix = f"Stop it, or remap it to {settings.topics.incumbent} to make it the incumbent."
            yield Finding("rival publisher", problem, f"{fix} For shadow it may stay: --stage shadow.")
        ours = graph.type_name(kind)
        fitting = [(each, qos.RELIABLE, each.qos_profile) for each in readers if each.topic_type == ours]
        if not readers:
            fix = f"Start the driver, or set `topics.command`.{self._elsewhere(kind, topic)}"
            yield Finding("missing topic", f"Nobody reads the command topic {topic}.", fix)
        elif not fitting:
            reader, theirs = graph.owner(readers[0]), readers[0].topic_type
            forms = [form for form, name in COMMAND_TYPE_NAMES.items() if name == theirs]
            fix = f"Set `command.type: {forms[-1]}`." if forms else "Use a driver adapter."
            yield Finding("wrong type", f"{reader} reads {topic} as {theirs}, not {ours}.", fix)
        fix = "Subscribe volatile, with no deadline or lease: a stored command must never reach a driver."
        yield from self._of_qos(topic, fitting, fix)

    def _of_gripper(self) -> Iterator[Finding]:
        node = self._probe.node
        for topic, form, *_ in self._robot.outlets[1:]:
            ends, sent = (
                (graph.subscribers if self._commands else graph.publishers)(node, topic),
                COMMAND_TYPE_NAMES[form],
            )
            if not ends:
                problem = f"Nobody {'reads' if self._commands else 'publishes'} the gripper's topic {topic}."
                fix = "Set `topics.gripper`. A gripper that only has an action server needs a relay."
                yield Finding("missing topic", problem, fix)
            elif all(each.topic_type != sent for each in ends):
                problem = f"{graph.owner(ends[0])} has {topic} as {ends[0].topic_type}, not {sent}."
                yield Finding("wrong type", problem, "Set `arm.gripper.type` to match.")

    def _of_route(self) -> Iterator[Finding]:
        robot, controllers = self._robot, self._controllers
        for key in filter(robot.topic, ("operator", "incumbent")):
            if (loop := way_back(self._probe.node, robot, key)) and loop.is_certain:
                problem, _, fix = loop_through(loop.nodes, robot, key).rpartition(". ")
                yield Finding("command loop", f"W{problem[1:]}.", f"{fix}.")
        if robot.navigation and (why := bypass(self._probe.node, robot)) and not why.startswith("nobody"):
            problem, _, fix = why.rpartition(". ")
            yield Finding("bypass", f"{problem}.", f"{fix}. Shadow does not need that.")
        controllers.refresh()
        if controllers.awaited:
            problem = f"{controllers.awaited} does not tell its parameters."
            yield Finding("silent controller", problem, "Check that its process is not stuck.")
        for what, fix in controllers.problems():
            yield Finding("controller", f"{what[0].upper()}{what[1:]}.", f"{fix}.")
