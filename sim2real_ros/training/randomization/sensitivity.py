"""Which perturbations the failures depend on, by a regression with a parabola in each."""

from typing import NamedTuple

import numpy as np
from scipy import special

from sim2real_ros.robot.joints import Array

BINS = 8
_LEVEL = 0.01


class Effect(NamedTuple):
    # The change in the share of failures, at the middle of each bin of the range.
    curve: Array
    # It is larger than chance would make it.
    matters: bool

    @property
    def size(self) -> float:
        return float(np.ptp(self.curve))


def _parabola(shares: Array) -> Array:
    return np.stack([2 * shares - 1, (2 * shares - 1) ** 2], axis=-1)


def effects_in(points: Array, failures: Array) -> list[Effect]:
    count, names = points.shape
    free = count - 2 * names - 1
    if free < 10 or not np.ptp(failures):
        return [Effect(np.zeros(BINS), False)] * names
    columns = np.column_stack([_parabola(points).reshape(count, -1), np.ones(count)])
    inverse = np.linalg.pinv(columns.T @ columns)
    weights = inverse @ columns.T @ failures
    noise = max(float(np.sum((failures - columns @ weights) ** 2)) / free, 1e-12)
    middles, effects = _parabola((np.arange(BINS) + 0.5) / BINS), []
    for pair in (slice(2 * index, 2 * index + 2) for index in range(names)):
        ratio = weights[pair] @ np.linalg.pinv(inverse[pair, pair]) @ weights[pair] / 2 / noise
        curve = middles @ weights[pair]
        effects.append(Effect(curve, bool(special.fdtrc(2, free, ratio) < _LEVEL and np.ptp(curve) > 1e-6)))
    return effects
