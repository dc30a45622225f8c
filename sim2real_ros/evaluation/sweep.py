"""The largest value of a perturbation that a policy tolerates."""

import math
from collections.abc import Callable


def _steps(largest: float, resolution: float) -> int:
    return math.floor(largest / resolution + 1e-6)


def is_at_the_end(found: float | None, largest: float, resolution: float) -> bool:
    """Nothing larger was tried, so the true margin is at least this."""
    return found is not None and round(found / resolution) >= _steps(largest, resolution)


def margin(tolerates: Callable[[float], bool], largest: float, resolution: float) -> float | None:
    """By bisection, so it takes more to be never easier. None if even 0 is too much."""
    if not tolerates(0.0):
        return None
    low, high = 0, _steps(largest, resolution) + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if tolerates(middle * resolution) else (low, middle)
    return round(low * resolution, 9)
