"""Turns margins, which come on top of a scenario and a twin, into absolute operating limits."""

from collections.abc import Iterable

from sim2real_ros.evaluation.result import MarginRecord
from sim2real_ros.files.schema import MOST_DELAY
from sim2real_ros.policy.operating_limits import tightest
from sim2real_ros.policy.settings import OperatingLimits
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.model.loads import mass_of
from sim2real_ros.sim.scenario.perturbations import USUAL, Measured, changed, limits_of, on_twin
from sim2real_ros.sim.scenario.scenario_file import ScenarioFile

# For each operating limit, the perturbation whose margin gives it.
PERTURBATION_OF = {"delay": "actuator_delay", "payload": "payload", "floor_friction": "floor_friction"}


def _least(scenario: ScenarioFile, name: str) -> float | None:
    """The least that an episode can draw. No more than that is known to have been tolerated."""
    spread = getattr(scenario.perturbations, name)
    if isinstance(spread, Measured):
        return min(spread.samples) if spread.samples else limits_of(name)[0]
    return min(spread) if isinstance(spread, list) else spread


def _limit(name: str, margin: float, scenario: ScenarioFile, robot: Robot) -> OperatingLimits:
    beside = {each: _least(scenario, each) for each in ("link_delay", "mass_scale")}
    whole = on_twin(changed(USUAL, beside | {name: margin}), robot)
    if name == "actuator_delay":
        return OperatingLimits(
            delay=min(round(whole.actuator_delay + 2 * (whole.link_delay or 0.0), 6), MOST_DELAY)
        )
    if name == "payload":
        heavier = (whole.mass_scale - 1) * mass_of(robot)
        return OperatingLimits(payload=round(max(whole.payload + heavier, 0.0), 6))
    return OperatingLimits(floor_friction=whole.floor_friction)


def limits_from(margins: Iterable[MarginRecord], scenario: ScenarioFile, robot: Robot) -> OperatingLimits:
    """The candidate's. `scenario` is the one in which the margins were measured."""
    return tightest(
        *(
            _limit(each.perturbation, each.candidate, scenario, robot)
            for each in margins
            if each.perturbation in PERTURBATION_OF.values() and each.candidate is not None
        )
    )
