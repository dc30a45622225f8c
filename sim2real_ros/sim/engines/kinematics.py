"""How the links of a tree move with its joints, in the frame of its first link."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim2real_ros.model.links import Link
from sim2real_ros.robot.joints import Array

# With a vector, it gives the matrix of the cross product with that vector.
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1)


class Jacobians(NamedTuple):
    """Links x 3 x speeds. The speeds are the joints', then the first link's linear and angular velocity."""

    # Of each link's centre of mass.
    linear: Array
    angular: Array
    # Links x 3 x 3.
    rotations: Array


def _crossing(vectors: Array) -> Array:
    matrices: Array = (vectors @ _CROSS.reshape(3, 9)).reshape(*vectors.shape, 3)
    return matrices


class Kinematics:
    def __init__(self, links: Sequence[Link], joints: Sequence[str]) -> None:
        """`links` are depth first. The first has no joint, or a fixed one."""
        index = {link.name: number for number, link in enumerate(links)}
        self.parents = [index.get(link.parent or "", -1) for link in links]
        moved = {link.joint.name: number for number, link in enumerate(links)}
        self.moved = np.array([moved[name] for name in joints])
        # A joint may also hang from the world.
        self._rest = np.array([np.eye(4), *(link.pose for link in links[1:])])
        own = [links[number].joint for number in self.moved]
        self.slides = np.array([joint.kind == "prismatic" for joint in own])
        self._axes, self._anchors = np.array([e.axis for e in own]), np.array([e.anchor for e in own])
        twists = np.zeros((len(own), 4, 4))
        twists[:, :3, :3] = _crossing(self._axes) * ~self.slides[:, None, None]
        twists[:, :3, 3] = np.where(self.slides[:, None], self._axes, np.cross(self._anchors, self._axes))
        self._first, self._second = (self._rest[self.moved] @ each for each in (twists, twists @ twists))
        self._centres = np.array([(*link.centre, 1.0) for link in links])[:, :, None]
        self._masses, self._inertias = np.array([e.mass for e in links]), np.array([e.inertia for e in links])
        # Whether each link is carried by each joint.
        self._carried = np.zeros((len(links), 1, len(own)))
        for number, parent in enumerate(self.parents):
            self._carried[number] = (self.moved == number) + (self._carried[parent] if parent >= 0 else 0)

    def jacobians(self, position: Array) -> Jacobians:
        first, second = np.where(self.slides, position, np.sin(position)), 1 - np.cos(position)
        poses = self._rest.copy()
        poses[self.moved] += first[:, None, None] * self._first + second[:, None, None] * self._second
        for number, parent in enumerate(self.parents[1:], 1):
            poses[number] = poses[parent] @ poses[number]
        turns, count = poses[self.moved, :3, :3], len(position)
        axes = (turns @ self._axes[:, :, None])[:, :, 0]
        anchors = (turns @ self._anchors[:, :, None])[:, :, 0] + poses[self.moved, :3, 3]
        spin = axes * ~self.slides[:, None]
        drift = np.where(self.slides[:, None], axes, (_crossing(anchors) @ spin[:, :, None])[:, :, 0])
        linear, angular = np.zeros((2, len(poses), 3, count + 6))
        angular[:, :, :count], angular[:, :, -3:] = self._carried * spin.T, np.eye(3)
        linear[:, :, :count], linear[:, :, -6:-3] = self._carried * drift.T, np.eye(3)
        linear -= _crossing((poses @ self._centres)[:, :3, 0]) @ angular
        return Jacobians(linear, angular, poses[:, :3, :3])

    def mass_matrix(self, jacobians: Jacobians) -> Array:
        linear, angular, turns = jacobians
        own, size = turns.transpose(0, 2, 1) @ angular, linear.shape[2]
        momenta = np.concatenate([self._masses[:, None, None] * linear, self._inertias @ own]).reshape(
            -1, size
        )
        matrix: Array = np.concatenate([linear, own]).reshape(-1, size).T @ momenta
        return matrix
