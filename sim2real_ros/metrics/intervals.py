"""One-sided confidence bounds on a share, and through it on a percentile."""

import bisect
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import scipy

# Each is the part of its capital that one gambler stakes on every episode being a success.
_STAKES = (0.3, 0.6, 0.85, 0.99)
MOST_EPISODES = 1_000_000


def _log_capital(hits: float, total: float, share: float) -> float:
    logs = [hits * math.log1p(e * (1 / share - 1)) + (total - hits) * math.log1p(-e) for e in _STAKES]
    largest = max(logs)
    return largest + math.log(sum(math.exp(each - largest) for each in logs) / len(logs))


def _first(holds: Callable[[int], bool], lowest: int, highest: int) -> int:
    """`highest + 1` if it never does."""
    return lowest + bisect.bisect_left(range(lowest, highest + 1), True, key=holds)


class Confidence(NamedTuple):
    """Clopper and Pearson's bounds, for a number of episodes that was fixed beforehand.

    With `anytime` they come from bets instead. The capital of a fair bet reaches 1 / `error_rate` no more
    often than that rate (Ville's inequality), so these hold however often one looks, and whenever one stops.
    """

    error_rate: float
    anytime: bool = False

    def shared_by(self, claims: int) -> "Confidence":
        return self._replace(error_rate=self.error_rate / claims)

    def shows_above(self, hits: float, total: float, share: float) -> bool:
        if hits <= 0:
            return False
        if self.anytime:
            return _log_capital(hits, total, share) >= -math.log(self.error_rate)
        return bool(scipy.special.betainc(hits, total - hits + 1, share) <= self.error_rate)

    def shows_below(self, hits: float, total: float, share: float) -> bool:
        return self.shows_above(total - hits, total, 1 - share)

    def lower(self, hits: int, total: int) -> float:
        if not hits:
            return 0.0
        if not self.anytime:
            return float(scipy.special.betaincinv(hits, total - hits + 1, self.error_rate))
        steps = 2**30
        unproven = _first(lambda step: not self.shows_above(hits, total, step / steps), 1, steps - 1)
        return (unproven - 1) / steps

    def upper(self, hits: int, total: int) -> float:
        return 1 - self.lower(total - hits, total)

    def episodes_to_settle(self, observed: float, share: float) -> int | None:
        """How many it takes in all, if they go on as observed. None if no number would do."""
        shows = self.shows_above if observed > share else self.shows_below
        needed = _first(lambda total: shows(observed * total, total, share), 1, MOST_EPISODES)
        return needed if needed <= MOST_EPISODES else None

    def quantile(self, values: Sequence[float], share: float) -> tuple[float, float]:
        """Two of the values, below and above the true quantile; infinite where there are too few."""
        ordered, total = [-math.inf, *sorted(values), math.inf], len(values)
        below = _first(lambda hits: not self.shows_below(hits, total, share), 0, total)
        return ordered[below], ordered[_first(lambda hits: self.shows_above(hits, total, share), 1, total)]


def percentile(values: Sequence[float], share: float) -> float:
    """The least value that has this share at or below it. It never interpolates, so infinity is welcome."""
    return sorted(values)[max(math.ceil(share * len(values) - 1e-9), 1) - 1]
