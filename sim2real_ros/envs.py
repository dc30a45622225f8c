"""Gymnasium environments, for any robot and scenario on any engine. See docs/training.md."""

from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from msgspec.structs import replace

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import locate
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot, with_overlay
from sim2real_ros.sim import engines
from sim2real_ros.sim.scenario.perturbations import Spreads, read_assignments, unusual
from sim2real_ros.sim.scenario.scenario_file import read_spreads
from sim2real_ros.training.episode import Observation, TrainingEpisode
from sim2real_ros.training.randomization.samplers import SAMPLERS
from sim2real_ros.training.recipe import Recipe, read_training
from sim2real_ros.training.settings import Randomization, Subject

__all__ = ["ENV_ID", "RobotEnv", "make_env", "make_vector_env"]

ENV_ID = "sim2real_ros/Robot-v0"
# The observer refuses anything larger.
_LARGEST_OBSERVATION = 1e30
_LARGEST_ACTION = 100.0
Reference = str | Path


class RobotEnv(gymnasium.Env[Observation, Any]):
    """An observation is a model's inputs in one row, and an action is its output."""

    metadata: dict[str, Any] = {"render_modes": []}

    def __init__(
        self,
        robot: Reference,
        scenario: Reference | None = None,
        *,
        policy: Reference | None = None,
        residual: bool = False,
        config: Reference | None = None,
        engine: str = engines.FAST_ENGINE,
        overlay: Reference | None = None,
        perturbations: Reference | None = None,
        render_mode: None = None,
    ) -> None:
        engines.require(engine)
        body = with_overlay(load_robot(robot), Path(overlay) if overlay else None)
        settings, path = read_training(config, body)
        if scenario:
            settings = replace(settings, scenarios=[str(locate(scenario, "scenarios"))])
        if scenario and not config:
            as_written = Randomization(ranges=Spreads())
            settings = replace(settings, duration=None, commands=None, randomization=as_written)
        base = load_policy(policy, body) if policy else None
        measured = unusual(read_spreads(Path(perturbations))) if perturbations else {}
        subject: Subject = "correction" if residual else "policy"
        recipe = self._recipe = Recipe(body, settings, path, subject, base, measured)
        if base and not residual:
            recipe.policy = base
        recipe.check(engine)
        self._episode = TrainingEpisode(body, recipe.policy, recipe.rewards, engine)
        width = sum(recipe.policy.networks[-1].observer.widths.values())
        self.observation_space = gymnasium.spaces.Box(-_LARGEST_OBSERVATION, _LARGEST_OBSERVATION, (width,))
        ends = np.clip(recipe.policy.actuator.action_range(), -_LARGEST_ACTION, _LARGEST_ACTION)
        low, high = np.outer([-1, 1], np.ones(len(ends[0]))) if recipe.policy.correction else ends
        self.action_space = gymnasium.spaces.Box(low.astype(np.float32), high.astype(np.float32))
        self._begin(int(self.np_random.integers(2**31)))

    def _begin(self, seed: int) -> None:
        sampler = SAMPLERS[self._recipe.settings.randomization.method]
        self._seed, self._episodes, self._sampler = seed, 0, sampler(self._recipe.curriculum.space, seed)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """`options` may fix perturbations for this episode: {"set": {"payload": 2}}."""
        super().reset(seed=seed)
        if seed is not None:
            self._begin(int(self.np_random.integers(2**31)))
        fixed = read_assignments([f"{name}={each}" for name, each in (options or {}).get("set", {}).items()])
        self._point, values = self._sampler.draw(self._episodes)
        setup = self._recipe.curriculum.setup(self._seed, self._episodes, values | fixed)
        self._episodes += 1
        observation = self._episode.start(setup)
        return observation, {"seed": setup.seed, "perturbations": unusual(setup.scenario.perturbations)}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if (values := np.array(action, dtype=np.float64)).shape != self.action_space.shape:
            raise InputError(f"An action has the shape {self.action_space.shape}, and not {values.shape}.")
        observation, rewards, terminated, truncated = self._episode.step(values)
        info: dict[str, Any] = {"rewards": rewards}
        if terminated or truncated:
            info |= {"is_success": self._episode.succeeded, "failure": self._episode.failure or ""}
            self._sampler.learn(self._point, float(not info["is_success"]))
        return observation, float(sum(rewards.values())), terminated, truncated, info

    def close(self) -> None:
        self._episode.close()


gymnasium.register(ENV_ID, f"{__name__}:RobotEnv")


def make_env(robot: Reference, scenario: Reference | None = None, **options: Any) -> gymnasium.Env[Any, Any]:
    """The options are `RobotEnv`'s."""
    return gymnasium.make(ENV_ID, robot=robot, scenario=scenario, **options)


def make_vector_env(
    robot: Reference, scenario: Reference | None = None, *, count: int, parallel: bool = True, **options: Any
) -> gymnasium.vector.VectorEnv[Any, Any, Any]:
    """With `parallel`, each environment has a process of its own."""
    makers = [partial(make_env, robot, scenario, **options)] * count
    if not parallel:
        return gymnasium.vector.SyncVectorEnv(makers)
    # A fork would copy the simulator's threads in the middle of their work.
    return gymnasium.vector.AsyncVectorEnv(makers, context="spawn")
