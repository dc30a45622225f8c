"""The part of a robot file that makes it this robot, wherever it stands and however it is wired."""

from collections.abc import Iterator
from typing import Any

import msgspec

from sim2real_ros.files.schema import without_defaults
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.settings import Envelope

_OF_THE_SITE: tuple[str, ...] = (
    "model",
    "simulation",
    "topics",
    "tf",
    "navigation",
    "driver",
    "site",
    "recorder",
)
_OF_THE_SITE += ("objects", "cameras")
# The first release's defaults. Its bundles leave these out, also where the robot file spells them out.
_CANARY_1 = {"block": 2.0, "settle": 0.2}


def identity_of(robot: Robot) -> dict[str, Any]:
    settings = msgspec.structs.replace(robot.settings, envelope=msgspec.convert(robot.envelope, Envelope))
    defaults = {key: None for key, value in _CANARY_1.items() if getattr(settings.canary, key) == value}
    settings = msgspec.structs.replace(settings, canary=msgspec.structs.replace(settings.canary, **defaults))
    return {key: value for key, value in without_defaults(settings).items() if key not in _OF_THE_SITE}


def differences(ours: Any, theirs: Any, key: str = "") -> Iterator[str]:
    """The keys, with dots. A section that only one has differs in each of its keys."""
    if isinstance(ours, dict | None) and isinstance(theirs, dict | None) and (ours or theirs):
        ours, theirs = ours or {}, theirs or {}
        # A command without names goes by the order of the joints.
        if key == "joints" and list(ours) != list(theirs):
            yield key
            return
        for name in ours | theirs:
            yield from differences(ours.get(name), theirs.get(name), f"{key}.{name}".lstrip("."))
    elif ours != theirs:
        yield key
