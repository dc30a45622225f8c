"""Sensor samples and states for tests in injected time."""

import numpy as np

from sim2real_ros.robot import rotations
from sim2real_ros.robot.samples import ImuSample, JointSample
from sim2real_ros.robot.state import RobotState

MS = 1_000_000
PERIOD = 20 * MS


def joints(stamp, position=(0.0, 0.0), names=("shoulder", "elbow"), velocity=None, effort=()):
    velocity = np.zeros(len(names)) if velocity is None else velocity
    return JointSample(
        stamp, tuple(names), *(np.array(each, dtype=float) for each in (position, velocity, effort))
    )


def imu(stamp, rpy=(0.0, 0.0, 0.0), spin=(0.0, 0.0, 0.0)):
    return ImuSample(stamp, rotations.from_rpy(*rpy), spin, (0.0, 0.0, 9.81))


def state(position=(0.0, 0.0), tilt=0.0, **fields):
    zeros = np.zeros(len(position))
    known = {"orientation": rotations.from_rpy(0.0, tilt, 0.0), "angular_velocity": (0.0, 0.0, 0.0)}
    return RobotState(np.array(position, dtype=float), zeros.copy(), zeros.copy(), **(known | fields))


def targets(*position, kp=10.0, kd=1.0):
    command = np.zeros((5, len(position)))
    command[0], command[3], command[4] = position, kp, kd
    return command
