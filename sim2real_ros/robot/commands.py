"""What a robot is told.

A joint command is a 5 x joints array, in the robot file's joint order, whose rows are named below.
A base command is the array (vx, vy, wz).
"""

import math
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.joints import Array

POSITION, VELOCITY, EFFORT, KP, KD = range(5)
ROWS = ("position", "velocity", "effort", "kp", "kd")
AXES = ("vx", "vy", "wz")
# What a shadow run can compare two commands on.
COMPARED = (*ROWS[:KP], "implied torque")
# In m/s and rad/s: a smaller velocity command is one to stand. A smoother's output only decays towards 0.
STANDSTILL = 0.01
# Of a limit, or of 1 if that is more. A saturated float32 tanh is over by a few parts in ten million.
ROUNDING = 1e-5
Command = Array

INCUMBENT, CANDIDATE = "incumbent", "candidate"
# Who else an applied command can come from.
OPERATOR, START, STOP = "operator", "start", "stop"
ON_TRIAL, ROLLED_BACK = "canary", "rolled_back"
# Begins the note of an abstention that a sensor is to blame for, and not the policy.
NO_INPUT = "no input: "
# The note of a command that only keeps the robot still.
HOLDING = "the policy was waiting for a chunk"
# A note may also be `TRIGGER: detail`, for one of these events. With this before it, it is only noted.
WARNING = "warning "
OF_A_SERVER = SERVER_SLOW, SERVER_LOST, SERVER_RESTARTED, WRONG_SERVER = (
    "server_slow",
    "server_lost",
    "server_restarted",
    "wrong_server",
)
OF_THE_WATCH = CHUNKS_DISAGREE, UNFAMILIAR, CAMERA_UNUSABLE = (
    "chunks_disagree",
    "unfamiliar_observation",
    "camera_unusable",
)


class Proposal(NamedTuple):
    """An answer to the observation at `stamp`. With no command it is an abstention."""

    stamp: int
    command: Command | None
    note: str = ""

    @property
    def lacks_input(self) -> bool:
        return self.note.startswith(NO_INPUT)


class Applied(NamedTuple):
    """What went out for the observation at `stamp`, if anything, and who had authority."""

    stamp: int
    command: Command | None
    source: str
    # ON_TRIAL or ROLLED_BACK; empty if there is no canary, or it is through.
    canary: str = ""
    # The factor on the velocity command that the policies are to follow.
    speed: float = 1.0
    wants_rehearsal: bool = False
    wants_measurement: bool = False

    def speed_after(self, speed: float) -> float:
        """A tick without a command changes nothing."""
        return speed if self.command is None else self.speed


class Refusal(NamedTuple):
    """Why a command may not be sent, as the fields of the supervisor's event."""

    trigger: str
    detail: str
    value: float | None = None
    limit: float | None = None


def slowed(velocity: Vector, share: float) -> Vector:
    return share * velocity[0], share * velocity[1], share * velocity[2]


def stepped(wanted: Array, before: Array, step: Array | float, rest: Array | float) -> Array:
    """At most `step` from `before`, but as far towards `rest` as is wanted: letting go is never slowed."""
    return wanted.clip(np.minimum(before - step, rest), np.maximum(before + step, rest))


def implied_effort(command: Command, position: Array, velocity: Array) -> Array:
    """The torque that a joint command asks for in the given state."""
    spring = command[KP] * (command[POSITION] - position)
    effort: Array = spring + command[KD] * (command[VELOCITY] - velocity) + command[EFFORT]
    return effort


def with_gains_of(command: Command, template: Command) -> Command:
    """Of two joint commands. Takes the gains from `template` where a message had none, which reads as NaN."""
    return np.concatenate([command[:KP], template[KP:]]) if np.isnan(command[KP:]).any() else command


def parse_velocity(text: str, where: str) -> Vector | None:
    """Read `VX,VY,WZ`; empty text is no velocity."""
    if not text.strip():
        return None
    try:
        vx, vy, wz = map(float, text.strip("[]() ").replace(",", " ").replace(";", " ").split())
    except ValueError:
        vx = vy = wz = math.nan
    if not abs(vx) + abs(vy) + abs(wz) < 1e6:
        raise InputError(f"`{where}` is `{text}`. Give VX,VY,WZ in m/s and rad/s, as in 0.5,0,0.")
    return (vx, vy, wz)
