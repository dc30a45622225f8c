"""One servo that swings a load, simulated open loop over whole logs. It is the engines' actuator model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.model.model_file import body_of, model_of
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.model.loads import joint_loads
from sim2real_ros.sim.scenario.perturbations import USUAL, on_twin
from sim2real_ros.twin.fitting import Curve, Parameter, Values, cma_search
from sim2real_ros.twin.servo_logs import read_servo_log

_STEP, _GRAVITY = 0.005, 9.8
_LONGEST = 60.0
# Radians that count as one unit of error.
_SCALE = 0.02
_POPULATION = 48
# What it costs a candidate to lie a whole range outside the bounds, rad.
_OUTSIDE = 0.05


def _within(value: Array, limit: Array | float) -> Array:
    """As np.clip, without its overhead on each call."""
    return np.minimum(np.maximum(value, -limit), limit)


class ServoModel:
    measure = "the position, rad"

    def __init__(self, robot: Robot, paths: Sequence[Path], namespace: str = "") -> None:
        if len(robot.joints) != 1 or not np.isfinite(robot.effort_limit[0]):
            fix = f"{robot.where('joints')} must be one, with its `effort`."
            raise InputError(f"{paths[0]} is a table, and so the log of one servo. {fix}")
        tables = [read_servo_log(path, robot, namespace) for path in paths]
        long = [each.path.name for each in tables if each.columns["time"][-1] > _LONGEST]
        self.warnings = [f"Only the first {_LONGEST:g} s of {name} are used." for name in long]
        self.warnings += [text for each in tables for text in each.warnings]
        self._names, self._limit = [path.name for path in paths], float(robot.effort_limit[0])
        ends = np.array([min(each.columns["time"][-1], _LONGEST) for each in tables])
        self._times = np.arange(0, ends.max(), _STEP)
        self._logged = self._times[:, None] <= ends

        def on_grid(name: str, default: float, smooth: bool = False) -> Array:
            tracks = [each.track(name, default) for each in tables]
            if smooth:
                return np.column_stack([np.interp(self._times, each.times, each.values) for each in tracks])
            return np.column_stack([each.held(self._times, each.values[0]) for each in tracks])

        self._real, self._goal = on_grid("position", 0, True), on_grid("goal_position", 0, True)
        self._logged &= on_grid("unknown", 0) == 0
        self._powered, self._gain = on_grid("torque_enable", 1) != 0, on_grid("kp", robot.driver_kp[0])
        if not self._gain.any():
            raise InputError(f"{paths[0]} has no `kp`. Add that column, or {robot.where('command.kp')}.")
        mass, length = on_grid("mass", np.nan)[0], on_grid("length", np.nan)[0]
        self._inertia, self._moment = mass * length**2, mass * length
        if (unstated := np.isnan(self._moment)).any():
            load = joint_loads(body_of(model_of(robot)), robot)[0]
            self._inertia[unstated], self._moment[unstated] = load
        self.blocks = (np.arange(len(paths)) * 1000 + self._times[:, None] // 2).astype(np.intp)[self._logged]
        limit, inertia = self._limit, float(self._inertia.max())
        self.parameters: Sequence[Parameter] = (
            Parameter("actuator_delay", 0.0, 0.08, 0.005),
            Parameter("joint_stiffness", 0.0, min(8 * limit / float(np.mean(self._gain)), 100.0)),
            Parameter("torque_limit", 0.2, 4.0),
            Parameter("armature", 0.0, 3 * inertia),
            Parameter("back_emf", 0.0, 0.3 * limit),
            Parameter("joint_drag", 0.0, 0.1 * limit),
            Parameter("joint_friction", 0.0, 0.25 * limit),
            Parameter("stribeck_friction", 0.0, 0.25 * limit),
            Parameter("stribeck_speed", 0.02, 3.0),
            Parameter("load_friction", 0.0, 0.8),
            Parameter("outer_load_friction", 0.0, 0.8),
            Parameter("stribeck_load_friction", 0.0, 0.8),
        )
        self._current_limit = on_twin(USUAL, robot).current_limit or np.inf
        self.span = robot.settings.simulation.servo_span
        self.parameters = [e for e in self.parameters if not (self.span and e.name == "torque_limit")]

    def implied_torque_limit(self, stiffness: Any) -> Any:
        """Logs at low gains never reach the limit, but with `servo_span` it follows from the stiffness."""
        return stiffness * self.span / self._limit

    def _simulate(self, values: Values | dict[str, Array]) -> Array:
        """Time x candidates x logs. Each value may be a column of candidates."""
        at = {each.name: np.reshape(values[each.name], (-1, 1)) for each in self.parameters}
        count, logs = max(len(each) for each in at.values()), self._real.shape[1]
        delay = np.broadcast_to(at["actuator_delay"], (count, 1)).T / _STEP
        late = (np.arange(len(self._times))[:, None] - delay).clip(0)
        early, share = late.astype(np.intp), (late % 1)[:, :, None]
        goals = self._goal[early] * (1 - share) + self._goal[np.minimum(early + 1, len(late) - 1)] * share
        factor = self.implied_torque_limit(at["joint_stiffness"]) if self.span else at["torque_limit"]
        inertia, limit = self._inertia + at["armature"], self._limit * factor
        most = limit * self._current_limit
        position, velocity = np.tile(self._real[0], (count, 1)), np.zeros((count, logs))
        positions, weight = np.empty((len(late), count, logs)), -_GRAVITY * self._moment
        for step, goal in enumerate(goals):
            positions[step], speed, load = position, np.abs(velocity), weight * np.sin(position)
            motor = _within(at["joint_stiffness"] * self._gain[step] * (goal - position), limit)
            motor = _within(motor - at["back_emf"] * velocity, most) * self._powered[step]
            torque, weighs = np.abs(motor), np.abs(load)
            at_rest = at["stribeck_friction"] + at["stribeck_load_friction"] * weighs
            friction = at["joint_friction"] + at["joint_drag"] * speed
            friction = friction + at_rest * np.exp(-speed / at["stribeck_speed"])
            friction += at["load_friction"] * torque + at["outer_load_friction"] * weighs
            # Friction takes as much as would stop the joint in this step, and no more.
            stopping = inertia * velocity / _STEP + motor + load
            velocity = _within((stopping - _within(stopping, friction)) * _STEP / inertia, 1e3)
            position = position + velocity * _STEP
        return positions

    def residuals(self, values: Values) -> Array:
        return (self._simulate(values)[:, 0] - self._real)[self._logged] / _SCALE

    def error(self, values: Values) -> float:
        return float(np.abs(self.residuals(values)).mean() * _SCALE)

    def curves(self, values: Values) -> list[Curve]:
        simulated = self._simulate(values)[:, 0]
        return [
            Curve(name, "rad", self._times[kept], self._real[kept, index], simulated[kept, index])
            for index, (name, kept) in enumerate(zip(self._names, self._logged.T, strict=True))
        ]

    def search(
        self, parameters: Sequence[Parameter], start: Values, generations: int, seed: int
    ) -> dict[str, float]:
        """By CMA-ES, as sticking causes local minima. The budget is the same for any choice of parameters."""
        names = [each.name for each in parameters]
        lowest, spans = np.array([(each.lowest, each.span) for each in parameters]).T
        random, fixed = np.random.default_rng(seed), {name: np.array(value) for name, value in start.items()}
        # It needs two dimensions at least, so there is a spare one.
        search = cma_search(np.full(max(len(names), 2), 0.25), 0.2, random, _POPULATION, diagonal=False)
        for _ in range(generations):
            points = np.array(asked := search.ask())[:, : len(names)]
            inside = points.clip(0, 1)
            simulated = self._simulate(fixed | dict(zip(names, (lowest + spans * inside).T, strict=True)))
            differences = np.abs(simulated - self._real[:, None]) * self._logged[:, None]
            errors = differences.sum(axis=(0, 2)) / self._logged.sum()
            search.tell(asked, (errors + _OUTSIDE * np.abs(points - inside).sum(axis=1)).tolist())
        best = lowest + spans * np.clip(search.result.xbest[: len(names)], 0, 1)
        return dict(start) | dict(zip(names, best.tolist(), strict=True))
