"""A scenario's velocity commands and pushes, by time."""

import math

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.sim.scenario.scenario_file import Scenario

RANDOM_PUSH_SECONDS = 0.1


class Script:
    def __init__(self, scenario: Scenario, random: np.random.Generator) -> None:
        self._commands = [(nanoseconds(each.time), each.velocity) for each in scenario.commands]
        self._repeat = nanoseconds(scenario.repeat_every or 0)
        pushes = [(push.time, push.duration, push.force) for push in scenario.pushes]
        force, interval, time = scenario.perturbations.push_force, scenario.perturbations.push_interval, 0.0
        while force and (time := time + interval * random.uniform(0.5, 1.5)) < (scenario.duration or 0):
            angle = random.uniform(0, math.tau)
            pushes.append((time, RANDOM_PUSH_SECONDS, (force * math.cos(angle), force * math.sin(angle), 0)))
        self._pushes = sorted((nanoseconds(at), nanoseconds(at + span), push) for at, span, push in pushes)

    def operator(self, now: int) -> Vector:
        now = now % self._repeat if self._repeat else now
        return next((value for start, value in reversed(self._commands) if start <= now), (0.0, 0.0, 0.0))

    def push(self, now: int) -> tuple[Vector | None, int | None]:
        """The force on the base now, and when it next changes."""
        while self._pushes and self._pushes[0][1] <= now:
            self._pushes.pop(0)
        forces, changes = [], []
        for start, end, force in self._pushes:
            if start > now:
                changes.append(start)
                break
            if end > now:
                forces.append(force)
                changes.append(end)
        x, y, z = (float(sum(force[axis] for force in forces)) for axis in range(3))
        return (x, y, z) if forces else None, min(changes, default=None)
