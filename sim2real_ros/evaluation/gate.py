"""A scenario's thresholds, judged on confidence bounds.

A lost episode counts against whatever is claimed: as a failure for a pass, and as a success for a fail.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from sim2real_ros.evaluation.episodes import LOST, SUCCESS, Outcome, finite
from sim2real_ros.evaluation.result import Finding
from sim2real_ros.evaluation.suite import CompletionTime, Thresholds
from sim2real_ros.metrics.intervals import Confidence, percentile
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS

_CONFIDENCE_BINS = 5
_QUANTILES = {
    "tool_error": (0.5, "median tool error", "m"),
    "peak_force": (0.9, "peak force at percentile 90", "N"),
}
EVENTS: dict[str, Callable[[Outcome], bool]] = {
    "success_rate": lambda outcome: outcome.status == SUCCESS,
    "intervention_rate": lambda outcome: outcome.had("interventions"),
    "collision_rate": lambda outcome: outcome.had("collisions"),
    "abnormal_stop_rate": lambda outcome: outcome.had("stops"),
    "drop_rate": lambda outcome: outcome.had("drops"),
}


def not_lost(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [each for each in outcomes if each.status != LOST]


def _finding(
    name: str, outcome: str, text: str, figures: Sequence[float | None], needed: int | None = None
) -> Finding:
    if outcome == INCONCLUSIVE:
        text += f" About {needed} episodes are needed." if needed else " More episodes are needed."
    estimate, lower, upper, threshold = map(finite, figures)
    needed = needed if outcome == INCONCLUSIVE else None
    return Finding(name, outcome, text, estimate, lower, upper, threshold, needed)


def _at_most(lower: float, upper: float, limit: float) -> str:
    return PASS if upper <= limit else FAIL if lower > limit else INCONCLUSIVE


def rate_finding(
    name: str, hits: int, lost: int, total: int, threshold: float, confidence: Confidence
) -> Finding:
    least, seen = name == "success_rate", total - lost
    outcome = INCONCLUSIVE
    if confidence.shows_above(hits, total, threshold):
        outcome = PASS if least else FAIL
    elif confidence.shows_below(hits + lost, total, threshold):
        outcome = FAIL if least else PASS
    lower, upper = confidence.lower(hits, total), confidence.upper(hits + lost, total)
    needed = confidence.episodes_to_settle(hits / seen if seen else float(least), threshold)
    text = (
        f"The {name.replace('_', ' ')} is {hits} of {seen}{f', with {lost} lost' * bool(lost)} "
        f"({lower:.1%} to {upper:.1%}); it must be at {'least' if least else 'most'} {threshold * 100:g}%."
    )
    figures = (hits / seen if seen else None, lower, upper, threshold)
    return _finding(name, outcome, text, figures, needed and max(needed + lost, total + 1))


def completion_times(outcomes: Sequence[Outcome]) -> list[float]:
    times = (e.metrics["completion_time"] if e.status == SUCCESS else None for e in not_lost(outcomes))
    return [math.inf if time is None else time for time in times]


def _seconds(value: float) -> str:
    return f"{value:.1f} s" if math.isfinite(value) else "never" if value > 0 else "0 s"


def _completion(outcomes: Sequence[Outcome], limit: CompletionTime, confidence: Confidence) -> Finding:
    times, share = completion_times(outcomes), limit.percentile / 100
    lost = len(outcomes) - len(times)
    lower = confidence.quantile(times + [0.0] * lost, share)[0]
    upper = confidence.quantile(times + [math.inf] * lost, share)[1]
    estimate = percentile(times, share) if times else math.inf
    in_time = sum(time <= limit.seconds for time in times) / len(times) if times else 1.0
    found = f"{_seconds(estimate)} ({_seconds(lower)} to {_seconds(upper)})"
    bound = f"it must be at most {limit.seconds:g} s"
    text = f"The time to completion at percentile {limit.percentile:g} is {found}; {bound}."
    needed = confidence.episodes_to_settle(in_time, share)
    figures = (estimate, max(lower, 0.0), upper, limit.seconds)
    outcome = _at_most(lower, upper, limit.seconds)
    return _finding("completion_time", outcome, text, figures, needed and max(needed, len(outcomes) + 1))


def _quantile(outcomes: Sequence[Outcome], name: str, limit: float, confidence: Confidence) -> Finding:
    """An episode that never got as far as that figure counts as over any limit."""
    (share, what, unit), seen = _QUANTILES[name], not_lost(outcomes)
    values = [math.inf if (value := each.metrics.get(name)) is None else value for each in seen]
    lost = len(outcomes) - len(values)
    lower = max(confidence.quantile(values + [0.0] * lost, share)[0], 0.0)
    upper = confidence.quantile(values + [math.inf] * lost, share)[1]
    estimate = percentile(values, share) if values else math.inf
    needed = confidence.episodes_to_settle(
        sum(e <= limit for e in values) / len(values) if values else 1.0, share
    )
    text = f"The {what} is {estimate:.3g} {unit} ({lower:.3g} to {upper:.3g}); it must be at most {limit:g}."
    figures, outcome = (estimate, lower, upper, limit), _at_most(lower, upper, limit)
    return _finding(name, outcome, text, figures, needed and max(needed, len(outcomes) + 1))


def costs_of(outcomes: Sequence[Outcome]) -> list[float]:
    return [each.cost for each in outcomes if each.cost is not None]


def instability_of(costs: Sequence[float]) -> float | None:
    if len(costs) < 4 or not (median := percentile(costs, 0.5)):
        return None
    return (percentile(costs, 0.75) - percentile(costs, 0.25)) / median


def _instability_bounds(costs: Sequence[float], confidence: Confidence) -> tuple[float, float]:
    low, middle, high = (confidence.shared_by(3).quantile(costs, share) for share in (0.25, 0.5, 0.75))
    lower = max(high[0] - low[1], 0.0) / middle[1] if 0 < middle[1] < math.inf else 0.0
    return lower, (high[1] - low[0]) / middle[0] if middle[0] > 0 else math.inf


def _repeated_until_settled(
    bounds: Callable[[int], tuple[float, float]], limit: float, total: int
) -> int | None:
    """How many episodes it would take, if the same ones came again and again."""
    settled = (times for times in (2, 3, 5, 10, 30) if _at_most(*bounds(times), limit) != INCONCLUSIVE)
    return next(settled, 0) * total or None


def _instability(outcomes: Sequence[Outcome], limit: float, confidence: Confidence) -> Finding:
    costs = costs_of(outcomes)
    (lower, upper), estimate = _instability_bounds(costs, confidence), instability_of(costs)
    outcome, needed = _at_most(lower, upper, limit), None
    if outcome == INCONCLUSIVE:
        total = len(outcomes)
        needed = _repeated_until_settled(lambda n: _instability_bounds(costs * n, confidence), limit, total)
    shown = "unknown" if estimate is None else f"{estimate:.2f}"
    found = f"{shown} ({lower:.2f} to {upper:.2f})"
    text = f"The instability across {len(costs)} successes is {found}; it must be at most {limit:g}."
    return _finding("instability", outcome, text, (estimate, lower, upper, limit), needed)


def findings_of(
    outcomes: Sequence[Outcome], thresholds: Thresholds, confidence: Confidence
) -> Iterator[Finding]:
    seen = not_lost(outcomes)
    for name, happened in EVENTS.items():
        if threshold := getattr(thresholds, name):
            hits, lost = sum(map(happened, seen)), len(outcomes) - len(seen)
            yield rate_finding(name, hits, lost, len(outcomes), threshold, confidence)
    if thresholds.completion_time:
        yield _completion(outcomes, thresholds.completion_time, confidence)
    for name in _QUANTILES:
        if limit := getattr(thresholds, name):
            yield _quantile(outcomes, name, limit, confidence)
    if thresholds.instability:
        yield _instability(outcomes, thresholds.instability, confidence)


def calibration_of(outcomes: Sequence[Outcome], confidence: Confidence) -> tuple[float, float, float] | None:
    """The expected calibration error and its bounds: an episode's mean confidence against its success."""
    bins: dict[int, list[tuple[float, bool]]] = {}
    for each in not_lost(outcomes):
        if (stated := each.metrics.get("confidence")) is not None:
            stated = min(max(stated, 0.0), 1.0)
            place = min(int(stated * _CONFIDENCE_BINS), _CONFIDENCE_BINS - 1)
            bins.setdefault(place, []).append((stated, each.status == SUCCESS))
    if not bins:
        return None
    estimate = lower = upper = 0.0
    each_side, total = confidence.shared_by(2 * len(bins)), sum(map(len, bins.values()))
    for members in bins.values():
        count, hits = len(members), sum(success for _, success in members)
        mean, weight = sum(stated for stated, _ in members) / count, count / total
        least, most = each_side.lower(hits, count), each_side.upper(hits, count)
        estimate += weight * abs(mean - hits / count)
        lower += weight * max(least - mean, mean - most, 0.0)
        upper += weight * max(mean - least, most - mean)
    return estimate, lower, upper


def calibration_finding(outcomes: Sequence[Outcome], limit: float, confidence: Confidence) -> Finding:
    def bounds(times: int) -> tuple[float, float]:
        return (calibration_of([*outcomes] * times, confidence) or (0.0, 0.0, 1.0))[1:]

    estimate, lower, upper = calibration_of(outcomes, confidence) or (math.nan, 0.0, 1.0)
    shown = f"{estimate:.3f} ({lower:.3f} to {upper:.3f})"
    text = f"The calibration error is {shown}; it must be at most {limit:g}."
    outcome, needed = _at_most(lower, upper, limit), _repeated_until_settled(bounds, limit, len(outcomes))
    return _finding("calibration_error", outcome, text, (estimate, lower, upper, limit), needed)
