"""What a robot is told.

A joint command is a 5 x joints array, in the robot file's joint order, whose rows are named below.
A base command is the array (vx, vy, wz).
"""

from typing import NamedTuple

from sim2real_ros.robot.joints import Array

POSITION, VELOCITY, EFFORT, KP, KD = range(5)
ROWS = ("position", "velocity", "effort", "kp", "kd")
AXES = ("vx", "vy", "wz")

Command = Array

INCUMBENT, CANDIDATE = "incumbent", "candidate"
# Who else an applied command can come from.
START, STOP = "start", "stop"


class Proposal(NamedTuple):
    """An answer to the observation at `stamp`. With no command it is an abstention."""

    stamp: int
    command: Command | None
    note: str = ""


class Applied(NamedTuple):
    """What went out for the observation at `stamp`, if anything, and who had authority."""

    stamp: int
    command: Command | None
    source: str


def implied_effort(command: Command, position: Array, velocity: Array) -> Array:
    """The torque that a joint command asks for in the given state."""
    effort: Array = (
        command[KP] * (command[POSITION] - position) + command[KD] * (command[VELOCITY] - velocity)
    ) + command[EFFORT]
    return effort
