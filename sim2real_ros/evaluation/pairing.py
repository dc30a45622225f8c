"""The candidate beside the incumbent, on the same seeds."""

from collections.abc import Sequence
from typing import NamedTuple

from sim2real_ros.evaluation.episodes import FAILURE, LOST, SUCCESS, Outcome
from sim2real_ros.evaluation.result import Finding
from sim2real_ros.metrics.intervals import Confidence, percentile
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS


class Pairing(NamedTuple):
    pairs: int
    # The episodes, counted from 1, in which only the incumbent succeeded, and those in which only it failed.
    regressed: list[int]
    improved: list[int]
    unpaired: int
    # The candidate's cost over the incumbent's, where both succeeded.
    cost_ratios: list[float]

    @property
    def cost_ratio(self) -> float | None:
        return percentile(self.cost_ratios, 0.5) if self.cost_ratios else None


def pair_up(candidate: Sequence[Outcome], incumbent: Sequence[Outcome]) -> Pairing:
    pairs = list(zip(candidate, incumbent, strict=False))
    statuses = [(ours.status, theirs.status) for ours, theirs in pairs]
    return Pairing(
        len(pairs),
        [number for number, both in enumerate(statuses, 1) if both == (FAILURE, SUCCESS)],
        [number for number, both in enumerate(statuses, 1) if both == (SUCCESS, FAILURE)],
        sum(LOST in both for both in statuses),
        [ours.cost / theirs.cost for ours, theirs in pairs if ours.cost is not None and theirs.cost],
    )


def regression_finding(pairing: Pairing, episodes: int, margin: float, confidence: Confidence) -> Finding:
    """For a golden scenario. Episodes repeat exactly, so even one regression is not due to chance."""
    ratios = pairing.cost_ratios
    worse = sum(ratio > 1 + margin for ratio in ratios)
    if regressed := pairing.regressed:
        count = f"{len(regressed)} of {pairing.pairs} episodes in which the incumbent succeeds"
        text = f"A regression: it fails {count}, first number {regressed[0]}."
        return Finding("regression", FAIL, text)
    if confidence.shows_above(worse, len(ratios), 0.5):
        often = f"more than {margin:.0%} above it in {worse} of {len(ratios)} episodes"
        text = f"A regression: its cost is {pairing.cost_ratio:.2f} times the incumbent's, and {often}."
        return Finding("regression", FAIL, text, pairing.cost_ratio, threshold=1 + margin)
    if (compared := pairing.pairs - pairing.unpaired) < episodes:
        text = f"Only {compared} of {episodes} episodes were compared with the incumbent's. All are needed."
        return Finding("regression", INCONCLUSIVE, text, episodes_needed=episodes)
    text = f"No regression against the incumbent in {episodes} paired episodes."
    return Finding("regression", PASS, text, pairing.cost_ratio, threshold=1 + margin)
