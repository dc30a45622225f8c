"""sim2real check"""

import argparse
import itertools
import time

import numpy as np

from sim2real_ros.evaluation.diagnosis import lost_state, try_remedies, unproven_conventions
from sim2real_ros.evaluation.trial import SECONDS, try_out
from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.timing.histogram import Histogram
from sim2real_ros.metrics.verdict import EXIT_STATUS, FAIL, INCONCLUSIVE, PASS, Check, verdict_of
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.policy.network import LoadedNetwork
from sim2real_ros.report.terminal import print_verdict
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.engines import best_installed
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from sim2real_ros.sim.sensors.available import simulated_sensors

_MOST_SLOTS = 60
_TIMED_RUNS, _TIMED_SECONDS = 500, 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--robot", required=True, metavar="R", help="a robot file, or a shipped name")
    parser.add_argument("--policy", required=True, metavar="P", help="a contract, or a shipped name")


def _print_layout(network: LoadedNetwork) -> None:
    observer = network.observer
    print(
        f"\n{network.model_path.name} takes {sum(observer.widths.values())} values and gives "
        f"{network.output_width}:"
    )
    for slot in observer.slots[:_MOST_SLOTS]:
        span = f"{slot.input or ''}[{slot.start}:{slot.start + slot.width}]"
        print(f"  {span:>12}  {slot.term}{f', {slot.age} ticks old' if slot.age else ''}")
    if len(observer.slots) > _MOST_SLOTS:
        print(f"  and {len(observer.slots) - _MOST_SLOTS} more in that pattern")


def _timing(robot: Robot, policy: Policy) -> Check:
    feeds = [
        [np.zeros(width, np.float32) for width in each.observer.widths.values()] for each in policy.networks
    ]
    durations, until = Histogram(), time.monotonic() + _TIMED_SECONDS
    for _ in itertools.takewhile(lambda count: count < 10 or time.monotonic() < until, range(_TIMED_RUNS)):
        began = time.perf_counter_ns()
        for network, feed in zip(policy.networks, feeds, strict=True):
            network.model.run(feed)
        durations.add(time.perf_counter_ns() - began)
    median, slow = durations.quantile(0.5), durations.quantile(0.99)
    text = (
        f"Inference takes {median / 1e6:.3f} ms here (p99 {slow / 1e6:.3f} ms), "
        f"{median / policy.period:.1%} of the "
        f"{policy.period / SECOND * 1e3:g} ms period."
    )
    deadline = robot.deadline(policy.period)
    return Check("timing", FAIL if median > deadline else INCONCLUSIVE if slow > deadline else PASS, text)


def _why_not_simulate(robot: Robot, policy: Policy) -> str | None:
    if robot.settings.model is None:
        return f"{robot.path.name} names no `model`."
    if missing := sorted(policy.sensors - set(simulated_sensors(robot, scenario_for(robot)))):
        return f"the simulated plant has no {', '.join(missing)}."
    try:
        best_installed()
    except InputError:
        return "neither Gazebo nor MuJoCo is installed here."
    return None


def _search(robot: Robot, policy: Policy) -> str:
    print("Trying the usual mistakes:")
    for remedy, trial in try_remedies(robot, policy):
        if trial.passed:
            return (
                f"Found it: {remedy.mistake}. The robot stands with this in {policy.path.name}: "
                f"{remedy.change}"
            )
        print(f"  not that {remedy.mistake}", flush=True)
    return lost_state(policy) or (
        "No single usual mistake explains it. Compare the terms, scales and gains with the training's, and "
        "read the assumptions under `simulation`."
    )


def _simulation(robot: Robot, policy: Policy) -> list[Check]:
    if why_not := _why_not_simulate(robot, policy):
        return [Check("simulation", INCONCLUSIVE, f"Nothing was simulated: {why_not}")]
    print(f"\nSimulating {SECONDS:g} s, facing forwards and then backwards.", flush=True)
    trial = try_out(robot, policy)
    checks = [Check("simulation", trial.verdict, reason) for reason in trial.reasons]
    if trial.passed:
        doubts = [*unproven_conventions(robot, policy), *filter(None, [lost_state(policy)])]
        return checks + [Check("conventions", INCONCLUSIVE, doubt) for doubt in doubts]
    return [*checks, Check("cause", trial.verdict, _search(robot, policy))]


def run(arguments: argparse.Namespace) -> int:
    robot = load_robot(arguments.robot)
    policy = load_policy(arguments.policy, robot)
    pairs = len(policy.contract.references)
    print(
        f"{policy.name} fits {robot.name}; "
        f"{f'{pairs} reference pairs match' if pairs else 'it has no reference pairs'}."
    )
    for network in policy.networks:
        _print_layout(network)
    print(f"The outputs drive, in order: {', '.join(policy.actuator.names)}")
    timing = _timing(robot, policy)
    print(f"\n{timing.text}")
    verdict, reasons = verdict_of([*_simulation(robot, policy), timing])
    print()
    print_verdict(verdict, policy.name, reasons)
    return EXIT_STATUS[verdict]
