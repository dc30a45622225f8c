"""What a task's conditions can read."""

from typing import NamedTuple

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.joints import Array


class TaskState(NamedTuple):
    """The simulator's exact state. A pose is a 4 x 4 matrix in the base frame."""

    # Since the episode began.
    seconds: float
    # In the robot file's order.
    joint_position: Array
    # None if the robot file has no `arm`.
    tool: Array | None
    # None if the task has no `goal`.
    goal: Array | None
    objects: dict[str, Array]
    # From 0 to 1. NaN with no gripper.
    opening: float
    # On the tool, in its own axes. NaN with no `arm`.
    force: Vector
