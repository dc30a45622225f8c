"""Sensor messages as samples."""

from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import Odometry, Path
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image, Imu, JointState, LaserScan
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from sim2real_ros.robot.samples import Sample
from sim2real_ros.wire import sensors

SENSOR_TYPES = {
    "joint_states": JointState,
    "imu": Imu,
    "odom": Odometry,
    "scan": LaserScan,
    "camera": Image,
    "pose": PoseStamped,
    "goal": PoseStamped,
    "path": Path,
    "operator": TwistStamped,
}
_BY_NAME = {kind.__name__: kind for kind in (*SENSOR_TYPES.values(), Float64MultiArray, JointTrajectory)}


def deserialized(data: bytes, name: str) -> Any:
    return deserialize_message(data, _BY_NAME[name.rpartition("/")[2]])


def reader_for(sensor: str) -> Callable[[bytes], Sample]:
    return sensors.reader_for(sensor, deserialized)
