"""What is known of the robot now, in the base frame. NaN means not known."""

import math
from dataclasses import dataclass, field

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import Quaternion
from sim2real_ros.robot.samples import HeightMap, ImageSample, PackedImage, PosesSample, ScanSample
from sim2real_ros.robot.transforms import Transform

UNKNOWN: Vector = (math.nan, math.nan, math.nan)
# The one value of `RobotState.navigation` with which there still is a goal.
ARRIVING = "the goal is within `navigation.arrival`"


@dataclass(slots=True)
class RobotState:
    joint_position: Array
    joint_velocity: Array
    joint_effort: Array
    orientation: Quaternion = (math.nan, math.nan, math.nan, math.nan)
    angular_velocity: Vector = UNKNOWN
    linear_acceleration: Vector = UNKNOWN
    linear_velocity: Vector = UNKNOWN
    # x, y and yaw in `pose_frame`.
    pose: Vector = UNKNOWN
    pose_frame: str = ""
    # Above the ground under the base.
    height: float = math.nan
    operator: Vector = (0.0, 0.0, 0.0)
    scan: ScanSample | None = None
    camera: ImageSample | None = None
    goal: PosesSample | None = None
    path: PosesSample | None = None
    # This class is public, so a new field goes last.
    odometry_yaw_rate: float = math.nan
    # By sensor, why TF cannot place the goal, the path or the scan, which is then None.
    unplaced: dict[str, str] = field(default_factory=dict)
    # Why the navigator has no work for a policy at present. Empty if it has, or if there is none.
    navigation: str = ""
    # None if there is none, or if `unplaced` says why not.
    height_map: HeightMap | None = None
    # The z that goes with `pose`, from an origin of the odometry's own.
    odometry_height: float = math.nan
    # By an object's name, or `goal`: its pose, or why that is not known.
    poses: dict[str, Transform | str] = field(default_factory=dict)
    # At the tool, in the sensor's own axes.
    force: Vector = UNKNOWN
    torque: Vector = UNKNOWN
    # By a camera's name: its image, of the same moment as the others', or why there is none.
    cameras: dict[str, PackedImage | str] = field(default_factory=dict)
    # In newtons, the largest force between the last tick and this one. Only the supervisor keeps it.
    peak_force: float = 0.0

    def largest_force(self) -> float:
        return max(math.hypot(*self.force), self.peak_force)

    @classmethod
    def unknown(cls, joints: int) -> "RobotState":
        return cls(np.full(joints, np.nan), np.full(joints, np.nan), np.full(joints, np.nan))
