"""Sensor messages as samples."""

import array
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import Odometry, Path
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image, Imu, JointState, LaserScan

from sim2real_ros.nodes import cdr
from sim2real_ros.robot import rotations
from sim2real_ros.robot.samples import ImageSample, PosesSample, Sample, ScanSample
from sim2real_ros.robot.time import SECOND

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


class Unreadable(cdr.Malformed):
    """A well-formed message that cannot be used, with the reason."""


def _read_scan(data: bytes) -> ScanSample:
    scan = deserialize_message(data, LaserScan)
    geometry = (scan.angle_min, scan.angle_increment, scan.range_min, scan.range_max)
    return ScanSample(cdr.read_stamp(data), *geometry, np.array(scan.ranges, dtype=float))


def _read_image(data: bytes) -> ImageSample:
    image = deserialize_message(data, Image)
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


def reader_for(sensor: str) -> Callable[[bytes], Sample]:
    if sensor == "joint_states":
        return cdr.JointStateReader()
    if sensor in ("pose", "goal"):
        return lambda data: _poses(data, [deserialize_message(data, PoseStamped).pose])
    if sensor == "path":
        return lambda data: _poses(data, [each.pose for each in deserialize_message(data, Path).poses])
    readers: dict[str, Callable[[bytes], Sample]] = {
        "imu": cdr.read_imu,
        "odom": cdr.read_odometry,
        "scan": _read_scan,
        "camera": _read_image,
        "operator": cdr.read_twist_stamped,
    }
    return readers[sensor]


def _stamped(message: Any, stamp: int, frame: str) -> bytes:
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, SECOND)
    message.header.frame_id = frame
    return serialize_message(message)


def _write_scan(sample: ScanSample) -> bytes:
    scan = LaserScan(
        angle_min=sample.angle_min,
        angle_max=sample.angle_min + sample.angle_increment * (len(sample.ranges) - 1),
        angle_increment=sample.angle_increment,
        range_min=sample.range_min,
        range_max=sample.range_max,
        ranges=array.array("f", sample.ranges.astype(np.float32).tobytes()),
    )
    return _stamped(scan, sample.stamp, "lidar")


def _write_image(sample: ImageSample) -> bytes:
    height, width, _ = sample.pixels.shape
    data = array.array("B", np.rint(sample.pixels * 255).astype(np.uint8).tobytes())
    image = Image(height=height, width=width, encoding="rgb8", step=3 * width, data=data)
    return _stamped(image, sample.stamp, "camera")


def _write_pose(sample: PosesSample) -> bytes:
    message, (x, y, yaw) = PoseStamped(), sample.poses[0].tolist()
    message.pose.position.x, message.pose.position.y = x, y
    message.pose.orientation.z, message.pose.orientation.w = rotations.from_rpy(0.0, 0.0, yaw)[2:]
    return _stamped(message, sample.stamp, sample.frame)


def writers_for(joints: tuple[str, ...]) -> dict[str, Callable[[Any], bytes]]:
    write_joints = cdr.JointStateWriter(joints)
    return {
        "operator": cdr.write_twist_stamped,
        "scan": _write_scan,
        "camera": _write_image,
        "goal": _write_pose,
        "pose": _write_pose,
        "imu": cdr.write_imu,
        "odom": cdr.write_odometry,
        "joint_states": lambda sample: write_joints(sample.stamp, *sample[2:]),
    }
