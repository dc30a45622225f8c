"""The anchor: the body whose pose a tracker compares with the clip's, such as the torso."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Vector
from sim2real_ros.policy.tracking.settings import AnchorLink
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array, indices_of
from sim2real_ros.robot.rotations import Quaternion


class Pose(NamedTuple):
    position: Vector
    orientation: Quaternion

    def then(self, other: "Pose") -> "Pose":
        """`other` is given in this pose's frame."""
        (x, y, z), (dx, dy, dz) = self.position, rotations.rotate(self.orientation, other.position)
        return Pose((x + dx, y + dy, z + dz), rotations.multiply(self.orientation, other.orientation))

    def inverse(self) -> "Pose":
        x, y, z = rotations.unrotate(self.orientation, self.position)
        return Pose((-x, -y, -z), rotations.inverse(self.orientation))

    def level(self) -> "Pose":
        """With only its yaw."""
        return Pose(self.position, rotations.from_rpy(0.0, 0.0, rotations.yaw(self.orientation)))

    def towards(self, other: "Pose", share: float) -> "Pose":
        ours, theirs = self.orientation, other.orientation
        side = math.copysign(share, sum(a * b for a, b in zip(ours, theirs, strict=True)))
        qx, qy, qz, qw = ((1 - share) * a + side * b for a, b in zip(ours, theirs, strict=True))
        x, y, z = (a + share * (b - a) for a, b in zip(self.position, other.position, strict=True))
        norm = math.hypot(qx, qy, qz, qw)
        return Pose((x, y, z), (qx / norm, qy / norm, qz / norm, qw / norm))


ORIGIN = Pose((0.0, 0.0, 0.0), rotations.IDENTITY)


def angle_of(q: Quaternion) -> float:
    return 2 * math.atan2(math.hypot(*q[:3]), abs(q[3]))


class Chain:
    """Forward kinematics from the contract alone, since a robot's computer need not have the model."""

    def __init__(self, links: Sequence[AnchorLink], joints: Sequence[str], where: str, owner: str) -> None:
        self.joints = tuple(link.joint for link in links if link.joint)
        places = dict(zip(self.joints, indices_of(self.joints, joints, where, owner).tolist(), strict=True))
        self._links: list[tuple[Pose, int, Vector | None]] = []
        for link in links:
            length = math.hypot(*link.axis or ())
            if bool(link.joint) != bool(length):
                raise InputError(
                    f"{where}: a link needs both `joint` and an `axis` that is not 0, or neither."
                )
            axis = link.axis and (link.axis[0] / length, link.axis[1] / length, link.axis[2] / length)
            origin = Pose(link.xyz, rotations.from_rpy(*link.rpy))
            self._links.append((origin, places.get(link.joint or "", 0), axis if length else None))

    def anchor(self, base: Pose, angles: Array) -> Pose:
        pose = base
        for origin, joint, axis in self._links:
            pose = pose.then(origin)
            if axis:
                sin, cos = math.sin(angles[joint] / 2), math.cos(angles[joint] / 2)
                turn = (sin * axis[0], sin * axis[1], sin * axis[2], cos)
                pose = Pose(pose.position, rotations.multiply(pose.orientation, turn))
        return pose
