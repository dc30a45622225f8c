"""The quantities of one moment, such as those that an envelope bounds."""

import math
from collections.abc import Callable

from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND

Measure = Callable[[RobotState], float]


def ground_velocity(state: RobotState) -> tuple[float, float]:
    """Forward and leftward speed, level with the ground."""
    if not math.isfinite(state.orientation[3]):
        return state.linear_velocity[0], state.linear_velocity[1]
    east, north, _ = rotations.rotate(state.orientation, state.linear_velocity)
    heading = rotations.yaw(state.orientation)
    cos, sin = math.cos(heading), math.sin(heading)
    return cos * east + sin * north, cos * north - sin * east


def yaw_rate(state: RobotState) -> float:
    """By the gyro, or without one by odometry."""
    spin = state.angular_velocity[2]
    return spin if math.isfinite(spin) else state.odometry_yaw_rate


def speed(state: RobotState) -> float:
    return math.hypot(*state.linear_velocity[:2])


def joint_speed(state: RobotState) -> float:
    """Unknown if any joint's is: `max` would pass over a NaN."""
    speeds = state.joint_velocity.tolist()
    return max(map(abs, speeds)) if speeds and not math.isnan(sum(speeds)) else math.nan


# Each quantity's sensor and its measure.
QUANTITIES: dict[str, tuple[str, Measure]] = {
    "tilt": ("imu", lambda state: rotations.tilt(state.orientation)),
    "tilt_rate": ("imu", lambda state: math.hypot(*state.angular_velocity[:2])),
    "joint_speed": ("joint_states", joint_speed),
    "speed": ("odom", speed),
}


class PeakCommandRate:
    def __init__(self, robot: Robot) -> None:
        self._kind, self._settling = robot.kind, robot.settling
        self._before: Command | None = None
        self.peak: float | None = None

    def add(self, command: Command | None, elapsed: int) -> None:
        if command is not None and self._before is not None:
            self._settling -= elapsed
            if self._settling < 0:
                rate = self._kind.change(command, self._before) / (elapsed / SECOND)
                self.peak = max(self.peak or 0.0, rate)
        self._before = command
