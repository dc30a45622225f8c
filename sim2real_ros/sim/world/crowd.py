"""People and carts, as upright discs that move, show in scans and press on the robot."""

import cmath
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.sim.scenario.perturbations import stream
from sim2real_ros.sim.scenario.scenario_file import Scenario
from sim2real_ros.sim.world.world_contract import WorldContract

RADIUS = 0.25
# People begin to step aside at this gap to the robot.
_NOTICED = 1.0
_ARRIVED = 0.3


@dataclass(slots=True)
class Walker:
    position: complex
    target: complex
    targets: Iterator[complex]
    speed: float
    is_person: bool
    gives_way: bool
    start: float = 0.0


def _unit(vector: complex) -> complex:
    return vector / (abs(vector) or 1.0)


class Crowd:
    def __init__(self, scenario: Scenario, contract: WorldContract, footprint: float, seed: int) -> None:
        given = scenario.perturbations
        self._area, self._reach, self._force = contract.area, footprint + RADIUS, given.contact_force
        self._robot = complex(given.start_x, given.start_y)
        self.walkers: list[Walker] = []
        self.push: Vector | None = None
        for walk in scenario.people:
            points = [complex(*point) for point in walk.path]
            speed = given.walking_speed if walk.speed is None else walk.speed
            to_and_fro, first = itertools.cycle(points + points[-2:0:-1]), points[0]
            self.walkers.append(Walker(first, first, to_and_fro, speed, True, walk.gives_way, walk.start))
        for number in range(given.people + given.moving_objects):
            random, is_person = stream(seed, f"walker {number}"), number < given.people
            places = [complex(*place) for place in random.uniform(*self._area, (50, 2)).tolist()]
            place = next((each for each in places if 2 < abs(each - self._robot) < 10), places[0])
            targets = self._crossings(random)
            self.walkers.append(Walker(place, place, targets, given.walking_speed, is_person, is_person))

    def _crossings(self, random: np.random.Generator) -> Iterator[complex]:
        """Places all around the robot, so that the ways between them pass it."""
        (left, near), (right, far) = self._area
        while True:
            place = self._robot + cmath.rect(random.uniform(2.0, 5.0), random.uniform(0, math.tau))
            yield complex(min(max(place.real, left), right), min(max(place.imag, near), far))

    def _heading(self, walker: Walker) -> complex:
        heading, to_robot = _unit(walker.target - walker.position), self._robot - walker.position
        gap = abs(to_robot) - self._reach
        if not walker.gives_way or gap > _NOTICED or (ahead := to_robot / heading).real <= 0:
            return heading
        aside = _unit(to_robot) * (1j if ahead.imag < 0 else -1j)
        urgency = min(1.0, 1.5 * (1 - gap / _NOTICED))
        return heading * (1 - urgency) + aside * urgency

    def advance(self, time: float, seconds: float, robot: complex) -> None:
        self._robot, force = robot, 0j
        for walker in self.walkers:
            if abs(walker.target - walker.position) < _ARRIVED:
                walker.target = next(walker.targets)
            elif time >= walker.start:
                walker.position += self._heading(walker) * walker.speed * seconds
            away = walker.position - robot
            if abs(away) < self._reach:
                walker.position = robot + _unit(away) * self._reach
                force -= _unit(away) * self._force
        self.push = (force.real, force.imag, 0.0) if force else None

    def gap(self, walker: Walker, robot: complex) -> float:
        return abs(walker.position - robot) - self._reach
