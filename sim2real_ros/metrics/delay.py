"""The delay from an observation to the motors, read from the efforts that the driver reports.

The effort of a joint follows from its state and from the command in force. So the delay is the age of the
command that explains the effort best. That is a whole number of ticks, rounded down.
"""

import math

import numpy as np

from sim2real_ros.robot.commands import EFFORT, KD, KP, POSITION, VELOCITY, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND

LONGEST_DELAY = 0.16
# In seconds: the time constant of the sums, the data for a first reading, and how long a reading lasts.
_MEMORY, _FIRST_READING, _LASTS = 0.15, 0.5, 2.0
# A new age must be the best one for this long, in seconds.
_CONFIRMED = 0.1
# The most of the effort's variance that the best age may leave unexplained, also as a share of any other's.
_UNEXPLAINED, _CLEARLY_BEST = 0.6, 0.7


class DelayMeter:
    def __init__(self, robot: Robot, period: int) -> None:
        self._kind, self._limit, self.resolution = robot.kind, robot.effort_limit, period / SECOND
        self._scale = np.where(np.isfinite(self._limit), 1 / self._limit, 1.0)
        self._ages = math.ceil(LONGEST_DELAY / self.resolution) + 1
        self._kept = math.exp(-self.resolution / _MEMORY)
        self.reset()

    def reset(self) -> None:
        # For each age, newest first: the constant, the stiffness and the damping of each joint's control law.
        self._laws = np.zeros((3, self._ages, len(self._limit)))
        self._before: Array | None = None
        # For each age, and last for the measured effort: sums of squares, and of products with that effort.
        self._sums = np.zeros((2, self._ages + 1))
        self._ticks = self._best = self._best_for = 0
        self._reading, self._read_at = math.nan, 0

    @property
    def delay(self) -> float:
        """In seconds. The true delay is less than one `resolution` more. NaN if it is unknown."""
        return self._reading if (self._ticks - self._read_at) * self.resolution <= _LASTS else math.nan

    def add(self, state: RobotState, command: Command | None, elapsed: int) -> None:
        """`command` answers `state`. With none, the one before stays in force."""
        laws, ticks = self._laws, min(max(round(elapsed / SECOND / self.resolution), 1), self._ages)
        for _ in range(ticks - 1):
            laws[:, 1:], self._before = laws[:, :-1], None
        self._ticks += ticks
        self._compare(state)
        laws[:, 1:] = laws[:, :-1]
        if command is not None:
            given = self._kind.as_driven(command)
            constant = given[KP] * given[POSITION] + given[KD] * given[VELOCITY] + given[EFFORT]
            laws[:, 0] = constant, given[KP], given[KD]

    def _compare(self, state: RobotState) -> None:
        constant, kp, kd = self._laws
        position, velocity = state.joint_position, state.joint_velocity
        if math.isnan(position.dot(velocity)):
            position, velocity = np.nan_to_num(position), np.nan_to_num(velocity)
        asked = (constant - kp * position - kd * velocity).clip(-self._limit, self._limit)
        efforts = np.vstack([asked, state.joint_effort]) * self._scale
        before, self._before = self._before, efforts
        if before is None or self._ticks <= self._ages:
            return
        # Changes, so that neither an offset nor the load that a joint always bears plays a part.
        with np.errstate(invalid="ignore"):
            changes = efforts - before
        changes = changes[:, np.abs(changes[-1]) < 1e6]
        self._sums = self._kept * self._sums + ((changes * changes).sum(axis=1), changes @ changes[-1])
        if changes[-1].any():
            self._read()

    def _read(self) -> None:
        squares, products = self._sums
        left = 1 - products[:-1] ** 2 / (squares[:-1] * squares[-1] + 1e-300)
        # With efforts of the wrong sign, any age that fits does so by chance.
        if products[left.argmin()] < 0:
            self._best_for = 0
            return
        left[products[:-1] < 0] = 1.0
        best, second = np.argsort(left)[:2].tolist()
        self._best, self._best_for = best, self._best_for + 1 if best == self._best else 1
        is_clear = left[best] < min(_UNEXPLAINED, _CLEARLY_BEST * left[second])
        is_confirmed = self._best_for * self.resolution >= _CONFIRMED
        if is_clear and is_confirmed and self._ticks * self.resolution >= _FIRST_READING:
            self._reading, self._read_at = best * self.resolution, self._ticks
