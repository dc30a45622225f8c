"""Isaac Lab: the IO descriptors of a manager-based task."""

from typing import Any

from sim2real_ros.importing.draft import (
    Draft,
    action_group,
    other_gains,
    rate_of,
    term,
    which_action,
    which_term,
)
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.manager_terms import (
    common_options,
    history_of,
    manager_term,
    target_limits,
)
from sim2real_ros.importing.joint_orders import JointOrder
from sim2real_ros.importing.sources import Sources
from sim2real_ros.importing.yaml_text import Commented, Tree, assumed, by_joint, question

_ACTIONS = {
    "joint_position_action": "position",
    "relative_joint_position_action": "position",
    "joint_velocity_action": "velocity",
    "joint_effort_action": "effort",
}
_COMMANDS = ("generated_commands", "locomotion_command")


def recognises(config: Config) -> bool:
    return {"articulations", "observations", "actions"} <= config.tree.keys()


def _robot(config: Config) -> Config:
    robots = config.section("articulations")
    return robots.section("robot" if robots.has("robot") else next(iter(robots.tree), "robot"))


def named_order(sources: Sources) -> JointOrder | None:
    if (config := next(filter(recognises, sources.configs), None)) is None:
        return None
    sources.body.require(joints := _robot(config).names("joint_names"), f"{config.source}: `joint_names`")
    return JointOrder(joints, "the order that the IO descriptors name")


def _observation(spec: Config, driven: list[str]) -> Any:
    name, overloads = spec.text("name"), spec.section("overloads")
    if spec.section("extras").has("modifiers"):
        return term(which_term(f"{name}, with its modifiers"))
    if name == "root_quat_w":
        scale, clip, history = common_options(overloads)
        order = question("wxyz up to Isaac Lab 2; the descriptors do not say which release it was.")
        return term("orientation", scale, clip, history=history) | {"order": order}
    if name in _COMMANDS and spec.numbers("shape") != [3]:
        return term(which_term(f"{name} of {spec.numbers('shape')[0]:g} values"))
    if name == "height_scan":
        return term("height_scan", grid=question("the scanner's grid, or add env.yaml with --config."))
    seen = spec.names("joint_names") if spec.has("joint_names") else driven
    options = {"joints": None if seen == driven else seen, "relative": False if name == "joint_pos" else None}
    entry = manager_term(name, overloads, **options)
    return assumed(entry, "the command is a base velocity.") if name in _COMMANDS else entry


def _gain(gains: dict[str, float], joints: list[str], what: str) -> dict[str, float] | Commented:
    if all(gains.get(joint) for joint in joints):
        return gains
    return question(f"the {what}, or add env.yaml with --config. An explicit actuator is exported as 0.")


def _action(spec: Config, driven: list[str], found: Draft) -> Tree:
    name, joints = spec.text("name"), spec.names("joint_names")
    kind = _ACTIONS.get(name)
    offset = spec.by_name("offset", joints, default=0)
    values: Tree = {"scale": spec.by_name("scale", joints, default=1)}
    if name == "joint_position_action" and all(offset[joint] == found.pose[joint] for joint in joints):
        offset = {}
    elif kind == "position":
        values["relative_to"] = "current_pose" if name.startswith("relative") else "zero"
    values |= {"offset": offset} if any(offset.values()) else {}
    if kind is None or kind == "position":
        values["kp"] = _gain(found.kp, joints, "stiffness")
    else:
        found.wheels += joints
        values |= other_gains(kind, joints, found)
    if kind != "effort":
        values["kd"] = _gain(found.kd, joints, "damping")
    limits = target_limits(spec, joints)
    if name.startswith("relative"):
        limits = dict.fromkeys(limits, question("Isaac clips the step here: use action_min and action_max."))
    return action_group(kind or which_action(name), joints, driven, **values, **limits)


def draft(sources: Sources, _: list[str]) -> Draft:
    config, robot = sources.configs[0], _robot(sources.configs[0])
    every = robot.names("joint_names")
    sources.body.require(every, f"{config.source}: `joint_names`")
    pose, kp, kd = (robot.by_name(f"default_joint_{key}", every) for key in ("pos", "stiffness", "damping"))
    found = Draft("Isaac Lab", {}, pose, kp, kd)
    found.armature = robot.by_name("default_joint_armature", every, default=0)
    driven = [joint for spec in config.items("actions") for joint in spec.names("joint_names")]
    if not driven or len(set(driven)) < len(driven) or not set(driven) <= set(every):
        raise config.refuse("actions", "should drive joints of the articulation, each at most once.")
    specs = config.section("observations").items("policy")
    terms = [_observation(spec, driven) for spec in specs]
    by_frame = not any(spec.section("overloads").flag("flatten_history_dim", True) for spec in specs)
    found.contract = {
        "rate": rate_of(config.section("scene").positive("dt")),
        "joints": driven,
        "default_pose": by_joint(driven, [pose[joint] for joint in driven]),
        "observations": terms,
        **history_of(terms, by_frame),
        "actions": [_action(spec, driven, found) for spec in config.items("actions")],
    }
    return found
