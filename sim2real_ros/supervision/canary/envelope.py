"""The envelope as it holds now: the robot file's limits, and defaults for those that it leaves out."""

import math
from collections.abc import Iterator

from sim2real_ros.metrics.body_watch import HEIGHT, OSCILLATION, SAG, SATURATION, WATCHED, BodyWatch
from sim2real_ros.metrics.quantities import QUANTITIES
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState

# By default, how far each may be over its usual value under the incumbent.
ALLOWANCES = {SAG: 0.35, SATURATION: 0.3, OSCILLATION: 0.3}
# The default for the height: this factor on `fall.height`, but for a robot that is loaded down, no more than
# this share of the way from there to its usual height.
_OVER_A_FALL, _OF_THE_WAY = 1.4, 0.6
# A quantity's name, value and limit. The value is NaN if it is unknown.
Reading = tuple[str, float, float]


class Envelope:
    def __init__(self, robot: Robot, watch: BodyWatch, tracks: bool) -> None:
        self._watch, self._stated, fall = watch, dict(robot.envelope), robot.settings.fall
        # A clip may crouch or kick, so what suits a walker is no default for it.
        has_defaults = bool(robot.kind.can_fall and fall.tilt and not tracks)
        defaults = [name for name in watch.names if has_defaults and (name != HEIGHT or fall.height)]
        self.watched = [name for name in WATCHED if name in self._stated or name in defaults]
        self._fall_height = fall.height or 0.0

    def readings(self, state: RobotState) -> Iterator[Reading]:
        for name, limit in self._stated.items():
            if name in QUANTITIES:
                yield name, QUANTITIES[name][1](state), limit
        watch = self._watch
        for name in self.watched:
            # They are measured from the first tick in which a policy drives.
            if name in watch.values or name not in watch.names:
                yield name, watch.values.get(name, math.nan), self._limit(name)

    def _limit(self, name: str) -> float:
        if name in self._stated:
            return self._stated[name]
        usual, fallen = self._watch.usual[name], self._fall_height
        if name == HEIGHT:
            return min(_OVER_A_FALL * fallen, fallen + _OF_THE_WAY * max(usual - fallen, 0.0))
        return usual * (name != SAG) + ALLOWANCES[name]


def share_of_limit(name: str, value: float, limit: float) -> float:
    """Over 1 outside the envelope. Only the height must stay above its limit."""
    return limit / max(value, 1e-9) if name == HEIGHT else value / limit
