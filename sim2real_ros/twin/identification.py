"""Which model fits which logs, and the fit itself."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.incidents.archive import incident_folders
from sim2real_ros.robot.description import Robot, with_overlay
from sim2real_ros.sim.model.loads import own_lag
from sim2real_ros.sim.scenario.perturbations import USUAL
from sim2real_ros.twin import fitting, tables
from sim2real_ros.twin.base_model import BaseModel
from sim2real_ros.twin.body_model import BodyModel, sliding_exactly
from sim2real_ros.twin.drive_logs import drive_in, drive_of
from sim2real_ros.twin.fitting import COARSE, FINE, MEDIUM, Estimate, Model, Parameter, Values, refine, scan
from sim2real_ros.twin.model_error import contact_error
from sim2real_ros.twin.recording import read_recording
from sim2real_ros.twin.servo_model import ServoModel

GENERATIONS = 150
_BODY_PARAMETERS = ("actuator_delay", "mass_scale", "floor_friction", "joint_drag", "joint_friction")
_SCANNED = ("actuator_delay", "floor_friction")
_NOT_LOGS = ("source", "license", "readme")


class Fit(NamedTuple):
    # Every parameter of the model: as the twin has it, and as fitted.
    before: dict[str, float]
    after: dict[str, float]
    estimates: dict[str, Estimate]


def logs_in(places: Sequence[Path]) -> list[Path]:
    """A folder may be a bag, or hold tables or incidents."""
    found = []
    for place in places:
        inside = sorted(place.iterdir()) if place.is_dir() else []
        is_bag = any(".db3" in each.suffixes or ".mcap" in each.suffixes for each in inside)
        logs = [e for e in inside if e.suffix.lower() in tables.SUFFIXES and e.stem.lower() not in _NOT_LOGS]
        found += [place] if is_bag or not inside else list(incident_folders(place)) or logs or [place]
    return list(dict.fromkeys(each.resolve() for each in found))


def model_for(robot: Robot, paths: Sequence[Path], namespace: str = "") -> tuple[Model, list[str]]:
    """Returns the model, and the warnings about its logs."""
    tabular = [path for path in paths if path.suffix.lower() in tables.SUFFIXES]
    recordings = [read_recording(path, robot, namespace) for path in paths if path not in tabular]
    if not robot.kind.commanded_joints:
        logs = [
            *(drive_in(path, robot, namespace) for path in tabular),
            *(drive_of(each, robot) for each in recordings),
        ]
        return BaseModel(robot, logs), [f"{each.name}: {text}" for each in logs for text in each.warnings]
    if tabular and recordings:
        raise InputError(f"{tabular[0]} is a table and {recordings[0].name} a bag. Fit one kind at a time.")
    if tabular:
        return (servo := ServoModel(robot, tabular, namespace)), servo.warnings
    body = BodyModel(robot, recordings)
    return body, [f"{each.name}: {text}" for each in recordings for text in each.warnings]


def twin_values(robot: Robot, model: Model) -> dict[str, float]:
    fitted = with_overlay(robot).settings.simulation.fitted
    usual = {each.name: getattr(USUAL, each.name) for each in model.parameters}
    usual |= {"drive_lag": own_lag(robot)} if "drive_lag" in usual else {}
    return {name: fitted.get(name, 1.0 if value is None else value) for name, value in usual.items()}


def chosen(model: Model, names: Sequence[str]) -> list[Parameter]:
    known = {each.name: each for each in model.parameters}
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"--fit has `{unknown[0]}`, which this model lacks. {suggest(unknown[0], known)}")
    if not names and isinstance(model, BodyModel):
        gains = ("joint_damping",) if model.lacks_scale else ("joint_stiffness", "joint_damping")
        names = (*_BODY_PARAMETERS, *gains * model.has_stiffness)
        # An arm stands on no floor, and carries its tool.
        names = ["payload" if model.is_an_arm and each == "floor_friction" else each for each in names]
    return [known[name] for name in dict.fromkeys(names or known)]


def _free(parameters: Sequence[Parameter], start: Values, values: Values) -> list[Parameter]:
    """Leaves out the friction of a floor that never slips, because any large value fits."""
    return [e for e in parameters if e.name != "floor_friction" or values[e.name] != start[e.name]]


def _coarse_fit(model: Model, parameters: Sequence[Parameter], start: Values) -> dict[str, float]:
    values = dict(start)
    for probe in (COARSE, MEDIUM):
        for each in parameters:
            values = scan(model.residuals, each, values) if each.name in _SCANNED else values
        values = refine(model.residuals, _free(parameters, start, values), values, probe=probe)
    return values


def minimize_error(model: Model, parameters: Sequence[Parameter], start: Values) -> dict[str, float]:
    values = _coarse_fit(model, parameters, start)
    return refine(model.residuals, _free(parameters, start, values), values, probe=FINE)


def _fit_body(model: BodyModel, parameters: Sequence[Parameter], twin: Values) -> dict[str, float]:
    """It begins on shorter segments, which have fewer false minima."""
    short, start = model.shortened(), sliding_exactly(twin)
    values = _coarse_fit(short, parameters, start)
    if not (slips := short.shows_floor(values, start["floor_friction"])):
        values["floor_friction"] = start["floor_friction"]
    for probe in (MEDIUM, FINE):
        values = refine(model.residuals, _free(parameters, start, values), values, probe=probe)
    return values if slips else values | {"floor_friction": twin["floor_friction"]}


def intervals(
    robot: Robot, model: Model, parameters: Sequence[Parameter], before: Values, after: Values
) -> dict[str, Estimate]:
    free = _free(parameters, before, after)
    found = {e.name: Estimate(after[e.name], e.lowest, e.highest, False, None) for e in parameters}
    error = contact_error(robot, free) if isinstance(model, BodyModel) else ()
    return found | (fitting.estimates(model, free, after, error) if free else {})


def fit(
    robot: Robot, model: Model, names: Sequence[str] = (), generations: int = GENERATIONS, seed: int = 0
) -> Fit:
    parameters, before = chosen(model, names), twin_values(robot, model)
    if isinstance(model, ServoModel):
        after = model.search(parameters, before, generations, seed)
    elif isinstance(model, BodyModel):
        after = _fit_body(model, parameters, before)
    else:
        after = minimize_error(model, parameters, before)
    found = intervals(robot, model, parameters, before, after)
    if isinstance(model, ServoModel) and (stiffness := found.get("joint_stiffness")) and model.span:
        limits = map(model.implied_torque_limit, stiffness[:3])
        found["torque_limit"], before["torque_limit"] = Estimate(*limits, *stiffness[3:]), 1.0  # type: ignore[call-arg]
    return Fit(before, after, found)
