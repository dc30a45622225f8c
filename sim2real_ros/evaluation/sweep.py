"""The hardest value of a perturbation that a policy tolerates."""

import math
from collections.abc import Callable

# Less of these is harder, so their search goes down from the largest value.
DOWNWARD = frozenset({"floor_friction"})


def _steps(largest: float, resolution: float) -> int:
    return math.floor(largest / resolution + 1e-6)


def is_at_the_end(found: float | None, largest: float, resolution: float, downward: bool = False) -> bool:
    """Nothing harder was tried, so the policy tolerates at least this."""
    if found is None:
        return False
    return round((largest - found if downward else found) / resolution) >= _steps(largest, resolution)


def margin(
    tolerates: Callable[[float], bool], largest: float, resolution: float, downward: bool = False
) -> float | None:
    """By bisection, so it takes a further step to be never easier. None if even the start is too hard."""

    def value(steps: int) -> float:
        return max(0.0, round(largest - steps * resolution if downward else steps * resolution, 9))

    if not tolerates(value(0)):
        return None
    low, high = 0, _steps(largest, resolution) + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if tolerates(value(middle)) else (low, middle)
    return value(low)
