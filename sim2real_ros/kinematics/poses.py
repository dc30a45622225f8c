"""Poses as 4 x 4 matrices, and the frame of an arm's cell."""

import math

import numpy as np
from transforms3d.quaternions import mat2quat

from sim2real_ros.model.frames import pose_matrix
from sim2real_ros.model.links import Link
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import Quaternion
from sim2real_ros.robot.transforms import Transform


def matrix_of(pose: Transform) -> Array:
    return pose_matrix(*pose)


def quaternion_of(turn: Array) -> Quaternion:
    """With a w of at least 0."""
    w, x, y, z = mat2quat(turn).tolist()
    return x, y, z, w


def transform_of(pose: Array) -> Transform:
    x, y, z = pose[:3, 3].tolist()
    return Transform((x, y, z), quaternion_of(pose[:3, :3]))


def angle_between(first: Array, second: Array) -> float:
    """Of two poses or rotations, in rad."""
    return math.acos(min(max(((first[:3, :3] * second[:3, :3]).sum() - 1) / 2, -1.0), 1.0))


def cell_origin(links: list[Link], robot: Robot) -> Array:
    """The base frame in the model's: the link of that name, or else the model's own origin."""
    still: dict[str | None, Array] = {None: np.eye(4)}
    for link in links:
        if link.parent in still and link.joint.kind in ("fixed", "free"):
            still[link.name] = still[link.parent] @ link.pose
        elif link.name == robot.cell_frame:
            raise robot.error("base_link", f"is `{link.name}`, which moves. Name a link that is bolted down.")
    return still.get(robot.cell_frame, still[None])
