"""What a body's geometry and masses say about simulating it."""

from collections.abc import Mapping

import numpy as np
from transforms3d.axangles import axangle2mat

from sim2real_ros.importing.body import Body
from sim2real_ros.robot.joints import Array


def _moved(body: Body, link: str, pose: Mapping[str, float]) -> tuple[Array, Array]:
    """The rotation and shift that `pose` gives a link."""
    rotation, shift = np.eye(3), np.zeros(3)
    for name in body.joints_above(link):
        joint = body.joints.get(name) or body.passive_joints[name]
        leader, multiplier, offset = joint.mimic or (name, 1.0, 0.0)
        value = multiplier * pose.get(leader, 0.0) + offset
        turn = np.eye(3) if joint.slides else axangle2mat(joint.axis, value, is_normalized=True)
        step = joint.axis * value if joint.slides else joint.origin - turn @ joint.origin
        rotation, shift = rotation @ turn, shift + rotation @ step
    return rotation, shift


def standing_height(body: Body, pose: Mapping[str, float], only_moving: bool = False) -> float | None:
    """How far the model's origin is above its lowest point. None if nothing of it collides."""
    lowest = []
    for name, link in body.links.items():
        if only_moving and not body.joints_above(name):
            continue
        rotation, shift = _moved(body, name, pose)
        lowest += [float((e.points @ rotation[2]).min() + shift[2] - e.radius) for e in link.shapes]
    return -min(lowest) if lowest else None


def mobility(
    body: Body, pose: Mapping[str, float], armature: Mapping[str, float] | None = None, fixed: bool = False
) -> Array:
    """The joints' block of the inverse mass matrix, in the order of `body.joints`, off the ground."""
    joints = body.all_joints
    column = {name: 6 + index for index, name in enumerate(joints)}
    mass = np.zeros((6 + len(column),) * 2)
    for name, link in body.links.items():
        rotation, shift = _moved(body, name, pose)
        centre = rotation @ link.centre + shift
        linear, angular = np.zeros((2, 3, len(mass)))
        linear[:, :3], linear[:, 3:6], angular[:, 3:6] = np.eye(3), np.cross(np.eye(3), centre).T, np.eye(3)
        for above in body.joints_above(name):
            joint = joints[above]
            turn, step = _moved(body, joint.child, pose)
            axis, arm = turn @ joint.axis, centre - turn @ joint.origin - step
            linear[:, column[above]] = axis if joint.slides else np.cross(axis, arm)
            angular[:, column[above]] = 0.0 if joint.slides else axis
        mass += link.mass * linear.T @ linear + angular.T @ rotation @ link.inertia @ rotation.T @ angular
    # Each speed by those that are independent.
    ratios = np.eye(len(mass))
    for name, joint in joints.items():
        index = column[name]
        mass[index, index] += (armature or {}).get(name, joint.armature)
        if joint.mimic:
            ratios[index, index], ratios[index, column[joint.mimic.leader]] = 0.0, joint.mimic.multiplier
    mass = ratios.T @ mass @ ratios + 1e-9 * np.eye(len(mass))
    inverse = np.linalg.inv(mass[6:, 6:]) if fixed or body.anchored else np.linalg.inv(mass)[6:, 6:]
    inverse = ratios[6:, 6:] @ inverse @ ratios[6:, 6:].T
    return np.asarray(inverse[: len(body.joints), : len(body.joints)], float)


def fastest_mode(inverse_mass: Array, gains: Array) -> float:
    """For damping, the fastest decay in 1/s; for stiffness, the square of the highest frequency."""
    roots = np.sqrt(np.maximum(gains, 0.0))
    return float(np.linalg.eigvalsh(roots[:, None] * inverse_mass * roots).max(initial=0.0))
