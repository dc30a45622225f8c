"""The envelope's quantities that take more than one reading: height, sag, saturation and oscillation."""

import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.robot.commands import Command, implied_effort
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.legs import Leg, Legs
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND

HEIGHT, SAG, SATURATION, OSCILLATION = WATCHED = "height", "sag", "saturation", "oscillation"
# Time constants in seconds. All feet may be off the ground for a moment, so the height is smoothed too.
_OF_HEIGHT, _OF_TORQUE, _OF_SLOW_MOTION, _OF_THE_USUAL = 0.05, 0.25, 0.05, 2.0
_SATURATED = 0.98


def _share(seconds: float, time_constant: float) -> float:
    return 1 - math.exp(-seconds / time_constant)


class BodyWatch:
    def __init__(self, robot: Robot, legs: Sequence[Leg]) -> None:
        self._kind, self._limit = robot.kind, robot.effort_limit
        self._legs = Legs(legs, robot.joints) if legs else None
        self._wheels = robot.endless
        self._limited = int(np.isfinite(self._limit).sum()) * bool(robot.kind.commanded_joints)
        self.names = (HEIGHT, SAG) * bool(legs) + (SATURATION, OSCILLATION) * bool(self._limited)
        # The mean of each value while the incumbent drives alone.
        self.usual = dict.fromkeys(self.names, 0.0)
        self._learned = 0.0
        self.reset()

    def reset(self) -> None:
        """Between a stop and the next arming, nothing that it measured goes on."""
        self.values: dict[str, float] = {}
        self._saturated = self._power = 0.0
        self._slow: Command | None = None

    def add(self, state: RobotState, command: Command | None, elapsed: int, is_usual: bool) -> None:
        """`command` has just been sent. `is_usual` says that the motion is the incumbent's own."""
        seconds = elapsed / SECOND
        if self._legs:
            position = state.joint_position
            if math.isnan(position.sum()):
                # Many a driver gives no angle for a wheel.
                position = np.where(self._wheels & np.isnan(position), 0.0, position)
            self._add_height(self._legs.height(position, state.orientation), seconds)
        if self._limited and command is not None:
            self._add_torque(self._kind.as_driven(command), state, seconds)
        if is_usual and len(self.values) == len(self.names) and not math.isnan(sum(self.values.values())):
            self._learned = min(self._learned + seconds, _OF_THE_USUAL)
            for name, value in self.values.items():
                self.usual[name] += (value - self.usual[name]) * seconds / self._learned

    def _add_height(self, measured: float, seconds: float) -> None:
        before = self.values.get(HEIGHT, math.nan)
        height = (
            measured if math.isnan(before) else before + _share(seconds, _OF_HEIGHT) * (measured - before)
        )
        usual = self.usual[HEIGHT]
        self.values[HEIGHT], self.values[SAG] = height, 1 - height / usual if usual > 0 else 0 * height

    def _add_torque(self, command: Command, state: RobotState, seconds: float) -> None:
        """As the command asks for it, since not every driver reports its effort."""
        # The last check too takes an unknown velocity as 0, and stops on an unknown position that matters.
        position, velocity = state.joint_position, state.joint_velocity
        if math.isnan(position.dot(velocity)):
            position, velocity = np.nan_to_num(position), np.nan_to_num(velocity)
        torque, share = implied_effort(command, position, velocity) / self._limit, _share(seconds, _OF_TORQUE)
        # Of all joints, as a good policy may well keep one small motor at its limit.
        saturated = np.count_nonzero(np.abs(torque) >= _SATURATED) / self._limited
        self._saturated += share * (saturated - self._saturated)
        fast = torque - (torque if self._slow is None else self._slow)
        self._slow = torque - (1 - _share(seconds, _OF_SLOW_MOTION)) * fast
        self._power += share * (float(fast.dot(fast)) / self._limited - self._power)
        self.values[SATURATION], self.values[OSCILLATION] = self._saturated, self._power**0.5
