"""sim2real merge RUN..."""

import argparse
from pathlib import Path
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.stage_checks import shadow_checks
from sim2real_ros.metrics.verdict import EXIT_STATUS, FAIL, Check
from sim2real_ros.report.pages import stage_page
from sim2real_ros.report.terminal import print_summary
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.stages.result import result_of
from sim2real_ros.stages.stored_results import read_results
from sim2real_ros.stages.workspace import REPORT, RESULT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="the folder or result.json of a shadow run"
    )
    parser.add_argument("--robot", required=True, metavar="R", help="whose thresholds and minimums apply")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets result.json and report.html"
    )


def _subject(result: dict[str, Any]) -> tuple[Any, ...]:
    run = result["provenance"]
    policies = [
        each if isinstance(each, str) else (each["contract_sha256"], each["model_sha256"])
        for each in (run["policy"], run["incumbent"])
    ]
    return run["robot"]["name"], run["plant"], *policies


def run(arguments: argparse.Namespace) -> int:
    robot, results = load_robot(arguments.robot), read_results(arguments.runs)
    first = next(iter(results.values()))
    period = nanoseconds(1 / first["provenance"]["rate"])
    comparator, checks = Comparator(robot, period), []
    origins: dict[str, Path] = {}
    for path, result in results.items():
        if not result["shadow"] or _subject(result) != _subject(first) or _subject(result)[0] != robot.name:
            raise InputError(f"{path} is no shadow run of the same policies on {robot.name}. Leave it out.")
        if path.resolve() == (arguments.out / RESULT).resolve():
            raise InputError(f"--out would replace {path}. Choose another folder.")
        for origin in result["shadow"]["origins"]:
            if origins.setdefault(origin, path) != path:
                raise InputError(
                    f"{path} and {origins[origin]} hold the same run's figures. Give only the later."
                )
        comparator.absorb(result["shadow"])
        # One robot's failure must not be averaged away.
        checks += [Check("runs", FAIL, f"{path} failed: {result['reasons'][0]}")] * (
            result["verdict"] == FAIL
        )
    evidence = Evidence("shadow", robot, period, False, False, {"shadow_comparator": comparator.record()})
    checks += shadow_checks(evidence)
    merged = result_of(evidence, first["provenance"] | {"merged": [str(path) for path in results]}, checks)
    write_json(arguments.out / RESULT, merged, indent=1)
    write_atomically(arguments.out / REPORT, stage_page(merged))
    print_summary(merged, arguments.out)
    return EXIT_STATUS[merged["verdict"]]
