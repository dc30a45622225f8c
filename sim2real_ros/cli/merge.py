"""sim2real merge RUN..."""

import argparse
from pathlib import Path

from sim2real_ros.metrics.verdict import EXIT_STATUS
from sim2real_ros.report.terminal import print_summary
from sim2real_ros.robot.description import load_robot
from sim2real_ros.workflows.merge import merge
from sim2real_ros.workflows.stored_results import read_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="the folder or result.json of a shadow run"
    )
    parser.add_argument("--robot", required=True, metavar="R", help="whose thresholds and minimums apply")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets result.json and report.html"
    )


def run(arguments: argparse.Namespace) -> int:
    result = merge(read_results(arguments.runs), load_robot(arguments.robot), arguments.out)
    print_summary(result, arguments.out)
    return EXIT_STATUS[result["verdict"]]
