"""Learns a correction for delay by regression on hindsight, from the episodes that it drives itself."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from sim2real_ros.files.extras import library
from sim2real_ros.robot.joints import Array
from sim2real_ros.training.checkpoint import Arrays
from sim2real_ros.training.episode import EpisodeSetup
from sim2real_ros.training.models.graphs import Normalizer, dense_model
from sim2real_ros.training.rollouts import Rollout, RolloutRequest
from sim2real_ros.training.settings import Optimizer

_KEPT_TICKS = 80_000
_EPOCHS, _BATCH = 4, 256
# After this many rounds the learning rate is half of the first.
_PATIENCE = 10


class Imitation:
    def __init__(
        self, normalizer: Normalizer, hidden: Sequence[int], bound: Array, settings: Optimizer, seed: int
    ) -> None:
        self._regressor = library("sklearn.neural_network").MLPRegressor
        self._normalizer, self._settings, self._seed, self._rounds = normalizer, settings, seed, 0
        self._hidden, self._bound = list(hidden), np.where(bound > 0, bound, np.inf)
        self.episodes_per_round = settings.episodes or 32
        random, widths = np.random.default_rng([seed, 2]), [len(normalizer.mean), *hidden, len(bound)]
        # The last row of each is its bias.
        self._layers: list[Any] = [
            np.vstack([random.normal(0, rows**-0.5, (rows, columns)), np.zeros(columns)]).astype(np.float32)
            for rows, columns in pairwise(widths)
        ]
        self._layers[-1][:] = 0.0
        # Half precision, as they go into the checkpoint.
        self._examples = np.zeros((0, widths[0] + widths[-1]), np.float16)

    def requests(self, setups: Sequence[EpisodeSetup]) -> list[RolloutRequest]:
        model = self.model()
        return [RolloutRequest(setup, model, keeps_steps=True, hindsight=True) for setup in setups]

    def _remember(self, rollout: Rollout) -> Any:
        wanted = (rollout.steps.corrections / self._bound).clip(-1, 1)
        seen = self._normalizer.apply(rollout.steps.observations[: len(wanted)])
        return np.hstack([seen.clip(-1e3, 1e3), wanted]).astype(np.float16)

    def learn(self, rollouts: Sequence[Rollout]) -> None:
        self._examples = np.concatenate([self._examples, *map(self._remember, rollouts)])[-_KEPT_TICKS:]
        self._rounds += 1
        if len(self._examples) < 2:
            return
        seen, wanted = np.hsplit(self._examples.astype(np.float32), [len(self._normalizer.mean)])
        wanted = wanted if wanted.shape[1] > 1 else wanted[:, 0]
        network = self._regressor(
            hidden_layer_sizes=self._hidden,
            batch_size=min(_BATCH, len(seen)),
            learning_rate_init=self._settings.learning_rate / (1 + self._rounds / _PATIENCE),
            random_state=np.random.RandomState((self._seed + 7919 * self._rounds) % 2**32),
        )
        with library("threadpoolctl").threadpool_limits(1):
            # The first call only sets it up, to go on from our weights.
            network.partial_fit(seen[:_BATCH], wanted[:_BATCH])
            network.coefs_ = [each[:-1] for each in self._layers]
            network.intercepts_ = [each[-1] for each in self._layers]
            for _ in range(_EPOCHS):
                network.partial_fit(seen, wanted)
        self._layers = [np.vstack(each) for each in zip(network.coefs_, network.intercepts_, strict=True)]

    def model(self) -> bytes:
        return dense_model(self._normalizer, [(each[:-1], each[-1]) for each in self._layers], "Clip", "Relu")

    def state(self) -> Arrays:
        layers = {f"layer.{index}": each for index, each in enumerate(self._layers)}
        return layers | {"examples": self._examples, "rounds": np.array(self._rounds)}

    def restore(self, state: Arrays) -> None:
        self._layers = [state[f"layer.{index}"] for index in range(len(self._layers))]
        self._examples, self._rounds = state["examples"], int(state["rounds"])
