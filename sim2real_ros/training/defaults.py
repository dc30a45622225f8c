"""What a training file leaves open, worked out from the robot."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, cast

import msgspec
import numpy as np

from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.settings import Action, Term
from sim2real_ros.robot.commands import AXES, EFFORT, POSITION, VELOCITY
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import per_joint
from sim2real_ros.sim.model.loads import mass_of
from sim2real_ros.sim.scenario.perturbations import Spread
from sim2real_ros.sim.scenario.scenario_file import Scenario, VelocityCommand
from sim2real_ros.training.models.tied_weights import PER_JOINT
from sim2real_ros.training.rewards import Reward
from sim2real_ros.training.settings import CommandRanges, NewPolicy

# Rad: how far a new policy moves a joint, and how far a correction does.
_REACH, _BOUND = 0.5, 0.75
_WIDEST_RANGE = 20.0
_SECTORS = 48
# Of a new policy for an arm: in Hz, and in m/s if the robot file has no limit.
_ARM_RATE, _TOOL_SPEED = 20.0, 0.5


def command_ranges_like(commands: Sequence[VelocityCommand], sideways: bool) -> CommandRanges:
    """Ranges that are a little wider than these velocity commands."""
    vx, vy, wz = np.abs([each.velocity for each in commands]).max(axis=0).tolist()
    vy, wz = max(vy, vx / 2 * sideways), max(wz, vx)
    return CommandRanges(vx=(-vx, 1.5 * vx), vy=(-vy, vy), wz=(-wz, wz))


def bound_for(base: Policy) -> dict[str, float]:
    actuator = base.actuator
    low, high = actuator.action_range()
    bounds = np.minimum(high - low, _WIDEST_RANGE) / 4
    for group in (each for each in base.contract.actions if each.type == "position"):
        names = group.joints or actuator.names
        scales = np.abs(per_joint(group.scale, names, "scale"))
        bounds[[actuator.names.index(each) for each in names]] = _BOUND / np.where(scales > 0, scales, np.inf)
    return dict(zip(actuator.names, bounds.round(3).tolist(), strict=True))


def ranges_for(robot: Robot, is_well_known: bool) -> dict[str, Spread]:
    """As a fitted twin is, or an arm, whose scenario says what varies."""
    if is_well_known:
        return {"actuator_delay": [0.0, 0.004], "mass_scale": [0.95, 1.05], "motor_strength": [0.95, 1.05]}
    return {
        "actuator_delay": [0.0, 0.03],
        "payload": [0.0, round(0.2 * mass_of(robot), 3)],
        "floor_friction": [0.4, 1.0],
        "motor_strength": [0.9, 1.1],
    }


def rewards_for(navigates: bool, has_task: bool = False) -> list[Reward]:
    if has_task:
        return [
            Reward(term="progress", weight=20.0),
            Reward(term="task_distance", weight=1.0, width=0.1),
            Reward(term="goal", weight=10.0),
            Reward(term="failure", weight=-5.0),
            Reward(term="action_change", weight=-0.05, cap=10.0),
        ]
    if navigates:
        weights = {"alive": -1.0, "progress": 2.0, "intervention": -30.0, "failure": -100.0}
        return [Reward(term=term, weight=weight) for term, weight in weights.items()]
    return [
        Reward(term="alive", weight=1.0),
        Reward(term="tracking_error", weight=1.0, width=0.35),
        Reward(term="turn_error", weight=0.5, width=0.5),
        Reward(term="tilt_rate", weight=-0.05, cap=10.0),
        Reward(term="action_change", weight=-0.05, cap=10.0),
    ]


def _velocity_actions(robot: Robot) -> NewPolicy:
    limits = {axis: each for axis, each in zip(AXES, robot.highest.tolist(), strict=True) if each}
    axes: Any = list(limits)
    highest = list(limits.values())
    action = Action(type="base_velocity", axes=axes, target_min=[-e for e in highest], target_max=highest)
    return NewPolicy(rate=10.0, actions=[action])


def _joint_actions(robot: Robot) -> NewPolicy:
    """Joints with a start pose get position targets. The others get what the driver accepts."""
    rows, groups = robot.kind.rows, []

    def of(chosen: Any, values: Any) -> dict[str, float]:
        return {robot.joints[index]: float(values[index]) for index in np.flatnonzero(chosen)}

    posed = (robot.posed | (rows[0] == POSITION and len(rows) == 1)) & (POSITION in rows)
    kp, kd = (robot.start_kp, robot.start_kd) if robot.takes_gains else (robot.driver_kp, robot.driver_kd)
    if posed.any():
        stiff = of(posed, kp)
        groups.append(Action(type="position", joints=list(stiff), scale=_REACH, kp=stiff, kd=of(posed, kd)))
    if not posed.all():
        row = EFFORT if EFFORT in rows else VELOCITY
        scale = of(~posed, np.where(robot.highest[row] < 1e9, robot.highest[row], 1.0))
        if row == EFFORT:
            groups.append(Action(type="effort", joints=list(scale), scale=scale))
        else:
            groups.append(Action(type="velocity", joints=list(scale), scale=scale, kd=of(~posed, kd)))
    pose = of([True] * len(robot.joints), np.nan_to_num(robot.start_pose))
    return NewPolicy(rate=50.0, joints=list(robot.joints), default_pose=pose, actions=groups)


def _tool_actions(robot: Robot) -> NewPolicy:
    """Steps of the tool, which keeps the orientation of the start pose."""
    by_joint = _joint_actions(robot)
    if len(by_joint.actions or ()) != 1 or not by_joint.actions or by_joint.actions[0].type != "position":
        return by_joint
    kp, kd = by_joint.actions[0].kp, by_joint.actions[0].kd

    def gains(columns: Any) -> dict[str, Any]:
        names = [robot.joints[each] for each in columns]
        return {key: {name: cast(Any, e)[name] for name in names} for key, e in (("kp", kp), ("kd", kd))}

    step = (arm_of(robot).settings.tool_speed or _TOOL_SPEED) * 0.6 / _ARM_RATE
    columns = list(arm_of(robot).columns)
    groups = [
        Action(type="tool", axes=["x", "y", "z"], relative_to="last_target", scale=step, **gains(columns))
    ]
    if robot.gripper:
        columns += list(robot.gripper.columns)
        groups.append(Action(type="gripper", scale=0.5, offset=0.5, **gains(robot.gripper.columns)))
    joints = [robot.joints[each] for each in columns]
    pose = {name: cast(Any, by_joint.default_pose)[name] for name in joints}
    return NewPolicy(rate=_ARM_RATE, joints=joints, default_pose=pose, actions=groups)


def _task_terms(robot: Robot, scenario: Scenario) -> list[Term]:
    """An arm sees things from its tool. A hand, which has none, needs their rotations too."""
    seen: dict[str, Any] = (
        {"minus": "tool", "rotation": "none"} if robot.settings.arm else {"rotation": "columns"}
    )
    names = [name for name in robot.settings.objects if name in scenario.objects]
    goal = [Term(term="goal_pose", **seen)] if scenario.task and scenario.task.goal else []
    return [*goal, *(Term(term="object_pose", object=name, **seen) for name in names)]


def _joint_terms(robot: Robot) -> list[Term]:
    upright = ["gravity", "angular_velocity"] * bool(robot.settings.fall.tilt)
    # A wheel's angle grows without end.
    angled = [name for name, joint in robot.settings.joints.items() if joint.position]
    some = angled if len(angled) < len(robot.joints) else None
    positions = [Term(term="joint_position", joints=some)] * bool(angled)
    return [*(Term(term=each) for each in upright), *positions, Term(term="joint_velocity")]


class Usual(NamedTuple):
    """What a new policy for this kind of robot gives, and what it reads of the body."""

    policy: NewPolicy
    body: list[Term]
    # What an estimator reads besides.
    loads: list[Term]
    correction: Literal["linear", "per_joint"]
    # It drives and turns, and cannot go sideways.
    steers: bool


def usual_for(robot: Robot) -> Usual:
    if robot.kind.takes_twist:
        body = [Term(term="linear_velocity"), Term(term="angular_velocity")]
        return Usual(_velocity_actions(robot), body, [], "linear", not robot.highest[1])
    loads = [Term(term="joint_effort", history=2)]
    if robot.settings.arm:
        return Usual(_tool_actions(robot), _joint_terms(robot), loads, "linear", False)
    return Usual(_joint_actions(robot), _joint_terms(robot), loads, "per_joint", False)


def observations_for(
    robot: Robot, subject: str, navigates: bool, kind: str | None, worked: Scenario | None = None
) -> list[Term]:
    """`worked` is a scenario with a task, if there is one."""
    usual = usual_for(robot)
    if worked and subject != "estimator" and kind != "per_joint":
        body = [Term(term="gripper")] * bool(robot.gripper) if robot.settings.arm else usual.body
        last = "base_action" if subject == "correction" else "last_action"
        return [*_task_terms(robot, worked), *body, Term(term=last)]
    asked = Term(term="goal", form="polar") if navigates else Term(term="command")
    recent = [msgspec.structs.replace(each, history=2) for each in usual.body]
    if subject == "estimator":
        return [*recent, *usual.loads, Term(term="last_action", history=6)]
    if subject == "correction" and kind == "mlp":
        return [*recent, asked, Term(term="base_action"), Term(term="last_action", history=4)]
    if subject == "correction":
        own = [e for e in usual.body if kind == "linear" or (e.term in PER_JOINT and not e.joints)]
        return [*own, Term(term="base_action"), Term(term="last_action", history=2)]
    if navigates and robot.settings.simulation.lidar:
        return [Term(term="scan", count=_SECTORS, max_range=4.0), asked]
    return [*usual.body, asked, Term(term="last_action", history=2)]
