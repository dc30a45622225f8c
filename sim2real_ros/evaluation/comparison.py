"""Two results side by side. Two evaluations are paired by scenario and seed."""

import statistics
from collections.abc import Iterator, Sequence

from msgspec import Struct

from sim2real_ros.evaluation.episodes import LOST, SUCCESS
from sim2real_ros.evaluation.result import EpisodeRecord, EvaluationResult
from sim2real_ros.evaluation.tally import COUNTED
from sim2real_ros.metrics.episodes import POOLED
from sim2real_ros.metrics.paired import Interval, mean_difference, share_difference
from sim2real_ros.metrics.records.motion import RATIOS
from sim2real_ros.metrics.records.result import RESULT_FORMAT, StageResult
from sim2real_ros.robot.commands import CANDIDATE

ERROR_RATE = 0.05
_EVENTS = {"fall_rate": "falls", "intervention_rate": "interventions", "collision_rate": "collisions"}
_EVENTS |= {"drop_rate": "drops"}
_MEANS = ("tracking_error", "motion_error", "completion_time", "mean_speed", "max_tilt")
_MEANS_OF_AN_ARM = ("completion_time", "tool_error", "peak_force", "peak_jerk")
# These say nothing of a robot that is bolted down.
_OF_TRAVEL = {"falls", "max_tilt", "tilt_rms", "tilt_rate_rms", "mean_speed", "distance", "tracking_error"}
_OF_TRAVEL |= {"time_per_metre", *RATIOS}
Pair = tuple[EpisodeRecord, EpisodeRecord]


class Difference(Struct):
    metric: str
    first: float | None
    second: float | None
    # The second less the first, and its interval. A stage is one run, which gives no interval.
    difference: float | None = None
    interval: Interval | None = None
    pairs: int = 0

    @property
    def is_clear(self) -> bool:
        return bool(self.interval and not self.interval[0] <= 0 <= self.interval[1])


class Group(Struct):
    # A scenario. None for all of them, or for a stage.
    scenario: str | None
    differences: list[Difference]
    # The ids of the episodes in which only that side succeeded.
    only_first: list[str] = []
    only_second: list[str] = []


class Side(Struct):
    file: str
    policy: str
    stage: str
    verdict: str


class Comparison(Struct, kw_only=True):
    """What `sim2real compare` writes."""

    format: int = RESULT_FORMAT
    stage: str = "compare"
    first: Side
    second: Side
    error_rate: float = ERROR_RATE
    pairs: int
    groups: list[Group]
    # What else differs between the two, and what was left out.
    notes: list[str]


def _rate(metric: str, events: Sequence[tuple[bool, bool]]) -> Difference:
    first, second = (statistics.fmean(side) for side in zip(*events, strict=True))
    gained, lost = events.count((False, True)), events.count((True, False))
    interval = share_difference(gained, lost, len(events), ERROR_RATE)
    return Difference(metric, first, second, second - first, interval, len(events))


def _values(pairs: Sequence[Pair], name: str) -> list[tuple[float, float]]:
    found = ((first.metrics.get(name), second.metrics.get(name)) for first, second in pairs)
    return [(first, second) for first, second in found if first is not None and second is not None]


def _has_a_task(*sides: EpisodeRecord | StageResult | EvaluationResult) -> bool:
    return all(POOLED.keys() & each.metrics for each in sides)


def _differences(pairs: Sequence[Pair]) -> Iterator[Difference]:
    successes = [(first.status == SUCCESS, second.status == SUCCESS) for first, second in pairs]
    yield _rate("success_rate", successes)
    for metric, name in _EVENTS.items():
        if any(map(any, events := [(bool(a), bool(b)) for a, b in _values(pairs, name)])):
            yield _rate(metric, events)
    # A failed episode ends early, which would flatter its means.
    completed = [pair for pair, both in zip(pairs, successes, strict=True) if all(both)]
    for name in _MEANS_OF_AN_ARM if _has_a_task(*pairs[0]) else _MEANS:
        if values := _values(completed, name):
            first, second = (statistics.fmean(side) for side in zip(*values, strict=True))
            interval = mean_difference([b - a for a, b in values], ERROR_RATE)
            yield Difference(name, first, second, second - first, interval, len(values))


def _group(scenario: str | None, pairs: Sequence[Pair]) -> Group:
    only_first = [a.id for a, b in pairs if a.status == SUCCESS != b.status]
    only_second = [b.id for a, b in pairs if b.status == SUCCESS != a.status]
    return Group(scenario, list(_differences(pairs)), only_first, only_second)


def _counted(result: EvaluationResult) -> dict[tuple[str, int], EpisodeRecord]:
    counted = (e for e in result.episodes if (e.purpose, e.role) == (COUNTED, CANDIDATE) and e.status != LOST)
    return {(each.scenario, each.seed): each for each in counted}


def _notes(first: EvaluationResult, second: EvaluationResult, pairs: Sequence[Pair]) -> Iterator[str]:
    ours, theirs = first.provenance, second.provenance
    if ours.robot.pack != theirs.robot.pack:
        yield "The robot files or models differ."
    if ours.suite.sha256 != theirs.suite.sha256:
        yield "The suites differ, or their options do."
    if ours.simulator != theirs.simulator:
        yield f"The simulators differ: {ours.simulator}, and {theirs.simulator}."
    if changed := sum(a.perturbations != b.perturbations for a, b in pairs):
        yield f"In {changed} of {len(pairs)} pairs the perturbations differ."
    if ours.anytime_bounds or theirs.anytime_bounds:
        yield "An evaluation may have stopped early, so the intervals are too narrow."
    if not pairs:
        yield "No episode has a partner, so there is no interval. Evaluate both with one suite and --seed."
    elif left := len(_counted(first)) + len(_counted(second)) - 2 * len(pairs):
        yield f"{left} episodes have no partner, and are left out."


def unpaired(first: StageResult | EvaluationResult, second: StageResult | EvaluationResult) -> Group:
    values = ((e, first.metrics.get(e), second.metrics.get(e)) for e in first.metrics | second.metrics)
    idle = _OF_TRAVEL if _has_a_task(first, second) else ()
    known = (each for each in values if each[1:] != (None, None) and each[0] not in idle)
    return Group(None, [Difference(e, a, b, None if a is None or b is None else b - a) for e, a, b in known])


def paired(first: EvaluationResult, second: EvaluationResult) -> tuple[int, list[Group], list[str]]:
    """The number of pairs, the groups and the notes."""
    theirs = _counted(second)
    pairs = [(each, theirs[key]) for key, each in _counted(first).items() if key in theirs]
    names = list(dict.fromkeys(each.scenario for each, _ in pairs))
    groups = [_group(None, pairs) if pairs else unpaired(first, second)]
    groups += [_group(name, [e for e in pairs if e[0].scenario == name]) for name in names if len(names) > 1]
    return len(pairs), groups, list(_notes(first, second, pairs))
