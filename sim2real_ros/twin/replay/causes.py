"""Finds the perturbations and the push that explain the motion in an incident's bag."""

import cmath
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.base_model import BaseModel
from sim2real_ros.twin.body_model import BodyModel
from sim2real_ros.twin.drive_logs import drive_of
from sim2real_ros.twin.fitting import Parameter, Values, refine, robust_cost, scan
from sim2real_ros.twin.identification import minimize_error, twin_values
from sim2real_ros.twin.recording import Recording

# Short, so that a push spoils few segments.
_HORIZON = 0.1
_BEFORE, _AFTER, _AFTER_A_REFUSAL = 3.5, 0.5, 2.0
# A cause must take away this much of the cost, and this share of it.
_LEAST_GAIN, _LEAST_SHARE = 8.0, 0.06
_FAMILIES = {
    "floor_friction": ("floor_friction",),
    "payload": ("payload", "payload_x", "payload_z"),
    "motor_strength": ("motor_strength",),
}
_MAX_CAUSES = 3


class EstimatedPush(NamedTuple):
    time: float
    seconds: float
    # In the world frame.
    force: complex


class Causes(NamedTuple):
    # Absolute values, for the perturbations that differ from the twin's.
    values: dict[str, float]
    push: EstimatedPush | None = None


def _fit_push(model: BodyModel, values: Values) -> dict[str, float]:
    costs = [robust_cost(each) for each in model.errors(values, model.segments)]
    worst = int(np.argmax(costs))
    near, began = model.segments[max(worst - 3, 0) : worst + 5], model.segments[worst].times[0]
    most = 60 * model.mass
    forces = [Parameter("push_x", -most, most), Parameter("push_y", -most, most)]
    timing = [Parameter("push_time", began - 0.4, began + 0.15), Parameter("push_seconds", 0.02, 0.6)]

    def residuals(tried: Values) -> Array:
        return np.concatenate(model.errors(tried, near), axis=None)

    start = {**values, "push_seconds": 0.1, "push_x": 0.0, "push_y": 0.0}
    guesses = (start | {"push_time": began + each} for each in np.arange(-0.12, 0.1, 0.03))
    fits = (refine(residuals, forces, each, 5) for each in guesses)
    best = min(fits, key=lambda each: robust_cost(residuals(each)))
    return refine(residuals, forces + timing, best)


def _attempts(model: BodyModel, values: Values, taken: list[str]) -> Iterator[tuple[str, dict[str, float]]]:
    known = {each.name: each for each in model.parameters}
    for family, names in _FAMILIES.items():
        if family not in taken:
            start = scan(model.residuals, known[names[0]], values, 16)
            parameters = [known[each] for each in (*names, "actuator_delay")]
            yield family, refine(model.residuals, parameters, start, 10)
    if "push" not in taken:
        yield "push", _fit_push(model, values)


def _body_causes(model: BodyModel, twin: Values, recording: Recording, strict: bool) -> Causes:
    known, taken = {each.name: each for each in model.parameters}, list[str]()
    values = minimize_error(model, [known["actuator_delay"]], twin)
    cost: Callable[[Values], float] = lambda tried: robust_cost(model.residuals(tried))  # noqa: E731
    for _ in range(_MAX_CAUSES):
        attempts = sorted(_attempts(model, values, taken), key=lambda each: cost(each[1]))
        shown = (
            (family, tried)
            for family, tried in attempts
            if not strict or family != "floor_friction" or model.shows_floor(tried, twin[family])
        )
        family, better = next(shown)
        if cost(values) - cost(better) < max(_LEAST_GAIN, _LEAST_SHARE * cost(values)):
            break
        taken, values = [*taken, family], better
    names = ["actuator_delay", *(name for family in taken for name in _FAMILIES.get(family, ()))]
    values, push = refine(model.residuals, [known[name] for name in names], values, 6), None
    if "push" in taken:
        headings = np.nan_to_num(recording.odom.values[:, 2])
        heading = float(np.interp(values["push_time"], recording.odom.times, headings))
        force = complex(values["push_x"], values["push_y"]) * cmath.rect(1.0, heading)
        push = EstimatedPush(values["push_time"], values["push_seconds"], force)
    return Causes({name: values[name] for name in names}, push)


def body_around(robot: Robot, recording: Recording, time: float, refused: bool) -> BodyModel:
    """A refusal comes early in a run, and the incumbent drives on undisturbed, so more after it is used."""
    span = time - _BEFORE, time + (_AFTER_A_REFUSAL if refused else _AFTER)
    return BodyModel(robot, [recording], _HORIZON, span=span)


def causes_in(robot: Robot, recording: Recording, body: BodyModel | None, strict: bool) -> Causes:
    """`strict` asks more evidence of a slippery floor, where no trigger's time will confirm it."""
    if body:
        return _body_causes(body, twin_values(robot, body), recording, strict)
    model = BaseModel(robot, [drive_of(recording, robot)])
    twin = twin_values(robot, model)
    values = minimize_error(model, model.parameters, twin)
    changed = [e.name for e in model.parameters if abs(values[e.name] - twin[e.name]) > e.matters / 2]
    return Causes({name: values[name] for name in changed})
