"""The robot file for an imported policy."""

import math
import statistics
from typing import Any

import numpy as np

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.mechanics import fastest_mode, mobility, standing_height
from sim2real_ros.importing.yaml_text import Commented, assumed, by_joint, question

_STEPS = (0.002, 0.001, 0.0005)
# An explicit step is unstable once it is 2 over a mode's rate. This leaves room for other poses.
_STABLE = 1.5
_DROP = 0.01


def _filled(given: dict[str, float], joints: list[str]) -> list[float] | None:
    """Joints that the policy leaves alone get its median gain."""
    known = [value for value in given.values() if value > 0]
    return [given.get(joint) or statistics.median(known) for joint in joints] if known else None


def _start_pose(body: Body, draft: Draft) -> dict[str, float]:
    pose = {}
    for name, joint in body.joints.items():
        if name not in draft.wheels:
            lowest, highest = joint.position or (-math.inf, math.inf)
            pose[name] = min(max(draft.pose.get(name, 0.0), lowest), highest)
    return pose


def _gains(given: dict[str, float], joints: list[str], what: str) -> float | dict[str, float] | Commented:
    values = _filled(given, joints)
    return by_joint(joints, values) if values else question(f"{what} The policy's own will do.")


def _physics(body: Body, draft: Draft, pose: dict[str, float]) -> dict[str, Commented]:
    joints = list(body.joints)
    stiffness, damping = _filled(draft.kp, joints), _filled(draft.kd, joints)
    if not (stiffness and damping):
        why = (
            "with the gains unknown. If the physics diverges, "
            "shorten it and set `joint_damping` to the policy's kd."
        )
        return {"step": assumed(_STEPS[0], f"a usual step, {why}")}
    inverse_mass = mobility(body, pose)
    frequency = math.sqrt(
        fastest_mode(inverse_mass, np.array(stiffness) * [joint in pose for joint in joints])
    )
    decay = fastest_mode(inverse_mass, np.array(damping))
    explicit = decay * _STEPS[0] < _STABLE
    # Implicit damping is stable at any step, but a robot that needs it has light links, and so stiff
    # contacts.
    step = next((each for each in _STEPS[0 if explicit else 1 :] if frequency * each < _STABLE), _STEPS[-1])
    mode = (
        "so motors apply kd, and it saturates with them"
        if explicit
        else "too fast for a step, so physics applies kd"
    )
    return {
        "step": assumed(step, f"from the masses and kp, the stiffest mode is {frequency:.0f} rad/s."),
        "joint_damping": assumed(
            0.0 if explicit else by_joint(joints, damping),
            f"from the masses and kd, the fastest decay is {decay:.0f}/s: {mode}.",
        ),
    }


def _standing(body: Body, draft: Draft, pose: dict[str, float]) -> tuple[Commented, dict[str, float]]:
    """The spawn height and the fall rule."""
    height = standing_height(body, pose)
    if height is None or not (draft.pose or not pose):
        return question("the height of the model's origin when the robot stands in its start pose, m."), {
            "tilt": 1.0
        }
    doubt = (
        f" Meshes such as {body.unread_meshes[0]} were taken as points: check it."
        if body.unread_meshes
        else ""
    )
    spawn = assumed(
        round(max(height, 0.0) + _DROP, 3), f"the start pose's lowest point is 1 cm above the floor.{doubt}"
    )
    return spawn, {"tilt": 1.0} | ({"height": round(0.45 * height, 3)} if height > 0.15 else {})


def _limits_of(body: Body, draft: Draft) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    for name, joint in body.joints.items():
        given = {
            "position": joint.position and list(joint.position),
            "velocity": joint.velocity,
            "effort": joint.effort,
        }
        limits[name] = {key: value for key, value in given.items() if value}
        if name in draft.wheels and joint.velocity and joint.effort and draft.kd.get(name):
            limits[name]["velocity"] = round(joint.velocity + joint.effort / draft.kd[name], 1)
            limits[name] = assumed(
                limits[name], f"a target may ask for full torque at the top speed, {joint.velocity:g}."
            )
    return limits


def robot_tree(body: Body, draft: Draft, model: str) -> dict[str, Any]:
    joints, pose = list(body.joints), _start_pose(body, draft)
    idle = [joint for joint in joints if draft.pose and joint not in draft.pose]
    held = (
        f" The policy leaves {', '.join(idle)} alone: they are held at 0, with its median gains."
        if idle
        else ""
    )
    largest = {
        key: 2 * max([*given.values(), *stand.values()], default=0.0)
        for key, given, stand in (("kp", draft.kp, draft.start_kp), ("kd", draft.kd, draft.start_kd))
    }
    tree: dict[str, Any] = {"format": 1, "name": body.name} | ({"model": model} if body.links else {})
    tree |= {
        "joints": _limits_of(body, draft)
        if body.links
        else Commented(
            _limits_of(body, draft),
            "Add each joint's limits, and a URDF or SDF as `model` to simulate: MJCF is not read.",
        ),
        "command": assumed(
            {"type": "joint_targets"},
            "the driver takes targets with gains; docs/topics.md has the other forms. Add its `timeout`.",
        ),
        "limits": assumed(
            {"target_margin": 3.0} | {key: value for key, value in largest.items() if value},
            (
                "policies ask for torque by aiming far past a joint's range. "
                "Gains may be twice the imported ones."
            ),
        ),
        "start": assumed(
            {
                "pose": pose
                if draft.pose or not pose
                else question("the policy's default pose, as {joint: angle}."),
                "kp": _gains(draft.start_kp or draft.kp, joints, "the stiffness that holds the start pose."),
                "kd": _gains(draft.start_kd or draft.kd, joints, "the damping for that."),
            },
            f"arming brings the robot to the policy's default pose.{held}",
        ),
        "safe_command": assumed(
            {
                "mode": "hold" if body.anchored else "damp",
                "kd": _gains(draft.kd, joints, "the damping while stopped."),
            },
            "a stopped arm holds still." if body.anchored else "a stopped robot sinks down, damped.",
        ),
    }
    simulation = {}
    if not body.anchored:
        spawn, fall = _standing(body, draft, pose) if body.links else (0.0, {"tilt": 1.0})
        tree["fall"] = assumed(
            fall, "1 rad of tilt is a fall, and in simulation so is 45% of the standing height."
        )
        tree["envelope"] = assumed(
            {"tilt": 0.3, "tilt_rate": 3.0},
            "these suit a walking robot. Set them from yours before a canary.",
        )
        tree["gate"] = assumed(
            {"tracking_error": 0.25}, "the robot follows velocity commands this well, in m/s."
        )
        simulation = {
            "spawn_height": spawn,
            "command": assumed([0.5, 0.0, 0.0], "it is tested walking forward."),
        }
    return tree | ({"simulation": simulation | _physics(body, draft, pose)} if body.links else {})
