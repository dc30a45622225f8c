"""Fits the twin's delay, payload and floor to a second or two of motion, in about a second."""

import math
from collections.abc import Generator, Sequence

import numpy as np

from sim2real_ros.metrics.delay import LONGEST_DELAY, DelayMeter
from sim2real_ros.metrics.records.rehearsal import DELAY, FLOOR_FRICTION, NO_SLIP, PAYLOAD, Measurement
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.world.scene import Spawn
from sim2real_ros.twin.body_model import BodyModel
from sim2real_ros.twin.fitting import robust_cost
from sim2real_ros.twin.rehearsal.recent import Tick, as_recording, attitude

# Each yield is a moment at which the caller may do other work.
Steps = Generator[None, None, Measurement]
_HORIZON = 0.12
_FINE_DELAY, _COARSE_DELAY = 0.004, 0.02
# In the robot's own masses.
_PAYLOADS = np.array([0.0, 0.08, 0.16, 0.28, 0.42, 0.6, 0.85])
_FLOORS = np.array([0.1, 0.17, 0.27, 0.4, 0.6, 0.999])
# The twin is not the robot, and no amount of data shows by how much. These are added to each interval.
_DELAY_ERROR, _PAYLOAD_ERROR, _FLOOR_ERROR = 0.003, 0.05, 1.6
# A little slip also absorbs the noise on a first state, so a floor must bring the cost down to this share.
_SLIP_SHOWS = 0.55
# A floor with this many times the least cost is too slippery to be the robot's.
_RULED_OUT = 1.3


def _best_and_plausible(grid: Array, costs: Array) -> tuple[float, float, float]:
    """`costs` has a row for each value and a column for each segment. A value is plausible unless the
    segments agree that it is worse than the best."""
    totals = costs.sum(axis=1)
    best = int(totals.argmin())
    excess = costs - costs[best]
    plausible = grid[excess.mean(axis=1) <= 1.5 * excess.std(axis=1, ddof=1) / math.sqrt(costs.shape[1])]
    value = float(grid[best])
    if 0 < best < len(grid) - 1:
        bend, slope, _ = np.polyfit(grid[best - 1 : best + 2] - value, totals[best - 1 : best + 2], 2)
        value -= slope / bend / 2 if bend > 0 else 0.0
    return float(value), float(min(plausible.min(), value)), float(max(plausible.max(), value))


class QuickFit:
    def __init__(self, robot: Robot, period: int, ticks: Sequence[Tick]) -> None:
        """What `robot` has under `simulation.fitted` is the first guess."""
        self._model = BodyModel(robot, [as_recording(ticks)], _HORIZON)
        self._values = {"actuator_delay": 0.0} | robot.settings.simulation.fitted
        self._floor = self._values.pop("floor_friction", 1.0)
        state = ticks[-1][0]
        # At which the robot, as it is now, just touches the floor.
        self.height = self._model.height_for(Spawn((0.0, 0.0, 0.0), attitude(state)), state.joint_position)
        self._meter, before = DelayMeter(robot, period), ticks[0][1].stamp - period
        for state, applied in ticks if robot.settings.site.delay_from_efforts else ():
            self._meter.add(state, applied.command, applied.stamp - before)
            before = applied.stamp

    def _costs(self, name: str, grid: Array) -> Generator[None, None, Array]:
        model, rows = self._model, []
        for value in grid.tolist():
            errors = model.errors(self._values | {name: value}, model.segments)
            rows.append([math.sqrt(robust_cost(each)) for each in errors])
            yield
        return np.array(rows)

    def _scan(self, name: str, grid: Array) -> Generator[None, None, tuple[float, float, float]]:
        found = _best_and_plausible(grid, (yield from self._costs(name, grid)))
        self._values[name] = found[0]
        return found

    def _delay(self) -> Steps:
        least, width = self._meter.delay, self._meter.resolution
        if math.isnan(least):
            coarse = np.arange(0.0, LONGEST_DELAY, _COARSE_DELAY)
            _, lower, upper = yield from self._scan("actuator_delay", coarse)
            least = max(lower - _COARSE_DELAY, 0.0)
            width = upper + _COARSE_DELAY - least
        grid = np.linspace(least, least + width, min(max(round(width / _FINE_DELAY), 2), 12) + 1)
        value, lower, upper = yield from self._scan("actuator_delay", grid)
        return Measurement(value, max(lower - _DELAY_ERROR, least), upper + _DELAY_ERROR, "twin")

    def _payload(self) -> Steps:
        mass = self._model.mass
        value, lower, upper = yield from self._scan("payload", _PAYLOADS * mass)
        return Measurement(
            value, max(lower - _PAYLOAD_ERROR * mass, 0.0), upper + _PAYLOAD_ERROR * mass, "twin"
        )

    def _friction(self) -> Steps:
        """From the firmest floor down, since sliding is slow to simulate."""
        rows, totals, ruled_out = list[Array](), list[float](), 0.0
        for floor in _FLOORS[::-1].tolist():
            rows.append((yield from self._costs("floor_friction", np.array([floor])))[0])
            totals.append(float(rows[-1] @ rows[-1]))
            if totals[-1] > _RULED_OUT * min(totals):
                ruled_out = floor
                break
        # The two firmest floors differ less than two engines do on one floor.
        if min(totals) > _SLIP_SHOWS * totals[0] or np.argmin(totals) < 2:
            # Any floor fits that grips well enough for this gait. The twin keeps its own.
            return Measurement(self._floor, min(ruled_out, self._floor), max(self._floor, 1.0), NO_SLIP)
        value, lower, upper = _best_and_plausible(_FLOORS[-len(rows) :], np.array(rows[::-1]))
        self._values["floor_friction"] = value
        return Measurement(value, lower / _FLOOR_ERROR, upper * _FLOOR_ERROR, "twin")

    def run(self, is_level: bool) -> Generator[None, None, dict[str, Measurement]]:
        delay = yield from self._delay()
        if not is_level:
            # On its flat floor, the twin would explain a slope as a payload or as slip.
            return {DELAY: delay}
        payload = yield from self._payload()
        friction = yield from self._friction()
        if friction.source != NO_SLIP:
            payload = yield from self._payload()
        return {DELAY: (yield from self._delay()), PAYLOAD: payload, FLOOR_FRICTION: friction}
