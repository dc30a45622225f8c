"""CMA-ES over a family of networks. Every candidate of a round runs the same episodes."""

import warnings
from collections.abc import Sequence

import numpy as np

from sim2real_ros.robot.joints import Array
from sim2real_ros.training.checkpoint import Arrays
from sim2real_ros.training.episode import EpisodeSetup
from sim2real_ros.training.models.networks import Family
from sim2real_ros.training.rollouts import Rollout, RolloutRequest
from sim2real_ros.training.settings import Optimizer
from sim2real_ros.twin.fitting import cma_search

# Beyond so many weights, a full covariance takes longer to learn than any budget here.
_FULL_COVARIANCE = 150
# The mean jitters with each round's episodes, so the result is its average over about so many rounds.
_AVERAGED = 10


class Evolution:
    def __init__(self, family: Family, settings: Optimizer, seed: int) -> None:
        self._family, self._settings, self._seed = family, settings, seed
        self.episodes_per_round = settings.episodes or 2
        self._begin(family.start, settings.spread)

    def _begin(self, origin: Array, spread: float) -> None:
        random, diagonal = np.random.default_rng([self._seed, 3]), len(origin) > _FULL_COVARIANCE
        self._search = cma_search(origin, spread, random, self._settings.population, diagonal)
        self._origin, self._spread, self._average = origin, spread, origin
        self._costs: list[Array] = []
        self._members: list[Array] = []

    def requests(self, setups: Sequence[EpisodeSetup]) -> list[RolloutRequest]:
        self._members = self._search.ask()
        models = map(self._family.model_at, self._members)
        return [RolloutRequest(setup, model) for model in models for setup in setups]

    def _tell(self, costs: Array) -> None:
        with warnings.catch_warnings(action="ignore"):
            self._search.tell(self._members, costs.tolist())
        self._costs.append(costs)
        mean = np.array(self._search.result.xfavorite)
        self._average = self._average + (mean - self._average) / min(1 + len(self._costs) / 5, _AVERAGED)

    def learn(self, rollouts: Sequence[Rollout]) -> None:
        self._tell(-np.reshape([each.total for each in rollouts], (len(self._members), -1)).mean(axis=1))

    def model(self) -> bytes:
        return self._family.model_at(self._average)

    def state(self) -> Arrays:
        """The search can be replayed from its costs, so its inner state is not saved."""
        spreads, costs = np.array([self._spread, self._search.sigma]), np.array(self._costs)
        return {"origin": self._origin, "spreads": spreads, "costs": costs, "average": self._average}

    def restore(self, state: Arrays) -> None:
        self._begin(state["origin"], float(state["spreads"][0]))
        for costs in state["costs"]:
            self._members = self._search.ask()
            self._tell(costs)
        # Another version of the library may take another path from the same costs.
        if not np.allclose(self._average, state["average"], atol=1e-6):
            self._begin(state["average"], float(state["spreads"][1]))
