"""What an observation term is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.settings import Term
from sim2real_ros.policy.tracking.playback import Playback
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.state import RobotState


@dataclass(slots=True)
class Memory:
    """What a policy knows besides its sensors."""

    last_action: Array
    latent: Array
    # Since the last reset, counted in ticks so that it never jitters.
    seconds: float = 0.0
    estimates: Array = field(default_factory=lambda: np.zeros(0))
    # This tick's action before its correction.
    base_action: Array = field(default_factory=lambda: np.zeros(0))
    # None before the first.
    last_command: Array | None = None


class TermReader(NamedTuple):
    """`read` returns `width` values, from the named `sensors`."""

    width: int
    sensors: tuple[str, ...]
    read: Callable[[RobotState, Memory], Sequence[float] | Array]
    joints: tuple[str, ...] = ()


class TermContext(NamedTuple):
    """What a term is built from. `where` names its place in the file, for errors."""

    spec: Term
    robot: Robot
    joints: tuple[str, ...]
    default_pose: Array
    actions: int
    latent: int
    where: str
    # What has been worked out by the time this term is read.
    estimates: tuple[str, ...] = ()
    has_base_action: bool = False
    # Of the contract's `motion`.
    playback: Playback | None = None

    def required(self, option: str) -> Any:
        value = getattr(self.spec, option)
        if value is None:
            raise InputError(f"{self.where}: the term `{self.spec.term}` needs `{option}`. Add it.")
        return value


class Unobservable(Exception):  # noqa: N818
    """A term cannot be read now; the policy abstains with this message."""


class Undecided(Unobservable):
    """The policy abstains for a reason of its own, and no sensor is to blame."""


class PolicyFault(Undecided):
    """One of the supervisor's events, which only the runner can see."""

    def __init__(self, trigger: str, detail: str) -> None:
        super().__init__(f"{trigger}: {' '.join(detail.split())[:300]}")
        self.trigger, self.detail = trigger, detail


class Holding(Undecided):
    """No chunk has been begun, so the robot is to stay as it is until one comes."""
