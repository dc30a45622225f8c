"""unitree_rl_lab: params/deploy.yaml. Gains are in the motors' order, and the rest in Isaac's."""

from collections.abc import Sequence
from typing import Any

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.config import Config
from sim2real_ros.importing.draft import Draft, action_group, named, rate_of, term, which_action
from sim2real_ros.importing.manager_terms import history_of, manager_term
from sim2real_ros.importing.yaml_text import Commented, assumed, by_joint, question

_ACTIONS = {"JointPositionAction": "position", "JointVelocityAction": "velocity"}
_SWITCHES = ("use_gym_history", "scale_first")


def recognises(config: Config) -> bool:
    return "joint_ids_map" in config.tree


def _subset(section: Config, joints: list[str]) -> list[str] | None:
    # All joints are written as a Python slice, which reads as nothing here.
    listed = isinstance(section.tree.get("joint_ids"), list)
    return [joints[index] for index in section.indices("joint_ids", len(joints))] or None if listed else None


def _observation(name: str, spec: Config, every: list[str], driven: list[str], period: float) -> Any:
    scale = spec.numbers("scale") if spec.has("scale") else [1.0]
    clip = spec.numbers("clip", 2) if spec.has("clip") else []
    frames = int(spec.positive("history_length")) if spec.tree.get("history_length") else 1
    if name == "gait_phase":
        cycle, history = spec.section("params").positive("period"), frames if frames > 1 else None
        entry = term("phase", scale, clip, period=cycle, start=period, history=history)
        return assumed(entry, "the deploy code advances the phase before it reads it.")
    seen = _subset(spec.section("params").section("asset_cfg"), every) or every
    return manager_term(name, scale, clip, frames, joints=None if seen == driven else seen)


def _action(name: str, spec: Config, joints: list[str], driven: list[str], found: Draft) -> dict[str, Any]:
    kind = _ACTIONS.get(name)
    values: dict[str, Any] = {"scale": named(joints, spec.numbers("scale", len(joints))), "kd": found.kd}
    offset = named(joints, spec.numbers("offset", len(joints)) if spec.has("offset") else [0.0] * len(joints))
    if kind == "velocity":
        found.wheels += joints
        values |= {"offset": offset} if any(offset.values()) else {}
    else:
        at_default = all(offset[joint] == found.pose[joint] for joint in joints)
        values |= {"kp": found.kp} | ({} if at_default else {"relative_to": "zero", "offset": offset})
    if spec.has("clip"):
        bounds = spec.numbers("clip", 2 * len(joints))
        values |= {"target_min": named(joints, bounds[::2]), "target_max": named(joints, bounds[1::2])}
    return action_group(kind or which_action(name), joints, driven, **values)


def _joint_order(config: Config, body: Body) -> tuple[list[str], list[int], str]:
    gains = len(config.numbers("stiffness"))
    every, motors = body.breadth_first(), config.indices("joint_ids_map", gains)
    if len(every) != len(motors):
        problem = (
            f"has {len(motors)} joints, but {body.path.name} has {len(every)}. "
            "Give the model of the training."
        )
        raise config.refuse("joint_ids_map", problem)
    listed = body.depth_first()
    why = "the config names no joints. Isaac orders them level by level from the base, siblings by name"
    agrees = gains == len(listed) and [listed[motor] for motor in motors] == every
    return (
        every,
        motors,
        why + ("; `joint_ids_map` gives the same from the model's order." if agrees else "."),
    )


def draft(configs: Sequence[Config], body: Body) -> Draft:
    config = configs[0]
    every, motors, why = _joint_order(config, body)
    gains = len(config.numbers("stiffness"))
    kp, kd = (
        named(every, [config.numbers(key, gains)[motor] for motor in motors])
        for key in ("stiffness", "damping")
    )
    found = Draft("unitree_rl_lab", {}, named(every, config.numbers("default_joint_pos", len(every))), kp, kd)
    actions, observations = config.section("actions"), config.section("observations")
    groups = {name: _subset(actions.section(name), every) or every for name in actions.tree}
    driven = [joint for joints in groups.values() for joint in joints]
    if not driven or len(set(driven)) < len(driven):
        raise config.refuse(
            "actions", "should drive each joint at most once, and some joint. Check `joint_ids`."
        )
    period = config.positive("step_dt")
    terms = [
        _observation(name, observations.section(name), every, driven, period)
        for name in observations.tree
        if name not in _SWITCHES
    ]
    if observations.tree.get("scale_first") is True:
        for entry in (each for each in terms if isinstance(each, dict) and {"clip", "scale"} <= each.keys()):
            entry["clip"] = question(
                f"`scale_first` clips to {entry['clip']} after scaling. Divide that by the scale."
            )
    history = history_of(terms, by_frame=observations.tree.get("use_gym_history") is True)
    ranges = config.section("commands").section("base_velocity").section("ranges").tree
    trained = ", ".join(f"{axis} {span}" for axis, span in ranges.items() if span)
    found.contract = {
        "rate": rate_of(period),
        "joints": assumed(driven, why),
        "default_pose": by_joint(driven, [found.pose[joint] for joint in driven]),
        "observations": Commented(terms, f"Keep the velocity commands within {trained}.")
        if trained
        else terms,
        **history,
        "actions": [
            _action(name, actions.section(name), joints, driven, found) for name, joints in groups.items()
        ],
    }
    return found
