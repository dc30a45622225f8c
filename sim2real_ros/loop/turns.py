"""Joints whose driver reports them within one turn.

Each node counts the turns for itself, so that its positions are continuous. Two nodes may count differently,
so on a topic a position target is always in the driver's terms: as near to the reading as it is to the joint.
"""

import math

import numpy as np

from sim2real_ros.robot.commands import POSITION, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array

# Drivers wrap to ±π, to 0..2π, or to ±2π.
_WINDOW = math.tau + 0.01
# Unless the robot file says that a joint wraps, a jump must be whole turns to within this, in rad.
_TOLERANCE = 0.7


def is_wrap(before: float, after: float, moved: float = 0.0) -> bool:
    """Whether two readings are on the two sides of a seam. `moved` is what the velocity tells of."""
    jump = after - before - moved
    is_inside = abs(before) <= _WINDOW and abs(after) <= _WINDOW and abs(after - before) > math.pi
    return is_inside and abs(jump) > math.pi and abs(math.remainder(jump, math.tau)) < _TOLERANCE


class Winding:
    """One joint's count of turns."""

    def __init__(self, wraps: bool, limits: tuple[float, float] | None, home: float) -> None:
        self.wraps, self._limits, self._home = wraps, limits, sum(limits) / 2 if limits else home
        # The last reading that was believed, as it came, and the whole turns that were added to it, in rad.
        self.reported, self.offset = math.nan, 0.0

    def offset_for(self, reading: float, moved: float, is_recent: bool) -> float:
        if not (self.wraps or (is_recent and is_wrap(self.reported, reading, moved))):
            return self.offset
        # Within a range there is only one place that the reading can mean.
        from_home = self._limits or math.isnan(self.reported)
        missing = (self._home if from_home else self.reported + self.offset + moved) - reading
        return math.tau * round(missing / math.tau) if abs(missing) < 1e9 else self.offset

    def believe(self, reading: float, offset: float) -> None:
        self.wraps |= offset != self.offset
        self.reported, self.offset = reading, offset

    def is_exact(self, target: float) -> bool:
        """Whether a target in the driver's terms must be taken as it is, and not the short way round.

        That way may lead through a joint's stops. All nodes count such a joint's turns alike, unless it has
        just crossed the seam.
        """
        if not self._limits or math.isnan(self.reported):
            return False
        is_at_seam = abs(math.remainder(self.reported, math.pi)) < _TOLERANCE
        has_crossed = is_at_seam and abs(target - self.reported) > 1.5 * math.pi
        return self._limits[0] <= target + self.offset <= self._limits[1] or not has_crossed

    def return_home(self, home: float) -> float:
        """Counts from the turn that is nearest to `home`. Returns what that adds to the position."""
        if self._limits or math.isnan(home):
            return 0.0
        self._home, before = home, self.offset
        if self.wraps and not math.isnan(self.reported):
            self.offset = math.tau * round((home - self.reported) / math.tau)
        return self.offset - before


class Turns:
    def __init__(self, robot: Robot) -> None:
        joints = zip(robot.settings.joints.values(), robot.start_pose.tolist(), strict=True)
        # A joint with a range is never taken to wrap unless the robot file says so: its jump is a fault.
        self.windings = {
            index: Winding(joint.wraps, joint.position, home)
            for index, (joint, home) in enumerate(joints)
            if joint.wraps or joint.position is None
        }
        self._commanded = self.windings if POSITION in robot.kind.rows else {}

    def _wrapping(self) -> list[int]:
        return [index for index, winding in self._commanded.items() if winding.wraps]

    def for_driver(self, command: Command) -> Command:
        if wrapping := self._wrapping():
            command = command.copy()
            command[POSITION, wrapping] -= [self.windings[index].offset for index in wrapping]
        return command

    def near(self, command: Command, position: Array | None = None) -> Command:
        """With each wrapping joint's target in the turn that is meant, seen from `position` or from here."""
        if wrapping := self._wrapping():
            here = [self.windings[index].reported + self.windings[index].offset for index in wrapping]
            apart = (here if position is None else position[wrapping]) - command[POSITION, wrapping]
            # A target that is many turns away is wild, and stays as it is for the last check.
            apart[~(np.abs(command[POSITION, wrapping]) < 1e3 * math.tau) | np.isnan(apart)] = 0.0
            for place, index in enumerate(wrapping if position is None else ()):
                if self.windings[index].is_exact(command[POSITION, index]):
                    apart[place] = self.windings[index].offset
            command = command.copy()
            command[POSITION, wrapping] += math.tau * np.round(apart / math.tau)
        return command
