"""Finds which of several wirings of one policy is the right one, or that simulation cannot tell."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from sim2real_ros.evaluation.trial import prove
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim import engines

# A wiring that also passes loses only if its error is this many times the best one's, and this much more.
_CLEARLY_WORSE, _LEAST_LEAD = 2.0, 0.15

Wirings = Mapping[str, tuple[Robot, Policy]]


class Outcome(NamedTuple):
    # Best first. Simulation has decided if there is exactly one.
    winners: list[str]
    engine: str


def installed_engines() -> list[str]:
    """Fastest first. One must be installed."""
    return list(filter(engines.is_installed, dict.fromkeys([engines.FAST_ENGINE, engines.best_installed()])))


def heat(wirings: Wirings, engine: str, say: Callable[[str], None] = lambda _: None) -> Outcome:
    errors = {}
    for name, (robot, policy) in wirings.items():
        if (trial := prove(robot, policy, engine)).passed or trial.goes_straight:
            errors[name] = trial.steering_error
        say(f"  {name}: {f'passes. {trial.reasons[-1]}' if trial.passed else trial.reasons[0]}")
    best = min(errors.values(), default=0.0)
    near = [name for name, error in errors.items() if error <= max(best * _CLEARLY_WORSE, best + _LEAST_LEAD)]
    return Outcome(sorted(near, key=errors.__getitem__), engines.find(engine).title)


def contest(wirings: Wirings, say: Callable[[str], None]) -> Outcome:
    """In the fastest engine, and in the other if none passes there."""
    for engine in installed_engines():
        say(f"In {engines.find(engine).title}:")
        if (outcome := heat(wirings, engine, say)).winners:
            break
    return outcome
