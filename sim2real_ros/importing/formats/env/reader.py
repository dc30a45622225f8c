"""Builds the contract from env.yaml, with what other files of the same run add."""

from collections.abc import Sequence

from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.draft import Draft, action_group, rate_of
from sim2real_ros.importing.formats import isaac_lab, mjlab
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.env import actions, arms, observations
from sim2real_ros.importing.formats.env.task import Task, is_mjlab
from sim2real_ros.importing.formats.manager_terms import history_of
from sim2real_ros.importing.joint_orders import JointOrder, isaac_order, model_order, plausible_orders
from sim2real_ros.importing.mounting import base_of
from sim2real_ros.importing.sources import Sources
from sim2real_ros.importing.yaml_text import Tree, by_joint, question, value_of


def recognises(config: Config) -> bool:
    return {"decimation", "sim", "scene"} <= config.tree.keys()


def is_agent(config: Config) -> bool:
    """rsl_rl's agent.yaml."""
    return {"num_steps_per_env", "algorithm"} <= config.tree.keys()


def _env(sources: Sources) -> Config:
    return next(filter(recognises, sources.configs))


def _sdk_order(sources: Sources) -> JointOrder | None:
    """unitree_rl_lab names the motors in env.yaml, and gives each joint's motor in deploy.yaml."""
    robot = _env(sources).section("scene").section("robot")
    for config in sources.configs:
        if robot.has("joint_sdk_names") and config.has("joint_ids_map"):
            motors = robot.names("joint_sdk_names")
            joints = [motors[index] for index in config.indices("joint_ids_map", len(motors))]
            sources.body.require(joints, f"{robot.source}: `joint_sdk_names`")
            return JointOrder(joints, "the order that `joint_sdk_names` and `joint_ids_map` give")
    return None


def joint_orders(sources: Sources) -> list[JointOrder]:
    body = sources.body
    if named := isaac_lab.named_order(sources) or mjlab.named_order(sources) or _sdk_order(sources):
        return [named]
    return plausible_orders(body, model_order(body) if is_mjlab(_env(sources)) else isaac_order(body))


def _groups(config: Config, agent: Config | None) -> list[Config]:
    """The observation groups that the actor takes, in order."""
    every = config.section("observations")
    chosen = agent.section("obs_groups") if agent else Config({}, "")
    names = next((chosen.names(key) for key in ("actor", "policy") if chosen.has(key)), None)
    names = names or [next((name for name in ("policy", "actor") if every.has(name)), "policy")]
    if missing := [name for name in names if not every.has(name)]:
        raise every.refuse(missing[0], "is missing. Is this the env.yaml of the policy's training run?")
    return [every.section(name) for name in names]


def _observations(task: Task, groups: Sequence[Config], driven: list[str], found: Draft) -> Tree:
    terms = [entry for group in groups for entry in observations.terms_of(task, group, driven, found)]
    stacked = any(map(observations.is_by_frame, groups))
    if stacked and len(groups) > 1:
        return {"observations": question("the terms of several groups, of which one is joined by frame.")}
    return {"observations": terms, **history_of(terms, by_frame=stacked)}


def _action_terms(task: Task, found: Draft, outputs: int | None) -> list[tuple[Config, list[str]]]:
    specs = task.config.section("actions").sections()
    terms = {name: (spec, actions.joints_of(task, spec)) for name, spec in specs.items()}
    known = {name: e for name, e in terms.items() if actions.is_known(actions.class_of(task, *e, found))}
    if len(known) < len(terms) and sum(len(joints) for _, joints in known.values()) == outputs:
        idle = ", ".join(name for name in terms if name not in known)
        found.warnings.append(f"The model has no outputs for the action {idle}. Its joints hold their pose.")
        return list(known.values())
    if jointless := [name for name, (_, joints) in terms.items() if not joints]:
        problem = "drives no joints of the robot. Only joint targets can be imported."
        raise task.config.refuse(f"actions.{jointless[0]}", problem)
    return list(terms.values())


def _leave_alone(task: Task, driven: list[str], found: Draft) -> None:
    """The joints that no action drives."""
    idle, actuated = [name for name in task.joints.order if name not in driven], task.actuated()
    # Isaac Lab leaves a joint without an actuator to the drive in the robot's asset.
    loose = [e for e in idle if e not in actuated and (task.mjlab or e in task.body.passive_joints)]
    found.slack = [name for name in idle if name in loose or name in task.motors or found.kp.get(name) == 0]
    claimed = [actions.joints_of(task, spec) for spec in task.config.section("actions").sections().values()]
    free = [name for name in idle if not any(name in joints for joints in claimed)]
    if posed := [name for name in free if found.kp.get(name) and found.pose[name]]:
        found.warnings.append(
            f"No action drives {', '.join(posed)}. The robot file holds the default pose, but the training "
            "held 0 unless the task set a target. Compare `start.pose` with what it did."
        )


def _direct(task: Task, found: Draft) -> Tree:
    """A direct task builds its observations and applies its actions in code."""
    driven, config = task.actuated(), task.config
    scale = config.number("action_scale") if config.has("action_scale") else question("the action's scale.")
    kind = question("position, velocity or effort, as the task's `_apply_action` sets it.")
    gains = {"kp": (found.kp, "stiffness"), "kd": (found.kd, "damping")}
    values = {key: actions.gain(task, given, driven, what) for key, (given, what) in gains.items()}
    return {
        "joints": driven,
        "default_pose": by_joint(driven, [found.pose[name] for name in driven]),
        "observations": question("the terms in order. This is a direct task: see its `_get_observations`."),
        "actions": [action_group(kind, driven, driven, scale=scale, **values)],
    }


def draft(sources: Sources, order: list[str]) -> Draft:
    config, agent = _env(sources), next(filter(is_agent, sources.configs), None)
    if config.is_sorted() and config.has("actions"):
        problem = "has its keys sorted by name, so the order of the observations and actions is lost"
        raise InputError(f"{config.source} {problem}. Give the file as the training wrote it.")
    task = Task(config, sources.body, order)
    found = task.mechanics("mjlab's env.yaml" if task.mjlab else "Isaac Lab's env.yaml")
    found.contract = {"rate": rate_of(task.period())}
    if not config.has("actions"):
        found.contract |= _direct(task, found)
        return found
    terms = _action_terms(task, found, sources.outputs)
    driven = [name for _, joints in terms for name in joints]
    if not driven or len(set(driven)) < len(driven):
        raise config.refuse("actions", "should drive some joints, each at most once.")
    _leave_alone(task, driven, found)
    groups = [actions.group(task, spec, joints, driven, found) for spec, joints in terms]
    if agent and agent.has("clip_actions"):
        limit = agent.positive("clip_actions")
        for group in groups:
            value_of(group).update(action_min=-limit, action_max=limit)
    found.contract |= {
        "joints": driven,
        "default_pose": by_joint(driven, [found.pose[name] for name in driven]),
        **_observations(task, _groups(config, agent), driven, found),
        "actions": groups,
    }
    if base_of(sources.body, found)[0] == "fixed":
        arms.finish(task, found)
    elif found.goal_command:
        found.warnings.append(
            "The policy reads a goal pose. To simulate it, give the scenario a `task` with a `goal`."
        )
    return found
