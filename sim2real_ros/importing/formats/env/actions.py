"""The action terms of a task."""

import math
from typing import Any

from sim2real_ros.importing.draft import Draft, action_group, other_gains, which_action
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.env import arms
from sim2real_ros.importing.formats.env.task import Task, is_of_a_framework, python_name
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

ByJoint = dict[str, float]
Limits = tuple[ByJoint, ByJoint] | None


def joints_of(task: Task, spec: Config) -> list[str]:
    if not task.is_robot(spec, "asset_name", "entity_name"):
        return []
    if spec.has("actuator_names"):
        # mjlab takes joints in the model's order, whatever `preserve_order` says.
        names = task.joints.matching(spec, "actuator_names", task.actuated())
        return [name for name in task.joints.order if name in names]
    return task.joints.matching(spec, "joint_names") if spec.has("joint_names") else []


def class_of(task: Task, spec: Config, joints: list[str], found: Draft) -> str:
    """mjlab does not write the class, so there it is told from the keys and the actuators."""
    if spec.numbers("chunk_length", default=1) != [1]:
        return "a term with `chunk_length`"
    if spec.has("class_type"):
        return python_name(spec, "class_type")[1]
    if not spec.tree.keys() <= _STOCK_KEYS:
        return f"a term with `{min(spec.tree.keys() - _STOCK_KEYS)}`"
    if "use_default_offset" not in spec.tree:
        # An effort and a step from the current pose have the same keys.
        if any(found.kp.get(name) for name in joints):
            return _RELATIVE
        is_motor = all(name in task.motors or name in found.kp for name in joints)
        return "JointEffortAction" if is_motor else "a term whose actuators are in the training's MJCF"
    spins = all(name in found.kd and not found.kp.get(name) for name in joints)
    return "JointVelocityAction" if spins else _ABSOLUTE


def is_known(name: str) -> bool:
    return name in (*_KINDS, arms.BY_TOOL, arms.BY_GRIPPER)


def gain(task: Task, gains: dict[str, float], joints: list[str], what: str) -> dict[str, float] | Commented:
    if not (missing := [name for name in joints if name not in gains]):
        return gains
    if missing[0] in task.learned:
        return question(f"the {what} of the real drives. The training used a learned actuator model.")
    return question(f"the {what} in training. The config leaves that of {missing[0]} to the robot's asset.")


def _limits(task: Task, spec: Config, joints: list[str]) -> Limits:
    if not spec.has("clip"):
        return None
    if isinstance(spec.tree["clip"], list):
        ranges = dict.fromkeys(joints, spec.numbers("clip", 2))
    else:
        keys = task.joints.keys(spec, "clip", joints)
        ranges = {name: [-math.inf, math.inf] for name in joints}
        ranges |= {name: spec.section("clip").numbers(key, 2) for name, key in keys.items()}
    return {name: each[0] for name, each in ranges.items()}, {name: each[1] for name, each in ranges.items()}


def _geared(task: Task, scale: ByJoint, offset: ByJoint, limits: Limits) -> tuple[ByJoint, ByJoint, Limits]:
    """mjlab's effort is a motor's control, which MuJoCo clips and then multiplies by the gear."""
    scales, offsets, lowest, highest = ByJoint(), ByJoint(), ByJoint(), ByJoint()
    for name in scale:
        gear, span = task.motors.get(name, (1.0, None))
        low, high = span or (-math.inf, math.inf)
        if limits:
            low, high = (min(max(end[name], low), high) for end in limits)
        scales[name], offsets[name] = gear * scale[name], gear * offset.get(name, 0.0)
        lowest[name], highest[name] = sorted((gear * low, gear * high))
    return scales, offsets, (lowest, highest)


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
    if name == "JointEffortAction" and task.motors:
        scale, offset, limits = _geared(task, scale, offset, limits)
    if name == _RELATIVE:
        values["relative_to"] = "current_pose"
    elif _KINDS.get(name) == "position" and not spec.flag("use_default_offset"):
        values["relative_to"] = "zero"
    values |= {"scale": scale} | ({"offset": offset} if any(offset.values()) else {})
    if limits and name == _RELATIVE:
        ask = question("the training clips the step here: use action_min and action_max.")
        return values | {"target_min": ask, "target_max": ask}
    return values | ({"target_min": limits[0], "target_max": limits[1]} if limits else {})


def group(task: Task, spec: Config, joints: list[str], driven: list[str], found: Draft) -> Tree | Commented:
    name = class_of(task, spec, joints, found)
    if name in (arms.BY_TOOL, arms.BY_GRIPPER):
        kp, kd = gain(task, found.kp, joints, "stiffness"), gain(task, found.kd, joints, "damping")
        gains = {
            key: each for key, each in action_group("", joints, joints, kp=kp, kd=kd).items() if key != "type"
        }
        if name == arms.BY_TOOL:
            return arms.tool_action(task, spec, found, gains)
        return arms.gripper_action(task, spec, joints, found, gains, _limits(task, spec, joints))
    kind, values = _KINDS.get(name), _targets(task, spec, name, joints)
    if kind is None or kind == "position":
        values["kp"] = gain(task, found.kp, joints, "stiffness")
    else:
        found.wheels += joints
        values |= other_gains(kind, joints, found)
    if kind != "effort":
        values["kd"] = gain(task, found.kd, joints, "damping")
    entry = action_group(kind or which_action(name), joints, driven, **values)
    if kind and not spec.has("class_type"):
        return assumed(entry, f"the config names no class. Its keys and gains are those of a {name}.")
    if kind and not is_of_a_framework(module := python_name(spec, "class_type")[0]):
        return assumed(entry, f"{module}.{name} does what Isaac Lab's class of that name does.")
    return entry
