"""The quantities of a canary's envelope that need the commands or the legs, for a scenario's rules."""

import math

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.body_watch import HEIGHT, OSCILLATION, SATURATION, BodyWatch
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.sim.leg_finder import legs_of
from sim2real_ros.sim.scenario.scenario_file import Scenario

_OVER_FEET, _RATE = "height_over_feet", "command_rate"
# Their names in the watch. A scenario's own `height` is over the ground.
_WATCHED = {_OVER_FEET: HEIGHT, SATURATION: SATURATION, OSCILLATION: OSCILLATION}


class CommandGauges:
    def __init__(self, robot: Robot, scenario: Scenario) -> None:
        self.asked = {each.quantity for each in scenario.conditions()} & {*_WATCHED, _RATE}
        self._kind = robot.kind
        self._watch = BodyWatch(robot, legs_of(robot) if _OVER_FEET in self.asked else ())
        for name in sorted(self.asked - {_RATE}):
            if _WATCHED[name] not in self._watch.names:
                lacks = "legs or wheels to stand on" if name == _OVER_FEET else "joints with an `effort`"
                problem = f"The scenario `{scenario.name}` uses `{name}`, and {robot.name} has no {lacks}"
                raise InputError(f"{problem}. Remove that condition.")
        self._last: tuple[float, RobotState] | None = None
        self._before: Command | None = None
        self._rate = 0.0

    def add(self, time: float, state: RobotState, command: Command | None) -> None:
        """`command` is the answer to the state before this one, so the values are a tick old."""
        last, self._last = self._last, (time, state)
        if not self.asked or last is None or (elapsed := nanoseconds(time - last[0])) <= 0:
            return
        self._watch.add(last[1], command, elapsed, False)
        if command is not None and self._before is not None:
            self._rate = self._kind.change(command, self._before) * SECOND / elapsed
        self._before = None if command is None else np.array(command)

    def value(self, name: str) -> float:
        return self._rate if name == _RATE else self._watch.values.get(_WATCHED[name], math.nan)
