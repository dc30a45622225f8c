"""Sensor messages as plain values. A stamp of 0 means unstamped."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import Quaternion
from sim2real_ros.robot.transforms import Link, Transform


class JointSample(NamedTuple):
    stamp: int
    names: tuple[str, ...]
    position: Array
    velocity: Array
    effort: Array


class ImuSample(NamedTuple):
    stamp: int
    orientation: Quaternion
    angular_velocity: Vector
    linear_acceleration: Vector


class OdomSample(NamedTuple):
    stamp: int
    position: Vector
    orientation: Quaternion
    linear_velocity: Vector
    angular_velocity: Vector
    frame: str = "odom"


class _Beams(NamedTuple):
    stamp: int
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    ranges: Array


class ScanSample(_Beams):
    """Users' terms may unpack its six values, so where it was taken stays outside the tuple."""

    frame = ""
    # Where TF puts that frame on the base. Without it, the robot file's `lidar` does.
    mount: Transform | None = None

    def taken_in(self, frame: str, mount: Transform | None = None) -> "ScanSample":
        placed = ScanSample(*self)
        placed.frame, placed.mount = frame, mount
        return placed


class ImageSample(NamedTuple):
    """Rows x columns x channels: RGB or grey from 0 to 1, or depth in metres."""

    stamp: int
    pixels: NDArray[np.float32]


class Grey16Sample(ImageSample):
    """mono16, which some drivers use for depth in millimetres. Only the reader knows if it is that."""

    def as_depth(self) -> ImageSample:
        depth = np.where(self.pixels > 0, np.rint(self.pixels * 65535) * np.float32(0.001), np.nan)
        return ImageSample(self.stamp, depth.astype(np.float32))


class PackedImage(NamedTuple):
    """An image that is decoded only if a policy comes to read it."""

    stamp: int
    # Raises struct.error with the reason.
    unpack: Callable[[], ImageSample]


class CloudSample(NamedTuple):
    """Rows of x, y and z, all finite."""

    stamp: int
    frame: str
    points: NDArray[np.floating]


class HeightMap(NamedTuple):
    """Points on the ground, and where the base is now, in one level frame."""

    points: NDArray[np.floating]
    base: Transform


class PosesSample(NamedTuple):
    """A pose, goal or path: rows of x, y and yaw."""

    stamp: int
    frame: str
    poses: Array


class PoseSample(NamedTuple):
    """Of an object, or a task's goal."""

    stamp: int
    frame: str
    pose: Transform


class WrenchSample(NamedTuple):
    stamp: int
    force: Vector
    torque: Vector


class TwistSample(NamedTuple):
    stamp: int
    velocity: Vector


class TransformsSample(NamedTuple):
    stamp: int
    links: list[Link]


class GoalStatus(NamedTuple):
    # When the goal was accepted.
    stamp: int
    id: bytes
    # As in action_msgs/GoalStatus.
    status: int


class GoalsSample(NamedTuple):
    """What an action server says of its goals."""

    stamp: int
    goals: list[GoalStatus]


class NoSample(NamedTuple):
    """In lockstep, a sensor's word that it has nothing for this tick."""

    stamp: int


Sample = (
    JointSample
    | ImuSample
    | OdomSample
    | ScanSample
    | ImageSample
    | PackedImage
    | CloudSample
    | PosesSample
    | PoseSample
    | WrenchSample
    | TwistSample
    | TransformsSample
    | GoalsSample
    | NoSample
)
