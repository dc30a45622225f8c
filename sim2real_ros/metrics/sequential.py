"""Whether one policy is worse than another, by a test that may be read after every block.

In each block a coin decides which policy drives the first of two slots. If the two are equal, the log of
the ratio of their costs is then symmetric about 0 whatever came before, however the costs drift or correlate.
So a bet on any odd, bounded function of it is fair, the wealth is a martingale, and by Ville's inequality it
ever reaches 1/level with probability at most `level`. The same holds at the margin, with the ratio shifted.
"""

import math

import numpy as np

# The wealth is spread over bets of these sizes on tanh(difference / scale), as the noise is not known.
_STAKES, _SCALES = np.meshgrid([0.25, 0.6, 0.95], [0.05, 0.2, 0.8])
# A candidate is rolled back only for being worse by more than this part of the margin.
_TOLERATED = 0.25


class Wealth:
    """Evidence against the hypothesis that the differences lie symmetrically about 0 or below."""

    def __init__(self) -> None:
        self._log_wealth = np.zeros(_STAKES.shape)

    def add(self, difference: float) -> None:
        self._log_wealth += np.log1p(_STAKES * np.tanh(difference / _SCALES))

    @property
    def value(self) -> float:
        return float(np.exp(np.minimum(self._log_wealth, 100.0)).mean())


class Comparison:
    def __init__(self, margin: float) -> None:
        """`margin` is the share by which the candidate's cost may exceed the incumbent's."""
        self._margin = math.log1p(margin)
        self.worse, self.within_margin = Wealth(), Wealth()
        self.blocks = self.idle_blocks = 0
        self._total = 0.0

    def add(self, candidate: float, incumbent: float, can_clear: bool = True) -> None:
        """One block's two costs, both above 0. An idle one counts against the candidate, never for it."""
        difference = math.log(candidate / incumbent)
        self.worse.add(difference - _TOLERATED * self._margin)
        if can_clear:
            self.within_margin.add(self._margin - difference)
        self.idle_blocks += not can_clear
        self.blocks += 1
        self._total += difference

    def advances(self, level: float) -> bool:
        """The bet sees the typical block. The mean must agree, so that a few very bad ones are not lost."""
        return self.within_margin.value >= 1 / level and self._total <= self._margin * self.blocks

    def rolls_back(self, level: float, level_to_advance: float) -> bool:
        """Being worse is no reason while it is also shown to be within the margin."""
        return self.worse.value >= 1 / level and not self.advances(level_to_advance)

    @property
    def ratio(self) -> float | None:
        return math.exp(self._total / self.blocks) if self.blocks else None


class MeanWealth(Wealth):
    """Against the hypothesis that values of at least -1 have a mean of at most 0. It needs no symmetry."""

    def add(self, difference: float) -> None:
        self._log_wealth += np.log1p(_STAKES * difference)


class SuccessComparison(Comparison):
    """Of pairs of episodes, in an order that a coin decides. `margin` is a share of the episodes."""

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._margin, self.worse, self.within_margin = margin, MeanWealth(), MeanWealth()
        self._successes = np.zeros(2)

    def add(self, candidate: float, incumbent: float, can_clear: bool = True) -> None:
        """1 for a success, and 0 for a failure."""
        loss, tolerated = incumbent - candidate, _TOLERATED * self._margin
        self.worse.add((loss - tolerated) / (1 + tolerated))
        if can_clear:
            self.within_margin.add((self._margin - loss) / (1 - self._margin))
        self.idle_blocks += not can_clear
        self.blocks += 1
        self._total += loss
        self._successes += candidate, incumbent

    @property
    def ratio(self) -> float | None:
        return float(self._successes[0] / (self._successes[1] or 1)) if self.blocks else None


class Slump:
    """Page's CUSUM for a success rate that has fallen from `floor` to half of it, however long it was good.

    At a rate of `floor` or more, it takes on average at least `value` episodes to reach that value.
    """

    def __init__(self) -> None:
        self.value = 1.0

    def add(self, success: bool, floor: float) -> None:
        self.value = max(self.value * (0.5 if success else (1 - floor / 2) / (1 - floor)), 1.0)
