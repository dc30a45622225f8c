"""sim2real identify, drift and world"""

import argparse
from pathlib import Path

from rich.table import Table

from sim2real_ros.cli import options
from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.verdict import EXIT_STATUS
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.report.terminal import console, print_verdict
from sim2real_ros.robot.description import load_robot, with_overlay
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from sim2real_ros.twin.identification import GENERATIONS
from sim2real_ros.twin.site_world import build_world
from sim2real_ros.workflows.identify import check_drift, identify


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, verb = parser.add_argument, parser.prog.rpartition(" ")[2]
    add("--robot", required=verb != "world", metavar="R", help="a robot file, or a shipped name")
    options.add_namespace(parser)
    if verb == "world":
        add(
            "source",
            type=options.path,
            metavar="SOURCE",
            help="a Nav2 map's YAML, a bag, or a PLY, PCD, STL, OBJ or XYZ",
        )
        add(
            "--out", required=True, type=options.path, metavar="SDF", help="its contract is written beside it"
        )
        options.add_positive(
            parser, "--resolution", "METRES", 0.04, "of a bag's or a scan's cells (default: 0.04)"
        )
        add(
            "--up",
            choices=("z", "y", "-y", "-z"),
            default="z",
            help="a scan's up axis; write --up=-y (default: z)",
        )
        options.add_positive(parser, "--scale", "FACTOR", 1.0, "metres in a scan's unit (default: 1)")
        return
    paths = {"nargs": "+", "action": "extend", "type": options.path, "metavar": "PATH", "default": []}
    add("--logs", required=True, help="bags, CSV or JSON logs, or folders of them", **paths)  # type: ignore[arg-type]
    add(
        "--out",
        required=True,
        type=options.path,
        metavar="DIR",
        help="gets result.json, report.html and the overlay",
    )
    add("--overlay", type=options.path, metavar="YAML", help="the twin so far, in place of the robot file's")
    if verb == "drift":
        add("--policy", metavar="P", help="one with an estimator, which is run on the bags too")
        add(
            "--world",
            type=options.path,
            metavar="SDF",
            help="default: the robot file's, if it simulates a lidar",
        )
        add(
            "--trust",
            type=options.path,
            metavar="YAML",
            help="on drift, mark the sim evidence in this as stale",
        )
        return
    add("--validate", help="held-out logs (default: every fifth of --logs)", **paths)  # type: ignore[arg-type]
    add(
        "--fit",
        nargs="+",
        default=[],
        metavar="NAME",
        help="the parameters to fit, in place of the usual ones",
    )
    options.add_whole(parser, "--generations", 1, 100_000, GENERATIONS, "of the search, for a servo's logs")
    options.add_whole(parser, "--seed", 0, 2**31 - 1, 0, "of that search")


def _world(arguments: argparse.Namespace) -> int:
    if arguments.out.suffix not in (".sdf", ".world"):
        raise InputError(f"--out {arguments.out}: a world's name ends in .sdf.")
    robot = load_robot(arguments.robot) if arguments.robot else None
    how = arguments.resolution, arguments.up, arguments.scale, arguments.namespace
    figures = build_world(arguments.source, arguments.out, robot, *how)
    print(f"Wrote {arguments.out}: {figures['boxes']} boxes, on cells of {figures['resolution']:g} m.")
    if "scan_error_p50" in figures:
        print(
            f"On held-out scans, ranges are off by {figures['scan_error_p50'] or float('inf'):.3f} m in "
            f"the median. {figures['scan_share_within_10_cm']:.0%} are within 0.1 m, and "
            f"{figures['scan_share_missing']:.0%} hit nothing."
        )
    return 0


def run(arguments: argparse.Namespace) -> int:
    if arguments.verb == "world":
        return _world(arguments)
    robot, out = with_overlay(load_robot(arguments.robot), arguments.overlay), arguments.out
    if arguments.verb == "drift":
        usual = scenario_for(robot).world if robot.settings.simulation.lidar else None
        world = arguments.world or (Path(usual) if usual else None)
        policy = load_policy(arguments.policy, robot) if arguments.policy else None
        result = check_drift(robot, arguments.logs, world, arguments.trust, out, arguments.namespace, policy)
    else:
        search = arguments.fit, arguments.generations, arguments.seed
        result = identify(robot, arguments.logs, arguments.validate, out, *search, arguments.namespace)
    print_verdict(result["verdict"], f"the twin of {robot.name}", result["reasons"] + result["warnings"])
    table = Table("parameter", "was", "fitted", "95% interval", "", box=None, padding=(0, 0, 0, 2))
    for name, each in result["parameters"].items():
        numbers = f"{each['twin']:.4g}", f"{each['value']:.4g}", f"{each['lower']:.4g} to {each['upper']:.4g}"
        table.add_row(name, *numbers, "" if each["determined"] else "not determined")
    console().print(table)
    console().print(f"Report: {out / 'report.html'}")
    return EXIT_STATUS[result["verdict"]]
