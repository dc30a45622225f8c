"""The episodes that a policy is trained on."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.scenario.perturbations import check_spreads, unusual
from sim2real_ros.sim.scenario.scenario_file import (
    ScenarioFile,
    VelocityCommand,
    drawn,
    perturbed,
    scenario_file_for,
)
from sim2real_ros.training import defaults
from sim2real_ros.training.episode import Lesson
from sim2real_ros.training.randomization.space import Space
from sim2real_ros.training.settings import TrainingFile

# Between the model and the twin, the model itself is drawn as often as this much of the way.
_UNFITTED_END = 0.3
_SECONDS = 4.0
_MOST_ORDERS = 10_000


def _widened(spreads: dict[str, Any], measured: dict[str, Any]) -> dict[str, Any]:
    """Two ranges for one perturbation give the range that holds both."""
    both = {
        name: [min(each[0], spreads[name][0]), max(each[1], spreads[name][1])]
        for name, each in measured.items()
        if isinstance(each, list) and isinstance(spreads.get(name), list)
    }
    return spreads | measured | both


class Course:
    def __init__(
        self, robot: Robot, settings: TrainingFile, path: Path, measured: dict[str, Any], corrects: bool
    ) -> None:
        on_a_twin = corrects and bool(robot.settings.simulation.fitted)
        self._settings, self._unfitted_share = settings, settings.correction.unfitted_share * on_a_twin
        self.scenarios = [self._scenario(robot, path, i) for i in range(len(settings.scenarios) or 1)]
        self.navigates = any(goal.position for each in self.scenarios for goal in each.goals)
        self._orders = settings.commands
        if not settings.scenarios and not (own := self.scenarios[0]).goals:
            self.scenarios = [msgspec.structs.replace(own, duration=settings.duration or _SECONDS)]
            # A robot with no more than two joints has no way to step aside.
            self._orders = settings.commands or defaults.orders_like(own.commands, len(robot.joints) > 2)
        if (ranges := settings.randomization.ranges) is not None:
            check_spreads(ranges, str(path), "randomization.ranges")
        for axis in ("vx", "vy", "wz") if settings.commands else ():
            if (span := getattr(settings.commands, axis))[0] > span[1]:
                raise InputError(f"{path}: `commands.{axis}` is no range. Write [lowest, highest].")
        self.space = Space(
            _widened(defaults.ranges_for(robot, on_a_twin) if ranges is None else unusual(ranges), measured)
        )

    def _scenario(self, robot: Robot, path: Path, index: int) -> ScenarioFile:
        reference: str | Path | None = None
        if self._settings.scenarios:
            reference, key = self._settings.scenarios[index], f"scenarios[{index}]"
            if Path(reference).suffix or beside(path, key, reference, False).is_file():
                reference = beside(path, key, reference)
        scenario = scenario_file_for(robot, reference)
        return msgspec.structs.replace(scenario, duration=self._settings.duration or scenario.duration)

    def lesson(self, seed: int, number: int, values: dict[str, Any]) -> Lesson:
        """The scenarios take turns by `number`. `values` replace their perturbations."""
        random = np.random.default_rng([seed, number, 0])
        # Above the seeds that a suite draws or anyone types.
        episode = int(random.integers(2**31, 2**32))
        scenario = perturbed(drawn(self.scenarios[number % len(self.scenarios)], episode), values)
        if orders := self._orders:
            low, high = np.transpose([orders.vx, orders.vy, orders.wz])
            times = np.arange(0.0, min(scenario.duration or 0.0, _MOST_ORDERS * orders.hold), orders.hold)
            commands = [
                VelocityCommand(time=t, velocity=tuple(random.uniform(low, high, 3).tolist()))
                for t in times.tolist()
            ]
            scenario = msgspec.structs.replace(scenario, commands=commands, repeat_every=None)
        # Spread evenly, so that no round lacks the fitted robot.
        unfitted = int((number + 1) * self._unfitted_share) > int(number * self._unfitted_share)
        return Lesson(
            scenario, episode, max(float(random.uniform(-_UNFITTED_END, 1)), 0.0) if unfitted else 1.0
        )
