"""The episodes that a policy is trained on."""

from pathlib import Path

import msgspec
import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.scenario import scenario_file
from sim2real_ros.sim.scenario.perturbations import Spread, check_spreads, unusual
from sim2real_ros.sim.scenario.scenario_file import ScenarioFile, VelocityCommand, drawn, perturbed
from sim2real_ros.training import defaults
from sim2real_ros.training.episode import EpisodeSetup
from sim2real_ros.training.randomization.samplers import Uniform
from sim2real_ros.training.randomization.space import Space
from sim2real_ros.training.settings import TrainingFile

# The share of the overlay is drawn from minus this to 1. Below 0 it is the unfitted model.
_UNFITTED_END = 0.3
_SECONDS = 4.0
_MAX_COMMANDS = 10_000


def _widened(spreads: dict[str, Spread], measured: dict[str, Spread]) -> dict[str, Spread]:
    """Two ranges for one perturbation give the range that holds both."""
    both: dict[str, Spread] = {
        name: [min(each[0], other[0]), max(each[1], other[1])]
        for name, each in measured.items()
        if isinstance(each, list) and isinstance(other := spreads.get(name), list)
    }
    return spreads | measured | both


class Curriculum:
    def __init__(
        self, robot: Robot, settings: TrainingFile, path: Path, measured: dict[str, Spread], corrects: bool
    ) -> None:
        on_a_twin = corrects and bool(robot.settings.simulation.fitted)
        self._settings, self._unfitted_share = settings, settings.correction.unfitted_share * on_a_twin
        self.scenarios = [self._scenario(robot, path, i) for i in range(len(settings.scenarios) or 1)]
        self.navigates = any(goal.position for each in self.scenarios for goal in each.goals)
        self._command_ranges = settings.commands
        # The first scenario with an arm's task.
        self.worked = next((each for each in self.scenarios if each.task), None)
        if not (settings.scenarios or self.worked) and not (own := self.scenarios[0]).goals:
            self.scenarios = [msgspec.structs.replace(own, duration=settings.duration or _SECONDS)]
            # A robot with no more than two joints has no way to step aside.
            sideways = len(robot.joints) > 2
            self._command_ranges = settings.commands or defaults.command_ranges_like(own.commands, sideways)
        if (ranges := settings.randomization.ranges) is not None:
            check_spreads(ranges, str(path), "randomization.ranges")
        for axis in ("vx", "vy", "wz") if settings.commands else ():
            if (span := getattr(settings.commands, axis))[0] > span[1]:
                raise InputError(f"{path}: `commands.{axis}` is not a range. Write [lowest, highest].")
        spreads = (
            defaults.ranges_for(robot, on_a_twin or bool(self.worked)) if ranges is None else unusual(ranges)
        )
        self.space = Space(_widened(spreads, measured))

    def _scenario(self, robot: Robot, path: Path, index: int) -> ScenarioFile:
        reference: str | Path | None = None
        if self._settings.scenarios:
            reference, key = self._settings.scenarios[index], f"scenarios[{index}]"
            if Path(reference).suffix or beside(path, key, reference, False).is_file():
                reference = beside(path, key, reference)
        scenario = scenario_file.one_episode(scenario_file.scenario_file_for(robot, reference))
        return msgspec.structs.replace(scenario, duration=self._settings.duration or scenario.duration)

    def setup(self, seed: int, number: int, values: dict[str, float]) -> EpisodeSetup:
        """The scenarios take turns by `number`. `values` replace their perturbations."""
        random = np.random.default_rng([seed, number, 0])
        # Above the seeds that a suite draws or anyone types.
        episode_seed = int(random.integers(2**31, 2**32))
        scenario = perturbed(drawn(self.scenarios[number % len(self.scenarios)], episode_seed), values)
        if ranges := self._command_ranges:
            low, high = np.transpose([ranges.vx, ranges.vy, ranges.wz])
            times = np.arange(0.0, min(scenario.duration or 0.0, _MAX_COMMANDS * ranges.hold), ranges.hold)
            draws = zip(times.tolist(), random.uniform(low, high, (len(times), 3)).tolist(), strict=True)
            commands = [VelocityCommand(time=time, velocity=tuple(velocity)) for time, velocity in draws]
            scenario = msgspec.structs.replace(scenario, commands=commands, repeat_every=None)
        # Spread evenly, so that no round lacks the fitted robot.
        unfitted = int((number + 1) * self._unfitted_share) > int(number * self._unfitted_share)
        fitted = max(float(random.uniform(-_UNFITTED_END, 1)), 0.0) if unfitted else 1.0
        return EpisodeSetup(scenario, episode_seed, fitted)

    def setups(self, seed: int, numbers: range, sampler: Uniform) -> list[EpisodeSetup]:
        return [self.setup(seed, number, sampler.draw(number)[1]) for number in numbers]
