"""Domain randomization. What a sampler draws depends only on its seed and on the outcomes so far."""

import warnings
from typing import Any

import numpy as np
from scipy import spatial

from sim2real_ros.files.extras import library
from sim2real_ros.robot.joints import Array
from sim2real_ros.training.randomization.sensitivity import BINS, Effect, effects_in
from sim2real_ros.training.randomization.space import Space
from sim2real_ros.training.settings import SamplerName

# Older outcomes came from an earlier version of the policy.
_REMEMBERED = 240
_REFIT_EVERY = 16
# A share of failures goes into the network as this many outcomes.
_COPIES = 3


class Uniform:
    # The share of each range that is in use, if the sampler changes it.
    width: float | None = None

    def __init__(self, space: Space, seed: int) -> None:
        self.space, self._seed = space, seed
        self.points: list[Array] = []
        self.failures: list[float] = []

    def _pick(self, random: np.random.Generator) -> Array:
        return random.random(len(self.space.names))

    def draw(self, number: int) -> tuple[Array, dict[str, float]]:
        """The point for the episode of this number, and its perturbations."""
        point = self._pick(np.random.default_rng([self._seed, number, 1]))
        return point, self.space.values_at(point)

    def learn(self, point: Array, failure: float) -> None:
        """`failure` is the share of the episodes there that failed."""
        self.points.append(point)
        self.failures.append(failure)

    def _recent(self, most: int = _REMEMBERED) -> tuple[Array, Array]:
        end = len(self.points) // _REFIT_EVERY * _REFIT_EVERY
        start = max(end - most, 0)
        points = np.array(self.points[start:end]).reshape(end - start, len(self.space.names))
        return points, np.array(self.failures[start:end])

    def effects(self) -> list[Effect]:
        return effects_in(*self._recent())


class Fixed(Uniform):
    def draw(self, number: int) -> tuple[Array, dict[str, float]]:
        return self.space.usual, {}


class Progressive(Uniform):
    """Starts near the unperturbed robot, and widens whenever the policy mostly succeeds."""

    width: float
    _WINDOW, _STEP, _MAX_FAILURE_RATE = 3, 0.1, 0.5

    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        self.width, self._since = self._STEP, 0

    def _pick(self, random: np.random.Generator) -> Array:
        return self.space.usual + self.width * (super()._pick(random) - self.space.usual)

    def learn(self, point: Array, failure: float) -> None:
        super().learn(point, failure)
        self._since += 1
        if self._since >= self._WINDOW and np.mean(self.failures[-self._WINDOW :]) <= self._MAX_FAILURE_RATE:
            self.width, self._since = min(self.width + self._STEP, 1.0), 0


class Adaptive(Uniform):
    """Draws the values that cause failures more often, and keeps other perturbations small."""

    # The analysis needs some episodes from everywhere, or it would never change its mind.
    _UNIFORM, _NARROWED, _EMPHASIS = 0.3, 0.3, 3.0

    def _pick(self, random: np.random.Generator) -> Array:
        point, effects = super()._pick(random), self.effects()
        if random.random() < self._UNIFORM or not any(each.matters for each in effects):
            return point
        for index, (effect, usual) in enumerate(zip(effects, self.space.usual, strict=True)):
            if effect.matters:
                weights = 1 + self._EMPHASIS * (effect.curve - effect.curve.min()) / effect.size
                point[index] = (random.choice(BINS, p=weights / weights.sum()) + point[index]) / BINS
            else:
                point[index] = usual + self._NARROWED * (point[index] - usual)
        return point


def _centred(points: Array) -> Array:
    return 4 * points - 2


class Learned(Uniform):
    """Draws near the edge between success and failure, as a small network predicts it."""

    _UNIFORM, _CANDIDATES, _EDGE, _MOST = 0.3, 512, 0.5, _REMEMBERED

    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        self._classifier, self._fitted_at = library("sklearn.neural_network").MLPClassifier, 0
        self._network: Any = None

    def _fit(self, points: Array, failures: Array) -> Any:
        """None until both outcomes have been seen."""
        labels = (np.arange(_COPIES) + 0.5 < _COPIES * failures[:, None]).ravel()
        if not (points.size and 0 < labels.sum() < len(labels)):
            return None
        network = self._classifier(
            (16,), "tanh", solver="lbfgs", alpha=1.0, max_iter=60, random_state=self._seed
        )
        # It need not converge: it is fitted again a few episodes later.
        with warnings.catch_warnings(action="ignore"), library("threadpoolctl").threadpool_limits(1):
            return network.fit(_centred(points).repeat(_COPIES, axis=0), labels)

    def _weights(self, candidates: Array) -> Array:
        chance = self._network.predict_proba(_centred(candidates))[:, 1]
        return np.exp(-(((chance - self._EDGE) / 0.2) ** 2)) + 1e-12

    def _pick(self, random: np.random.Generator) -> Array:
        if (fits := len(self.points) // _REFIT_EVERY) != self._fitted_at:
            self._fitted_at, self._network = fits, self._fit(*self._recent(self._MOST))
        if self._network is None or random.random() < self._UNIFORM:
            return super()._pick(random)
        candidates = random.random((self._CANDIDATES, len(self.space.names)))
        weights = self._weights(candidates)
        return candidates[random.choice(self._CANDIDATES, p=weights / weights.sum())]


class FailureSearch(Learned):
    """For a policy that does not change: keeps to the failing side, and away from failures already found."""

    _UNIFORM, _CANDIDATES, _EDGE, _MOST = 0.1, 2048, 0.75, 2000

    def _weights(self, candidates: Array) -> Array:
        found = np.array(self.points[-self._MOST :])[np.array(self.failures[-self._MOST :]) > 0]
        apart = spatial.KDTree(found).query(candidates)[0]
        return super()._weights(candidates) * (apart + 1e-6) ** 4


SAMPLERS: dict[SamplerName, type[Uniform]] = {
    "none": Fixed,
    "uniform": Uniform,
    "progressive": Progressive,
    "adaptive": Adaptive,
    "learned": Learned,
}
