"""rl_sar: a robot's base.yaml and a policy's config.yaml, whose keys override it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft, action_group, rate_of, term, which_term
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.yaml_text import Commented, Tree, assumed, by_joint

# Our term, and the key of its scale.
_TERMS = {
    "lin_vel": ("linear_velocity", "lin_vel_scale"),
    "ang_vel": ("angular_velocity", "ang_vel_scale"),
    "ang_vel_body": ("angular_velocity", "ang_vel_scale"),
    # It says how rl_sar's simulator reports the gyro. The policy sees the body frame either way.
    "ang_vel_world": ("angular_velocity", "ang_vel_scale"),
    "gravity_vec": ("gravity", None),
    "commands": ("command", "commands_scale"),
    "dof_pos": ("joint_position", "dof_pos_scale"),
    "dof_vel": ("joint_velocity", "dof_vel_scale"),
    "actions": ("last_action", None),
    "whole_body_tracking/motion_command": ("motion_command", None),
    "whole_body_tracking/motion_anchor_ori_b": ("motion_anchor_orientation", None),
}


def settings(config: Config) -> dict[str, Any]:
    inner = next(iter(config.tree.values()), None)
    return inner if len(config.tree) == 1 and isinstance(inner, dict) else {}


def recognises(config: Config) -> bool:
    return not settings(config).keys().isdisjoint({"num_of_dofs", "default_dof_pos", "rl_kp"})


def merged(configs: Sequence[Config]) -> Config:
    policies = [config for config in configs if "observations" in settings(config)]
    if len(policies) != 1:
        fix = "Give the robot's base.yaml and one policy's config.yaml, each with --config."
        raise InputError(f"{len(policies)} of the rl_sar configs list `observations`. {fix}")
    policy_last = sorted(configs, key=lambda each: each is policies[0])
    keys = {key: value for config in policy_last for key, value in settings(config).items()}
    if missing := [key for key in ("joint_names", "dt", "decimation") if key not in keys]:
        fix = "Add the robot's base.yaml with --config."
        raise InputError(f"{policies[0].source} has no `{missing[0]}`. {fix}")
    return Config(keys, " with ".join(config.source for config in configs))


def _observation(name: str, config: Config, wheels: list[str]) -> Tree:
    if name not in _TERMS:
        return term(which_term(name))
    ours, scale = _TERMS[name]
    zeroed = wheels if wheels and name == "dof_pos" else None
    return term(ours, config.numbers(scale) if scale else [1.0], zeroed=zeroed)


def _history(config: Config) -> Tree:
    if not config.has("observations_history"):
        return {}
    ages = config.indices("observations_history", 1001)
    frames = list(range(len(ages)))
    order = {tuple(frames): "newest_first", tuple(frames[::-1]): "oldest_first"}.get(tuple(ages))
    layout = "term" if config.tree.get("observations_history_priority") == "term" else "frame"
    fill = assumed("zeros", "rl_sar starts with an empty history.")
    history: Tree = {"history": len(ages), "history_order": order} if order else {"history": ages}
    return history | {"history_layout": layout, "history_fill": fill}


def draft(configs: Sequence[Config], body: Body) -> Draft:
    config = merged(configs)
    motors = config.names("joint_names")
    joints = [motors[index] for index in config.indices("joint_mapping", len(motors))] or motors
    body.require(joints, f"{config.source}: `joint_names`")
    each = partial(config.by_name, names=joints)
    wheels = [joints[index] for index in config.indices("wheel_indices", len(joints))]
    legs = [joint for joint in joints if joint not in wheels]
    pose, kp, kd = each("default_dof_pos"), each("rl_kp"), each("rl_kd")
    shared = {"scale": each("action_scale"), "kd": kd}
    if config.has("clip_actions_lower") and config.has("clip_actions_upper"):
        shared |= {"action_min": each("clip_actions_lower"), "action_max": each("clip_actions_upper")}
    actions: list[Any] = [action_group("position", legs, joints, kp=kp, **shared)] if legs else []
    if wheels:
        group = action_group("velocity", wheels, joints, **shared)
        actions.append(assumed(group, "rl_sar gives the joints in `wheel_indices` velocity targets."))
    terms = [_observation(name, config, wheels) for name in config.names("observations")]
    contract: Tree = {
        "rate": rate_of(config.positive("dt") * config.positive("decimation")),
        "joints": Commented(joints, "`joint_names` in the order of `joint_mapping`."),
        "default_pose": by_joint(joints, list(pose.values())),
        "observations": assumed(terms, "velocities are in the body frame, and joint positions are relative."),
        **({"observation_clip": config.positive("clip_obs")} if config.has("clip_obs") else {}),
        **_history(config),
        "actions": actions,
    }
    stand_kp, stand_kd = (each(key) if config.has(key) else {} for key in ("fixed_kp", "fixed_kd"))
    frames = max(1, len(config.indices("observations_history", 1001)))
    width = int(config.positive("num_observations")) * frames if config.has("num_observations") else None
    return Draft("rl_sar", contract, pose, kp, kd, stand_kp, stand_kd, wheels, width)
