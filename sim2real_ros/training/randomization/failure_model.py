"""A small network that predicts where episodes fail."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from sim2real_ros.files.extras import library
from sim2real_ros.robot.joints import Array

# A share of failures goes in as so many outcomes.
_COPIES = 3


def _centred(points: Array) -> Array:
    return 4 * points - 2


class FailureModel:
    def __init__(self, seed: int) -> None:
        self._classifier = partial(library("sklearn.neural_network").MLPClassifier, random_state=seed)
        self._network: Any = None

    @property
    def ready(self) -> bool:
        return self._network is not None

    def fit(self, points: Array, failures: Array) -> None:
        """Until it has seen both outcomes, it predicts nothing."""
        labels = (np.arange(_COPIES) + 0.5 < _COPIES * failures[:, None]).ravel()
        self._network = None
        if points.size and 0 < labels.sum() < len(labels):
            network = self._classifier((16,), "tanh", solver="lbfgs", alpha=1.0, max_iter=60)
            # It need not converge: it is fitted again a few episodes later.
            with warnings.catch_warnings(action="ignore"), library("threadpoolctl").threadpool_limits(1):
                self._network = network.fit(_centred(points).repeat(_COPIES, axis=0), labels)

    def predict(self, points: Array) -> Array:
        return self._network.predict_proba(_centred(points))[:, 1]
