"""Isaac Lab: the IO descriptors of a manager-based task."""

from collections.abc import Sequence
from typing import Any

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.config import Config
from sim2real_ros.importing.draft import Draft, action_group, named, rate_of, term, which_action, which_term
from sim2real_ros.importing.manager_terms import history_of, manager_term
from sim2real_ros.importing.yaml_text import Commented, assumed, by_joint, question

_ACTIONS = {
    "joint_position_action": "position",
    "relative_joint_position_action": "position",
    "joint_velocity_action": "velocity",
    "joint_effort_action": "effort",
}


def recognises(config: Config) -> bool:
    return {"articulations", "observations", "actions"} <= config.tree.keys()


def _observation(spec: Config, driven: list[str]) -> Any:
    name, overloads = spec.text("name"), spec.section("overloads")
    scale = overloads.numbers("scale") if overloads.has("scale") else [1.0]
    clip = overloads.numbers("clip", 2) if overloads.has("clip") else []
    frames = int(overloads.positive("history_length")) if overloads.tree.get("history_length") else 1
    if spec.section("extras").has("modifiers"):
        return term(which_term(f"{name}, with its modifiers"))
    if name == "root_quat_w":
        entry = term("orientation", scale, clip, history=frames if frames > 1 else None)
        return entry | {
            "order": question("wxyz up to Isaac Lab 2; the descriptors do not say which release it was.")
        }
    if name == "generated_commands" and spec.numbers("shape") != [3]:
        return term(which_term(f"{name} of {spec.numbers('shape')[0]:g} values"))
    seen = spec.names("joint_names") if spec.has("joint_names") else driven
    options = {"joints": None if seen == driven else seen, "relative": False if name == "joint_pos" else None}
    entry = manager_term(name, scale, clip, frames, **options)
    return assumed(entry, "the command is a base velocity.") if name == "generated_commands" else entry


def _gain(gains: dict[str, float], joints: list[str], what: str) -> dict[str, float] | Commented:
    if all(gains.get(joint) for joint in joints):
        return gains
    return question(
        f"the {what} in the task's actuator config. The descriptors give 0 for an explicit actuator."
    )


def _action(spec: Config, driven: list[str], found: Draft) -> dict[str, Any]:
    name, joints = spec.text("name"), spec.names("joint_names")
    kind = _ACTIONS.get(name)
    offset = named(joints, spec.numbers("offset", len(joints)) if spec.has("offset") else [0.0] * len(joints))
    values: dict[str, Any] = {
        "scale": named(
            joints, spec.numbers("scale", len(joints)) if spec.has("scale") else [1.0] * len(joints)
        )
    }
    if name == "joint_position_action" and all(offset[joint] == found.pose[joint] for joint in joints):
        offset = {}
    elif kind == "position":
        values["relative_to"] = "current_pose" if name.startswith("relative") else "zero"
    values |= {"offset": offset} if any(offset.values()) else {}
    if kind in ("position", None):
        values["kp"] = _gain(found.kp, joints, "stiffness")
    else:
        found.wheels += joints
    if kind != "effort":
        values["kd"] = _gain(found.kd, joints, "damping")
    if spec.has("clip"):
        bounds = spec.numbers("clip", 2 * len(joints))
        values |= {"target_min": named(joints, bounds[::2]), "target_max": named(joints, bounds[1::2])}
        if name.startswith("relative"):
            values["target_min"] = values["target_max"] = question(
                "Isaac clips the step here: use action_min and action_max."
            )
    return action_group(kind or which_action(name), joints, driven, **values)


def draft(configs: Sequence[Config], body: Body) -> Draft:
    config = configs[0]
    articulations = config.section("articulations")
    robot = articulations.section(
        "robot" if articulations.has("robot") else next(iter(articulations.tree), "robot")
    )
    every = robot.names("joint_names")
    body.require(every, f"{config.source}: `joint_names`")
    pose, kp, kd = (
        named(every, robot.numbers(f"default_joint_{key}", len(every)))
        for key in ("pos", "stiffness", "damping")
    )
    found = Draft("Isaac Lab", {}, pose, kp, kd)
    driven = [joint for spec in config.items("actions") for joint in spec.names("joint_names")]
    if not driven or len(set(driven)) < len(driven) or not set(driven) <= set(every):
        raise config.refuse("actions", "should drive joints of the articulation, each at most once.")
    terms = [_observation(spec, driven) for spec in config.section("observations").items("policy")]
    history = history_of(terms)
    found.contract = {
        "rate": rate_of(config.section("scene").positive("dt")),
        "joints": driven,
        "default_pose": by_joint(driven, [pose[joint] for joint in driven]),
        "observations": terms,
        **history,
        "actions": [_action(spec, driven, found) for spec in config.items("actions")],
    }
    return found
