"""The action terms of a task."""

import math
from typing import Any

from sim2real_ros.importing.draft import Draft, action_group, which_action
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.env.task import Task, python_name
from sim2real_ros.importing.yaml_text import Commented, Tree, assumed, question

_ABSOLUTE, _RELATIVE, _TO_LIMITS = (
    "JointPositionAction",
    "RelativeJointPositionAction",
    "JointPositionToLimitsAction",
)
_KINDS = {
    _ABSOLUTE: "position",
    _RELATIVE: "position",
    _TO_LIMITS: "position",
    "JointVelocityAction": "velocity",
    "JointEffortAction": "effort",
}
# What a stock term has. Any other key may change what the term does, such as a filter's.
_STOCK_KEYS = {"class_type", "asset_name", "entity_name", "debug_vis", "clip", "transmission_type"}
_STOCK_KEYS |= {"joint_names", "actuator_names", "scale", "offset", "preserve_order", "use_default_offset"}


def joints_of(task: Task, spec: Config) -> list[str]:
    if not task.is_robot(spec, "asset_name", "entity_name"):
        return []
    if spec.has("actuator_names"):
        # mjlab takes joints in the model's order, whatever `preserve_order` says.
        names = task.joints.matching(spec, "actuator_names", task.actuated())
        return [name for name in task.joints.order if name in names]
    return task.joints.matching(spec, "joint_names") if spec.has("joint_names") else []


def class_of(spec: Config, joints: list[str], found: Draft) -> str:
    """mjlab does not write the class, so there it is told from the keys and the actuators."""
    if spec.has("class_type"):
        return python_name(spec, "class_type")[1]
    if not spec.tree.keys() <= _STOCK_KEYS:
        return f"a term with `{min(spec.tree.keys() - _STOCK_KEYS)}`"
    if "use_default_offset" not in spec.tree:
        return "JointEffortAction"
    spins = all(name in found.kd and not found.kp.get(name) for name in joints)
    return "JointVelocityAction" if spins else _ABSOLUTE


def is_known(name: str) -> bool:
    return name in _KINDS


def gain(task: Task, gains: dict[str, float], joints: list[str], what: str) -> dict[str, float] | Commented:
    if not (missing := [name for name in joints if name not in gains]):
        return gains
    if missing[0] in task.learned:
        return question(f"the {what} of the real drives. The training used a learned actuator model.")
    return question(f"the {what} in training. The config leaves that of {missing[0]} to the robot's asset.")


def _limits(task: Task, spec: Config, joints: list[str]) -> tuple[dict[str, float], dict[str, float]] | None:
    if not spec.has("clip"):
        return None
    if isinstance(spec.tree["clip"], list):
        ranges = dict.fromkeys(joints, spec.numbers("clip", 2))
    else:
        keys = task.joints.keys(spec, "clip", joints)
        ranges = {name: [-math.inf, math.inf] for name in joints}
        ranges |= {name: spec.section("clip").numbers(key, 2) for name, key in keys.items()}
    return {name: each[0] for name, each in ranges.items()}, {name: each[1] for name, each in ranges.items()}


def _targets(task: Task, spec: Config, name: str, joints: list[str]) -> dict[str, Any]:
    """The keys that turn an output into a target."""
    scale = task.joints.values(spec, "scale", joints, 1.0)
    offset = task.joints.values(spec, "offset", joints, 0.0)
    limits, values = _limits(task, spec, joints), dict[str, Any]()
    if name == _TO_LIMITS and spec.flag("rescale_to_limits", True):
        # The scaled output is clipped to -1 to 1, which spans the joint's range.
        spans = {joint: task.soft_limits(joint) for joint in joints}
        offset = {joint: middle for joint, (middle, _) in spans.items()}
        scale = {joint: scale[joint] * half for joint, (_, half) in spans.items()}
        ends = limits or (dict.fromkeys(joints, -1.0), dict.fromkeys(joints, 1.0))
        low, high = ({j: m + h * min(max(end[j], -1), 1) for j, (m, h) in spans.items()} for end in ends)
        limits = low, high
    if spec.flag("use_default_offset") or spec.flag("use_zero_offset"):
        offset = {}
    if name == _RELATIVE:
        values["relative_to"] = "current_pose"
    elif _KINDS.get(name) == "position" and not spec.flag("use_default_offset"):
        values["relative_to"] = "zero"
    values |= {"scale": scale} | ({"offset": offset} if any(offset.values()) else {})
    if limits and name == _RELATIVE:
        ask = question("Isaac clips the step here: use action_min and action_max.")
        return values | {"target_min": ask, "target_max": ask}
    return values | ({"target_min": limits[0], "target_max": limits[1]} if limits else {})


def group(task: Task, spec: Config, joints: list[str], driven: list[str], found: Draft) -> Tree | Commented:
    name = class_of(spec, joints, found)
    kind, values = _KINDS.get(name), _targets(task, spec, name, joints)
    if kind in ("position", None):
        values["kp"] = gain(task, found.kp, joints, "stiffness")
    else:
        found.wheels += joints
    if kind != "effort":
        values["kd"] = gain(task, found.kd, joints, "damping")
    entry = action_group(kind or which_action(name), joints, driven, **values)
    if kind and not spec.has("class_type"):
        return assumed(entry, f"the config names no class. Its keys and gains are those of a {kind} action.")
    return entry
