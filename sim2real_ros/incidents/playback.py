"""A bag as one robot's samples and commands."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents import survey
from sim2real_ros.incidents.archive import derived_topics
from sim2real_ros.incidents.bag_files import Message, Topic
from sim2real_ros.incidents.bags import Bag, closest_topic, typestore
from sim2real_ros.incidents.dead_fields import Dead
from sim2real_ros.loop.monitor import APPLIED_TOPIC, proposal_topic
from sim2real_ros.loop.navigator import EXECUTING
from sim2real_ros.robot.cameras import is_camera
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import GoalsSample, GoalStatus, ImuSample, TwistSample
from sim2real_ros.robot.settings import TWIST_TYPES
from sim2real_ros.robot.signals import EPISODE, GOAL_STATUS, STATUS_TOPICS, TF
from sim2real_ros.wire import cdr
from sim2real_ros.wire.commands import COMMAND_TYPE_NAMES, AppliedCodec, CommandReader, WholeCommand
from sim2real_ros.wire.sensors import (
    BOOL,
    CONTEXT_TYPE_NAMES,
    STRING,
    TWIST,
    TYPE_NAMES,
    kind_of,
    reader_for,
    type_names_of,
)

COMMAND, APPLIED, PROPOSED, INTERVENTION = "command", "applied", "proposed", "intervention"
PROPOSED_BY_INCUMBENT, GRIPPER, PROMPT = "proposed_by_incumbent", "gripper", "prompt"
PROPOSERS = {PROPOSED: CANDIDATE, PROPOSED_BY_INCUMBENT: INCUMBENT}
_OURS = {
    APPLIED: APPLIED_TOPIC,
    PROPOSED: proposal_topic(CANDIDATE),
    PROPOSED_BY_INCUMBENT: proposal_topic(INCUMBENT),
}
# By their columns in a survey.
_IMU_FIELDS = {(0, 3): "orientation", (3, 6): "angular_velocity", (6, 9): "linear_acceleration"}
_TWISTS = {TWIST: cdr.read_twist, TYPE_NAMES["operator"]: cdr.read_twist_stamped}


class Heard(NamedTuple):
    # A sensor's key, or one of the roles above.
    role: str
    time: int
    # A sample; a command's stamp and the command; an `Applied`; the candidate's `Proposal`; or a truth value.
    value: Any


class Examined(NamedTuple):
    # With `wraps` on each endless joint that was seen to wrap, which then holds from the first sample on.
    robot: Robot
    dead: list[Dead]
    # By sensor, the times of the samples that `dead` speaks of.
    arrivals: dict[str, Array]

    def believed(self, time: int, sample: Any) -> Any:
        """With an IMU's dead fields unknown. If all are dead they agree, and a node would believe them."""
        for dead in self.dead if isinstance(sample, ImuSample) else ():
            field = _IMU_FIELDS.get((dead.columns.start, dead.columns.stop)) if dead.sensor == "imu" else None
            if field and dead.when.take(np.searchsorted(self.arrivals["imu"], time), mode="clip"):
                sample = sample._replace(**{field: (np.nan,) * len(getattr(sample, field))})
        return sample


def _reader(role: str, topic: Topic, robot: Robot) -> Callable[[bytes], Any]:
    deserialize = typestore().deserialize_cdr
    if topic.type in _TWISTS and (
        role in ("operator", INCUMBENT) or (role == COMMAND and robot.settings.command.type in TWIST_TYPES)
    ):
        read = _TWISTS[topic.type]
        if role != COMMAND:
            return read
        return lambda data: ((twist := read(data)).stamp, np.array(twist.velocity))
    if kind_of(role) in TYPE_NAMES and topic.type in type_names_of(role):
        return reader_for(role, deserialize, topic.type)
    ours = dict.fromkeys(_OURS, TYPE_NAMES["joint_states"])
    types = TYPE_NAMES | CONTEXT_TYPE_NAMES | ours | {INTERVENTION: BOOL, EPISODE: STRING, PROMPT: STRING}
    outlet = robot.outlets[role == GRIPPER]
    if topic.type != (wanted := types.get(kind_of(role)) or COMMAND_TYPE_NAMES[outlet.form]):
        problem = f"The bag has {topic.name} as {topic.type}"
        raise InputError(f"{problem}, and {robot.path.name} takes it as {wanted}.")
    if role in _OURS:
        codec = AppliedCodec(robot)
        return codec.read_applied if role == APPLIED else lambda data: Proposal(*codec.read(data))
    if role == INTERVENTION:
        return lambda data: bool(data[4])
    if role in (EPISODE, PROMPT):
        return lambda data: cdr.read_string(data).strip()
    if role in (COMMAND, GRIPPER):
        return CommandReader(robot, deserialize, outlet).read
    return reader_for(role, deserialize)


