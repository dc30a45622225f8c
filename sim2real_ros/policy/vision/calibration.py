"""What a policy's successful episodes looked like, and the limit of each score. See docs/vision.md."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec
import numpy as np

from sim2real_ros.robot.joints import Array

_COMPONENTS = 24
# No score's spread between episodes is taken for less than this share of its size.
_LEAST_SPREAD = 0.1


class Normal(msgspec.Struct, forbid_unknown_fields=True):
    """A Gaussian with a few principal axes, and one deviation for all the others."""

    mean: list[float]
    scale: list[float]
    axes: list[list[float]]
    deviations: list[float]
    rest: float


class Calibration(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal[1]
    false_alarms: float
    episodes: int
    # For each `camera` term in its order, and last for the other terms.
    normals: list[Normal]
    action_scale: list[float]
    limits: dict[str, float]


def rounded(values: Array) -> list[float]:
    return [float(f"{each:.4g}") for each in values.tolist()]


def normal_of(rows: Array, least: float, is_image: bool) -> Normal:
    """`least` is the smallest deviation. An image's values share one scale."""
    mean = rows.mean(axis=0)
    scale = np.ones(rows.shape[1]) if is_image else np.maximum(rows.std(axis=0), least)
    centred = (rows - mean) / scale
    variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
    deviations = np.sqrt(np.maximum(variances, (least if is_image else 0.05) ** 2))[::-1]
    rest = math.sqrt(np.mean(deviations[_COMPONENTS:] ** 2)) if len(deviations) > _COMPONENTS else 1.0
    kept = [rounded(each) for each in np.transpose(axes)[::-1][:_COMPONENTS]]
    return Normal(
        rounded(mean), rounded(scale), kept, rounded(deviations[:_COMPONENTS]), float(f"{rest:.4g}")
    )


class Distance:
    """Mahalanobis's, for each value."""

    def __init__(self, normal: Normal) -> None:
        self._mean, self._scale, self._rest = np.array(normal.mean), np.array(normal.scale), normal.rest
        self._deviations, self.width = np.array(normal.deviations), len(normal.mean)
        self._axes = np.reshape(normal.axes, (len(self._deviations), self.width))

    def __call__(self, values: Array) -> float:
        along = self._axes @ (centred := (values - self._mean) / self._scale)
        rest = (centred - along @ self._axes) / self._rest
        return math.sqrt((np.square(along / self._deviations).sum() + rest @ rest) / max(self.width, 1))


def fewest_episodes(false_alarms: float) -> int:
    """Half of them set the limits."""
    return 2 * math.ceil(1 / false_alarms - 1 - 1e-9)


def limits_of(
    fitted: Sequence[Mapping[str, float]], held_out: Sequence[Mapping[str, float]], false_alarms: float
) -> dict[str, float]:
    """From each episode's largest scores. A new success passes all limits in all but `false_alarms` of cases.

    That is split conformal prediction on one score: the largest of the scores, each put on the same scale.
    """
    rank = math.ceil((len(held_out) + 1) * (1 - false_alarms) - 1e-9)
    names = list(fitted[0])
    usual, high = np.quantile([[each[name] for name in names] for each in fitted], [0.5, 0.9], axis=0)
    spread = np.maximum(high - usual, _LEAST_SPREAD * usual + 1e-6)
    worst = sorted(((np.array([each[name] for name in names]) - usual) / spread).max() for each in held_out)
    # A hair more, so that a tie is no alarm.
    return dict(
        zip(names, ((usual + max(worst[rank - 1], 0.0) * spread) * (1 + 1e-6) + 1e-9).tolist(), strict=True)
    )
