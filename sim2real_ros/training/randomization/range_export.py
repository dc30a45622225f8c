"""Randomization ranges as event terms for Isaac Lab and mjlab."""

import math
from collections.abc import Callable, Iterator

from sim2real_ros.model.frames import root_link
from sim2real_ros.model.model_file import body_of, model_of
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.model.loads import mass_of
from sim2real_ros.sim.scenario.perturbations import USUAL, Spread, changed, on_twin, unusual
from sim2real_ros.sim.scenario.script import RANDOM_PUSH_SECONDS
from sim2real_ros.training.randomization.space import ends_of

TRAINERS = ("isaac_lab", "mjlab")
Range = tuple[float, float]
# A name, a function, and its parameters as source text.
Event = tuple[str, str, dict[str, str]]
_ISAAC_LAB = """\
# For Isaac Lab 2. Add these terms to your `EventCfg`.
import isaaclab.envs.mdp as mdp
from isaaclab.managers import EventTermCfg, SceneEntityCfg
from isaaclab.utils import configclass


@configclass
class MeasuredEventCfg:
    \"\"\"From sim2real_ros.\"\"\"
"""
_MJLAB = """\
# For mjlab 1. Add these to your task's events: cfg.events.update(measured_events)
from mjlab.envs import mdp
from mjlab.envs.mdp import dr
from mjlab.managers.event_manager import EventTermCfg
from mjlab.managers.scene_entity_config import SceneEntityCfg

measured_events = {"""
_DELAY = """

def delay_arguments(physics_step):
    \"\"\"For {0}, which counts in physics steps.\"\"\"
    lowest, highest = {3}
    return {{"{1}": round(lowest / physics_step), "{2}": round(highest / physics_step)}}"""


def whole_ranges(robot: Robot, spreads: dict[str, Spread]) -> dict[str, Range]:
    """The ranges with the overlay included, because other trainers do not know the overlay."""
    ends = {name: ends_of(name, each) for name, each in spreads.items()}
    low, high = (on_twin(changed(USUAL, {n: e[side] for n, e in ends.items()}), robot) for side in (0, 1))
    names = unusual(low) | unusual(high)
    return {name: (getattr(low, name), getattr(high, name)) for name in names}


def _text(span: Range) -> str:
    return f"({float(f'{span[0]:.4g}')!r}, {float(f'{span[1]:.4g}')!r})"


def _on(**names: str) -> str:
    chosen = "".join(f", {key}=({value!r},)" for key, value in names.items())
    return f'SceneEntityCfg("robot"{chosen})'


def _gains(ranges: dict[str, Range]) -> tuple[str, str] | None:
    keys = ("joint_stiffness", "joint_damping")
    if not any(key in ranges for key in keys):
        return None
    return _text(ranges.pop(keys[0], (1, 1))), _text(ranges.pop(keys[1], (1, 1)))


def _isaac_lab(ranges: dict[str, Range], base: str) -> Iterator[Event]:
    if span := ranges.pop("floor_friction", None):
        frictions = {"static_friction_range": _text(span), "dynamic_friction_range": _text(span)}
        rest = {"restitution_range": "(0.0, 0.0)", "num_buckets": "64", "make_consistent": "True"}
        yield "floor_friction", "mdp.randomize_rigid_body_material", {"asset_cfg": _on()} | frictions | rest
    for name, bodies, operation in (("mass_scale", ".*", "scale"), ("payload", base, "add")):
        if span := ranges.pop(name, None):
            keys = {"asset_cfg": _on(body_names=bodies), "mass_distribution_params": _text(span)}
            yield name, "mdp.randomize_rigid_body_mass", keys | {"operation": repr(operation)}
    if gains := _gains(ranges):
        keys = {"stiffness_distribution_params": gains[0], "damping_distribution_params": gains[1]}
        yield "gains", "mdp.randomize_actuator_gains", {"asset_cfg": _on(), "operation": "'scale'"} | keys
    if span := ranges.pop("armature", None):
        keys = {"asset_cfg": _on(), "armature_distribution_params": _text(span), "operation": "'add'"}
        yield "armature", "mdp.randomize_joint_parameters", keys


