"""Runs a policy's estimator on a recording, and compares its estimates with the twin."""

from pathlib import Path

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.playback import APPLIED, COMMAND, Playback
from sim2real_ros.incidents.survey import SENSORS
from sim2real_ros.loop.sensors import SensorHub, may_be_silent
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import with_gains_of
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.scenario.perturbations import USUAL, on_twin
from sim2real_ros.twin.records import Drift

# The estimator's average needs a while to forget its start. After that, each window's median counts.
_SETTLING, _WINDOW = 2.0, 2.0
# In multiples of the error that 90% of the estimates stay within.
_TOLERANCE = 2.0
_MAX_TICKS = 500_000


def estimates_in(path: Path, robot: Robot, policy: Policy, namespace: str) -> Array:
    """A row for each tick. The estimator is told the commands that were recorded."""
    if policy.estimator is None:
        raise InputError(f"{policy.path} has no `estimator`. Add one: sim2real train --learn estimator.")
    examined = Playback(Bag(path), robot, SENSORS, namespace).examine()
    robot = examined.robot
    now, observer, rows = 0, policy.estimator.observer, list[Array]()
    hub = SensorHub(robot, observer.sensors | {robot.pace}, observer.joints, clock=lambda: now)
    playback = Playback(Bag(path), robot, {*hub.sensors, COMMAND, APPLIED}, namespace)
    ticker, given = Ticker(hub, robot.pace, policy.period), APPLIED if APPLIED in playback.topics else COMMAND
    playback.require(given, *(each for each in hub.sensors if not may_be_silent(each)))
    policy.reset()
    for role, time, heard in playback:
        value = examined.believed(time, heard)
        if ticker.due(time + policy.period * (role == given)) is not None and not hub.stale(now):
            policy.estimate(hub.current(now))
            rows.append(policy.memory.estimates)
        now = time
        if role in hub.sensors:
            ticker.add(role, value, now)
        elif role == given and value[1] is not None:
            command = with_gains_of(hub.turns.near(value[1]), policy.actuator.template)
            policy.memory.last_action = policy.actuator.action_for(command, hub.state)
        if len(rows) >= _MAX_TICKS:
            break
    return np.reshape(rows, (len(rows), len(policy.estimated)))


def estimated_drift(path: Path, robot: Robot, policy: Policy, namespace: str) -> list[Drift]:
    rows, rate = estimates_in(path, robot, policy, namespace), policy.contract.rate
    assert policy.contract.estimator
    twin, width, findings = on_twin(USUAL, robot), max(round(_WINDOW * rate), 1), []
    starts = range(round(_SETTLING * rate), len(rows) - width + 1, max(width // 2, 1))
    for column, estimate in zip(rows.T, policy.contract.estimator.estimates, strict=True):
        if not hasattr(twin, estimate.name):
            continue
        expected = 1.0 if (value := getattr(twin, estimate.name)) is None else value
        medians = ((start / rate, float(np.median(column[start : start + width]))) for start in starts)
        apart = [each for each in medians if abs(each[1] - expected) > _TOLERANCE * estimate.error]
        # One window may be a stumble.
        if len(apart) > 1:
            since, value = apart[0][0], float(np.median([each for _, each in apart]))
            found = f"{estimate.name} is estimated at {value:.3g} ± {estimate.error:.2g}"
            text = f"From {since:.0f} s into {path.name}, {found}, and the twin has {expected:.3g}."
            findings.append(Drift("estimate", estimate.name, text, time=since, value=value))
    return findings
