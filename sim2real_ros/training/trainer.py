"""The rounds of a training run: draw episodes, run them, learn, and keep a checkpoint."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from sim2real_ros.robot.joints import Array
from sim2real_ros.training.checkpoint import Arrays, Checkpoint, write_checkpoint
from sim2real_ros.training.episode import EpisodeSetup
from sim2real_ros.training.models.networks import family_of, normalizer_of
from sim2real_ros.training.optimizers.evolution import Evolution
from sim2real_ros.training.optimizers.imitation import Imitation
from sim2real_ros.training.optimizers.ppo import Ppo
from sim2real_ros.training.randomization.samplers import SAMPLERS
from sim2real_ros.training.recipe import Recipe
from sim2real_ros.training.records import Round
from sim2real_ros.training.rollouts import Rollout, RolloutRequest
from sim2real_ros.training.worker_pool import WorkerPool

_WARM_UP_EPISODES, _WARM_UP_NOISE, _MAX_SEEN = 8, 0.3, 2000
_CHECKPOINT_SECONDS = 10.0


class Learner(Protocol):
    episodes_per_round: int

    def requests(self, setups: Sequence[EpisodeSetup]) -> list[RolloutRequest]: ...

    def learn(self, rollouts: Sequence[Rollout]) -> None: ...

    def model(self) -> bytes: ...

    def state(self) -> Arrays: ...

    def restore(self, state: Arrays) -> None: ...


class Trainer:
    def __init__(self, recipe: Recipe, pool: WorkerPool, seed: int, resumed: Checkpoint | None) -> None:
        self._recipe, self._pool, self._seed = recipe, pool, seed
        self.sampler = SAMPLERS[recipe.settings.randomization.method](recipe.curriculum.space, seed)
        self.curve: list[Round] = resumed.curve if resumed else []
        self._warm_up_ticks = 0
        self.seen = resumed.arrays["seen"] if resumed else self._warm_up()
        self.learner = self._learner()
        if resumed:
            self.learner.restore(resumed.arrays)
            points, failures = resumed.arrays["points"], resumed.arrays["failures"].tolist()
            for point, failure in zip(points, failures, strict=True):
                self.sampler.learn(point, failure)

    @property
    def steps(self) -> int:
        return self.curve[-1].steps if self.curve else self._warm_up_ticks

    def _warm_up(self) -> Array:
        """Observations under random actions, for the normalizer."""
        noise = np.full(self._recipe.policy.actuator.width, _WARM_UP_NOISE)
        setups = self._recipe.curriculum.setups(self._seed, range(_WARM_UP_EPISODES), self.sampler)
        rollouts = self._pool.run([RolloutRequest(each, None, noise, keeps_steps=True) for each in setups])
        self._warm_up_ticks = sum(each.ticks for each in rollouts)
        # The end of a fall is far from anything that a good policy sees, and would shrink its inputs.
        kept = (e.steps.observations[: e.ticks // 3 + 1 if e.terminated else None] for e in rollouts)
        seen = np.concatenate(list(kept)).astype(float)
        return seen[:: -(-len(seen) // _MAX_SEEN)]

    def _learner(self) -> Learner:
        recipe, settings = self._recipe, self._recipe.settings.optimizer
        if recipe.search == "es":
            return Evolution(family_of(recipe, self.seen, self._seed), settings, self._seed)
        normalizer = normalizer_of(self.seen, recipe.slots, True)
        if recipe.search == "hindsight":
            return Imitation(normalizer, recipe.shape.hidden, recipe.policy.bound, settings, self._seed)
        return Ppo(normalizer, recipe.shape.hidden, recipe.policy.actuator.width, settings, self._seed)

    def _round(self) -> Round:
        count, first = self.learner.episodes_per_round, _WARM_UP_EPISODES + len(self.sampler.points)
        draws = {number: self.sampler.draw(number) for number in range(first, first + count)}
        setups = [self._recipe.curriculum.setup(self._seed, number, e[1]) for number, e in draws.items()]
        rollouts = self._pool.run(self.learner.requests(setups))
        self.learner.learn(rollouts)
        successes = np.reshape([each.succeeded for each in rollouts], (-1, count)).mean(axis=0)
        for (point, _), share in zip(draws.values(), successes.tolist(), strict=True):
            self.sampler.learn(point, 1 - share)
        return Round(
            width=self.sampler.width,
            steps=self.steps + sum(each.ticks for each in rollouts),
            episodes=len(rollouts),
            mean_return=float(np.mean([each.total for each in rollouts])),
            success_rate=float(successes.mean()),
        )

    def _checkpoint(self, run: dict[str, str]) -> Checkpoint:
        outcomes = {"points": np.array(self.sampler.points), "failures": np.array(self.sampler.failures)}
        return Checkpoint(run, list(self.curve), self.learner.state() | outcomes | {"seen": self.seen})

    def run(self, path: Path, run: dict[str, str], on_round: Callable[[Round], None]) -> None:
        saved_at = time.monotonic()
        while not self.curve or self.steps < self._recipe.settings.optimizer.steps:
            self.curve.append(self._round())
            if time.monotonic() - saved_at > _CHECKPOINT_SECONDS or len(self.curve) == 1:
                write_checkpoint(path, self._checkpoint(run))
                saved_at = time.monotonic()
            on_round(self.curve[-1])
        write_checkpoint(path, self._checkpoint(run))