def _mjlab(ranges: dict[str, Range], base: str) -> Iterator[Event]:
    if span := ranges.pop("mass_scale", None):
        # It scales mass and inertia by exp(2 alpha).
        alphas = _text((math.log(span[0]) / 2, math.log(span[1]) / 2))
        yield "mass_scale", "dr.pseudo_inertia", {"asset_cfg": _on(body_names=".*"), "alpha_range": alphas}
    for name, function, chosen, operation in (
        ("floor_friction", "geom_friction", _on(geom_names=".*"), "abs"),
        ("payload", "body_mass", _on(body_names=base), "add"),
        ("joint_drag", "joint_damping", _on(joint_names=".*"), "add"),
        ("joint_friction", "joint_friction", _on(joint_names=".*"), "add"),
        ("armature", "joint_armature", _on(joint_names=".*"), "add"),
    ):
        if span := ranges.pop(name, None):
            keys = {"asset_cfg": chosen, "ranges": _text(span), "operation": repr(operation)}
            yield name, f"dr.{function}", keys | ({"shared_random": "True"} if operation == "abs" else {})
    if gains := _gains(ranges):
        yield "gains", "dr.pd_gains", {"asset_cfg": _on(), "kp_range": gains[0], "kd_range": gains[1]}
    if span := ranges.pop("torque_limit", None):
        yield "torque_limit", "dr.effort_limits", {"asset_cfg": _on(), "effort_limit_range": _text(span)}
    if span := ranges.pop("joint_bias", None):
        yield "joint_bias", "dr.encoder_bias", {"asset_cfg": _on(), "bias_range": _text((-span[1], span[1]))}


def _term(function: str, parameters: dict[str, str], timing: str = 'mode="startup"') -> str:
    lines = "".join(f'            "{key}": {value},\n' for key, value in parameters.items())
    arguments = f"        func={function},\n        {timing},\n        params={{\n{lines}        }},\n"
    return f"EventTermCfg(\n{arguments}    )"


def _terms(robot: Robot, ranges: dict[str, Range], events: Callable[..., Iterator[Event]]) -> dict[str, str]:
    base = robot.settings.base_link or root_link(body_of(model_of(robot))).get("name", "")
    terms = {name: _term(function, keys) for name, function, keys in events(ranges, base)}
    if force := ranges.pop("push_force", None):
        speed = force[1] * RANDOM_PUSH_SECONDS / mass_of(robot)
        often, seldom = ranges.pop("push_interval", (USUAL.push_interval,) * 2)
        timing = f'mode="interval",\n        interval_range_s={_text((often / 2, 1.5 * seldom))}'
        velocities = f'{{"x": {_text((-speed, speed))}, "y": {_text((-speed, speed))}}}'
        terms["push"] = _term("mdp.push_by_setting_velocity", {"velocity_range": velocities}, timing)
    return terms


def ranges_text(robot: Robot, spreads: dict[str, Spread], trainer: str) -> str:
    ranges = whole_ranges(robot, spreads)
    if trainer == "isaac_lab":
        lines = [_ISAAC_LAB, *(f"    {n} = {each}" for n, each in _terms(robot, ranges, _isaac_lab).items())]
        delay = "DelayedPDActuatorCfg", "min_delay", "max_delay"
    else:
        lines = [_MJLAB, *(f'    "{n}": {each},' for n, each in _terms(robot, ranges, _mjlab).items()), "}"]
        delay = "an actuator's config", "delay_min_lag", "delay_max_lag"
    if span := ranges.pop("actuator_delay", None):
        lines.append(_DELAY.format(*delay, _text(span)))
    if ranges:
        lines.append("\n\n# No stock term means the same as these:")
        lines += [f"#   {name}: {_text(each)}" for name, each in ranges.items()]
    return "\n".join([*lines, ""])
