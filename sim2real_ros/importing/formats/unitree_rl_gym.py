"""unitree_rl_gym: a config from deploy_mujoco or deploy_real. Its scripts fix the rest."""

from typing import Any

from sim2real_ros.importing.draft import Draft, action_group, rate_of, term, which_term
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.joint_orders import JointOrder, plausible_orders
from sim2real_ros.importing.sources import Sources
from sim2real_ros.importing.yaml_text import Tree, assumed, by_joint

# As ports of its scripts to the Go2 spell them.
_RENAMED = {f"obs_scales_{name}": f"{name}_scale" for name in ("lin_vel", "ang_vel", "dof_pos", "dof_vel")}
_RENAMED |= {"command_scale": "cmd_scale"}
_PHASE_PERIOD = 0.8
# The points of legged_gym's height scan.
_HEIGHTS = 187


def recognises(config: Config) -> bool:
    return {"kps", "default_angles"} <= config.tree.keys()


def _observations(config: Config, count: int, period: float) -> list[Any]:
    terms: list[Any] = [
        term("angular_velocity", config.numbers("ang_vel_scale")),
        term("gravity"),
        term("command", config.numbers("cmd_scale", 3)),
        term("joint_position", config.numbers("dof_pos_scale")),
        term("joint_velocity", config.numbers("dof_vel_scale")),
        term("last_action"),
    ]
    rest = int(config.positive("num_obs")) - 9 - 3 * count
    if rest == 2:
        why = f"the deploy scripts fix the gait's period at {_PHASE_PERIOD} s, and start one tick in."
        terms.append(assumed(term("phase", period=_PHASE_PERIOD, start=period), why))
    elif rest in (3, 3 + _HEIGHTS) and config.has("lin_vel_scale"):
        why = "the other values of `num_obs` are those of legged_gym's own tasks."
        terms.insert(0, assumed(term("linear_velocity", config.numbers("lin_vel_scale")), why))
        grid: Tree = {"size": [1.6, 1.0], "resolution": 0.1, "ordering": "yx"}
        terms += [assumed(term("height_scan", [5.0], [-0.5, 1.5], grid=grid, offset=0.5), why)] * (rest > 3)
    elif rest:
        terms.append(term(which_term(f"the other {rest} values of num_obs")))
    return terms


def joint_orders(sources: Sources) -> list[JointOrder]:
    return plausible_orders(sources.body)


def draft(sources: Sources, order: list[str]) -> Draft:
    configs, body = sources.configs, sources.body
    keys_and_values = (item for each in configs for item in each.tree.items())
    config = Config({_RENAMED.get(key, key): value for key, value in keys_and_values}, configs[0].source)
    count = int(config.positive("num_actions"))
    joints = order[:count]
    if len(joints) < count:
        raise config.refuse("num_actions", f"is {count}, but {body.path.name} has {len(joints)} joints.")
    if config.has("control_dt"):
        period = config.positive("control_dt")
    else:
        period = round(config.positive("simulation_dt") * config.positive("control_decimation"), 9)
    keys = ("default_angles", "kps", "kds", "action_scale")
    pose, kp, kd, scale = (config.by_name(key, joints) for key in keys)
    contract: Tree = {
        "rate": rate_of(period),
        "joints": joints,
        "default_pose": by_joint(joints, list(pose.values())),
        "observations": assumed(_observations(config, count, period), "the deploy scripts fix this order."),
        "actions": [action_group("position", joints, joints, scale=scale, kp=kp, kd=kd)],
    }
    return Draft("unitree_rl_gym", contract, pose, kp, kd, width=int(config.positive("num_obs")))
