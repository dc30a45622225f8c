"""rclpy's classes for the sensor topics, and the command topic in each of its forms."""

import importlib
from collections.abc import Callable
from typing import Any

from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Float64, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from sim2real_ros.robot.cell.parts import Outlet
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import Sample, TwistSample
from sim2real_ros.robot.settings import TWIST_TYPES
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.tf_message import tf_message
from sim2real_ros.wire import cdr, sensors
from sim2real_ros.wire.commands import COMMAND_TYPE_NAMES, NOTHING, TARGET_ROWS, CommandReader, writer_of


def message_class(name: str) -> Any:
    """By a name such as sensor_msgs/msg/Imu."""
    if name == sensors.TRANSFORMS:
        return tf_message()
    package, _, message = name.rpartition("/")
    return getattr(importlib.import_module(package.replace("/", ".")), message)


SENSOR_TYPES = sensors.BySensor({sensor: message_class(name) for sensor, name in sensors.TYPE_NAMES.items()})
COMMAND_TYPES = {form: message_class(name) for form, name in COMMAND_TYPE_NAMES.items()}


def decoded(data: bytes, kind: Any) -> Any:
    """Raises `Malformed` as our own decoders do, so that a damaged message cannot end a node."""
    try:
        return deserialize_message(data, kind)
    except RuntimeError as error:
        raise cdr.Malformed(str(error)) from error


def deserialized(data: bytes, name: str) -> Any:
    return decoded(data, message_class(name))


def reader_for(sensor: str, published: str = "") -> Callable[[bytes], Sample]:
    return sensors.reader_for(sensor, deserialized, published)


def types_of(sensor: str) -> dict[str, Any]:
    """The classes that a sensor may be published as, by name."""
    return {name: message_class(name) for name in sensors.type_names_of(sensor)}


def kind_to_follow(sensor: str) -> Any:
    """For a `Feed`. Which of several types is published shows only once there is a publisher."""
    types = types_of(sensor)
    return types.get if len(types) > 1 else SENSOR_TYPES[sensor]


class CommandCodec(CommandReader):
    def __init__(self, robot: Robot, period: int, outlet: Outlet | None = None) -> None:
        super().__init__(robot, deserialized, outlet)
        self._period, self._is_a_part = period, len(self._joints) < len(robot.joints)
        self.kind = COMMAND_TYPES[self._form]

    def write(self, stamp: int, command: Command) -> bytes:
        """Its own part of a whole command."""
        if self._is_a_part:
            command = command[:, self.outlet.columns]
        if self._form == "joint_targets":
            return self._targets.write(stamp, command)
        if self._form in TWIST_TYPES:
            write = cdr.write_twist if self._form == "twist" else cdr.write_twist_stamped
            return write(TwistSample(stamp, tuple(command.tolist())))
        arrays = [command[row] if row in self._rows else NOTHING for row in TARGET_ROWS]
        if self._form == "joint_state":
            return writer_of(self._joints, "")(stamp, *arrays)
        if self._form == "float64":
            return serialize_message(Float64(data=float(arrays[0][0])))
        if self._form == "float_array":
            return serialize_message(Float64MultiArray(data=command[self._rows[0]].tolist()))
        return serialize_message(self._trajectory(arrays))

    def _trajectory(self, arrays: list[Array]) -> Any:
        positions, velocities, effort = (values.tolist() for values in arrays)
        point = JointTrajectoryPoint(positions=positions, velocities=velocities, effort=effort)
        point.time_from_start.sec, point.time_from_start.nanosec = divmod(self._period, SECOND)
        # A trajectory controller refuses one that ends in the past. A stamp of zero means "from now".
        return JointTrajectory(joint_names=list(self._joints), points=[point])
