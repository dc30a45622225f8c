"""sim2real check and sweep: quick looks at one policy."""

import argparse
from functools import partial
from pathlib import Path

from sim2real_ros.cli import options
from sim2real_ros.files.storage import write_json
from sim2real_ros.metrics.verdict import EXIT_STATUS, verdict_of
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.policy.network import LoadedNetwork
from sim2real_ros.report.terminal import print_verdict
from sim2real_ros.robot.description import load_robot
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import Request
from sim2real_ros.stages.workspace import RESULT
from sim2real_ros.workflows.check import apply_fix, check_simulation, check_timing
from sim2real_ros.workflows.sweep import sweep

_MOST_SLOTS = 60
_say = partial(print, flush=True)


def _add_pair(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    parser.add_argument("--policy", required=True, metavar="P", help="a contract, or a shipped name")


def add_check(parser: argparse.ArgumentParser) -> None:
    _add_pair(parser)
    parser.add_argument("--fix", action="store_true", help="write the correction that is found")


def _print_layout(network: LoadedNetwork) -> None:
    slots, inputs = network.observer.slots, sum(network.observer.widths.values())
    gives = f" and gives {network.output_width}" if network.output_width else ""
    print(f"\n{network.model_path.name if gives else 'The server'} takes {inputs} values{gives}:")
    for slot in slots[:_MOST_SLOTS]:
        span = f"{slot.input or ''}[{slot.start}:{slot.start + slot.width}]"
        age = f", {slot.age} tick{'s' * (slot.age > 1)} old" if slot.age else ""
        print(f"  {span:>12}  {slot.term}{age}")
    if len(slots) > _MOST_SLOTS:
        print(f"  and {len(slots) - _MOST_SLOTS} more in that pattern")


def run_check(arguments: argparse.Namespace) -> int:
    robot = load_robot(arguments.robot)
    policy = load_policy(arguments.policy, robot)
    pairs = len(policy.contract.references)
    matches = f"{pairs} reference pairs match" if pairs else "it has no reference pairs"
    print(f"{policy.name} loads for {robot.name}; {matches}.")
    for network in policy.networks:
        _print_layout(network)
    print(f"The outputs drive, in order: {', '.join(policy.actuator.names)}")
    print()
    timing = check_timing(robot, policy)
    checks, cause = check_simulation(robot, policy, _say)
    note = ""
    if cause and arguments.fix and (written := apply_fix(robot, policy, cause)):
        print(cause.text, written, sep="\n")
        robot = load_robot(arguments.robot)
        checks, cause = check_simulation(robot, policy := load_policy(arguments.policy, robot), _say)
    elif cause and (cause.remedy or cause.simulation):
        note = "To write that, run this again with --fix."
    elif cause and arguments.fix:
        note = "Nothing was changed."
    verdict, reasons = verdict_of([*checks, timing])
    if timing.text not in reasons:
        print(timing.text)
    print()
    print_verdict(verdict, policy.name, reasons, note)
    return EXIT_STATUS[verdict]


def add_sweep(parser: argparse.ArgumentParser) -> None:
    _add_pair(parser)
    add = parser.add_argument
    add("--scenario", metavar="S", help="default: the robot file's")
    add("--perturbations", type=Path, metavar="YAML", help="such as a HIL run's: the delay comes on top")
    options.add_whole(parser, "--seeds", 1, 1000, 3, "that must all pass (default: 3)")
    add("--out", type=Path, metavar="DIR", help="gets result.json")
    options.add_positive(parser, "--duration", "SECONDS", None, "default: the scenario's")
    options.add_positive(parser, "--up-to", "SECONDS", 0.3, "the longest delay to try (default: 0.3)")
    options.add_positive(parser, "--resolution", "SECONDS", 0.005, "default: 0.005")


def run_sweep(arguments: argparse.Namespace) -> int:
    names = ("robot", "policy", "scenario", "perturbations", "duration")
    plan = plan_for(Request(stage="sim", out=Path(), **{name: getattr(arguments, name) for name in names}))
    result = sweep(plan, arguments.seeds, arguments.up_to, arguments.resolution, _say)
    print(*result.reasons)
    if arguments.out:
        write_json(arguments.out / RESULT, result, indent=1)
    return EXIT_STATUS[result.verdict]
