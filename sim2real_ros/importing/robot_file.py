"""The robot file for an imported policy."""

import math
import statistics

import numpy as np

from sim2real_ros.files.schema import UNANSWERED
from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.mechanics import fastest_mode, mobility, standing_height
from sim2real_ros.importing.mounting import base_of, terms_of
from sim2real_ros.importing.yaml_text import Commented, Tree, Value, assumed, by_joint, question
from sim2real_ros.robot.simulation_settings import SimulatedHeightMap

_STEPS = (0.002, 0.001, 0.0005)
# An explicit step is unstable once it is 2 over a mode's rate. This leaves room for other poses.
_STABLE = 1.5
_SPEED, _MAP_MARGIN = 0.5, 0.4
_DROP, _CLEARANCE = 0.01, 0.1
_POSE_SLACK = 0.02


def _filled(given: dict[str, float], body: Body, draft: Draft) -> list[float] | None:
    """Joints that the policy leaves alone get its median gain, if they have a motor."""
    if not (known := [value for value in given.values() if value > 0]):
        return None
    median, loose = statistics.median(known), {*body.passive_joints, *draft.slack}
    return [given.get(joint) or median * (joint not in loose) for joint in body.joints]


def _start_pose(body: Body, draft: Draft) -> dict[str, float]:
    pose = {}
    for name, joint in body.joints.items():
        is_held = name not in body.passive_joints or draft.kp.get(name)
        if is_held and name not in draft.wheels + draft.slack:
            lowest, highest = joint.position or (-math.inf, math.inf)
            pose[name] = min(max(draft.pose.get(name, 0.0), lowest), highest)
    return pose


def pose_misfit(body: Body, draft: Draft) -> list[str]:
    """A warning if the model cannot take the policy's default pose."""
    start = _start_pose(body, draft)
    outside = [
        f"{name} at {angle:g}"
        for name, angle in draft.pose.items()
        if abs(start.get(name, angle) - angle) > _POSE_SLACK
    ]
    cause = "The training's model probably had other limits or reversed axes. Give that model."
    return [f"The default pose is outside the model's ranges: {', '.join(outside)}. {cause}"] * bool(outside)


def _gains(given: dict[str, float], body: Body, draft: Draft, what: str) -> Value:
    values = _filled(given, body, draft)
    return by_joint(list(body.joints), values) if values else question(f"{what} The policy's own will do.")


def _overrides(body: Body, draft: Draft) -> Tree:
    """What training had, where the model has something else."""
    keys = Tree()
    for key, field in (("armature", "armature"), ("passive_damping", "damping")):
        given, own = getattr(draft, key), {name: getattr(joint, field) for name, joint in body.joints.items()}
        if (values := {name: given.get(name, own[name]) for name in own}) != own:
            keys[key] = Commented(by_joint(list(values), list(values.values())), "As in training.")
    return keys


def _physics(body: Body, draft: Draft, pose: dict[str, float], fixed: bool) -> dict[str, Commented]:
    joints = list(body.joints)
    stiffness, damping = _filled(draft.kp, body, draft), _filled(draft.kd, body, draft)
    if not (stiffness and (damping or draft.kd)):
        fix = "If the physics diverges, shorten it and set `joint_damping` to the policy's kd."
        return {"step": assumed(_STEPS[0], f"a usual step, with the gains unknown. {fix}")}
    stiffness = [kp * (joint in pose) for joint, kp in zip(joints, stiffness, strict=True)]
    damping = damping or [0.0] * len(joints)
    inverse_mass = mobility(body, pose, draft.armature, fixed)
    frequency = math.sqrt(fastest_mode(inverse_mass, np.array(stiffness)))
    decay = fastest_mode(inverse_mass, np.array(damping))
    explicit = decay * _STEPS[0] < _STABLE
    # Implicit damping is stable at any step, but a robot that needs it has light links and stiff contacts.
    step = next((each for each in _STEPS[0 if explicit else 1 :] if frequency * each < _STABLE), _STEPS[-1])
    mode = "kd counts toward the effort limit" if explicit else "the engine applies kd, to stay stable"
    why = f"{mode}. (From the masses and kd, the fastest damping rate is {decay:.0f}/s.)"
    return {
        "step": assumed(step, f"from the masses and kp, the stiffest mode is {frequency:.0f} rad/s."),
        "joint_damping": assumed(0.0 if explicit else by_joint(joints, damping), why),
    }


def _mounting_height(body: Body, pose: dict[str, float]) -> Tree:
    """For a robot that is bolted down, where the floor would be in its way."""
    floor = body.mjcf.floor if body.mjcf else None
    if floor is not None and floor < 0:
        return {
            "spawn_height": assumed(round(-floor, 3), "the floor is as far below as in the model's scene.")
        }
    if (depth := standing_height(body, pose, only_moving=True)) is not None and depth > 0:
        why = "it is mounted high enough for its start pose to clear the floor. Give the real height."
        return {"spawn_height": assumed(round(depth + _CLEARANCE, 3), why)}
    return {}


