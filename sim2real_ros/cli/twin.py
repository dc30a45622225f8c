"""sim2real identify, drift, world, incidents and record: from recordings to the simulation"""

import argparse
from contextlib import closing
from functools import partial
from pathlib import Path

from rich.table import Table

from sim2real_ros.cli import options
from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents.archive import Coverage, read_incident
from sim2real_ros.metrics.verdict import EXIT_STATUS
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.report.release_wording import printable
from sim2real_ros.report.terminal import console, print_verdict
from sim2real_ros.robot.description import load_robot, with_overlay
from sim2real_ros.twin.identification import GENERATIONS
from sim2real_ros.twin.records import TwinResult
from sim2real_ros.twin.site.photos.photo_site import MAX_PICTURES, PhotoOptions
from sim2real_ros.twin.site.photos.pictures import FEWEST
from sim2real_ros.twin.site.photos.scale import read_distance
from sim2real_ros.twin.site.site_world import build_world
from sim2real_ros.workflows.identify import check_drift, identify
from sim2real_ros.workflows.replay_incidents import Replayer, incidents_by_scenario, watch


def add_world(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser, required=False)
    options.add_namespace(parser)
    add, add_path = parser.add_argument, partial(parser.add_argument, type=options.path)
    add_positive, add_whole = partial(options.add_positive, parser), partial(options.add_whole, parser)
    sources = "a Nav2 map's YAML, a bag, a point cloud, a mesh, a folder of photos or a video"
    add_path("source", metavar="SOURCE", help=sources)
    add_path("--out", required=True, metavar="SDF", help="the world to write; its contract goes beside it")
    add_positive(
        "--resolution", "METRES", None, "cell size, except of a map (default: 0.04; photos of a room: 0.02)"
    )
    unseen = "what was never seen (default: blocked, but free for a map or a bag)"
    add("--unseen", choices=("blocked", "free"), help=unseen)
    add("--up", choices=("z", "y", "x", "-y", "-z"), help="a scan's up axis, as --up=-y (default: found)")
    add_positive("--scale", "FACTOR", None, "metres per unit of a scan (default: found)")
    add_positive("--camera-height", "METRES", None, "photos: how high above the floor the lens was")
    distance = (
        "photos: a distance that you measured on the floor. FROM and TO are each a photo, for where it was "
        "taken, or PHOTO:X,Y for a pixel of the floor in it. For a video, write seconds, `start` or `end`"
    )
    add("--distance", nargs=3, metavar=("FROM", "TO", "METRES"), help=distance)
    add_positive("--focal-length", "MM", None, "photos: the 35 mm equivalent (default: EXIF's, or measured)")
    add_whole(
        "--max-pictures", FEWEST, 500, MAX_PICTURES, f"photos or frames to use (default: {MAX_PICTURES})"
    )
    add_whole("--seed", 0, 2**30, 0, "photos: the seed of the reconstruction")
    add_whole("--threads", 1, 256, None, "photos: for the reconstruction (default: one for each core)")


def run_world(arguments: argparse.Namespace) -> int:
    robot = load_robot(arguments.robot) if arguments.robot else None
    given = {name: getattr(arguments, name) for name in PhotoOptions._fields}
    photos = PhotoOptions(**given)._replace(distance=given["distance"] and read_distance(*given["distance"]))
    how = arguments.resolution, arguments.up, arguments.scale, arguments.namespace, arguments.unseen
    boxes, resolution, scans, notes = build_world(arguments.source, arguments.out, robot, *how, photos, _say)
    _say(f"Wrote {arguments.out}: {boxes} boxes, on cells of {resolution:g} m.")
    for note in notes:
        _say(note)
    if scans:
        print(
            f"On held-out scans, ranges are off by {scans.median_error:.3f} m in the median. "
            f"{scans.share_within_10_cm:.0%} are within 0.1 m, and {scans.share_missing:.0%} hit nothing."
        )
    return 0


def _add_logs(parser: argparse.ArgumentParser, flag: str, meaning: str, required: bool = False) -> None:
    add = partial(parser.add_argument, type=options.path, nargs="+", action="extend", metavar="PATH")
    add(flag, required=required, default=[], help=meaning)


