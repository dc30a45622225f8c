"""The largest value of a perturbation that a policy bears."""

from collections.abc import Callable


def margin(bears: Callable[[float], bool], largest: float, resolution: float) -> float | None:
    """By bisection, so it takes more to be never easier. None if even 0 is too much."""
    if not bears(0.0):
        return None
    low, high = 0, round(largest / resolution) + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if bears(middle * resolution) else (low, middle)
    return round(low * resolution, 9)
