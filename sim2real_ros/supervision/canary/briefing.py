"""What a supervisor is told about a trial, from files that it does not read itself."""

import hashlib
from collections.abc import Mapping
from typing import Protocol

import msgspec
from msgspec import Struct

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.settings import OperatingLimits
from sim2real_ros.robot.legs import Leg


class Briefing(Struct, frozen=True, omit_defaults=True):
    limits: OperatingLimits = OperatingLimits()
    legs: list[Leg] = []
    # One of the policies plays a clip.
    tracks: bool = False
    # Why no rehearsal will come. Empty if one will.
    not_rehearsed: str = "no rehearsal node was started"
    # The node `rehearsal` runs, if only to measure the robot.
    has_twin: bool = False
    # A hash of the policies that it is to rehearse.
    subject: str = ""
    # The incumbent's runner has the candidate too, and must never drive.
    is_first: bool = False


class _Hashed(Protocol):
    def hashes(self) -> list[str]: ...


def subject_of(policies: Mapping[str, _Hashed]) -> str:
    """`policies` are by role."""
    text = " ".join(",".join(policies[role].hashes()) for role in sorted(policies))
    return hashlib.sha256(text.encode()).hexdigest()


def read_briefing(text: str) -> Briefing:
    try:
        return msgspec.json.decode(text or "{}", type=Briefing)
    except msgspec.DecodeError as error:
        raise InputError(
            f"The parameter `briefing` is not usable ({error}). Leave it to the stage."
        ) from error
