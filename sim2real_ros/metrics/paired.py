"""Two-sided intervals for the difference between two policies that ran on the same seeds."""

import math
import statistics
from collections.abc import Sequence

import scipy

Interval = tuple[float, float]


def share_difference(gained: int, lost: int, pairs: int, error_rate: float) -> Interval:
    """Bonett and Price's interval. `gained` and `lost` are the pairs in which only one side had the event."""
    total = pairs + 2
    up, down = (gained + 1) / total, (lost + 1) / total
    spread = math.sqrt((up + down - (up - down) ** 2) / total)
    reach = statistics.NormalDist().inv_cdf(1 - error_rate / 2) * spread
    return max(up - down - reach, -1.0), min(up - down + reach, 1.0)


def mean_difference(differences: Sequence[float], error_rate: float) -> Interval | None:
    """Student's interval. One pair gives none."""
    if (count := len(differences)) < 2:
        return None
    factor = float(scipy.special.stdtrit(count - 1, 1 - error_rate / 2))
    mean, reach = statistics.fmean(differences), factor * statistics.stdev(differences) / math.sqrt(count)
    return mean - reach, mean + reach
