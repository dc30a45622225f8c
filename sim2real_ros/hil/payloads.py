"""What the values of a state and of a command frame are."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sim2real_ros.hil.frames import Frame
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import ImuSample, JointSample, OdomSample, Sample, TwistSample
from sim2real_ros.robot.state import UNKNOWN

# Orientation, angular velocity, acceleration, linear velocity and the velocity command come first.
BASE_VALUES = 16


def state_values(samples: Mapping[str, Any]) -> Array:
    base = (*samples["imu"][1:], samples["odom"].linear_velocity, samples["operator"].velocity)
    return np.concatenate([*base, *samples["joint_states"][2:]])


def state_samples(frame: Frame, robot: Robot, stamp: int) -> dict[str, Sample]:
    if len(frame.values) != BASE_VALUES + 3 * len(robot.joints):
        return {}
    base = frame.values[:BASE_VALUES].tolist()
    joints = frame.values[BASE_VALUES:].astype(float).reshape(3, -1)
    return {
        "operator": TwistSample(stamp, tuple(base[13:])),
        "imu": ImuSample(stamp, tuple(base[:4]), tuple(base[4:7]), tuple(base[7:10])),
        "odom": OdomSample(stamp, UNKNOWN, tuple(base[:4]), tuple(base[10:13]), tuple(base[4:7])),
        "joint_states": JointSample(stamp, robot.joints, *joints),
    }


def command_in(frame: Frame, robot: Robot) -> Command | None:
    shape = robot.highest.shape
    return frame.values.astype(float).reshape(shape) if len(frame.values) == math.prod(shape) else None
