"""Which perturbations go with a scenario's failures, and where the engines disagree."""

from collections.abc import Iterator
from typing import Any

from scipy import special

from sim2real_ros.evaluation.episodes import LOST
from sim2real_ros.evaluation.tally import (
    ABLATION,
    CONFIRMATION,
    COUNTED,
    MIRROR,
    SWEEP,
    Episode,
    Tally,
    is_defect,
)
from sim2real_ros.sim.scenario.perturbations import USUAL

_LEVEL = 0.01


def _told_apart(values: list[float], failed: list[bool]) -> float:
    """The two-sided p-value of the rank-sum test, in its normal approximation."""
    bad = [value for value, fails in zip(values, failed, strict=True) if fails]
    good = [value for value, fails in zip(values, failed, strict=True) if not fails]
    if not (pairs := len(bad) * len(good)):
        return 1.0
    wins = sum((a > b) + (a == b) / 2 for a in bad[:500] for b in good[:500])
    pairs, total = len(bad[:500]) * len(good[:500]), len(bad[:500]) + len(good[:500])
    return float(2 * special.ndtr(-abs(wins - pairs / 2) / (pairs * (total + 1) / 12) ** 0.5))


def _best_split(values: list[float], failed: list[bool]) -> dict[str, Any]:
    ordered, total, failures = sorted(zip(values, failed, strict=True)), len(values), sum(failed)
    best, below = (-1.0, 0, 0), 0
    for count in range(1, total):
        below += ordered[count - 1][1]
        if ordered[count - 1][0] < ordered[count][0]:
            gap = below / count - (failures - below) / (total - count)
            best = max(best, (gap**2 * count * (total - count), count, below))
    _, count, below = best
    return {
        "split": (ordered[count - 1][0] + ordered[count][0]) / 2,
        "below": [below, count],
        "above": [failures - below, total - count],
    }


def _associations(episodes: list[Episode]) -> Iterator[dict[str, Any]]:
    failed = [is_defect(each.outcome) for each in episodes]
    for name in sorted({name for each in episodes for name in each.perturbations}):
        values = [each.perturbations.get(name, getattr(USUAL, name)) for each in episodes]
        if None not in values and _told_apart(values, failed) < _LEVEL:
            yield {"perturbation": name} | _best_split(values, failed)


def _cures(tally: Tally) -> Iterator[dict[str, Any]]:
    """The perturbations without which a failed episode succeeds."""
    originals = {each.seed: each for each in tally.of(COUNTED)}
    tried: dict[str, list[bool]] = {}
    for each in tally.of(ABLATION):
        for name in originals[each.seed].perturbations.keys() - each.perturbations.keys():
            tried.setdefault(name, []).append(each.outcome.status != LOST and not is_defect(each.outcome))
    for name, cured in sorted(tried.items(), key=lambda item: (-sum(item[1]), item[0])):
        if any(cured):
            yield {"perturbation": name, "cured": sum(cured), "tried": len(cured)}


def explain(tally: Tally) -> dict[str, Any]:
    seen = [each for each in tally.of(COUNTED) if each.outcome.status != LOST]
    return {"associations": list(_associations(seen)), "cures": list(_cures(tally))}


def disagreements(tally: Tally) -> list[dict[str, Any]]:
    found = []
    for fast, exact in ((SWEEP, CONFIRMATION), (MIRROR, COUNTED)):
        by_seed = {each.seed: each for each in tally.of(exact)}
        for each in tally.of(fast):
            other = by_seed.get(each.seed)
            if other is None or LOST in (each.outcome.status, other.outcome.status):
                continue
            if is_defect(each.outcome) != is_defect(other.outcome):
                bad = each if is_defect(each.outcome) else other
                reason = bad.outcome.reason or "An intervention or a collision."
                found.append({"episode": bad.label, "fails_only_in": bad.engine, "reason": reason})
    return found


def defects(tally: Tally) -> int:
    """Episodes that go wrong on the engine that counts."""
    return sum(is_defect(each.outcome) for each in (*tally.of(COUNTED), *tally.of(CONFIRMATION)))
