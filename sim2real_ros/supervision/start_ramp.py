"""The way from wherever the joints are to the start pose."""

import numpy as np

from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.supervision.events import Event


class StartRamp:
    def __init__(self, robot: Robot, position: Array) -> None:
        self._robot = robot
        self._ramped = robot.posed & np.isin(robot.joints, robot.kind.commanded_joints)
        # A position driver has no gain to set to zero, so a joint with no start pose is told to stay.
        self._pose = np.where(robot.posed, robot.start_pose, np.nan_to_num(position))
        self._offset = self._offset_of(position)
        farthest = float(np.abs(self._offset).max(initial=0.0))
        self._duration = nanoseconds(farthest / robot.settings.start.speed)
        self._elapsed = 0

    def _offset_of(self, position: Array) -> Array:
        return np.where(self._ramped, position - self._robot.start_pose, 0.0)

    def finished(self) -> bool:
        return self._elapsed >= self._duration

    def advance(self, elapsed: int) -> Command:
        self._elapsed += elapsed
        left = max(0.0, 1 - self._elapsed / max(self._duration, 1))
        return self._robot.kind.holding(self._pose + self._offset * left)

    def shortfall(self, position: Array) -> Event | None:
        errors = np.abs(self._offset_of(position))
        tolerance = self._robot.settings.start.tolerance
        if (errors <= tolerance).all():
            return None
        worst = int(errors.argmax())
        return Event("start_pose_not_reached", self._robot.joints[worst], float(errors[worst]), tolerance)
