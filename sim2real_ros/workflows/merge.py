"""Judges several robots' shadow runs together."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.loop.comparator import UNVERIFIED, Comparator
from sim2real_ros.metrics.checks.exercise import exercise_checks
from sim2real_ros.metrics.checks.stage import shadow_checks
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.exercise import Purpose
from sim2real_ros.metrics.provenance import began, robot_named
from sim2real_ros.metrics.verdict import FAIL, PASS, Check
from sim2real_ros.report.pages import stage_page
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.stages.provenance import merged
from sim2real_ros.stages.result import result_of
from sim2real_ros.stages.workspace import REPORT, RESULT


def _subject(result: dict[str, Any]) -> tuple[Any, ...]:
    run = result["provenance"]
    policies = [
        each if isinstance(each, str) else (each["contract_sha256"], each["model_sha256"])
        for each in (run["policy"], run["incumbent"])
    ]
    return run["robot"]["name"], run["plant"], *policies


def _comparison_in(result: Mapping[str, Any]) -> dict[str, Any]:
    """A result of the first release tells its clock and its distance elsewhere."""
    distance = result["shadow"]["compared_distance"] or result["metrics"].get("distance")
    return {UNVERIFIED: 0.0, "exercise": {"travel": distance, "travel_on_command": distance}} | dict(
        result["shadow"]
    )


def _checks_of_runs(results: Mapping[Path, dict[str, Any]], robot: Robot, out: Path) -> list[Check]:
    first, origins = next(iter(results.values())), dict[str, Path]()
    for path, result in results.items():
        if not result["shadow"] or _subject(result) != _subject(first) or _subject(result)[0] != robot.name:
            raise InputError(f"{path} is no shadow run of the same policies on {robot.name}. Leave it out.")
        if path.resolve() == (out / RESULT).resolve():
            raise InputError(f"--out would replace {path}. Choose another folder.")
        repeatable = result.get("trace_sha256"), result["provenance"].get("bag")
        for origin in (*result["shadow"]["origins"], *filter(None, repeatable)):
            if origins.setdefault(origin, path) != path:
                raise InputError(
                    f"{path} and {origins[origin]} hold the same run's figures. Give only the later."
                )
    # One robot's failure must not be averaged away.
    failed = {path: result for path, result in results.items() if result["verdict"] == FAIL}
    return [Check("runs", FAIL, f"{path} failed: {result['reasons'][0]}") for path, result in failed.items()]


def _check_whole(results: Mapping[Path, dict[str, Any]], robot: Robot) -> None:
    for path, result in results.items():
        try:
            _subject(result), began(run := result["provenance"]), run["robot"]["sha256"], result["verdict"]
            if result["shadow"]:
                Comparator(robot, nanoseconds(1 / run["rate"])).absorb(_comparison_in(result))
        except (KeyError, TypeError, AttributeError, ValueError, ZeroDivisionError) as error:
            raise InputError(
                f"{path} is no whole shadow run on {robot.name} ({error!r}). Leave it out."
            ) from error


def merge(results: Mapping[Path, dict[str, Any]], robot: Robot, out: Path) -> dict[str, Any]:
    _check_whole(results, robot)
    checks, runs = _checks_of_runs(results, robot, out), [each["provenance"] for each in results.values()]
    period = nanoseconds(1 / runs[0]["rate"])
    comparator = Comparator(robot, period)
    for result in results.values():
        comparator.absorb(_comparison_in(result))
    purpose = Purpose(**runs[0].get("purpose", {"travels": robot.kind.always_travels}))
    records = {"shadow_comparator": comparator.record()}
    evidence = Evidence("shadow", robot, period, False, False, records, (), purpose)
    checks += [*shadow_checks(evidence), *exercise_checks(evidence)]
    # Other thresholds than those of the runs, and so of their bundle, must not make the pass.
    ours = robot_named(robot)
    alike = any(run["robot"].get("settings_sha256") == ours["settings_sha256"] for run in runs) or any(
        run["robot"]["sha256"] == ours["sha256"] for run in runs
    )
    provenance = merged({str(path): each["provenance"] for path, each in results.items()})
    provenance["altered_by"] += ["merge --robot"] * (
        not alike and any(e["verdict"] != PASS for e in results.values())
    )
    result = result_of(evidence, provenance, checks)
    write_json(out / RESULT, result, indent=1)
    write_atomically(out / REPORT, stage_page(result))
    return result
