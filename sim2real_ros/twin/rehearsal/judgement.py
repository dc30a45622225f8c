"""Which runs a rehearsal makes, and what it concludes from them."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.metrics.records.rehearsal import (
    COMPLETED,
    DELAY,
    FELL,
    FLOOR_FRICTION,
    NO_SLIP,
    PASSED,
    PAYLOAD,
    REFUSED,
    ROLLED_BACK,
    UNDECIDED,
    Measurement,
    RehearsedRun,
)
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import STANDSTILL
from sim2real_ros.robot.description import Robot
from sim2real_ros.supervision.canary.turns import capped

RUNS = 6
# One run is no reason to refuse: a good policy also leaves a tight envelope now and then.
_FAILURES, _FALLS = 3, 2
_SEVERITY = {ROLLED_BACK: 1, FELL: 2}
# Where both leave the envelope or come near to that, the candidate must go this much farther.
_FARTHER = 1.2
# The fit cannot tell weak motors from a payload.
_STRENGTH = (0.92, 1.08)
_WALKING: Vector = (0.3, 0.0, 0.0)
_PROBES = ((0.3, 0.3, 0.3), (0.0, -0.3, -0.3))


def conditions_of(measured: Mapping[str, Measurement], twin: Robot, seed: int) -> Iterator[dict[str, float]]:
    """For each run. They are a Latin hypercube that reaches both ends of every interval."""
    strength = twin.settings.simulation.fitted.get("motor_strength", 1.0)
    ranges = {"motor_strength": (_STRENGTH[0] * strength, _STRENGTH[1] * strength)}
    for name, key in ((DELAY, "actuator_delay"), (PAYLOAD, "payload"), (FLOOR_FRICTION, "floor_friction")):
        if name in measured and measured[name].source != NO_SLIP:
            ranges[key] = measured[name].lower, measured[name].upper
    random = np.random.default_rng(seed)
    columns = {key: random.permutation(np.linspace(*ends, RUNS)).round(4) for key, ends in ranges.items()}
    return ({key: float(column[run]) for key, column in columns.items()} for run in range(RUNS))


def commands_of(present: Vector, fastest: Vector, twin: Robot) -> list[Vector]:
    """Taken in turn. Many a broken policy can stand, so a robot that stands is rehearsed walking."""
    moving = [each for each in (present, fastest) if math.hypot(*each) >= STANDSTILL]
    usual = twin.settings.simulation.command
    commands = moving or [usual if any(usual) else _WALKING] * 2 + [present]
    return _within_cap(commands, twin)


def probes_of(robot: Robot, candidate: Policy) -> list[Vector]:
    """A mistake on one axis of the command shows only when that axis is asked for, maybe much later."""
    stated = robot.settings.canary.probes
    follows = "operator" in candidate.sensors and not candidate.tracker
    return _within_cap(_PROBES if stated is None else stated, robot) if follows else []


def _within_cap(commands: Sequence[Vector], robot: Robot) -> list[Vector]:
    return [capped(each, 0.999 * (robot.settings.canary.speed_cap or 1e9)) for each in commands]


def _is_worse(run: RehearsedRun) -> bool:
    if run.incumbent is None:
        return False
    ours, theirs = (_SEVERITY.get(each.kind, 0) for each in (run.candidate, run.incumbent))
    if ours or theirs:
        return ours > theirs
    return run.candidate.nearness > max(_FARTHER * run.incumbent.nearness, 1.0)


def conclusion(runs: Sequence[RehearsedRun]) -> tuple[str, str] | None:
    """The outcome and its reason, or None while more runs are needed."""
    worse = [run.candidate for run in runs if _is_worse(run)]
    falls = sum(each.kind == FELL for each in worse)
    if len(worse) >= _FAILURES or falls >= _FALLS:
        worst = max(worse, key=lambda each: (_SEVERITY.get(each.kind, 0), each.nearness))
        count = f"{len(worse)} of {len(runs)} runs" + f", and fell in {falls}" * bool(falls)
        return REFUSED, f"it did worse than the incumbent in {count}; the worst began with {worst.cause}"
    if len(runs) < RUNS:
        return None
    completed = sum(run.candidate.kind == COMPLETED for run in runs)
    if completed > RUNS - _FAILURES:
        return PASSED, f"it completed the handover in {completed} of {RUNS} runs"
    return UNDECIDED, f"it completed {completed} of {RUNS} runs, but was not clearly worse than the incumbent"
