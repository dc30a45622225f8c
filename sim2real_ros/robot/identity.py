"""The part of a robot file that makes it this robot, wherever it stands and however it is wired."""

from typing import Any

import msgspec

from sim2real_ros.files.schema import without_defaults
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.settings import Envelope

_OF_THE_SITE = ("model", "simulation", "topics", "driver", "site", "recorder")


def identity_of(robot: Robot) -> dict[str, Any]:
    settings = msgspec.structs.replace(robot.settings, envelope=msgspec.convert(robot.envelope, Envelope))
    return {key: value for key, value in without_defaults(settings).items() if key not in _OF_THE_SITE}


def first_difference(ours: Any, theirs: Any, key: str = "") -> str | None:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        # A command without names goes by the order of the joints.
        if key == "joints" and list(ours) != list(theirs):
            return key
        inner = (
            first_difference(ours.get(e), theirs.get(e), f"{key}.{e}".lstrip(".")) for e in ours | theirs
        )
        return next(filter(None, inner), None)
    return None if ours == theirs else key
