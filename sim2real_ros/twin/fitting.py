"""Fits a model's parameters, and says how well the data determines each one."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy
from numpy.typing import NDArray

from sim2real_ros.robot.joints import Array

Values = Mapping[str, float]
Residuals = Callable[[Values], Array]
# Shares of a range. Where feet strike the floor, a fine step shows only noise, as if it were a steep slope.
COARSE, MEDIUM, FINE = 0.05, 0.02, 2e-3
# How much being a whole range away from the first guess costs, as a share of the residuals' own size.
_PULL = 0.1


class Parameter(NamedTuple):
    name: str
    lowest: float
    highest: float
    # A smaller change does not count as drift.
    matters: float = 0.0

    @property
    def span(self) -> float:
        return self.highest - self.lowest


class Curve(NamedTuple):
    title: str
    unit: str
    times: Array
    real: Array
    simulated: Array


class Model(Protocol):
    """A model with its data."""

    parameters: Sequence[Parameter]
    # What `error` is the mean absolute error of, with its unit.
    measure: str
    # For each residual, its segment of the data. Errors within one may go together.
    blocks: NDArray[np.intp]

    def residuals(self, values: Values) -> Array: ...

    def error(self, values: Values) -> float: ...

    def curves(self, values: Values) -> list[Curve]: ...


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float
    determined: bool
    # A parameter whose effect looks the same in this data.
    confounded_with: str | None


def robust_cost(residuals: Array) -> float:
    """The soft L1 loss, so that one collision does not decide the fit."""
    return float(np.sum(np.sqrt(1 + residuals**2) - 1))


def cma_search(start: Array, spread: float, random: np.random.Generator, size: int, diagonal: bool) -> Any:
    """A silent CMA-ES with a population of `size`. It draws only from `random`, so that it repeats."""
    with warnings.catch_warnings(action="ignore"):
        # Imported here, as it loads matplotlib.
        import cma
    options = {"popsize": size, "CMA_diagonal": diagonal, "seed": np.nan, "verbose": -9}
    return cma.CMAEvolutionStrategy(start, spread, options | {"randn": lambda *n: random.standard_normal(n)})


def _scaled(
    residuals: Residuals, parameters: Sequence[Parameter], start: Values, probe: float
) -> tuple[Callable[[Array], dict[str, float]], Array, Callable[[Array], Array]]:
    """Each parameter goes from 0 to 1. Slopes are over a finite step, as contacts make a rough surface."""

    def values(point: Array) -> dict[str, float]:
        shares = zip(parameters, point.tolist(), strict=True)
        return dict(start) | {each.name: each.lowest + each.span * share for each, share in shares}

    def slopes(point: Array) -> Array:
        steps, here = np.where(point > 1 - probe, -probe, probe), residuals(values(point))
        return np.column_stack([(residuals(values(point + e)) - here) / e.sum() for e in np.diag(steps)])

    return values, np.array([(start[e.name] - e.lowest) / e.span for e in parameters]).clip(0, 1), slopes


def refine(
    residuals: Residuals, parameters: Sequence[Parameter], start: Values, steps: int = 15, probe: float = FINE
) -> dict[str, float]:
    """Robust least squares. What the data does not determine stays near `start`."""
    if not parameters:
        return dict(start)
    values, first, slopes = _scaled(residuals, parameters, start, probe)
    pull = _PULL * min(float(np.linalg.norm(residuals(start))), 10.0)
    # The solver's first step is in proportion to the point, so that is moved away from 0.
    found = scipy.optimize.least_squares(
        lambda point: np.concatenate([residuals(values(point - 1)), pull * (point - 1 - first)]),
        1 + first.clip(1e-3, 1 - 1e-3),
        lambda point: np.vstack([slopes(point - 1), pull * np.eye(len(first))]),
        bounds=(1, 2),
        loss="soft_l1",
        max_nfev=steps,
        ftol=1e-4,
    )
    return values(found.x - 1)


def scan(residuals: Residuals, parameter: Parameter, start: Values, points: int = 12) -> dict[str, float]:
    """Tries a grid of values, for a parameter whose cost is flat or has several local minima."""
    spaced = np.geomspace if parameter.lowest > 0 else np.linspace
    grid = spaced(parameter.lowest, parameter.highest, points)
    tried = [dict(start) | {parameter.name: each} for each in grid.tolist()]
    best = min(tried, key=lambda each: robust_cost(residuals(each)))
    return best if robust_cost(residuals(best)) < 0.98 * robust_cost(residuals(start)) else dict(start)


def estimates(
    model: Model, parameters: Sequence[Parameter], values: Values, model_error: Sequence[float] = ()
) -> dict[str, Estimate]:
    """95% intervals, from how much the segments of the data disagree (a cluster-robust sandwich).

    `model_error` is what all segments have in common: for each parameter, a 95% bound as a share of its span.
    """
    _, point, slopes = _scaled(model.residuals, parameters, values, MEDIUM)
    residuals = model.residuals(values)
    weights = (1 + residuals**2) ** -0.25
    jacobian, (_, blocks) = slopes(point) * weights[:, None], np.unique(model.blocks, return_inverse=True)
    scores = np.zeros((count := int(blocks.max()) + 1, len(point)))
    np.add.at(scores, blocks, jacobian * (residuals * weights)[:, None])
    variance = max(float(np.mean((residuals * weights) ** 2)), 1e-12)
    # The last term stands for knowing nothing but the range.
    inverse = np.linalg.inv(jacobian.T @ jacobian + variance * np.eye(len(point)))
    spread = np.maximum(np.diag(inverse @ scores.T @ scores @ inverse), variance * np.diag(inverse))
    common = model_error or [0.0] * len(point)
    widths = np.hypot(scipy.special.stdtrit(max(count - len(point), 1), 0.975) * np.sqrt(spread), common)
    together = np.abs(inverse) / np.sqrt(np.outer(np.diag(inverse), np.diag(inverse))) - np.eye(len(point))
    found = {}
    for index, (each, width) in enumerate(zip(parameters, widths.tolist(), strict=True)):
        value, half = values[each.name], width * each.span
        # With a model's error no interval is narrow beside a value near 0, which must still show as drift.
        is_narrow = width < 0.02 or (common[index] > 0 and half < each.matters)
        determined = width < 0.25 and (half < 0.5 * abs(value) or is_narrow)
        is_confounded = together[index].max() > 0.9 and not determined
        other = parameters[int(together[index].argmax())].name if is_confounded else None
        lower, upper = max(value - half, each.lowest), min(value + half, each.highest)
        found[each.name] = Estimate(value, lower, upper, determined, other)
    return found
