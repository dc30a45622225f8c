"""The command topic, in each of its forms."""

from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import TwistSample
from sim2real_ros.robot.settings import TWIST_TYPES
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.sensor_messages import deserialized
from sim2real_ros.wire import cdr
from sim2real_ros.wire.commands import NOTHING, TARGET_ROWS, CommandReader, writer_of

COMMAND_TYPES = {
    "joint_targets": JointState,
    "joint_state": JointState,
    "float_array": Float64MultiArray,
    "joint_trajectory": JointTrajectory,
    "twist": Twist,
    "twist_stamped": TwistStamped,
}


class CommandCodec(CommandReader):
    def __init__(self, robot: Robot, period: int) -> None:
        super().__init__(robot, deserialized)
        self._period = period
        self.kind = COMMAND_TYPES[self._form]

    def write(self, stamp: int, command: Command) -> bytes:
        if self._form == "joint_targets":
            return self._targets.write(stamp, command)
        if self._form in TWIST_TYPES:
            write = cdr.write_twist if self._form == "twist" else cdr.write_twist_stamped
            return write(TwistSample(stamp, tuple(command.tolist())))
        arrays = [command[row] if row in self._rows else NOTHING for row in TARGET_ROWS]
        if self._form == "joint_state":
            return writer_of(self._robot.joints, "")(stamp, *arrays)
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
