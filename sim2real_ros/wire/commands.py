"""Commands, proposals and what was applied, as bytes. docs/topics.md describes each form."""

from functools import lru_cache

import numpy as np

from sim2real_ros.robot.cell.parts import Outlet
from sim2real_ros.robot.commands import (
    AXES,
    EFFORT,
    KD,
    KP,
    POSITION,
    ROWS,
    VELOCITY,
    Applied,
    Command,
    Proposal,
)
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import JointSample
from sim2real_ros.robot.settings import TWIST_TYPES
from sim2real_ros.wire import cdr
from sim2real_ros.wire.cdr import Unreadable
from sim2real_ros.wire.sensors import TWIST, TYPE_NAMES, Deserialize

COMMAND_TYPE_NAMES = {
    "joint_targets": TYPE_NAMES["joint_states"],
    "joint_state": TYPE_NAMES["joint_states"],
    "float_array": "std_msgs/msg/Float64MultiArray",
    "float64": "std_msgs/msg/Float64",
    "joint_trajectory": "trajectory_msgs/msg/JointTrajectory",
    "twist": TWIST,
    "twist_stamped": TYPE_NAMES["operator"],
}
NOTHING = np.zeros(0)
TARGET_ROWS = (POSITION, VELOCITY, EFFORT)
_SPEED, _REQUESTS = "canary/speed", ("canary/rehearse", "canary/measure")
# How the frame_id of a proposal's copy begins. Six digits of microseconds follow.
_HELD = b"\x0c\0\0\0held "
_NO_LABEL = b"\1" + bytes(7)
writer_of = lru_cache(maxsize=16)(cdr.JointStateWriter)


