"""sim2real identify, drift and world"""

import argparse
from functools import partial

from rich.table import Table

from sim2real_ros.cli import options
from sim2real_ros.metrics.verdict import EXIT_STATUS
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.report.terminal import console, print_verdict
from sim2real_ros.robot.description import load_robot, with_overlay
from sim2real_ros.twin.identification import GENERATIONS
from sim2real_ros.twin.site_world import build_world
from sim2real_ros.workflows.identify import check_drift, identify


def _add_world_arguments(parser: argparse.ArgumentParser) -> None:
    add, add_path = parser.add_argument, partial(parser.add_argument, type=options.path)
    add_path("source", metavar="SOURCE", help="a Nav2 map's YAML, a bag, or a PLY, PCD, STL, OBJ or XYZ")
    add_path("--out", required=True, metavar="SDF", help="the world to write; its contract goes beside it")
    options.add_positive(
        parser, "--resolution", "METRES", 0.04, "cell size for a bag or scan (default: 0.04)"
    )
    add("--up", choices=("z", "y", "-y", "-z"), default="z", help="a scan's up axis, as --up=-y (default: z)")
    options.add_positive(parser, "--scale", "FACTOR", 1.0, "metres per unit of a scan (default: 1)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, verb = parser.add_argument, parser.prog.rpartition(" ")[2]
    add("--robot", required=verb != "world", metavar="R", help="a robot file, or a shipped name")
    options.add_namespace(parser)
    if verb == "world":
        _add_world_arguments(parser)
        return
    add_path = partial(add, type=options.path)
    add_paths = partial(add_path, nargs="+", action="extend", metavar="PATH", default=[])
    add_paths("--logs", required=True, help="bags, CSV or JSON logs, or folders of them")
    add_path("--out", required=True, metavar="DIR", help="gets result.json, report.html and the overlay")
    add_path("--overlay", metavar="YAML", help="the current twin (default: the robot file's overlay)")
    if verb == "drift":
        add("--policy", metavar="P", help="a policy whose estimator is also run on the bags")
        add_path("--world", metavar="SDF", help="default: the robot file's, if it simulates a lidar")
        add_path(
            "--trust", metavar="YAML", help="on drift, mark the sim evidence in this trust file as stale"
        )
        return
    add_paths("--validate", help="held-out logs (default: every fifth of --logs)")
    add(
        "--fit", nargs="+", default=[], metavar="NAME", help="the parameters to fit (default: the usual ones)"
    )
    options.add_whole(parser, "--generations", 1, 100_000, GENERATIONS, "CMA-ES generations, for servo logs")
    options.add_whole(parser, "--seed", 0, 2**31 - 1, 0, "the seed of CMA-ES")


def _world(arguments: argparse.Namespace) -> int:
    robot = load_robot(arguments.robot) if arguments.robot else None
    how = arguments.resolution, arguments.up, arguments.scale, arguments.namespace
    boxes, resolution, scans = build_world(arguments.source, arguments.out, robot, *how)
    print(f"Wrote {arguments.out}: {boxes} boxes, on cells of {resolution:g} m.")
    if scans:
        print(
            f"On held-out scans, ranges are off by {scans.median_error:.3f} m in the median. "
            f"{scans.share_within_10_cm:.0%} are within 0.1 m, and {scans.share_missing:.0%} hit nothing."
        )
    return 0


def run(arguments: argparse.Namespace) -> int:
    if arguments.verb == "world":
        return _world(arguments)
    robot, out = with_overlay(load_robot(arguments.robot), arguments.overlay), arguments.out
    if arguments.verb == "drift":
        policy = load_policy(arguments.policy, robot) if arguments.policy else None
        result = check_drift(
            robot, arguments.logs, arguments.world, arguments.trust, out, arguments.namespace, policy
        )
    else:
        search = arguments.fit, arguments.generations, arguments.seed
        result = identify(robot, arguments.logs, arguments.validate, out, *search, arguments.namespace)
    print_verdict(result.verdict, f"the twin of {robot.name}", result.reasons + result.warnings)
    table = Table("parameter", "was", "fitted", "95% interval", "", box=None, padding=(0, 0, 0, 2))
    for name, each in result.parameters.items():
        numbers = f"{each.twin:.4g}", f"{each.value:.4g}", f"{each.lower:.4g} to {each.upper:.4g}"
        table.add_row(name, *numbers, "" if each.determined else "not determined")
    console().print(table)
    console().print(f"Report: {out / 'report.html'}")
    return EXIT_STATUS[result.verdict]
