"""The perturbations that vary, as a cube from 0 to 1 in which a sampler picks points."""

import numpy as np
from scipy import special

from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.scenario.perturbations import USUAL, Measured, Spread, is_count, limits_of

# A fixed value, a range [low, high], or a measured distribution.


def quantile(name: str, spread: Spread, share: float) -> float:
    if isinstance(spread, list):
        low, high = spread
        value = low + share * (high - low + is_count(name))
        return min(int(value), high) if is_count(name) else float(value)
    if not isinstance(spread, Measured):
        return spread
    if spread.samples:
        value = sorted(spread.samples)[min(int(share * len(spread.samples)), len(spread.samples) - 1)]
    else:
        deviations = special.ndtri(np.clip(share, 1e-3, 1 - 1e-3))
        value = np.clip((spread.mean or 0.0) + (spread.deviation or 0.0) * deviations, *limits_of(name))
    return round(float(value)) if is_count(name) else float(value)


def ends_of(name: str, spread: Spread) -> tuple[float, float]:
    return quantile(name, spread, 0.0), quantile(name, spread, 1.0)


def _usual_share(name: str, spread: Spread) -> float:
    (low, high), usual = ends_of(name, spread), getattr(USUAL, name)
    if not isinstance(spread, list):
        return 0.5
    # The frictions have no default of their own, and a world's is usually 1.
    usual = float(name.endswith("friction")) if usual is None else usual
    return float(np.clip((usual - low) / (high - low), 0, 1))


class Space:
    def __init__(self, spreads: dict[str, Spread]) -> None:
        self.spreads = spreads
        self.names = [name for name, each in spreads.items() if len(set(ends_of(name, each))) > 1]
        # The point that is nearest to the unperturbed robot.
        self.usual = np.array([_usual_share(name, spreads[name]) for name in self.names])

    def values_at(self, point: Array) -> dict[str, float]:
        shares = dict(zip(self.names, point.tolist(), strict=True))
        return {name: quantile(name, each, shares.get(name, 0.5)) for name, each in self.spreads.items()}
