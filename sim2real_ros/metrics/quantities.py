"""The quantities of one moment, such as those that an envelope bounds."""

import math
from collections.abc import Callable, Iterable

from sim2real_ros.robot import rotations
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND

Measure = Callable[[RobotState], float]
_MOST_SECONDS = 1200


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


class Peaks:
    """The largest value of each quantity, in all and in each whole second, once the start has settled."""

    def __init__(self, settling: int) -> None:
        self.largest: dict[str, float] = {}
        self.by_second: dict[str, list[float]] = {}
        self._time, self._in_this_second = -settling, dict[str, float]()

    def add(self, values: Iterable[tuple[str, float]], elapsed: int) -> None:
        self._time += elapsed
        for name, value in values if self._time > 0 else ():
            if self._in_this_second.get(name, -math.inf) < value < math.inf:
                self._in_this_second[name] = value
                if value > self.largest.get(name, 0.0):
                    self.largest[name] = value
        if self._time >= SECOND:
            for name, value in self._in_this_second.items():
                if len(kept := self.by_second.setdefault(name, [])) < _MOST_SECONDS:
                    kept.append(float(f"{value:.4g}"))
            self._time, self._in_this_second = 0, {}
