"""sim2real calibrate and merge: the verbs that read the results of several runs"""

import argparse
from pathlib import Path

from sim2real_ros.cli import options
from sim2real_ros.metrics.verdict import EXIT_STATUS
from sim2real_ros.report.terminal import print_summary
from sim2real_ros.robot.description import load_robot
from sim2real_ros.workflows.calibrate import FALSE_ALARMS, calibrate, check_fits, use_calibration
from sim2real_ros.workflows.merge import merge
from sim2real_ros.workflows.stored_results import read_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, merges = parser.add_argument, parser.prog.endswith("merge")
    stages = "shadow" if merges else "sim, hil or shadow"
    add("runs", nargs="+", type=Path, metavar="RUN", help=f"the folder or result.json of a {stages} run")
    if merges:
        add("--robot", required=True, metavar="R", help="whose thresholds and minimums apply")
        add("--out", type=Path, required=True, metavar="DIR", help="gets result.json and report.html")
    else:
        add("--out", type=Path, required=True, metavar="YAML", help="for `envelope.calibration`")
        add("--robot", type=options.path, metavar="YAML", help="a robot file, which then names the new file")
        options.add_positive(parser, "--widen", "FACTOR", 1.0, "a factor on every limit (default: 1)")
        meaning = f"per hour, for a policy that moves like the incumbent (default: {FALSE_ALARMS:g})"
        options.add_positive(parser, "--false-alarms", "RATE", FALSE_ALARMS, meaning)


def run(arguments: argparse.Namespace) -> int:
    results = read_results(arguments.runs)
    if arguments.verb == "calibrate":
        if arguments.robot:
            check_fits(results, arguments.robot, arguments.out)
        print(calibrate(results, arguments.widen, arguments.out, arguments.false_alarms))
        if arguments.robot:
            print(use_calibration(arguments.robot, arguments.out))
        else:
            print(f"Name {arguments.out} as `envelope.calibration` in the robot file, or add --robot.")
        return 0
    result = merge(results, load_robot(arguments.robot), arguments.out)
    print_summary(result, arguments.out)
    return EXIT_STATUS[result.verdict]
