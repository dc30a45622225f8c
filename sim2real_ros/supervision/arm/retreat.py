"""An arm's way to its start pose: it comes to rest, lifts the tool, and goes only where it is clear."""

import math

import numpy as np

from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.supervision.arm.hazards import ArmHazards
from sim2real_ros.supervision.conditions import Situation
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.start_ramp import StartRamp

# A force that was over the limit at the start may rise by this factor, as the arm comes free.
_STUCK = 1.25
_LEAST_LIFT, _UPRIGHT = 0.01, 0.3


class Retreat(StartRamp):
    def __init__(self, hazards: ArmHazards, situation: Situation) -> None:
        robot, position = situation.robot, situation.state.joint_position
        super().__init__(robot, position)
        self._hazards, self._it, self._keys = hazards, situation, hazards.arm.settings
        for column in robot.gripper.columns if robot.gripper else ():
            self._ramped[column] = False
        self._home = np.where(self._ramped, robot.start_pose, np.nan_to_num(position))
        self._blocked: Event | None = None
        self._was_held = self._has_lifted = False
        self._rest()

    def _rest(self) -> None:
        here = np.nan_to_num(self._it.state.joint_position)
        self._go(here, here, 2 * self._keys.stopping_time)
        self._allowed: Array | None = None
        self._most_force = self._keys.force or math.inf
        self._is_in_contact = self._it.state.largest_force() > self._most_force

    def _go(self, start: Array, end: Array, seconds: float) -> None:
        self._pose, self._offset, self._duration, self._elapsed = end, start - end, nanoseconds(seconds), 0

    def finished(self) -> bool:
        return self._blocked is not None or (self._pose is self._home and super().finished())

    def advance(self, elapsed: int) -> Command:
        """It waits while a person or a scanner has the robot, and then looks for its way anew."""
        is_held, force = self._it.is_held, self._it.state.largest_force()
        if is_held != self._was_held and not self.finished():
            self._rest()
        self._was_held, limit = is_held, self._keys.force
        if self._allowed is None and (self._is_in_contact or is_held):
            self._most_force = max(limit or math.inf, _STUCK * force)
        elif force > self._most_force and not self.finished():
            self._blocked = Event("retreat_blocked", "newtons", force, limit)
        if self._elapsed >= self._duration and not (is_held or self.finished()):
            self._set_out()
        return super().advance(elapsed)

    def _set_out(self) -> None:
        here, trail, arm = self._pose, self._hazards.trail, self._hazards.arm
        distances = self._hazards.clearances.distances(here)
        if self._allowed is None:
            self._allowed = np.minimum(distances - self._keys.margin / 4, self._keys.margin / 2)
        # Where the straight way is not clear, it goes back one step of the way that it came.
        ways = [self._lifted(here), self._home, trail[-1] if trail else None]
        for end in (each for each in ways if each is not None):
            if (breach := self._hazards.clearances.breach(here, end, distances, self._allowed)) is None:
                break
        else:
            assert breach
            self._blocked = Event("retreat_blocked", f"{breach.pair.hazard} of {breach.pair.describe()}")
            return
        if end is self._home:
            trail.clear()
        elif end is ways[0]:
            trail.append(here)
        else:
            trail.pop()
        places = np.array([arm.tool(each)[:3, 3] for each in np.linspace(here, end, 9)])
        length = 8 * float(np.linalg.norm(np.diff(places, axis=0), axis=1).max())
        seconds = float(np.abs(end - here)[self._ramped].max(initial=0.0)) / self._robot.settings.start.speed
        self._go(here, end, max(seconds, length / (self._keys.tool_speed or math.inf)))

    def _lifted(self, here: Array) -> Array | None:
        """Once, and no higher than the tool is in the start pose."""
        arm, has_lifted, self._has_lifted = self._hazards.arm, self._has_lifted, True
        target = arm.tool(here)
        rise = min(self._keys.retreat, arm.tool(self._home)[2, 3] - target[2, 3])
        if has_lifted or rise < _LEAST_LIFT:
            return None
        target[2, 3] += rise
        return arm.solve(target, here, _UPRIGHT)

    def shortfall(self, position: Array) -> Event | None:
        return self._blocked or super().shortfall(position)
