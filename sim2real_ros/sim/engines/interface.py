"""The seam between the plant and a physics engine."""

from typing import NamedTuple, Protocol

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import Quaternion


class GroundTruth(NamedTuple):
    """The exact state. The base's values are in the world frame."""

    joint_position: Array
    joint_velocity: Array
    joint_effort: Array
    position: Vector
    orientation: Quaternion
    linear_velocity: Vector
    angular_velocity: Vector


class Windings(NamedTuple):
    """Each motor's effort is `constant - kp * position - kd * velocity`, within `limit`."""

    constant: Array
    kp: Array
    kd: Array
    limit: Array


class Engine(Protocol):
    version: str

    def advance(self, steps: int, windings: Windings, push: Vector | None) -> None:
        """Step with the motors so driven, and a force on the base."""

    def truth(self) -> GroundTruth: ...

    def close(self) -> None: ...
