"""The chain from a model's base to its anchor link, as a contract states it."""

import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.importing.body import Body
from sim2real_ros.importing.yaml_text import Tree
from sim2real_ros.robot.joints import Array


def root_link(body: Body) -> str:
    return next(link for link in body.ancestry(next(iter(body.joints.values())).child) if link in body.links)


def _placed(pose: Array, before: Array, **keys: str | Array) -> Tree:
    step = np.linalg.inv(before) @ pose
    # transforms3d gives wrong angles within rounding of a pitch of 90 degrees. scipy only warns there.
    with warnings.catch_warnings(action="ignore"):
        values = {"xyz": step[:3, 3], "rpy": Rotation.from_matrix(step[:3, :3]).as_euler("xyz")}
    entry = Tree()
    for key, value in (keys | values).items():
        if isinstance(value, str):
            entry[key] = value
        elif value.round(6).any():
            entry[key] = (value.round(6) + 0.0).tolist()
    return entry


def chain_to(anchor: str, body: Body, source: str) -> list[Tree]:
    if anchor not in body.links:
        hint = suggest(anchor, body.links)
        raise InputError(f"{source} has the anchor `{anchor}`, which {body.path.name} lacks. {hint}")
    chain, before = [], body.links[root_link(body)].pose
    for name in body.joints_above(anchor):
        joint = body.joints.get(name)
        if joint is None or joint.slides:
            raise InputError(f"{body.path}: {name}, on the way to `{anchor}`, is no driven revolute joint.")
        pose = body.links[joint.child].pose.copy()
        pose[:3, 3] = joint.origin
        chain.append(_placed(pose, before, joint=name, axis=pose[:3, :3].T @ joint.axis))
        before = pose
    return [*chain, *filter(None, [_placed(body.links[anchor].pose, before)])]
