"""From the last command to the safe one: a braking ramp, or poses in turn."""

import numpy as np

from sim2real_ros.robot.commands import POSITION, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND, nanoseconds


class StopSequence:
    """It runs on steady time alone, so it also works when the sensors are what failed."""

    def __init__(self, robot: Robot, position: Array, last: Command, began: int, at_once: bool) -> None:
        self._robot, self._last, self._began = robot, last, began
        self._position = position.copy()
        self._poses = [] if at_once else robot.stop_poses
        self._duration = sum(nanoseconds(seconds) for _, seconds in self._poses)
        deceleration = robot.settings.safe_command.deceleration
        if robot.takes_twist and deceleration and not at_once:
            # All axes end together, so that the base brakes along its path.
            self._duration = nanoseconds(
                max(np.hypot(*last[:2]) / deceleration[0], abs(last[2]) / deceleration[1])
            )

    def finished(self, now: int) -> bool:
        return now - self._began >= self._duration

    def command(self, now: int) -> Command:
        elapsed = max(now - self._began, 0)
        if self._robot.takes_twist:
            return np.zeros(3) if self.finished(now) else self._last * (1 - elapsed / self._duration)
        position, left = self._position, elapsed / SECOND
        for pose, seconds in self._poses:
            position = position + np.nan_to_num(pose - position) * min(max(left / seconds, 0.0), 1.0)
            left -= seconds
        if self.finished(now):
            return self._robot.safe_command(position)
        command = self._robot.resting_command()
        command[POSITION] = position
        return command
