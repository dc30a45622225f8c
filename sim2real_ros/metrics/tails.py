"""The level that a quantity exceeds at a given rate, from its peaks in each second."""

import math
from collections.abc import Sequence

# The tail is the top quarter of the peaks, but at least so many.
FEWEST = 8


def level_for(peaks: Sequence[float], per_second: float) -> float:
    """It takes the tail to be exponential. Its scale is not known exactly, so few peaks give a higher level.

    With k excesses of sum S, a further excess is over x with the probability (1 + x / S) ** -k.
    """
    ordered, count = sorted(peaks, reverse=True), max(len(peaks) // 4, FEWEST)
    threshold = ordered[count]
    excess = sum(ordered[:count]) - count * threshold
    rarity = max(count / len(peaks) / per_second, 1.0)
    return max(threshold + excess * math.expm1(math.log(rarity) / count), ordered[0])
