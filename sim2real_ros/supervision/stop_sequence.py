"""From the last command to the safe one: a braking ramp, or poses in turn."""

from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array


class StopSequence:
    """It runs on steady time alone, so it also works when the sensors are what failed."""

    def __init__(self, robot: Robot, position: Array, last: Command, began: int, at_once: bool) -> None:
        self._kind, self._last, self._began, self._at_once = robot.kind, last, began, at_once
        self._position = position.copy()
        self._duration = 0 if at_once else robot.kind.stop_duration(last)

    def finished(self, now: int) -> bool:
        return now - self._began >= self._duration

    def command(self, now: int) -> Command:
        if self._at_once:
            return self._kind.safe_command(self._position)
        return self._kind.stopping(self._last, self._position, max(now - self._began, 0))
