"""Judges several robots' shadow runs together."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.metrics.checks.exercise import exercise_checks
from sim2real_ros.metrics.checks.stage import shadow_checks
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.exercise import purpose_of
from sim2real_ros.metrics.provenance import robot_named
from sim2real_ros.metrics.records.motion import ExerciseTotals
from sim2real_ros.metrics.records.nodes import Records
from sim2real_ros.metrics.records.result import PolicyNamed, Provenance, StageResult
from sim2real_ros.metrics.records.shadow import ComparatorRecord, ShadowFigures
from sim2real_ros.metrics.verdict import FAIL, PASS, Check
from sim2real_ros.report.pages import write_result
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.stages.provenance import merged
from sim2real_ros.stages.result import result_of
from sim2real_ros.stages.workspace import RESULT


def _subject(run: Provenance) -> list[object]:
    policies = [
        (each.contract_sha256, each.model_sha256) if isinstance(each, PolicyNamed) else each
        for each in (run.policy, run.incumbent)
    ]
    return [run.robot.name, run.plant, *policies]


def _figures_in(shadow: ShadowFigures, result: StageResult) -> ShadowFigures:
    """A result of the first release tells its clock and its distance elsewhere."""
    distance = shadow.compared_distance or result.metrics.get("distance")
    exercise = shadow.exercise or ExerciseTotals(travel=distance, travel_on_command=distance)
    unverified = shadow.unverified_seconds or 0.0
    return msgspec.structs.replace(shadow, unverified_seconds=unverified, exercise=exercise)


def _pooled(results: Mapping[Path, StageResult], robot: Robot, period: int, out: Path) -> ComparatorRecord:
    first, origins = next(iter(results.values())), dict[str, Path]()
    comparator = Comparator(robot, period)
    for path, result in results.items():
        run = result.provenance
        if not result.shadow or _subject(run) != _subject(first.provenance) or run.robot.name != robot.name:
            raise InputError(f"{path} is no shadow run of the same policies on {robot.name}. Leave it out.")
        if path.resolve() == (out / RESULT).resolve():
            raise InputError(f"--out would replace {path}. Choose another folder.")
        for origin in (*result.shadow.origins, *filter(None, (result.trace_sha256, run.bag))):
            if origins.setdefault(origin, path) != path:
                raise InputError(f"{path} and {origins[origin]} hold the same run's figures. Give the later.")
        try:
            comparator.absorb(_figures_in(result.shadow, result))
        except ValueError as error:
            raise InputError(f"{path} is no whole shadow run here ({error}). Leave it out.") from error
    return comparator.record()


def merge(results: Mapping[Path, StageResult], robot: Robot, out: Path) -> StageResult:
    runs = [each.provenance for each in results.values()]
    period, purpose = nanoseconds(1 / runs[0].rate), runs[0].purpose or purpose_of((), robot)
    records = Records(shadow_comparator=_pooled(results, robot, period, out))
    evidence = Evidence("shadow", robot, period, False, False, records, (), purpose)
    # One robot's failure must not be averaged away.
    failed = {path: result for path, result in results.items() if result.verdict == FAIL}
    checks = [Check("runs", FAIL, f"{path} failed: {result.reasons[0]}") for path, result in failed.items()]
    checks += [*shadow_checks(evidence), *exercise_checks(evidence)]
    provenance = merged({str(path): each.provenance for path, each in results.items()})
    # Other thresholds than those of the runs, and so of their bundle, must not make the pass.
    ours = robot_named(robot)
    alike = any(
        e.robot.settings_sha256 == ours.settings_sha256 or e.robot.sha256 == ours.sha256 for e in runs
    )
    if not alike and any(each.verdict != PASS for each in results.values()):
        provenance.altered_by.append("merge --robot")
    result = result_of(evidence, provenance, checks)
    write_result(out, result, "stage")
    return result
