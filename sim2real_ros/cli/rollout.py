"""sim2real rollout start, agent, status, pause, resume and revert"""

import argparse
import importlib
import json
import os
import time
from contextlib import closing
from functools import partial
from typing import Any

import msgspec
from rich.live import Live

from sim2real_ros.cli import options
from sim2real_ros.metrics.records import plain
from sim2real_ros.release.fleet import messages
from sim2real_ros.release.fleet.options import COORDINATOR, COORDINATOR_OPTIONS, REQUIRED
from sim2real_ros.release.fleet.progress import PAUSED, REVERTED, UNDER_WAY
from sim2real_ros.release.records import RolloutStatus
from sim2real_ros.report.release_wording import printable, rollout_view
from sim2real_ros.report.terminal import console
from sim2real_ros.robot.names import checked_namespace
from sim2real_ros.stages.child_processes import node_command
from sim2real_ros.stages.request import EXTERNAL, PLANTS, flag
from sim2real_ros.workflows.resume_rollout import resume

_ACTIONS = {
    "start": "run the coordinator, or resume its rollout after a crash",
    "agent": "run a robot's agent",
    "status": "show each robot's state",
    "pause": "stop giving the bundle to more robots",
    "resume": "go on after a pause",
    "revert": "return every robot, or one, to the previous bundle",
}
_AGENT_OPTIONS = ("robot", "trust", "store", "policy", "plant", "rearm", "stage_arguments")
_CONFIRMED_BY = {"pause": PAUSED, "resume": UNDER_WAY, "revert": REVERTED}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    parsers = {e: actions.add_parser(e, help=text, allow_abbrev=False) for e, text in _ACTIONS.items()}
    for name, each in parsers.items():
        options.add_namespace(each)
        if name not in ("start", "agent"):
            options.add_positive(each, "--timeout", "SECONDS", 10.0, "how long to look for it")
            each.add_argument("--json", action="store_true", help="print the status as JSON")
    add = parsers["start"].add_argument
    for name, option in COORDINATOR_OPTIONS.items():
        default, meaning = option.default, option.description
        if default is False:
            add(flag(name), action="store_true", help=meaning)
        else:
            add(flag(name), type=type(default), default=default, required=name in REQUIRED, help=meaning)
    add = parsers["agent"].add_argument
    options.add_robot(parsers["agent"])
    options.add_trust(parsers["agent"])
    add("--store", required=True, metavar="DIR", help="for this robot's bundles, ledger and results")
    add("--policy", default="", metavar="BUNDLE", help="the one in production, while the store is empty")
    add("--plant", choices=PLANTS, default=EXTERNAL, help="a simulator, to practise the rollout")
    add("--rearm", action="store_true", help="arm a new stage if the robot was driving in the one before")
    add("--stage-arguments", default="", metavar="WORDS", help="further options for `sim2real run`")
    parsers["status"].add_argument("--watch", action="store_true", help="keep the table up to date")
    parsers["resume"].add_argument("--key", required=True, type=options.path, help="an operations owner's")
    parsers["revert"].add_argument("--robot", metavar="NS", help="only this one, with no coordinator needed")


def _become(node: str, arguments: argparse.Namespace, names: Any) -> None:
    importlib.import_module("rclpy")
    words = node_command(node, arguments.namespace, {name: getattr(arguments, name) for name in names})
    os.execv(words[0], words)


def _control(client: Any, arguments: argparse.Namespace) -> int:
    def ask(verb: str = "status") -> RolloutStatus:
        return msgspec.convert(client.ask(verb), RolloutStatus)

    if (action := arguments.action) == "resume":
        status = resume(ask, partial(client.tell, "resume"), arguments.key, arguments.timeout)
    else:
        status = ask(action)
    if getattr(arguments, "watch", False):
        with Live(rollout_view(status), console=console(), auto_refresh=False) as live:
            while True:
                live.update(rollout_view(ask()), refresh=True)
                time.sleep(1)
    confirmed = status.state == _CONFIRMED_BY.get(action, status.state)
    if arguments.json:
        print(json.dumps(plain(status)))
        return int(not confirmed)
    if not confirmed:
        why = status.refusal or f"the rollout is {status.state}"
        print(printable(f"The {action} is NOT confirmed: {why}."))
    console().print(rollout_view(status))
    return int(not confirmed)


def _revert_one(client: Any, arguments: argparse.Namespace) -> int:
    report = client.ask("revert")
    confirmed = report["state"] == messages.ROLLED_BACK
    text = f"{report['robot']} is on {report['running']}." if confirmed else "It has no bundle to go back to."
    print(json.dumps(report) if arguments.json else printable(text))
    return int(not confirmed)


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "start":
        _become(COORDINATOR, arguments, COORDINATOR_OPTIONS)
    if arguments.action == "agent":
        _become("fleet_agent", arguments, _AGENT_OPTIONS)
    # Imported here, so that --help works without ROS.
    from sim2real_ros.ros.node_client import NodeClient

    robot = getattr(arguments, "robot", None)
    where = (checked_namespace(robot), "fleet_agent") if robot else (arguments.namespace, COORDINATOR)
    with closing(NodeClient(where[0], arguments.timeout, where[1], ("status", "pause", "revert"))) as client:
        return _revert_one(client, arguments) if robot else _control(client, arguments)
