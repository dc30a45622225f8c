"""What a suite's episodes show only together: that the robot follows, and that enough was exercised."""

import math
from collections.abc import Mapping, Sequence

import msgspec

from sim2real_ros.evaluation.episodes import Outcome
from sim2real_ros.evaluation.gate import not_lost
from sim2real_ros.evaluation.result import Finding
from sim2real_ros.evaluation.suite import Minimums
from sim2real_ros.metrics import following
from sim2real_ros.metrics.checks.exercise import (
    following_checks,
    goal_checks,
    minimum_checks,
    minimums_of,
    never_judged,
)
from sim2real_ros.metrics.exercise import Minimum, summarise, together
from sim2real_ros.metrics.records.motion import ExerciseSummary, ExerciseTotals, Purpose
from sim2real_ros.metrics.verdict import Check
from sim2real_ros.robot.description import Robot


def _total(outcomes: Sequence[Outcome], name: str) -> float:
    return math.fsum(each.metrics.get(name) or 0.0 for each in not_lost(outcomes))


def _together(outcomes: Sequence[Outcome]) -> ExerciseTotals:
    return together(each.exercise for each in not_lost(outcomes))


def _least_ratio(outcomes: Sequence[Outcome], navigating: bool = False) -> float:
    """0 where the scenario does not ask that of the robot."""
    ours = (each.exercise for each in not_lost(outcomes) if each.exercise.navigates == navigating)
    return float(max((each.min_speed_ratio for each in ours), default=0.0))


def following_findings(outcomes: Sequence[Outcome]) -> list[Finding]:
    """Of one scenario, whose episodes may each be too short to tell."""
    record = _together(outcomes)
    checks = following_checks(record, _least_ratio(outcomes), following.ENOUGH)
    if any(each.metrics.get("goals_reached") is not None for each in outcomes):
        progress = math.fsum(each.exercise.goal_progress for each in not_lost(outcomes))
        least = max(_least_ratio(outcomes), _least_ratio(outcomes, navigating=True))
        checks += goal_checks(_total(outcomes, "goals_reached"), progress, record.travel or 0.0, least)
    return [Finding(check.name, check.outcome, check.text) for check in checks]


def exercised(outcomes: Sequence[Outcome], purpose: Purpose) -> ExerciseSummary:
    return summarise(_together(outcomes), _total(outcomes, "driven_seconds"), purpose)


def suite_checks(
    by_scenario: Sequence[Sequence[Outcome]], robot: Robot, purpose: Purpose, of_the_suite: Minimums
) -> list[Check]:
    """One scenario may ask the robot to stand still, but not all of them."""
    every = [each for outcomes in by_scenario for each in outcomes]
    asking = [outcomes for outcomes in by_scenario if _least_ratio(outcomes)]
    judged = any(following_checks(_together(each), 1.0, following.ENOUGH) for each in asking)
    checks = [never_judged(_together(every))] if purpose.reads_commands and asking and not judged else []
    given: Mapping[str, float | None] = msgspec.structs.asdict(of_the_suite)
    minimums = minimums_of(robot) | {
        name: Minimum(value, 0.0, f"the suite's `minimums.{name}`")
        for name, value in given.items()
        if value is not None
    }
    return checks + minimum_checks(exercised(every, purpose), minimums)
