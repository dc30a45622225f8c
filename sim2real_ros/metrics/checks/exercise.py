"""A pass is earned: the robot followed its commands, and the run exercised enough to show that."""

from collections.abc import Iterator, Mapping

from sim2real_ros.metrics import following
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.exercise import Minimum, in_words, shortfalls, summarise
from sim2real_ros.metrics.records.motion import (
    ExerciseSummary,
    ExerciseTotals,
    FollowingRecord,
    Purpose,
    TurnRecord,
)
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS, Check
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import Robot

FOLLOWING, EXERCISED = "following", "exercised"
_LEAST_DISTANCE, _LEAST_JOINT_RANGE = 0.05, 0.02


def minimums_of(robot: Robot) -> dict[str, Minimum]:
    gate = robot.settings.gate
    return {
        "distance": Minimum(gate.min_distance, _LEAST_DISTANCE, "`gate.min_distance`"),
        "joint_range": Minimum(gate.min_joint_range, _LEAST_JOINT_RANGE, "`gate.min_joint_range`"),
        "command_range": Minimum(gate.min_command_range, 0.0, "`gate.min_command_range`"),
    }


def minimum_checks(facts: ExerciseSummary, minimums: Mapping[str, Minimum]) -> list[Check]:
    texts = (f"Too little was exercised: {each}." for each in shortfalls(facts, minimums))
    lacks = [Check(EXERCISED, INCONCLUSIVE, text) for text in texts]
    if all(
        getattr(facts, name) is None and minimums[name].given is None for name in ("distance", "joint_range")
    ):
        fix = "Publish odometry or joint states, or set `gate.min_distance: 0`."
        lacks.append(Check(EXERCISED, INCONCLUSIVE, f"It was not seen whether the robot moved. {fix}"))
    return lacks or [Check(EXERCISED, PASS, f"Exercised: {in_words(facts)}.")]


def following_checks(
    record: FollowingRecord, least: float, enough: float, otherwise: str = FAIL, of_an_operator: bool = True
) -> list[Check]:
    found = following.findings(record, least, enough, of_an_operator)
    return [Check(FOLLOWING, PASS if holds else otherwise, text) for holds, text in found]


def never_judged(record: ExerciseTotals) -> Check:
    if record.travel is None:
        why = "no odometry came. Publish it"
    else:
        why = f"they asked for under {following.ENOUGH:g} m, leaving out the first second. Command more"
    text = f"It was not seen whether the robot follows commands: {why}, or set `gate.min_speed_ratio: 0`."
    return Check(FOLLOWING, INCONCLUSIVE, text)


def goal_checks(reached: float | None, progress: float, travel: float, least: float) -> Iterator[Check]:
    """Where goals repeat, none is missed by a robot that wanders about until the time is up."""
    if reached == 0 and least and progress <= least / 2 * travel:
        text = f"No goal was reached, and {travel:.1f} m of travel gained only {progress:.1f} m on one."
        yield Check(FOLLOWING, INCONCLUSIVE, text)


def following_in_turns(
    turns: Mapping[str, TurnRecord], robot: Robot, purpose: Purpose, enough: float
) -> list[Check]:
    """The candidate is to blame only if the same robot follows under the incumbent."""
    least = robot.settings.gate.min_speed_ratio
    by_operator = not purpose.navigates and turns[CANDIDATE].commanded_distance >= following.ENOUGH
    by_operator |= purpose.reads_commands
    ours, theirs = (turns[role] if by_operator else turns[role].keeping_up for role in (CANDIDATE, INCUMBENT))
    incumbents = following_checks(theirs, least, following.ENOUGH, FAIL, by_operator)
    if incumbents and all(check.outcome == PASS for check in incumbents):
        return following_checks(ours, least, enough, FAIL, by_operator)
    checks = following_checks(ours, least, enough, INCONCLUSIVE, by_operator)
    note = " It did not follow under the incumbent either." * bool(incumbents)
    return [check._replace(text=check.text + note * (check.outcome != PASS)) for check in checks]


def turn_checks(
    turns: Mapping[str, TurnRecord], seconds: float, robot: Robot, purpose: Purpose
) -> list[Check]:
    """What a canary's verdict and a fleet both ask of the candidate's turns."""
    settings, checks = robot.settings, following_in_turns(turns, robot, purpose, following.ENOUGH)
    if (
        purpose.reads_commands
        and settings.gate.min_speed_ratio
        and not checks
        and settings.canary.compare != []
    ):
        # A candidate that has had only graded turns has no odometry of its own yet.
        checks.append(never_judged(turns[INCUMBENT if turns[CANDIDATE].travel is None else CANDIDATE]))
    least = Minimum(settings.canary.min_seconds, 0.0, "`canary.min_seconds`")
    minimums = {"seconds": least} | minimums_of(robot)
    return checks + minimum_checks(summarise(turns[CANDIDATE], seconds, purpose), minimums)


def exercised(evidence: Evidence) -> ExerciseSummary:
    """Under the tested policy, or in shadow while it was compared."""
    purpose, canary, comparator = evidence.purpose, evidence.supervisor.canary, evidence.comparator
    if evidence.stage == "shadow":
        seconds = comparator.compared_seconds - (comparator.unverified_seconds or 0.0)
        return summarise(comparator.exercise or ExerciseTotals(), seconds, purpose)
    if evidence.stage != "canary":
        return summarise(evidence.motion, evidence.tested_seconds, purpose)
    summary = summarise(canary.turns[CANDIDATE] if canary else TurnRecord(), evidence.tested_seconds, purpose)
    summary.comparisons = sum(test.decided for test in canary.comparison) if canary else 0
    return summary


def _in_shadow(evidence: Evidence) -> Iterator[Check]:
    """The incumbent drives, so a robot that does not follow says nothing about the candidate."""
    robot, record = evidence.robot, evidence.comparator.exercise or ExerciseTotals()
    # Such a robot is to follow its incumbent's commands, and any other its operator's.
    steered = robot.kind.always_travels
    least = robot.settings.gate.min_speed_ratio if steered or evidence.purpose.reads_commands else 0.0
    checks = following_checks(record, least, following.ENOUGH, INCONCLUSIVE, not steered)
    yield from (check for check in checks if check.outcome != PASS)
    yield from minimum_checks(exercised(evidence), minimums_of(robot))


def _alone(evidence: Evidence) -> Iterator[Check]:
    motion, task, least = evidence.motion, evidence.task, evidence.min_speed_ratio
    checks = following_checks(motion, least * (not evidence.navigates), following.ENOUGH)
    yield from checks
    if evidence.purpose.reads_commands and least and not (checks or evidence.navigates):
        yield never_judged(motion)
    yield from goal_checks(task.goals_reached, task.goal_progress, motion.travel or 0.0, least)
    seconds = Minimum(evidence.robot.settings.gate.min_seconds, 0.0, "`gate.min_seconds`")
    yield from minimum_checks(exercised(evidence), {"seconds": seconds} | minimums_of(evidence.robot))


def exercise_checks(evidence: Evidence) -> list[Check]:
    """For a whole stage. Of a suite they are asked once, as one of its scenarios may well be to stand."""
    if evidence.stage == "shadow":
        return list(_in_shadow(evidence))
    if evidence.stage != "canary":
        return list(_alone(evidence))
    if canary := evidence.supervisor.canary:
        return turn_checks(canary.turns, evidence.tested_seconds, evidence.robot, evidence.purpose)
    return []
