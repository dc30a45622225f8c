"""What goes into a physics step, and what comes out of it."""

from typing import NamedTuple

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import Quaternion


class GroundTruth(NamedTuple):
    """The exact state: the joints in the robot file's order, and the base link's origin in world axes."""

    joint_position: Array
    joint_velocity: Array
    # What the motors applied in the last step.
    joint_effort: Array
    position: Vector
    # x, y, z, w.
    orientation: Quaternion
    linear_velocity: Vector
    angular_velocity: Vector


class MotorControl(NamedTuple):
    """The control law of each motor. It is applied again in every physics step."""

    constant: Array
    kp: Array
    kd: Array
    limit: Array

    def effort(self, position: Array, velocity: Array) -> Array:
        return (self.constant - self.kp * position - self.kd * velocity).clip(-self.limit, self.limit)
