"""unitree_rl_lab and unitree_rl_mjlab: deploy.yaml. Only its gains are in the motors' order."""

from typing import Any

from sim2real_ros.importing.draft import Draft, action_group, named, rate_of, term, which_action
from sim2real_ros.importing.formats import mjlab
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.manager_terms import (
    STANDING_BELOW,
    command_ranges,
    common_options,
    history_of,
    manager_term,
    target_limits,
)
from sim2real_ros.importing.joint_orders import JointOrder, isaac_order, model_order, plausible_orders
from sim2real_ros.importing.sources import Sources
from sim2real_ros.importing.yaml_text import Tree, assumed, by_joint, question, value_of

_ACTIONS = {"JointPositionAction": "position", "JointVelocityAction": "velocity"}
_MOST_MOTORS = 1000
_SWITCHES = ("use_gym_history", "scale_first")


def recognises(config: Config) -> bool:
    return "joint_ids_map" in config.tree


def _subset(section: Config, joints: list[str]) -> list[str] | None:
    # All joints are written as a Python slice, which reads as nothing here.
    listed = isinstance(section.tree.get("joint_ids"), list)
    return [joints[index] for index in section.indices("joint_ids", len(joints))] or None if listed else None


def _observation(
    name: str, spec: Config, every: list[str], driven: list[str], period: float, of_mjlab: bool
) -> Any:
    if name == "gait_phase":
        (scale, clip, history), cycle = common_options(spec), spec.section("params").positive("period")
        standing = STANDING_BELOW if of_mjlab else None
        entry = term(
            "phase", scale, clip, period=cycle, start=period, history=history, standing_below=standing
        )
        zero = ", and gives 0 while the robot is told to stand" if of_mjlab else ""
        return assumed(entry, f"the deploy code advances the phase before it reads it{zero}.")
    seen = _subset(spec.section("params").section("asset_cfg"), every) or every
    entry = manager_term(name, spec, joints=None if seen == driven else seen)
    why = "`joint_pos` is relative to the default pose. If the training's was not, add `relative: false`."
    return assumed(entry, why) if name == "joint_pos" else entry


def _action(name: str, spec: Config, joints: list[str], driven: list[str], found: Draft) -> Tree:
    kind = _ACTIONS.get(name)
    values: Tree = {"scale": spec.by_name("scale", joints), "kd": found.kd}
    offset = spec.by_name("offset", joints, default=0)
    if kind == "velocity":
        found.wheels += joints
        values |= {"offset": offset} if any(offset.values()) else {}
    else:
        at_default = all(offset[joint] == found.pose[joint] for joint in joints)
        # Some releases of Isaac Lab report an explicit actuator's gains as 0.
        kp = found.kp if any(map(found.kp.get, joints)) else question("kp in training. The config gives 0.")
        values |= {"kp": kp} | ({} if at_default else {"relative_to": "zero", "offset": offset})
    return action_group(kind or which_action(name), joints, driven, **values, **target_limits(spec, joints))


def _scales(actions: Config, groups: dict[str, list[str]]) -> dict[str, float]:
    each = [actions.section(name).by_name("scale", joints) for name, joints in groups.items()]
    return {joint: scale for scales in each for joint, scale in scales.items()}


def _motors(sources: Sources) -> list[int]:
    config, body = sources.configs[0], sources.body
    motors = config.indices("joint_ids_map", _MOST_MOTORS)
    if len(body.joints) != len(motors):
        problem = f"has {len(motors)} joints, but {body.path.name} has {len(body.joints)}"
        raise config.refuse("joint_ids_map", f"{problem}. Give the model of the training.")
    return motors


def joint_orders(sources: Sources) -> list[JointOrder]:
    body, motors = sources.body, _motors(sources)
    if named := mjlab.named_order(sources):
        return [named]
    limbs, isaac = model_order(body), isaac_order(body)
    mapped = [limbs.joints[sorted(motors).index(motor)] for motor in motors]
    if mapped == isaac.joints != limbs.joints:
        return [isaac._replace(title=f"{isaac.title}, which `joint_ids_map` confirms")]
    in_map = JointOrder(mapped, "the model's joints in the order of `joint_ids_map`")
    return plausible_orders(body, *([limbs, isaac] if motors == sorted(motors) else [isaac, limbs]), in_map)


def draft(sources: Sources, every: list[str]) -> Draft:
    config, motors = sources.configs[0], _motors(sources)
    if len(every) != len(motors):
        problem = f"has {len(motors)} joints, but the metadata of {sources.policy.name} names {len(every)}"
        raise config.refuse("joint_ids_map", f"{problem}. Give the config of this policy.")
    gains = len(config.numbers("stiffness"))
    if max(motors) >= gains:
        if gains != len(motors) or motors != sorted(motors):
            raise config.refuse("joint_ids_map", f"has {max(motors)}, but `stiffness` has {gains} values.")
        # The gains skip the motors that this robot lacks.
        motors = list(range(gains))
    by_motor = (config.numbers(key, gains) for key in ("stiffness", "damping"))
    kp, kd = (named(every, [each[motor] for motor in motors]) for each in by_motor)
    found = Draft("Unitree's deploy.yaml", {}, config.by_name("default_joint_pos", every), kp, kd)
    actions, observations = config.section("actions"), config.section("observations")
    groups = {name: _subset(actions.section(name), every) or every for name in actions.tree}
    driven = [joint for joints in groups.values() for joint in joints]
    if not driven or len(set(driven)) < len(driven):
        raise config.refuse("actions", "should drive some joints, each at most once. Check `joint_ids`.")
    period, names = config.positive("step_dt"), [name for name in observations.tree if name not in _SWITCHES]
    of_mjlab = mjlab.recognises(sources.metadata)
    terms = [
        _observation(name, observations.section(name), every, driven, period, of_mjlab) for name in names
    ]
    if observations.tree.get("scale_first") is True:
        for entry in (each for each in map(value_of, terms) if {"clip", "scale"} <= each.keys()):
            problem = f"`scale_first` clips to {entry['clip']} after scaling"
            entry["clip"] = question(f"{problem}. Divide that by the scale.")
    history = history_of(terms, by_frame=observations.tree.get("use_gym_history") is True)
    found.commands = command_ranges(config.section("commands").section("base_velocity"))
    found.contract = {
        "rate": rate_of(period),
        "joints": driven,
        "default_pose": by_joint(driven, [found.pose[joint] for joint in driven]),
        "observations": terms,
        **history,
        "actions": [_action(name, actions.section(name), its, driven, found) for name, its in groups.items()],
    }
    found.warnings += mjlab.disagreements(sources, found, _scales(actions, groups))
    if config.is_sorted():
        found.warnings.append(f"{config.source} has its keys sorted by name. Check the order of the terms.")
    return found
