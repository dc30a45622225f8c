"""Makes a model's joint limits mean the same in every engine."""

import contextlib
import math
from pathlib import Path

from sim2real_ros.files.xml_tree import Element
from sim2real_ros.model.frames import MOVABLE, number, put
from sim2real_ros.model.notices import warn_once

# URDF cannot leave a limit out.
NO_LIMIT = 1e16
# MuJoCo takes no empty range.
_PLAY = 1e-6


def limit_path(model: Element) -> str:
    return "limit" if model.tag == "robot" else "axis/limit"


def _settle(joint: Element, path: str, in_urdf: bool) -> bool:
    """Whether it had a limit of 0."""
    limit, changes = joint.find(path), dict[str, float]()
    endless = joint.get("type") == "continuous"
    if limit is None and (endless or not in_urdf):
        return False
    # What URDF leaves out is 0.
    lowest, highest = (0.0, 0.0) if in_urdf else (-math.inf, math.inf)
    changes |= {key: NO_LIMIT for key in ("effort", "velocity") if number(limit, key, highest) == 0}
    lower, upper = number(limit, "lower", lowest), number(limit, "upper", highest)
    if not endless and lower == upper == 0:
        changes |= {"lower": -NO_LIMIT, "upper": NO_LIMIT}
    had_zero = bool(changes)
    if not endless and lower == upper != 0:
        changes |= {"lower": lower - _PLAY, "upper": upper + _PLAY}
    elif not endless and lower != upper and in_urdf:
        changes |= {"lower": min(lower, upper), "upper": max(lower, upper)}
    for key, value in changes.items():
        if value != number(limit, key, math.nan):
            put(joint, path, key, value, in_urdf)
    return had_zero


def starts_off_zero(model: Element) -> dict[str, float]:
    """For each joint whose range leaves 0 out, the nearest position in it."""
    joints = (each for each in model.findall("joint") if each.get("type") in ("revolute", "prismatic"))
    limits = {each.get("name", ""): each.find(limit_path(model)) for each in joints}
    places = {
        name: min(max(0.0, number(each, "lower", -math.inf)), number(each, "upper", math.inf))
        for name, each in limits.items()
    }
    return {name: place for name, place in places.items() if place}


def settle_limits(model: Element, path: Path) -> None:
    """CAD exporters write 0 for a limit that nobody filled in. Gazebo would freeze that joint."""
    unlimited = []
    for joint in model.findall("joint"):
        # A bad number is left for the reader of the model, which names it.
        with contextlib.suppress(ValueError, IndexError):
            if joint.get("type") in MOVABLE and _settle(joint, limit_path(model), model.tag == "robot"):
                unlimited.append(joint.get("name", ""))
    problem = "these joints have an effort, a velocity or a range of 0, which is read as no limit"
    warn_once(path, problem, tuple(unlimited))