class Playback:
    def __init__(
        self, bag: Bag, robot: Robot, roles: Collection[str], namespace: str = "", commands: str = ""
    ) -> None:
        """The bag is read once beforehand, as a topic's name may come up only late in it.

        `commands` is a topic to take the commands from if the bag has it, in place of the command topic.
        """
        self.bag, counted = bag, {message.topic.name for message in bag}
        # A recorder made these for viewers. No node heard them.
        counted -= set(derived_topics(bag.findings.metadata))
        self.topics: dict[str, str] = {}
        self._readers: dict[str, tuple[str, Callable[[bytes], Any]]] = {}
        # The other topics are looked for beside the pacing sensor's first.
        paced = closest_topic(pace := robot.topic(robot.pace) or "", sorted(counted), namespace) or ""
        home = paced.removesuffix(pace).rstrip("/") or "/"
        for role in sorted({*roles, *[GRIPPER] * (COMMAND in roles)}):
            names = [_OURS[role]] if role in _OURS else [commands * (role == COMMAND), robot.topic(role)]
            # Most bags hold only the compressed form of a camera's topic. Of depth, `compressed` is a JPEG.
            names += [f"{names[-1]}/{each}" for each in ("compressedDepth", "compressed") if is_camera(role)]
            free = sorted(counted - self._readers.keys())
            found = (closest_topic(name, free, ns) for name in names if name for ns in (home, namespace))
            if topic := next(filter(None, found), None):
                self.topics[role] = topic
                self._readers[topic] = role, _reader(role, bag.findings.topics[topic], robot)
        self._robot, self._counted = robot, sorted(counted)
        self._commands_show_life = INCUMBENT in roles and INCUMBENT not in self.topics
        self._unrecorded_statuses = [
            each for each in STATUS_TOPICS if each in roles and each not in self.topics
        ]

    def require(self, *roles: str) -> None:
        for role in roles:
            if role not in self.topics:
                topics = ", ".join(self._counted[:30]) or "none"
                key = self._robot.where("tf.topic" if role == TF else self._robot.key_of(role))
                problem = f"{self.bag.path} has no message on {self._robot.topic(role)}"
                raise InputError(f"{problem}. It has {topics}. Set {key}.")

    def examine(self) -> "Examined":
        """Reads the bag once more, and adds to its warnings what is wrong with the robot's own sensors."""
        robot, surveyed = self._robot, survey.Survey(self._robot)
        for role, time, value in self._heard(survey.SENSORS):
            surveyed.add(role, value, time)
        dead, joints = surveyed.dead(), dict(robot.settings.joints)
        for _, sentence in surveyed.sentences(dead):
            self.bag.findings.warn(sentence)
        for name in surveyed.wrapping_joints():
            if not joints[name].wraps:
                self.bag.findings.warn(survey.wrap_sentence(robot, name))
                joints[name] = msgspec.structs.replace(joints[name], wraps=joints[name].position is None)
        known = Robot(msgspec.structs.replace(robot.settings, joints=joints), robot.path, robot.wiring)
        return Examined(known, dead, {sensor: surveyed.arrivals(sensor) for sensor in survey.SENSORS})

    @staticmethod
    def _little_endian(message: Message) -> bytes:
        if message.data.startswith(cdr.LITTLE_ENDIAN[:2]):
            return message.data
        store, kind = typestore(), message.topic.type
        return bytes(store.serialize_cdr(store.deserialize_cdr(message.data, kind), kind, little_endian=True))

    def __iter__(self) -> Iterator[Heard]:
        """Times never go back."""
        return self._heard(self.topics)

    def _heard(self, roles: Collection[str]) -> Iterator[Heard]:
        now, whole = 0, WholeCommand(self._robot)
        for message in self.bag:
            if (reader := self._readers.get(message.topic.name)) and reader[0] in roles:
                try:
                    value = reader[1](self._little_endian(message))
                except Exception as error:
                    name, why = message.topic.name, f" Of one: {error}." * isinstance(error, cdr.Unreadable)
                    self.bag.findings.warn(f"Some messages on {name} cannot be read, and are left out.{why}")
                    continue
                now = max(now, message.time)
                if reader[0] == GRIPPER:
                    whole.hear_gripper(value[1])
                    continue
                if reader[0] == COMMAND and not whole.is_heard:
                    continue
                value = (value[0], whole.with_arm(value[1])) if reader[0] == COMMAND else value
                yield Heard(reader[0], now, value)
                yield from self._implied(reader[0], now, value)

    def _implied(self, role: str, now: int, value: Any) -> Iterator[Heard]:
        if role == COMMAND and self._commands_show_life:
            yield Heard(INCUMBENT, now, TwistSample(0, (0.0, 0.0, 0.0)))
        # Action topics are hidden, so most bags lack them. Every plan is then taken to be followed.
        for key in self._unrecorded_statuses if role == "path" else ():
            accepted = 0 if key == GOAL_STATUS else value.stamp or now
            yield Heard(key, now, GoalsSample(0, [GoalStatus(accepted, b"", EXECUTING)]))
