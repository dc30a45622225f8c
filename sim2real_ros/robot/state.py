"""What is known of the robot now, in the base frame. NaN means not known."""

import math
from dataclasses import dataclass

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import Quaternion
from sim2real_ros.robot.samples import ImageSample, PosesSample, ScanSample

UNKNOWN: Vector = (math.nan, math.nan, math.nan)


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
    height: float = math.nan
    operator: Vector = (0.0, 0.0, 0.0)
    scan: ScanSample | None = None
    camera: ImageSample | None = None
    goal: PosesSample | None = None
    path: PosesSample | None = None
    # This class is public, so a new field goes last.
    odometry_yaw_rate: float = math.nan

    @classmethod
    def unknown(cls, joints: int) -> "RobotState":
        return cls(np.full(joints, np.nan), np.full(joints, np.nan), np.full(joints, np.nan))
