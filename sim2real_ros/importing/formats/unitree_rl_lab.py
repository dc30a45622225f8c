"""unitree_rl_lab: params/deploy.yaml. Gains are in the motors' order, and the rest in Isaac's."""

from collections.abc import Sequence
from typing import Any

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft, action_group, named, rate_of, term, which_action
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.manager_terms import (
    common_options,
    history_of,
    manager_term,
    target_limits,
)
from sim2real_ros.importing.yaml_text import Commented, Tree, assumed, by_joint, question

_ACTIONS = {"JointPositionAction": "position", "JointVelocityAction": "velocity"}
_SWITCHES = ("use_gym_history", "scale_first")


def recognises(config: Config) -> bool:
    return "joint_ids_map" in config.tree


def _subset(section: Config, joints: list[str]) -> list[str] | None:
    # All joints are written as a Python slice, which reads as nothing here.
    listed = isinstance(section.tree.get("joint_ids"), list)
    return [joints[index] for index in section.indices("joint_ids", len(joints))] or None if listed else None


def _observation(name: str, spec: Config, every: list[str], driven: list[str], period: float) -> Any:
    if name == "gait_phase":
        (scale, clip, history), cycle = common_options(spec), spec.section("params").positive("period")
        entry = term("phase", scale, clip, period=cycle, start=period, history=history)
        return assumed(entry, "the deploy code advances the phase before it reads it.")
    seen = _subset(spec.section("params").section("asset_cfg"), every) or every
    return manager_term(name, spec, joints=None if seen == driven else seen)


def _action(name: str, spec: Config, joints: list[str], driven: list[str], found: Draft) -> Tree:
    kind = _ACTIONS.get(name)
    values: Tree = {"scale": spec.by_name("scale", joints), "kd": found.kd}
    offset = spec.by_name("offset", joints, default=0)
    if kind == "velocity":
        found.wheels += joints
        values |= {"offset": offset} if any(offset.values()) else {}
    else:
        at_default = all(offset[joint] == found.pose[joint] for joint in joints)
        values |= {"kp": found.kp} | ({} if at_default else {"relative_to": "zero", "offset": offset})
    return action_group(kind or which_action(name), joints, driven, **values, **target_limits(spec, joints))


def _joint_order(config: Config, body: Body) -> tuple[list[str], list[int], str]:
    gains = len(config.numbers("stiffness"))
    every, motors = body.breadth_first(), config.indices("joint_ids_map", gains)
    if len(every) != len(motors):
        problem = f"has {len(motors)} joints, but {body.path.name} has {len(every)}"
        raise config.refuse("joint_ids_map", f"{problem}. Give the model of the training.")
    listed = body.depth_first()
    why = "the config names no joints. Isaac orders them level by level from the base, siblings by name"
    agrees = gains == len(listed) and [listed[motor] for motor in motors] == every
    why += "; `joint_ids_map` gives the same from the model's order." if agrees else "."
    return every, motors, why


def draft(configs: Sequence[Config], body: Body) -> Draft:
    config = configs[0]
    every, motors, why = _joint_order(config, body)
    gains = len(config.numbers("stiffness"))
    by_motor = (config.numbers(key, gains) for key in ("stiffness", "damping"))
    kp, kd = (named(every, [each[motor] for motor in motors]) for each in by_motor)
    found = Draft("unitree_rl_lab", {}, config.by_name("default_joint_pos", every), kp, kd)
    actions, observations = config.section("actions"), config.section("observations")
    groups = {name: _subset(actions.section(name), every) or every for name in actions.tree}
    driven = [joint for joints in groups.values() for joint in joints]
    if not driven or len(set(driven)) < len(driven):
        raise config.refuse("actions", "should drive some joints, each at most once. Check `joint_ids`.")
    period, names = config.positive("step_dt"), [name for name in observations.tree if name not in _SWITCHES]
    terms = [_observation(name, observations.section(name), every, driven, period) for name in names]
    if observations.tree.get("scale_first") is True:
        for entry in (each for each in terms if isinstance(each, dict) and {"clip", "scale"} <= each.keys()):
            problem = f"`scale_first` clips to {entry['clip']} after scaling"
            entry["clip"] = question(f"{problem}. Divide that by the scale.")
    history = history_of(terms, by_frame=observations.tree.get("use_gym_history") is True)
    ranges = config.section("commands").section("base_velocity").section("ranges").tree
    trained = ", ".join(f"{axis} {span}" for axis, span in ranges.items() if span)
    found.contract = {
        "rate": rate_of(period),
        "joints": assumed(driven, why),
        "default_pose": by_joint(driven, [found.pose[joint] for joint in driven]),
        "observations": Commented(terms, f"Keep velocity commands within {trained}.") if trained else terms,
        **history,
        "actions": [_action(name, actions.section(name), its, driven, found) for name, its in groups.items()],
    }
    return found
