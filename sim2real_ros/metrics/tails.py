"""The level that a quantity exceeds at a given rate, from its peaks in each second."""

import math
from collections.abc import Sequence

# The tail is the top quarter of the peaks, but at least so many.
FEWEST = 8


def level_for(peaks: Sequence[float], per_second: float) -> float:
    """It takes the tail to be exponential, which errs on the high side for a quantity with a bound."""
    ordered, count = sorted(peaks, reverse=True), max(len(peaks) // 4, FEWEST)
    threshold = ordered[count]
    scale = sum(ordered[:count]) / count - threshold
    rarity = max(count / len(peaks) / per_second, 1.0)
    return max(threshold + scale * math.log(rarity), ordered[0])
