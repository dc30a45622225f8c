"""From the last command to the safe one: a braking ramp, or poses in turn."""

import numpy as np

from sim2real_ros.robot.commands import POSITION, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND, nanoseconds


class StopSequence:
    """It runs on time alone, so it also works when the sensors are what failed."""

    def __init__(self, robot: Robot, position: Array, last: Command | None, at_once: bool) -> None:
        self._robot = robot
        self._position = np.where(np.isfinite(position), position, np.nan_to_num(robot.start_pose))
        self._last = np.zeros(3) if last is None else last
        self._poses = [] if at_once else robot.stop_poses
        self._duration = sum(nanoseconds(seconds) for _, seconds in self._poses)
        deceleration = robot.settings.safe_command.deceleration
        if robot.takes_twist and deceleration and not at_once:
            # All axes end together, so that the base brakes along its path.
            self._duration = nanoseconds(
                max(np.hypot(*self._last[:2]) / deceleration[0], abs(self._last[2]) / deceleration[1])
            )
        self._elapsed = 0

    @property
    def finished(self) -> bool:
        return self._elapsed >= self._duration

    def advance(self, elapsed: int) -> Command:
        self._elapsed += elapsed
        if self._robot.takes_twist:
            return np.zeros(3) if self.finished else self._last * (1 - self._elapsed / self._duration)
        position, left = self._position, self._elapsed / SECOND
        for pose, seconds in self._poses:
            position = position + np.nan_to_num(pose - position) * min(max(left / seconds, 0.0), 1.0)
            left -= seconds
        if self.finished:
            return self._robot.safe_command(position)
        command = self._robot.resting_command()
        command[POSITION] = np.where(self._robot.posed, position, 0.0)
        return command
