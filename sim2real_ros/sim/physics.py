"""What goes into a physics step, and what comes out of it."""

from typing import NamedTuple

from sim2real_ros.files.schema import Vector
from sim2real_ros.model.links import Shape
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


class Body(NamedTuple):
    """An object of a task. It collides with the robot, the world and other objects."""

    name: str
    shape: Shape
    pose: Array
    mass: float
    # The centre of mass, and the 3 x 3 inertia about it, in its own frame.
    centre: Array
    inertia: Array
    fixed: bool


class MotorControl(NamedTuple):
    """The control law of each motor. It is applied again in every physics step."""

    constant: Array
    kp: Array
    kd: Array
    limit: Array

    def bearing(self, weight: Array) -> "MotorControl":
        """A driver that bears an arm's weight does so on top of the command, and of the command's limit."""
        return self._replace(constant=self.constant + weight, limit=self.limit + abs(weight))

    def effort(self, position: Array, velocity: Array) -> Array:
        return (self.constant - self.kp * position - self.kd * velocity).clip(-self.limit, self.limit)
