"""The one way out to the robot, and the stop that is made from what went out and what was measured."""

import math

import numpy as np

from sim2real_ros.robot.commands import KP, POSITION, STOP, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.driving import as_driven, carried_rows
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.conditions import Situation
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.last_check import last_check
from sim2real_ros.supervision.stop_sequence import StopSequence


class Output:
    def __init__(self, robot: Robot, period: int, situation: Situation) -> None:
        self._robot, self._period, self._it = robot, period, situation
        self._last_reading = np.nan_to_num(robot.start_pose)
        self.last: Command | None = None
        self._sent_at = 0
        self._stop: StopSequence | None = None
        self._was_limp = False

    def note_reading(self) -> None:
        position = self._it.state.joint_position
        np.copyto(self._last_reading, position, where=~np.isnan(position))

    def _in_force(self) -> Command:
        """After its time-out the driver has let go, and what was sent last says nothing any more."""
        if self.last is not None and self._it.now - self._sent_at <= max(
            self._robot.command_timeout, 2 * self._period
        ):
            return self.last
        return self._robot.safe_command(self._last_reading)

    def checked(self, command: Command, source: str, rate: float = math.inf) -> Command | Event:
        """The command as it must now be sent, or why it must not."""
        it, before = self._it, self._in_force()
        elapsed = (
            self._period if before is not self.last else min(max(it.now - self._sent_at, 0), self._period)
        )
        result = last_check(command, source, self._robot, it.state, before, elapsed / SECOND, rate)
        if not isinstance(result, Event):
            self.last, self._sent_at = result, it.now
            self._stop = self._stop if source == STOP else None
        return result

    def _where_joints_are(self) -> Array:
        """With no fresh reading, a joint that had a position target has gone there, not stayed behind."""
        robot, position = self._robot, self._it.state.joint_position
        if robot.takes_twist or self.last is None:
            return self._last_reading
        pulled = (as_driven(self.last, robot)[KP] > 0) | (carried_rows(robot) == (POSITION,))
        targets = self.last[POSITION].clip(*robot.joint_ranges)
        return np.where(np.isnan(position) & pulled, targets, self._last_reading)

    def hold(self) -> Command:
        return self._robot.safe_command(self._where_joints_are())

    def stop(self, at_once: bool, limp: bool) -> tuple[Command, bool]:
        """The stop's command now, and whether its sequence is over. `limp` motors may be moved by hand."""
        robot, now, stop = self._robot, self._it.now, self._stop
        if stop is None or (at_once and not stop.finished(now)) or self._has_been_moved(stop, limp):
            began = now - self._period if stop else max(self._sent_at, now - self._period)
            sudden = at_once or stop is not None
            stop = self._stop = StopSequence(robot, self._where_joints_are(), self._in_force(), began, sudden)
        self._was_limp = limp
        return stop.command(now), stop.finished(now)

    def _has_been_moved(self, stop: StopSequence, limp: bool) -> bool:
        """Following every reading would let a held arm sink, so only a clear move renews the hold."""
        if self._robot.takes_twist or not self._was_limp:
            return False
        away = np.abs(self._it.state.joint_position - stop.command(self._it.now)[POSITION])
        return not limp or bool((away > self._robot.settings.start.tolerance).any())
