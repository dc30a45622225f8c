"""sim2real incidents and record"""

import argparse
from contextlib import closing
from functools import partial
from pathlib import Path

from sim2real_ros.cli import options
from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents.archive import Coverage, read_incident
from sim2real_ros.report.release_wording import printable
from sim2real_ros.workflows.replay_incidents import Replayer, incidents_by_scenario, watch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    if parser.prog.endswith(" record"):
        options.add_namespace(parser)
        options.add_positive(parser, "--timeout", "SECONDS", 10.0, "how long to look for the recorder")
        return
    add_path = partial(add, type=options.path)
    add_path("folder", metavar="DIR", help="a folder with incidents at any depth, or one incident")
    add("--robot", metavar="R", help="with --suite: turn the incidents into scenarios. Without, only report")
    add_path("--suite", metavar="YAML", help="the regression suite to add them to; created if missing")
    add(
        "--policy",
        action="append",
        default=[],
        metavar="P",
        help="a policy that drove, or a folder of bundles; repeatable",
    )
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


def _record(arguments: argparse.Namespace) -> int:
    # Imported here, as the rest needs no ROS.
    from sim2real_ros.ros.node_client import NodeClient

    with closing(
        NodeClient(arguments.namespace, arguments.timeout, "flight_recorder", ("record",))
    ) as client:
        print(f"The recording goes to {client.ask('record')['folder']}, once `recorder.after` has passed.")
    return 0


def run(arguments: argparse.Namespace) -> int:
    if arguments.verb == "record":
        return _record(arguments)
    folder, replayer = arguments.folder, None
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that the flight recorder writes to.")
    if arguments.robot or arguments.suite or arguments.policy or arguments.scenario:
        if not (arguments.robot and arguments.suite and (arguments.policy or arguments.scenario)):
            raise InputError(
                "To turn incidents into scenarios, give --robot, --suite, and --policy or --scenario."
            )
        replayer = Replayer(
            arguments.robot, arguments.policy, arguments.coping, arguments.suite, arguments.trust
        )
    if replayer and arguments.scenario:
        replayer.cover(read_incident(folder), arguments.scenario)
    for coverage in watch(folder, replayer, arguments.retry, _say):
        _report(folder, coverage)
        if not arguments.watch:
            break
    return int(coverage.replayed < coverage.incidents)
