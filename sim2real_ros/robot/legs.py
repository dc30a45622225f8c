"""The height of the base over its lowest foot, from the joint positions and the IMU."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array

_MOMENT = 1e-4


class LegJoint(Struct):
    """Its pose at the position q is a + b sin q + c (1 - cos q). If it slides, that is a + b q."""

    name: str
    slides: bool
    # The 4 x 4 matrices a, b and c, row by row.
    pose: list[float]


class Leg(Struct):
    """From the base to a foot or a wheel."""

    joints: list[LegJoint]
    # Balls that make up the foot, in the last joint's frame: x, y, z and radius.
    balls: list[tuple[float, float, float, float]]


class Legs:
    def __init__(self, legs: Sequence[Leg], joints: Sequence[str]) -> None:
        # Padded to one length, so that all legs are computed at once.
        depth, most = max(len(leg.joints) for leg in legs), max(len(leg.balls) for leg in legs)
        self._poses = np.zeros((3, depth, len(legs), 4, 4))
        self._poses[0] = np.eye(4)
        self._joints = np.full((depth, len(legs), 1, 1), joints.index(legs[0].joints[0].name))
        self._slides = np.zeros(self._joints.shape, dtype=bool)
        for column, leg in enumerate(legs):
            for row, joint in enumerate(leg.joints):
                self._poses[:, row, column] = np.reshape(joint.pose, (3, 4, 4))
                self._joints[row, column], self._slides[row, column] = joints.index(joint.name), joint.slides
        self._any_slides = self._slides.any()
        balls = np.array([(leg.balls * most)[:most] for leg in legs]).transpose(0, 2, 1)
        self._radii, self._centres = balls[:, 3:].copy(), balls
        self._centres[:, 3] = 1.0

    def _joint_poses(self, position: Array) -> Array:
        angles, (rest, first, second) = position[self._joints], self._poses
        sines = np.sin(angles)
        poses: Array = rest + (np.where(self._slides, angles, sines) if self._any_slides else sines) * first
        poses += (1 - np.cos(angles)) * second
        return poses

    def height(self, position: Array, orientation: rotations.Quaternion) -> float:
        """NaN if a leg's joint or the orientation is unknown."""
        down = np.array([[[*rotations.gravity(orientation), 0.0]]])
        for pose in self._joint_poses(position):
            down = down @ pose
        height = float((down @ self._centres + self._radii).max())
        return height if math.isfinite(height) else math.nan

    def _foot_poses(self, position: Array) -> Array:
        return functools.reduce(np.matmul, self._joint_poses(position))

    def _undersides(self, feet: Array, orientation: rotations.Quaternion) -> tuple[Array, Array]:
        """The lowest point of each ball in the base frame, and how far down that is."""
        down = np.array([*rotations.gravity(orientation), 0.0])
        points = feet @ self._centres + down[:, None] * self._radii
        return points, down @ points

    def soles(self, position: Array, orientation: rotations.Quaternion) -> Array:
        """The lowest point of each foot from the base, in a level frame with the base's heading."""
        points, depths = self._undersides(self._foot_poses(position), orientation)
        lowest = points[np.arange(len(points)), :3, depths.argmax(axis=1)]
        unturned = rotations.multiply(rotations.from_rpy(0.0, 0.0, -rotations.yaw(orientation)), orientation)
        soles: Array = lowest @ np.array(rotations.matrix(unturned)).T
        return soles

    def base_velocity(
        self, position: Array, velocity: Array, orientation: rotations.Quaternion, spin: Vector
    ) -> Vector:
        """In the base frame, if the lowest point of the feet does not slip."""
        now, then = self._foot_poses(position), self._foot_poses(position + _MOMENT * velocity)
        points, depths = self._undersides(now, orientation)
        leg, ball = np.unravel_index(depths.argmax(), depths.shape)
        point = points[leg, :, ball]
        moved = then[leg] @ np.linalg.solve(now[leg], point) - point
        x, y, z = (-moved[:3] / _MOMENT - np.cross(spin, point[:3])).tolist()
        return x, y, z
