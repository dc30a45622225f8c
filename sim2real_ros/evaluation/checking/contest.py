"""Finds which of several wirings of one policy is the right one, or that simulation cannot tell."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from sim2real_ros.evaluation.trial import steer, try_out
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim import engines

# A wiring that also passes loses only if its error is this many times the best one's, and this much more.
_CLEARLY_WORSE, _LEAST_LEAD = 2.0, 0.15


class Outcome(NamedTuple):
    # Best first. Simulation has decided if there is exactly one.
    winners: list[str]
    engine: str
    # A sentence about each wiring.
    findings: dict[str, str]


def _round(wirings: Mapping[str, tuple[Robot, Policy]], engine: str, say: Callable[[str], None]) -> Outcome:
    errors, findings = {}, {}
    for name, (robot, policy) in wirings.items():
        trial = try_out(robot, policy, engine=engine)
        steering = steer(robot, policy, engine) if trial.passed else None
        if not trial.passed:
            findings[name] = trial.reasons[0]
        elif steering and steering.wrong_way:
            findings[name] = steering.text
        else:
            errors[name] = steering.error if steering else math.inf
            findings[name] = f"It passes. {steering.text if steering else ''}".strip()
        say(f"  {name}: {findings[name]}")
    best = min(errors.values(), default=0.0)
    near = [name for name, error in errors.items() if error <= max(best * _CLEARLY_WORSE, best + _LEAST_LEAD)]
    return Outcome(sorted(near, key=errors.__getitem__), engines.find(engine).title, findings)


def contest(wirings: Mapping[str, tuple[Robot, Policy]], say: Callable[[str], None]) -> Outcome:
    """In the fastest engine, and in the other if none passes there. One must be installed."""
    order = [engines.FAST_ENGINE, engines.best_installed()]
    for engine in filter(engines.is_installed, dict.fromkeys(order)):
        say(f"In {engines.find(engine).title}:")
        if (outcome := _round(wirings, engine, say)).winners:
            break
    return outcome