def as_copy(proposal: bytes, held: int) -> bytes:
    """Of one that the supervisor has had for `held` nanoseconds. Its label keeps the doubles aligned."""
    return b"%b%b%06d\0%b" % (proposal[:12], _HELD, min(held // 1000, 999_999), proposal[20:])


def time_held(proposal: bytes) -> int | None:
    """In nanoseconds. None if it is no copy."""
    return (
        1000 * int(proposal[21:27]) if proposal.startswith(_HELD, 12) and proposal[21:27].isdigit() else None
    )


def _by_name(sample: JointSample, joints: tuple[str, ...]) -> Command:
    """Targets that a message leaves out read as 0, and gains as NaN."""
    index = {name: position for position, name in enumerate(sample.names)}
    if missing := [joint for joint in joints if joint not in index]:
        raise Unreadable(f"it does not name {missing[0]}")
    command = np.zeros((len(ROWS), len(joints)))
    command[KP] = command[KD] = np.nan
    for row, values in zip(TARGET_ROWS, sample[2:], strict=True):
        if len(values) == len(sample.names):
            command[row] = values[[index[joint] for joint in joints]]
    gains = [index.get(f"{joint}/gains", -1) for joint in joints]
    if -1 not in gains and len(sample.position) == len(sample.velocity) == len(sample.names):
        command[KP], command[KD] = sample.position[gains], sample.velocity[gains]
    return command


class TargetsCodec:
    """A whole command as one JointState, with a label in its frame_id. No names means no command."""

    def __init__(self, robot: Robot, joints: tuple[str, ...] = ()) -> None:
        """`joints` are those of the command, if it is not for all."""
        joints = self._joints = joints or robot.joints
        self._on_base = robot.kind.takes_twist
        self._names = AXES if self._on_base else (*joints, *(f"{joint}/gains" for joint in joints))
        self._reader = cdr.JointStateReader()
        self._wire = np.zeros((3, 2, len(joints)))

    def write(self, stamp: int, command: Command | None, label: str = "") -> bytes:
        if command is None:
            return writer_of((), label)(stamp)
        return writer_of(self._names, label)(stamp, *self._arrays(command))

    def _arrays(self, command: Command) -> tuple[Array, Array, Array]:
        if self._on_base:
            return NOTHING, command, NOTHING
        wire = self._wire
        wire[:, 0], wire[:2, 1] = command[:KP], command[KP:]
        return wire[0], wire[1], wire[2]

    def read(self, data: bytes) -> tuple[int, Command | None, str]:
        sample = self._reader(data)
        return sample.stamp, self._command(sample) if sample.names else None, self._reader.frame

    def read_proposal(self, data: bytes) -> Proposal:
        return Proposal(*self.read(data if time_held(data) is None else data[:12] + _NO_LABEL + data[28:]))

    def _command(self, sample: JointSample) -> Command:
        _, names, position, velocity, effort = sample
        if self._on_base:
            if names != AXES or len(velocity) != len(AXES):
                raise Unreadable("it does not hold the velocities vx, vy and wz")
            return velocity
        if names != self._names or not len(position) == len(velocity) == len(effort) == len(names):
            return _by_name(sample, self._joints)
        half = len(self._joints)
        rows = (position[:half], velocity[:half], effort[:half], position[half:], velocity[half:])
        return np.concatenate(rows).reshape(len(ROWS), half)


class AppliedCodec(TargetsCodec):
    """What the supervisor asks of our other nodes comes as further entries, each with a `velocity`."""

    def write_applied(self, applied: Applied) -> bytes:
        stamp, command, source, canary, speed, *wants = applied
        label = f"{source} {canary}" if canary else source
        asked = {_SPEED: speed} if speed < 1 else {}
        asked |= {name: 1.0 for name, wanted in zip(_REQUESTS, wants, strict=True) if wanted}
        if command is None or not asked:
            return self.write(stamp, command, label)
        position, velocity, effort = self._arrays(command)
        position, effort = (
            np.append(each, [0.0] * len(asked) * bool(each.size)) for each in (position, effort)
        )
        velocity = np.append(velocity, list(asked.values()))
        return writer_of((*self._names, *asked), label)(stamp, position, velocity, effort)

    def read_applied(self, data: bytes) -> Applied:
        sample = self._reader(data)
        (stamp, names, position, velocity, effort), count = sample, len(self._names)
        source, _, canary = self._reader.frame.partition(" ")
        if len(names) <= count or names[:count] != self._names:
            return Applied(stamp, self._command(sample) if names else None, source, canary)
        asked = dict(zip(names[count:], velocity[count:].tolist(), strict=False))
        own = JointSample(stamp, self._names, position[:count], velocity[:count], effort[:count])
        wants = (name in asked for name in _REQUESTS)
        return Applied(stamp, self._command(own), source, canary, asked.get(_SPEED, 1.0), *wants)


class CommandReader:
    """A command topic, in the form that the robot file names. It holds the columns of its outlet."""

    def __init__(self, robot: Robot, deserialize: Deserialize, outlet: Outlet | None = None) -> None:
        self._deserialize, self.outlet = deserialize, outlet or robot.outlets[0]
        _, self._form, self._joints, _, self._rows = self.outlet
        self._targets = TargetsCodec(robot, self._joints)
        self._reader = cdr.JointStateReader()

    def read(self, data: bytes) -> tuple[int, Command]:
        if self._form in TWIST_TYPES:
            stamp, velocity = (cdr.read_twist if self._form == "twist" else cdr.read_twist_stamped)(data)
            return stamp, np.array(velocity)
        if self._form == "joint_targets":
            stamp, command, _ = self._targets.read(data)
            if command is None:
                raise Unreadable("it names no joints")
            return stamp, command
        sample = self._reader(data) if self._form == "joint_state" else self._as_sample(data)
        return sample.stamp, _by_name(sample, self._joints)

    def _as_sample(self, data: bytes) -> JointSample:
        message, joints = self._deserialize(data, COMMAND_TYPE_NAMES[self._form]), self._joints
        if self._form == "float64":
            return JointSample(0, joints, np.array([message.data]), NOTHING, NOTHING)
        if self._form == "float_array":
            if len(message.data) != len(joints):
                raise Unreadable(f"it has {len(message.data)} values for {len(joints)} joints")
            arrays = [np.array(message.data) if row in self._rows else NOTHING for row in TARGET_ROWS]
            return JointSample(0, joints, *arrays)
        if not len(message.points):
            raise Unreadable("it has no points")
        point = message.points[0]
        arrays = [np.array(values) for values in (point.positions, point.velocities, point.effort)]
        return JointSample(cdr.read_stamp(data), tuple(message.joint_names), *arrays)


class WholeCommand:
    """Joins the command topic's part to the gripper's latest. Until that comes, the gripper is at rest."""

    def __init__(self, robot: Robot) -> None:
        self._outlets, self._command = robot.outlets, robot.resting_command()
        # Until then, someone else's command is not known.
        self.is_heard = len(self._outlets) == 1

    def hear_gripper(self, part: Command) -> None:
        self.is_heard = True
        self._command[POSITION, self._outlets[1].columns] = part[POSITION]

    def with_arm(self, part: Command) -> Command:
        if len(self._outlets) == 1:
            return part
        self._command[:, self._outlets[0].columns] = part
        return self._command.copy()
