"""Times a policy, simulates it briefly, and looks for the mistake if the robot falls."""

import itertools
import time
from collections.abc import Callable

import numpy as np

from sim2real_ros.evaluation.checking.diagnosis import lost_state, try_remedies, unproven_conventions
from sim2real_ros.evaluation.trial import SECONDS, try_out, why_not_simulate
from sim2real_ros.metrics.timing.histogram import Histogram
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS, Check
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND

_TIMED_RUNS, _TIMED_SECONDS = 500, 2


def check_timing(robot: Robot, policy: Policy) -> Check:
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
    share = f"{median / policy.period:.1%} of the {policy.period / SECOND * 1e3:g} ms period"
    text = f"Inference takes {median / 1e6:.3f} ms here (p99 {slow / 1e6:.3f} ms), {share}."
    deadline = robot.deadline(policy.period)
    return Check("timing", FAIL if median > deadline else INCONCLUSIVE if slow > deadline else PASS, text)


def _search(robot: Robot, policy: Policy, say: Callable[[str], None]) -> str:
    say("Trying the usual mistakes:")
    for remedy, trial in try_remedies(robot, policy):
        if trial.passed:
            fix = f"The robot stands with this in {policy.path.name}: {remedy.change}"
            return f"Found it: {remedy.mistake}. {fix}"
        say(f"  not that {remedy.mistake}")
    return lost_state(policy) or (
        "No single usual mistake explains it. Compare the terms, scales and gains with the training's, and "
        "read the assumptions under `simulation`."
    )


def check_simulation(robot: Robot, policy: Policy, say: Callable[[str], None]) -> list[Check]:
    if why_not := why_not_simulate(robot, policy):
        return [Check("simulation", INCONCLUSIVE, f"Nothing was simulated: {why_not}")]
    say(f"\nSimulating {SECONDS:g} s facing forwards, and as long facing backwards.")
    trial = try_out(robot, policy)
    checks = [Check("simulation", trial.verdict, reason) for reason in trial.reasons]
    if trial.passed:
        doubts = [*unproven_conventions(robot, policy), *filter(None, [lost_state(policy)])]
        return checks + [Check("conventions", INCONCLUSIVE, doubt) for doubt in doubts]
    return [*checks, Check("cause", trial.verdict, _search(robot, policy, say))]
