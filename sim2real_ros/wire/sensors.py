"""Sensor messages as samples, and back. The caller supplies rclpy's decoder, or a bag library's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sim2real_ros.robot import rotations
from sim2real_ros.robot.samples import ImageSample, PosesSample, Sample, ScanSample
from sim2real_ros.robot.signals import STATUS_TOPICS, TF_TOPICS
from sim2real_ros.robot.transforms import frame_name
from sim2real_ros.wire import cdr, clouds
from sim2real_ros.wire.cdr import Unreadable

Deserialize = Callable[[bytes, str], Any]
TYPE_NAMES = {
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
}
# Only the newest of these is of use.
BULKY = ("camera", "height_map")
TRANSFORMS, GOAL_STATUSES = "tf2_msgs/msg/TFMessage", "action_msgs/msg/GoalStatusArray"
# What places the sensors above, and says whether a goal holds. Only a site has these.
CONTEXT_TYPE_NAMES = dict.fromkeys(TF_TOPICS, TRANSFORMS) | dict.fromkeys(STATUS_TOPICS, GOAL_STATUSES)
TWIST, BOOL, STRING = "geometry_msgs/msg/Twist", "std_msgs/msg/Bool", "std_msgs/msg/String"
# The type of a value, channels per pixel, the ones that are kept in order, and their scale.
_ENCODINGS = {
    "rgb8": ("u1", 3, [0, 1, 2], 1 / 255),
    "bgr8": ("u1", 3, [2, 1, 0], 1 / 255),
    "rgba8": ("u1", 4, [0, 1, 2], 1 / 255),
    "bgra8": ("u1", 4, [2, 1, 0], 1 / 255),
    "mono8": ("u1", 1, [0], 1 / 255),
    "mono16": ("u2", 1, [0], 1 / 65535),
    "16UC1": ("u2", 1, [0], 0.001),
    "32FC1": ("f4", 1, [0], 1.0),
}


def _read_scan(data: bytes, scan: Any) -> ScanSample:
    geometry = (scan.angle_min, scan.angle_increment, scan.range_min, scan.range_max)
    stamp, frame = cdr.read_header(data)
    return ScanSample(stamp, *geometry, np.array(scan.ranges, dtype=float)).taken_in(frame_name(frame))


def _read_image(data: bytes, image: Any) -> ImageSample:
    if image.encoding not in _ENCODINGS:
        raise Unreadable(f"its encoding is {image.encoding}; publish one of {', '.join(_ENCODINGS)}")
    kind, channels, kept, scale = _ENCODINGS[image.encoding]
    value = np.dtype((">" if image.is_bigendian else "<") + kind)
    row = image.width * channels * value.itemsize
    if not (image.height and 0 < row <= image.step and len(image.data) == image.height * image.step):
        raise Unreadable("its size does not match its width, height and step")
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)[:, :row]
    pixels = np.ascontiguousarray(rows).view(value).reshape(image.height, image.width, channels)
    return ImageSample(cdr.read_stamp(data), pixels[:, :, kept].astype(np.float32) * np.float32(scale))


def _poses(data: bytes, poses: list[Any]) -> PosesSample:
    rows = []
    for pose in poses:
        q = pose.orientation
        # Planners often leave the orientation of a waypoint all zero.
        yaw = rotations.yaw(rotations.normalized((q.x, q.y, q.z, q.w)))
        rows.append((pose.position.x, pose.position.y, 0.0 if math.isnan(yaw) and q.w == 0 else yaw))
    return PosesSample(*cdr.read_header(data), np.array(rows).reshape(-1, 3))


def reader_for(sensor: str, deserialize: Deserialize) -> Callable[[bytes], Sample]:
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
        "camera": lambda data: _read_image(data, deserialize(data, kind)),
        "height_map": lambda data: clouds.read_cloud(data, deserialize(data, kind)),
        "operator": cdr.read_twist_stamped,
    }
    return readers[sensor]


def writers_for(joints: tuple[str, ...]) -> dict[str, Callable[[Any], bytes]]:
    write_joints = cdr.JointStateWriter(joints)
    return {
        "operator": cdr.write_twist_stamped,
        "scan": cdr.write_scan,
        "camera": cdr.write_image,
        "height_map": clouds.write_cloud,
        "goal": cdr.write_pose,
        "pose": cdr.write_pose,
        "imu": cdr.write_imu,
        "odom": cdr.write_odometry,
        "joint_states": lambda sample: write_joints(sample.stamp, *sample[2:]),
    }
