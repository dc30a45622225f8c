"""sim2real incidents and record"""

import argparse
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from sim2real_ros.cli import options
from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents.archive import incidents_in, read_incident
from sim2real_ros.report.release_wording import printable
from sim2real_ros.workflows.replay_incidents import Replayer, write_coverage

_POLL_SECONDS = 5.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    if parser.prog.endswith(" record"):
        options.add_namespace(parser)
        options.add_positive(parser, "--timeout", "SECONDS", 10.0, "how long to look for the recorder")
        return
    add("folder", type=options.path, metavar="DIR", help="incidents at any depth, or one incident")
    add("--robot", metavar="R", help="with --suite: turn them into scenarios. Without, only report")
    add(
        "--suite",
        type=options.path,
        metavar="YAML",
        help="the regression suite that they join; made if it is missing",
    )
    add(
        "--policy",
        action="append",
        default=[],
        metavar="P",
        help="one that drove, or a folder of bundles; repeat it",
    )
    add("--coping", metavar="P", help="a policy that is known to cope (default: the incident's incumbent)")
    add("--trust", type=options.path, metavar="YAML", help="require the suite in this, as it grows")
    add("--watch", action="store_true", help="go on with each incident that arrives")
    add("--retry", action="store_true", help="also try those that were not reproduced before")
    add(
        "--scenario",
        type=options.path,
        metavar="YAML",
        help="for one incident: cover it with this one of yours",
    )


def _report(folder: Path) -> int:
    coverage = write_coverage(folder)
    groups = Counter(
        each.replay["scenario"] for each in incidents_in(folder)[0] if each.replay.get("reproduced")
    )
    share = "" if coverage["replay_coverage"] is None else f" ({coverage['replay_coverage']:.0%})"
    lines = [f"{coverage['replayed']} of {coverage['incidents']} incidents have a replay{share}."]
    lines += [f"  {count} x {scenario}" for scenario, count in groups.most_common()]
    lines += [f"  Over 24 hours with none: {name}" for name in coverage["overdue_incidents"]]
    lines += [f"  {coverage['dropped_without_replay']} were dropped with none."] * bool(
        coverage["dropped_without_replay"]
    )
    print(*map(printable, [*lines, *coverage["unreadable"]]), sep="\n", flush=True)
    return int(coverage["replayed"] < coverage["incidents"])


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
        raise InputError(f"{folder} is no folder. Give the one that the flight recorder writes to.")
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
    retry, before = arguments.retry, None
    while True:
        if replayer and arguments.policy:
            write_coverage(folder)
            replayer.work_off(folder, retry, lambda line: print(printable(line), flush=True))
        if not arguments.watch:
            return _report(folder)
        if (coverage := write_coverage(folder)) != before:
            _report(folder)
        retry, before = False, coverage
        time.sleep(_POLL_SECONDS)
