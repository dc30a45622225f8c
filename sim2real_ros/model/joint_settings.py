"""What the robot file says about the model's joints, and what follows from its mimic joints."""

import math
from collections.abc import Iterator

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.model.frames import by_name, dynamics_path, number, put
from sim2real_ros.model.joint_limits import limit_path
from sim2real_ros.model.mimic import mimics_in
from sim2real_ros.model.notices import warn_once
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import PerJoint


def _given(robot: Robot, value: PerJoint | None, key: str) -> Iterator[tuple[str, float]]:
    values = np.zeros(0) if value is None else robot.per_joint(value, f"simulation.{key}", math.nan)
    if (values < 0).any():
        raise robot.error(f"simulation.{key}", "is negative. Give zero or more.")
    return (each for each in zip(robot.joints, values.tolist(), strict=False) if not math.isnan(each[1]))


def _drop_contrary_limits(model: Element, robot: Robot) -> None:
    """ROS ignores a mimic joint's range, so many have the wrong sign, which would jam the leader."""
    joints, path, dropped = by_name(model, "joint"), limit_path(model), []

    def range_of(name: str) -> list[float]:
        limit = None if joints[name].get("type") == "continuous" else joints[name].find(path)
        return [number(limit, "lower", -1e16), number(limit, "upper", 1e16)]

    for name, (leader, multiplier, offset) in mimics_in(model, robot.model_path()).items():
        (lower, upper), (start, end) = (
            range_of(name),
            sorted(multiplier * e + offset for e in range_of(leader)),
        )
        if end - start < 1e6 and min(upper, end) - max(lower, start) < (end - start) / 2:
            dropped.append(name)
            for key, value in (("lower", start - 1e-6), ("upper", end + 1e-6)):
                put(joints[name], path, key, value, model.tag == "robot")
    problem = "these mimic joints have a range that contradicts their leader's, and it is ignored"
    warn_once(robot.model_path(), problem, tuple(dropped))


def apply_joint_settings(model: Element, robot: Robot) -> None:
    joints, settings, in_urdf = by_name(model, "joint"), robot.settings.simulation, model.tag == "robot"
    for name, value in _given(robot, settings.armature, "armature"):
        put(joints[name], dynamics_path(model), "armature", value, in_urdf)
    for name, value in _given(robot, settings.passive_damping, "passive_damping"):
        put(joints[name], dynamics_path(model), "damping", value, in_urdf)
    try:
        for name, limits in robot.settings.joints.items():
            # Gazebo would clip the motor at the model's limit, and no other engine would.
            if 0 < number(joints[name].find(limit_path(model)), "effort") < (limits.effort or 0):
                put(joints[name], limit_path(model), "effort", limits.effort or 0, in_urdf)
        _drop_contrary_limits(model, robot)
        armatures = armatures_in(model)
    except (ValueError, IndexError) as error:
        raise InputError(
            f"{robot.model_path()} has a bad number in a joint ({error}). Correct it."
        ) from error
    for name in (name for name, value in armatures.items() if not 0 < value < math.inf):
        raise InputError(
            f"{robot.model_path()}: the `armature` of `{name}` is negative or not finite. Correct it."
        )


def armatures_in(model: Element) -> dict[str, float]:
    """Of the joints that have one. Neither URDF nor SDF defines the key, which stands beside `damping`."""
    values = {
        e.get("name", ""): number(e.find(dynamics_path(model)), "armature") for e in model.findall("joint")
    }
    return {name: value for name, value in values.items() if value}
