"""The one way out to the robot, and the stop that is made from what went out and what was measured."""

import math
from typing import TYPE_CHECKING

import numpy as np

from sim2real_ros.robot.commands import EFFORT, POSITION, START, STOP, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.conditions import Situation
from sim2real_ros.supervision.effort_gains import EffortGains
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.last_check import last_check, within_limits
from sim2real_ros.supervision.stop_sequence import StopSequence

if TYPE_CHECKING:
    from sim2real_ros.supervision.arm.hazards import ArmHazards

_JUMP, _SETTLING = 0.2, SECOND


class Output:
    def __init__(
        self, robot: Robot, period: int, situation: Situation, arm: "ArmHazards | None" = None
    ) -> None:
        self._robot, self._period, self._it, self._arm = robot, period, situation, arm
        self._last_reading = np.nan_to_num(robot.start_pose)
        self.last: Command | None = None
        self._sent_at = self._began = 0
        self._gains = EffortGains(robot)
        self._stop: StopSequence | None = None
        # As of the last stop command.
        self._was_limp, self._seen = False, self._last_reading

    def note_reading(self) -> None:
        position = self._it.state.joint_position
        np.copyto(self._last_reading, position, where=~np.isnan(position))

    def _in_force(self) -> Command:
        """After its time-out the driver has let go, and what was sent last says nothing any more."""
        lasts = max(self._robot.command_timeout, 2 * self._period)
        if self.last is not None and self._it.now - self._sent_at <= lasts:
            return self.last
        return self._robot.kind.safe_command(self._last_reading)

    def checked(self, command: Command, source: str, rate: float = math.inf) -> Command | Event:
        """The command as it must now be sent, or why it must not."""
        it, before = self._it, self._in_force()
        elapsed = min(it.now - self._sent_at, self._period)
        if self._arm:
            command = self._for_an_arm(self._arm, command, source, before, elapsed / SECOND)
        if self._robot.kind.rows == (EFFORT,):
            command = self._with_gains(command, source)
        result = last_check(command, source, self._robot, it.state, before, elapsed / SECOND, rate)
        # A stop goes nowhere, and the way to the start pose was checked before it was taken.
        if self._arm and source not in (START, STOP) and not isinstance(result, Event):
            result = self._arm.objection(result, it.state, it.now) or result
        if not isinstance(result, Event):
            self.last, self._sent_at = result, it.now
            self._stop = self._stop if source == STOP else None
        return result

    def _for_an_arm(
        self, arm: "ArmHazards", command: Command, source: str, before: Command, seconds: float
    ) -> Command:
        """A hold bears the arm's weight and keeps the grip. Slowing a policy down hides no fault of its."""
        if source not in (START, STOP):
            is_sound = not isinstance(within_limits(command, self._robot, source), Event)
            return arm.slowed(command, before, seconds) if is_sound else command
        arm.start_over()
        held = command.copy()
        held[POSITION] += arm.sag(command, command[POSITION])
        return held if self.last is None else self._robot.kind.keeping_grip(held, self.last)

    def _with_gains(self, command: Command, source: str) -> Command:
        if source in (START, STOP):
            return self._gains.applied_to(command, self._it.state)
        self._gains = EffortGains(self._robot)
        return command

    def _where_joints_are(self) -> Array:
        """By the last reading that was believed. A stop never asks for a place outside the range."""
        position: Array = self._last_reading.clip(*self._robot.joint_ranges)
        return position

    def hold(self) -> Command:
        return self._robot.kind.safe_command(self._where_joints_are())

    def stop(self, at_once: bool, limp: bool) -> tuple[Command, bool]:
        """The stop's command now, and whether its sequence is over. `limp` motors may be moved by hand."""
        robot, now, stop = self._robot, self._it.now, self._stop
        if stop is None:
            self._began = max(self._sent_at, now - self._period)
            stop = StopSequence(robot, self._where_joints_are(), self._in_force(), self._began, at_once)
        elif self._is_outdated(stop, limp) if stop.finished(now) else at_once:
            stop = StopSequence(robot, self._where_joints_are(), self._in_force(), now, at_once=True)
        self._stop, self._was_limp, self._seen = stop, limp, self._it.state.joint_position.copy()
        return stop.command(now), stop.finished(now)

    def _is_outdated(self, hold: StopSequence, limp: bool) -> bool:
        """Following every reading would let a held arm sink, so only these renew the hold."""
        position, now = self._it.state.joint_position, self._it.now
        seen_again = np.isnan(self._seen) & ~np.isnan(position)
        # Right after the stop, a jump says that the hold was made from a wrong reading.
        corrected = (np.abs(position - self._seen) > _JUMP) & (now - self._began <= _SETTLING)
        away = np.abs(self._where_joints_are() - hold.command(now)[POSITION])
        moved = (away > self._robot.settings.start.tolerance) & limp
        return (self._was_limp and not limp) or bool((seen_again | corrected | moved).any())