def _add_fit(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    options.add_namespace(parser)
    _add_logs(parser, "--logs", "bags, CSV or JSON logs, or folders of them", required=True)
    add_path = partial(parser.add_argument, type=options.path)
    add_path("--out", required=True, metavar="DIR", help="gets result.json, report.html and the overlay")
    add_path("--overlay", metavar="YAML", help="the current twin (default: the robot file's overlay)")


def _print_fit(result: TwinResult, out: Path) -> int:
    name = result.provenance.robot.name
    print_verdict(result.verdict, f"the twin of {name}", result.reasons + result.warnings)
    table = Table("parameter", "was", "fitted", "95% interval", "", box=None, padding=(0, 0, 0, 2))
    for name, each in result.parameters.items():
        numbers = f"{each.twin:.4g}", f"{each.value:.4g}", f"{each.lower:.4g} to {each.upper:.4g}"
        table.add_row(name, *numbers, "" if each.determined else "not determined")
    console().print(table)
    console().print(f"Report: {out / 'report.html'}")
    return EXIT_STATUS[result.verdict]


def add_identify(parser: argparse.ArgumentParser) -> None:
    _add_fit(parser)
    _add_logs(parser, "--validate", "held-out logs (default: every fifth of --logs)")
    parser.add_argument("--fit", nargs="+", default=[], metavar="NAME", help="default: the usual parameters")
    options.add_whole(parser, "--generations", 1, 100_000, GENERATIONS, "CMA-ES generations, for servo logs")
    options.add_whole(parser, "--seed", 0, 2**31 - 1, 0, "the seed of CMA-ES")


def run_identify(arguments: argparse.Namespace) -> int:
    robot, out = with_overlay(load_robot(arguments.robot), arguments.overlay), arguments.out
    search = arguments.fit, arguments.generations, arguments.seed, arguments.namespace
    return _print_fit(identify(robot, arguments.logs, arguments.validate, out, *search), out)


def add_drift(parser: argparse.ArgumentParser) -> None:
    _add_fit(parser)
    add_path = partial(parser.add_argument, type=options.path)
    parser.add_argument("--policy", metavar="P", help="a policy whose estimator is also run on the bags")
    add_path("--world", metavar="SDF", help="default: the robot file's, if it simulates a lidar")
    add_path("--trust", metavar="YAML", help="on drift, mark the sim evidence in this trust file as stale")


def run_drift(arguments: argparse.Namespace) -> int:
    robot, out = with_overlay(load_robot(arguments.robot), arguments.overlay), arguments.out
    policy = load_policy(arguments.policy, robot) if arguments.policy else None
    inputs = arguments.logs, arguments.world, arguments.trust
    return _print_fit(check_drift(robot, *inputs, out, arguments.namespace, policy), out)


def add_incidents(parser: argparse.ArgumentParser) -> None:
    add, add_path = parser.add_argument, partial(parser.add_argument, type=options.path)
    add_path("folder", metavar="DIR", help="a folder with incidents at any depth, or one incident")
    add("--robot", metavar="R", help="with --suite: turn the incidents into scenarios. Without, only report")
    add_path("--suite", metavar="YAML", help="the regression suite to add them to; created if missing")
    add("--policy", action="append", default=[], metavar="P", help="one that drove, or a folder of bundles")
    add("--coping", metavar="P", help="a policy that is known to be good (default: the incident's incumbent)")
    add_path("--trust", metavar="YAML", help="keep the growing suite required in this trust file")
    add("--watch", action="store_true", help="keep running, and replay each new incident")
    add("--retry", action="store_true", help="also try the incidents that were not reproduced before")
    add_path("--scenario", metavar="YAML", help="for one incident: add this scenario of yours as its replay")


def _say(line: str) -> None:
    print(printable(line), flush=True)


def _report(folder: Path, coverage: Coverage) -> None:
    share = "" if coverage.replay_coverage is None else f" ({coverage.replay_coverage:.0%})"
    _say(f"{coverage.replayed} of {coverage.incidents} incidents have a replay{share}.")
    for scenario, count in incidents_by_scenario(folder).most_common():
        _say(f"  {count} x {scenario}")
    for name in coverage.overdue_incidents:
        _say(f"  No replay after 24 hours: {name}")
    if coverage.dropped_without_replay:
        _say(f"  {coverage.dropped_without_replay} were dropped without a replay.")
    for message in coverage.unreadable:
        _say(message)


def run_incidents(arguments: argparse.Namespace) -> int:
    folder, replayer = arguments.folder, None
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that the flight recorder writes to.")
    robot, suite, cause = arguments.robot, arguments.suite, arguments.policy or arguments.scenario
    if robot and suite and cause:
        replayer = Replayer(robot, arguments.policy, arguments.coping, suite, arguments.trust)
    elif robot or suite or cause:
        raise InputError("To make scenarios, give --robot, --suite, and --policy or --scenario.")
    if replayer and arguments.scenario:
        replayer.cover(read_incident(folder), arguments.scenario)
    for coverage in watch(folder, replayer, arguments.retry, _say):
        _report(folder, coverage)
        if not arguments.watch:
            break
    return int(coverage.replayed < coverage.incidents)


def add_record(parser: argparse.ArgumentParser) -> None:
    options.add_namespace(parser)
    options.add_positive(parser, "--timeout", "SECONDS", 10.0, "how long to look for the recorder")


def run_record(arguments: argparse.Namespace) -> int:
    # Imported here, as the other verbs need no ROS.
    from sim2real_ros.ros.node_client import NodeClient

    with closing(NodeClient(arguments.namespace, arguments.timeout, "flight_recorder", ("record",))) as node:
        print(f"The recording goes to {node.ask('record')['folder']}, once `recorder.after` has passed.")
    return 0
