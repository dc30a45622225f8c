"""Which perturbations go with a scenario's failures, and where the engines disagree."""

from collections.abc import Iterator

import scipy

from sim2real_ros.evaluation.episodes import LOST
from sim2real_ros.evaluation.result import Association, Cure, Disagreement, Explanation
from sim2real_ros.evaluation.tally import ABLATION, CONFIRMATION, COUNTED, MIRROR, SWEEP, Episode, Tally
from sim2real_ros.sim.scenario.perturbations import USUAL

_LEVEL, _MOST_COMPARED = 0.01, 500


def _rank_sum_p(values: list[float], failed: list[bool]) -> float:
    """The two-sided p-value of the rank-sum test, in its normal approximation."""
    bad = [value for value, fails in zip(values, failed, strict=True) if fails][:_MOST_COMPARED]
    good = [value for value, fails in zip(values, failed, strict=True) if not fails][:_MOST_COMPARED]
    if not (pairs := len(bad) * len(good)):
        return 1.0
    wins, total = sum((a > b) + (a == b) / 2 for a in bad for b in good), len(bad) + len(good)
    return float(2 * scipy.special.ndtr(-abs(wins - pairs / 2) / (pairs * (total + 1) / 12) ** 0.5))


def _best_split(name: str, values: list[float], failed: list[bool]) -> Association:
    ordered, total, failures = sorted(zip(values, failed, strict=True)), len(values), sum(failed)
    best, below = (-1.0, 0, 0), 0
    for count in range(1, total):
        below += ordered[count - 1][1]
        if ordered[count - 1][0] < ordered[count][0]:
            gap = below / count - (failures - below) / (total - count)
            best = max(best, (gap**2 * count * (total - count), count, below))
    _, count, below = best
    split = (ordered[count - 1][0] + ordered[count][0]) / 2
    return Association(name, split, (below, count), (failures - below, total - count))


def _associations(episodes: list[Episode]) -> Iterator[Association]:
    failed = [each.outcome.is_defect for each in episodes]
    for name in sorted({name for each in episodes for name in each.perturbations}):
        values = [each.perturbations.get(name, getattr(USUAL, name)) for each in episodes]
        if None not in values and _rank_sum_p(values, failed) < _LEVEL:
            yield _best_split(name, values, failed)


def _cures(tally: Tally) -> Iterator[Cure]:
    """The perturbations without which a failed episode succeeds."""
    originals = {each.seed: each for each in tally.of(COUNTED)}
    tried: dict[str, list[bool]] = {}
    for each in tally.of(ABLATION):
        for name in originals[each.seed].perturbations.keys() - each.perturbations.keys():
            tried.setdefault(name, []).append(each.outcome.status != LOST and not each.outcome.is_defect)
    for name, cured in sorted(tried.items(), key=lambda item: (-sum(item[1]), item[0])):
        if any(cured):
            yield Cure(name, sum(cured), len(cured))


def explain(tally: Tally) -> Explanation:
    seen = [each for each in tally.of(COUNTED) if each.outcome.status != LOST]
    return Explanation(list(_associations(seen)), list(_cures(tally)))


def disagreements(tally: Tally) -> Iterator[Disagreement]:
    for fast, exact in ((SWEEP, CONFIRMATION), (MIRROR, COUNTED)):
        by_seed = {each.seed: each for each in tally.of(exact)}
        for each in tally.of(fast):
            other = by_seed.get(each.seed)
            if other is None or LOST in (each.outcome.status, other.outcome.status):
                continue
            if each.outcome.is_defect != other.outcome.is_defect:
                bad = each if each.outcome.is_defect else other
                reason = bad.outcome.reason or "An intervention or a collision."
                yield Disagreement(bad.label, bad.engine, reason)


def defects(tally: Tally) -> int:
    """Episodes that go wrong on the engine that counts."""
    return sum(each.outcome.is_defect for each in (*tally.of(COUNTED), *tally.of(CONFIRMATION)))