def _spawn_height(body: Body, height: float | None) -> Commented:
    if height is None:
        return question("the height of the model's origin when the robot stands in its start pose, m.")
    why = "the start pose's lowest point is 1 cm above the floor."
    if body.unread_meshes:
        why += f" Meshes such as {body.unread_meshes[0]} were taken as points: check it."
    return assumed(round(max(height, 0.0) + _DROP, 3), why)


def _joint_limits(body: Body, draft: Draft) -> Tree:
    limits = Tree()
    for name, joint in body.joints.items():
        velocity, effort = joint.velocity, draft.effort.get(name) or joint.effort
        given = {"position": joint.position and list(joint.position), "velocity": velocity, "effort": effort}
        limits[name] = known = {key: value for key, value in given.items() if value}
        if name in draft.wheels and velocity and effort and draft.kd.get(name):
            known["velocity"] = round(velocity + effort / draft.kd[name], 1)
            limits[name] = assumed(known, f"a target may ask for full torque at the top speed, {velocity:g}.")
    return limits


def _command_limits(draft: Draft) -> Commented:
    kp, kd = [*draft.kp.values(), *draft.start_kp.values()], [*draft.kd.values(), *draft.start_kd.values()]
    largest = {key: 2 * max(values) for key, values in (("kp", kp), ("kd", kd)) if any(values)}
    why = "policies ask for torque by aiming far past a joint's range. Gains may be twice the imported ones."
    return assumed({"target_margin": 3.0} | largest, why)


def _start(draft: Draft, body: Body, pose: dict[str, float]) -> Commented:
    why = "arming brings the robot to the policy's default pose."
    if idle := [joint for joint in body.joints if draft.pose and joint not in draft.pose]:
        why += f" The policy leaves {', '.join(idle)} alone: they are held at 0, with its median gains."
    start = {
        "pose": pose if draft.pose or not pose else question("the policy's default pose, as {joint: angle}."),
        "kp": _gains(draft.start_kp or draft.kp, body, draft, "the stiffness that holds the start pose."),
        "kd": _gains(draft.start_kd or draft.kd, body, draft, "the damping for that."),
    }
    return assumed(start, why)


def _test_speed(draft: Draft) -> float:
    """0 for a policy that only balances."""
    terms = terms_of(draft)
    if "command" not in terms and None not in terms and UNANSWERED not in terms:
        return 0.0
    lowest, highest = draft.commands.get("vx", (0.0, _SPEED))
    return min(max(_SPEED, lowest), highest)


def robot_tree(body: Body, draft: Draft, model: str) -> Tree:
    pose, limits = _start_pose(body, draft), _joint_limits(body, draft)
    base, base_key = base_of(body, draft)
    fixed = base == "fixed"
    driver = "the driver takes targets with gains; docs/topics.md has the other forms. Add its `timeout`."
    mode, stopped = ("hold", "arm holds still") if fixed else ("damp", "robot sinks down, damped")
    safe_command = {"mode": mode, "kd": _gains(draft.kd, body, draft, "the damping while stopped.")}
    tree: Tree = {
        "format": 1,
        "name": body.name,
        "model": model,
        "joints": limits
        if body.links
        else Commented(limits, "Add each joint's limits: the model was not read."),
        "command": assumed({"type": "joint_targets"}, driver),
        "limits": _command_limits(draft),
        "start": _start(draft, body, pose),
        "safe_command": assumed(safe_command, f"a stopped {stopped}."),
    }
    simulation: Tree = {"base": base_key} if base_key else {}
    if body.xacro_args:
        simulation["xacro_args"] = dict(body.xacro_args)
    if fixed:
        simulation |= _mounting_height(body, pose)
    else:
        height = standing_height(body, pose) if draft.pose or not pose else None
        # On stairs, the ground under the base is often a step above the feet.
        share = 0.25 if "height_scan" in terms_of(draft) else 0.45
        fall = {"tilt": 1.0} | ({"height": round(share * height, 3)} if height and height > 0.15 else {})
        envelope = {"tilt": 0.3, "tilt_rate": 3.0}
        by_height = f" In simulation, so is {share:.0%} of standing height." if "height" in fall else ""
        tree["fall"] = assumed(fall, f"1 rad of tilt is a fall.{by_height}")
        tree["envelope"] = assumed(envelope, "these suit a walking robot. Measure yours with `calibrate`.")
        tree["gate"] = assumed({"tracking_error": 0.25}, "the robot follows commands this well, in m/s.")
        simulation["spawn_height"] = _spawn_height(body, height)
        speed = _test_speed(draft)
        simulation["command"] = assumed(
            [speed, 0.0, 0.0], f"it is tested {'walking forward' if speed else 'standing'}."
        )
    if "height_scan" in terms_of(draft):
        size = round(2 * draft.height_scan_reach + _MAP_MARGIN, 1)
        simulation["height_map"] = {"size": size} if size > SimulatedHeightMap().size else {}
    if not body.links:
        return tree
    return tree | {"simulation": simulation | _overrides(body, draft) | _physics(body, draft, pose, fixed)}
