"""Commands, proposals and what was applied, as messages. docs/topics.md describes each form."""

from functools import lru_cache
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from sim2real_ros.nodes import cdr
from sim2real_ros.nodes.sensor_messages import Unreadable
from sim2real_ros.robot.commands import AXES, EFFORT, KD, KP, POSITION, ROWS, VELOCITY, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.driving import carried_rows
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import JointSample, TwistSample
from sim2real_ros.robot.time import SECOND

COMMAND_TYPES = {
    "joint_targets": JointState,
    "joint_state": JointState,
    "float_array": Float64MultiArray,
    "joint_trajectory": JointTrajectory,
    "twist": Twist,
    "twist_stamped": TwistStamped,
}
_NOTHING = np.zeros(0)
_TARGET_ROWS = (POSITION, VELOCITY, EFFORT)
_writer = lru_cache(maxsize=16)(cdr.JointStateWriter)


def _by_name(sample: JointSample, joints: tuple[str, ...]) -> Command:
    """Targets that a message leaves out read as 0, and gains as NaN."""
    index = {name: position for position, name in enumerate(sample.names)}
    if missing := [joint for joint in joints if joint not in index]:
        raise Unreadable(f"it does not name {missing[0]}")
    command = np.zeros((len(ROWS), len(joints)))
    command[KP] = command[KD] = np.nan
    for row, values in zip(_TARGET_ROWS, sample[2:], strict=True):
        if len(values) == len(sample.names):
            command[row] = values[[index[joint] for joint in joints]]
    gains = [index.get(f"{joint}/gains", -1) for joint in joints]
    if -1 not in gains and len(sample.position) == len(sample.velocity) == len(sample.names):
        command[KP], command[KD] = sample.position[gains], sample.velocity[gains]
    return command


class TargetsCodec:
    """A whole command as one JointState, with a label in its frame_id. No names means no command."""

    def __init__(self, robot: Robot) -> None:
        self._joints = robot.joints
        self._on_base = robot.takes_twist
        self._names = AXES if robot.takes_twist else (*robot.joints, *(f"{j}/gains" for j in robot.joints))
        self._reader = cdr.JointStateReader()
        self._wire = np.zeros((3, 2, len(robot.joints)))

    def write(self, stamp: int, command: Command | None, label: str = "") -> bytes:
        if command is None:
            return _writer((), label)(stamp)
        if self._on_base:
            return _writer(self._names, label)(stamp, _NOTHING, command, _NOTHING)
        wire = self._wire
        wire[:, 0], wire[:2, 1] = command[:KP], command[KP:]
        return _writer(self._names, label)(stamp, wire[0], wire[1], wire[2])

    def read(self, data: bytes) -> tuple[int, Command | None, str]:
        sample = self._reader(data)
        return sample.stamp, self._command(sample) if sample.names else None, self._reader.frame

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


class CommandCodec:
    """The command topic, in the form that the robot file names."""

    def __init__(self, robot: Robot, period: int) -> None:
        self._robot = robot
        self._period = period
        self._form = robot.settings.command.type
        self._rows = carried_rows(robot)
        self._targets = TargetsCodec(robot)
        self._reader = cdr.JointStateReader()
        self.kind = COMMAND_TYPES[self._form]

    def write(self, stamp: int, command: Command) -> bytes:
        if self._form == "joint_targets":
            return self._targets.write(stamp, command)
        if self._robot.takes_twist:
            write = cdr.write_twist if self._form == "twist" else cdr.write_twist_stamped
            return write(TwistSample(stamp, tuple(command.tolist())))
        arrays = [command[row] if row in self._rows else _NOTHING for row in _TARGET_ROWS]
        if self._form == "joint_state":
            return _writer(self._robot.joints, "")(stamp, *arrays)
        if self._form == "float_array":
            return serialize_message(Float64MultiArray(data=command[self._rows[0]].tolist()))
        return serialize_message(self._trajectory(stamp, arrays))

    def _trajectory(self, stamp: int, arrays: list[Array]) -> Any:
        positions, velocities, effort = (values.tolist() for values in arrays)
        point = JointTrajectoryPoint(positions=positions, velocities=velocities, effort=effort)
        point.time_from_start.sec, point.time_from_start.nanosec = divmod(self._period, SECOND)
        message = JointTrajectory(joint_names=list(self._robot.joints), points=[point])
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, SECOND)
        return message

    def read(self, data: bytes) -> tuple[int, Command]:
        if self._robot.takes_twist:
            stamp, velocity = (cdr.read_twist if self._form == "twist" else cdr.read_twist_stamped)(data)
            return stamp, np.array(velocity)
        if self._form == "joint_targets":
            stamp, command, _ = self._targets.read(data)
            if command is None:
                raise Unreadable("it names no joints")
            return stamp, command
        sample = self._reader(data) if self._form == "joint_state" else self._as_sample(data)
        return sample.stamp, _by_name(sample, self._robot.joints)

    def _as_sample(self, data: bytes) -> JointSample:
        message, joints = deserialize_message(data, self.kind), self._robot.joints
        if self._form == "float_array":
            if len(message.data) != len(joints):
                raise Unreadable(f"it has {len(message.data)} values for {len(joints)} joints")
            arrays = [np.array(message.data) if row in self._rows else _NOTHING for row in _TARGET_ROWS]
            return JointSample(0, joints, *arrays)
        if not message.points:
            raise Unreadable("it has no points")
        point = message.points[0]
        arrays = [np.array(values) for values in (point.positions, point.velocities, point.effort)]
        return JointSample(cdr.read_stamp(data), tuple(message.joint_names), *arrays)
