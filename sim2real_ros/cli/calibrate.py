"""sim2real calibrate RUN..."""

import argparse
from pathlib import Path
from typing import Any

from sim2real_ros.cli import options
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.supervision.calibration import calibrated
from sim2real_ros.workflows.stored_results import read_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="+",
        type=Path,
        metavar="RUN",
        help="the folder or result.json of a sim, hil or shadow run",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="YAML", help="for `envelope.calibration`")
    options.add_positive(parser, "--widen", "FACTOR", 1.0, "a factor on every limit (default: 1)")


def _driver(path: Path, result: dict[str, Any]) -> tuple[str, Any]:
    if (
        result["stage"] == "canary"
        or result["metrics"]["falls"]
        or result["metrics"]["stops"]
        or not result["peaks"]
    ):
        raise InputError(
            f"{path} is no run in which the incumbent alone drove without trouble. Leave it out."
        )
    run = result["provenance"]
    policy = run["incumbent"] or run["policy"]
    return run["robot"]["name"], policy if isinstance(policy, str) else policy["model_sha256"]


def run(arguments: argparse.Namespace) -> int:
    results = read_results(arguments.runs)
    first = next(iter(results))
    for path, result in results.items():
        if _driver(path, result) != _driver(first, results[first]):
            raise InputError(
                f"{path} is of another robot or policy than {first}. Calibrate from one incumbent."
            )
    limits = calibrated((result["peaks"] for result in results.values()), arguments.widen)
    seconds = sum(result["metrics"]["driven_seconds"] for result in results.values())
    lines = [f"# From {len(results)} runs of the incumbent, {seconds:.0f} s in all.", "format: 1", "limits:"]
    text = "\n".join([*lines, *(f"  {name}: {limit!r}" for name, limit in limits.items()), ""])
    write_atomically(arguments.out, text)
    print(f"{text}\nName {arguments.out} as `envelope.calibration` in the robot file.")
    return 0
