"""Sensor messages as samples, and back. The caller supplies rclpy's decoder, or a bag library's."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from sim2real_ros.robot import rotations
from sim2real_ros.robot.samples import PosesSample, Sample, ScanSample
from sim2real_ros.robot.signals import STATUS_TOPICS, TF_TOPICS
from sim2real_ros.robot.transforms import frame_name
from sim2real_ros.wire import cdr, clouds, images

Deserialize = Callable[[bytes, str], Any]
T = TypeVar("T")


class BySensor(dict[str, T]):
    """A sensor of which a robot has several, such as `object/block`, is found by its kind."""

    def __missing__(self, sensor: str) -> T:
        if "/" not in sensor:
            raise KeyError(sensor)
        return self[kind_of(sensor)]


def kind_of(sensor: str) -> str:
    return sensor.partition("/")[0]


_TYPE_NAMES = {
    "joint_states": "sensor_msgs/msg/JointState",
    "imu": "sensor_msgs/msg/Imu",
    "odom": "nav_msgs/msg/Odometry",
    "scan": "sensor_msgs/msg/LaserScan",
    "camera": "sensor_msgs/msg/Image",
    "height_map": "sensor_msgs/msg/PointCloud2",
    "pose": "geometry_msgs/msg/PoseStamped",
    "goal": "geometry_msgs/msg/PoseStamped",
    "path": "nav_msgs/msg/Path",
    "operator": "geometry_msgs/msg/TwistStamped",
    "task_goal": "geometry_msgs/msg/PoseStamped",
    "object": "geometry_msgs/msg/PoseStamped",
    "wrench": "geometry_msgs/msg/WrenchStamped",
}
TYPE_NAMES = BySensor(_TYPE_NAMES)
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
# Only the newest of these is of use.
BULKY = ("camera", "height_map")
TRANSFORMS, GOAL_STATUSES = "tf2_msgs/msg/TFMessage", "action_msgs/msg/GoalStatusArray"
# What places the sensors above, and says whether a goal holds. Only a site has these.
CONTEXT_TYPE_NAMES = dict.fromkeys(TF_TOPICS, TRANSFORMS) | dict.fromkeys(STATUS_TOPICS, GOAL_STATUSES)
TWIST, BOOL, STRING = "geometry_msgs/msg/Twist", "std_msgs/msg/Bool", "std_msgs/msg/String"


def _read_scan(data: bytes, scan: Any) -> ScanSample:
    geometry = (scan.angle_min, scan.angle_increment, scan.range_min, scan.range_max)
    stamp, frame = cdr.read_header(data)
    return ScanSample(stamp, *geometry, np.array(scan.ranges, dtype=float)).taken_in(frame_name(frame))


def _poses(data: bytes, poses: list[Any]) -> PosesSample:
    rows = []
    for pose in poses:
        q = pose.orientation
        # Planners often leave the orientation of a waypoint all zero.
        yaw = rotations.yaw(rotations.normalized((q.x, q.y, q.z, q.w)))
        rows.append((pose.position.x, pose.position.y, 0.0 if math.isnan(yaw) and q.w == 0 else yaw))
    return PosesSample(*cdr.read_header(data), np.array(rows).reshape(-1, 3))


def type_names_of(sensor: str) -> tuple[str, ...]:
    """The usual one first."""
    return (TYPE_NAMES[sensor], COMPRESSED_IMAGE) if kind_of(sensor) == "camera" else (TYPE_NAMES[sensor],)


def reader_for(sensor: str, deserialize: Deserialize, published: str = "") -> Callable[[bytes], Sample]:
    """`published` is the type's name, for a sensor that has several."""
    if published == COMPRESSED_IMAGE:
        return lambda data: images.read_compressed_image(data, deserialize(data, published))
    if sensor in CONTEXT_TYPE_NAMES:
        return cdr.read_transforms if sensor in TF_TOPICS else cdr.read_goal_statuses
    kind = TYPE_NAMES[sensor]
    if sensor == "joint_states":
        return cdr.JointStateReader()
    if sensor in ("pose", "goal"):
        return lambda data: _poses(data, [deserialize(data, kind).pose])
    if sensor == "path":
        return lambda data: _poses(data, [each.pose for each in deserialize(data, kind).poses])
    readers: dict[str, Callable[[bytes], Sample]] = {
        "imu": cdr.read_imu,
        "odom": cdr.read_odometry,
        "scan": lambda data: _read_scan(data, deserialize(data, kind)),
        "camera": lambda data: images.read_image(data, deserialize(data, kind)),
        "height_map": lambda data: clouds.read_cloud(data, deserialize(data, kind)),
        "operator": cdr.read_twist_stamped,
        "task_goal": cdr.read_whole_pose,
        "object": cdr.read_whole_pose,
        "wrench": cdr.read_wrench,
    }
    return readers[kind_of(sensor)]


def writers_for(joints: tuple[str, ...]) -> dict[str, Callable[[Any], bytes]]:
    write_joints = cdr.JointStateWriter(joints)
    writers: dict[str, Callable[[Any], bytes]] = {
        "operator": cdr.write_twist_stamped,
        "task_goal": cdr.write_whole_pose,
        "object": cdr.write_whole_pose,
        "wrench": cdr.write_wrench,
        "scan": cdr.write_scan,
        "camera": cdr.write_image,
        "height_map": clouds.write_cloud,
        "goal": cdr.write_pose,
        "pose": cdr.write_pose,
        "imu": cdr.write_imu,
        "odom": cdr.write_odometry,
        "joint_states": lambda sample: write_joints(sample.stamp, *sample[2:]),
    }
    return BySensor(writers)
