"""The cell's keys, checked against the rest of the robot file."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.cell.settings import Arm
from sim2real_ros.robot.cell.settings import Gripper as GripperKeys
from sim2real_ros.robot.commands import POSITION
from sim2real_ros.robot.joints import Array, indices_of, per_joint
from sim2real_ros.robot.names import ROS_NAME

if TYPE_CHECKING:
    from sim2real_ros.robot.description import Robot

TASK_GOAL, WRENCH = "task_goal", "wrench"
# What terms and conditions call these, so no object may.
TOOL, GOAL, TABLE = "tool", "goal", "table"
MOST_OBJECTS, MOST_ZONES = 32, 64
_OBJECT = "object/"


def sensor_of(name: str) -> str:
    """Of an object, or of the goal."""
    return TASK_GOAL if name == GOAL else _OBJECT + name


def object_of(sensor: str) -> str | None:
    return sensor.removeprefix(_OBJECT) if sensor.startswith(_OBJECT) else None


def is_pose(sensor: str) -> bool:
    """Such a sensor may be silent: no goal is set, or no object is in view."""
    return sensor == TASK_GOAL or sensor.startswith(_OBJECT)


class Outlet(NamedTuple):
    """A command topic, and the part of the command that it carries."""

    topic: str
    form: str
    joints: tuple[str, ...]
    columns: NDArray[np.intp]
    rows: tuple[int, ...]


class Gripper:
    def __init__(self, keys: GripperKeys, robot: "Robot") -> None:
        self.joints = tuple(keys.joints)
        if not 0 < len(self.joints) < len(robot.joints):
            raise robot.error("arm.gripper.joints", "should list some of `joints`, and not all.")
        self.columns = indices_of(self.joints, robot.joints, robot.where("arm.gripper.joints"), "`joints`")
        self._open = per_joint(keys.open, self.joints, robot.where("arm.gripper.open"))
        self._closed = per_joint(keys.closed, self.joints, robot.where("arm.gripper.closed"))
        if (self._open == self._closed).any():
            raise robot.error("arm.gripper.closed", "is the same as `open` for a joint. Correct one.")
        topic = robot.settings.topics.gripper
        self.outlet = Outlet(topic, keys.type, self.joints, self.columns, (POSITION,)) if topic else None
        if keys.type == "float64" and len(self.joints) > 1:
            raise robot.error("arm.gripper.type", "is float64, which holds one joint. Use float_array.")

    def opening(self, positions: Array) -> float:
        """0 closed and 1 open, from the positions of all the robot's joints."""
        return float(((positions[self.columns] - self._closed) / (self._open - self._closed)).mean())

    def positions(self, opening: float) -> Array:
        return self._closed + opening * (self._open - self._closed)


def _check_arm(arm: Arm, robot: "Robot") -> None:
    settings = robot.settings
    if settings.model is None:
        raise robot.error("model", "is missing, and `arm` needs it to find the tool. Name a URDF or SDF.")
    if len(arm.keep_out) > MOST_ZONES or TABLE in arm.keep_out:
        raise robot.error("arm.keep_out", f"may have up to {MOST_ZONES} zones, and none named `{TABLE}`.")
    for key, box in {
        "workspace": arm.workspace,
        **{f"keep_out.{k}": v for k, v in arm.keep_out.items()},
    }.items():
        if box and not all(low < high for low, high in zip(box.min, box.max, strict=True)):
            raise robot.error(f"arm.{key}", "is empty. Make `min` less than `max` in x, y and z.")
    if arm.force and not settings.topics.wrench:
        raise robot.error("topics.wrench", "is missing, and `arm.force` is a limit on it. Name the topic.")
    if settings.safe_command.mode != "hold" or settings.safe_command.sequence:
        fix = "Write `mode: hold`, with no `sequence`."
        raise robot.error("safe_command", f"would let the arm sink, or move it with no check. {fix}")


def check_cell(robot: "Robot") -> None:
    settings = robot.settings
    for key in ("arm", "episodes"):
        if getattr(settings, key) and (robot.kind.can_fall or robot.kind.takes_twist):
            raise robot.error(key, "is for a robot that is bolted down: one with joints, and no `fall`.")
    if settings.arm:
        _check_arm(settings.arm, robot)
    if settings.topics.gripper and not (settings.arm and settings.arm.gripper):
        raise robot.error("arm.gripper", "is missing, and `topics.gripper` is for it. Name its joints.")
    if settings.topics.gripper and settings.driver:
        raise robot.error("topics.gripper", "is set, but a driver adapter takes all joints. Remove it.")
    if len(settings.objects) > MOST_OBJECTS:
        raise robot.error("objects", f"has {len(settings.objects)} objects. List up to {MOST_OBJECTS}.")
    for name, each in settings.objects.items():
        if name in (TOOL, GOAL) or "/" in name or not ROS_NAME.fullmatch(name):
            raise robot.error(
                f"objects.{name}", "cannot be a name. Use letters, digits and `_`, but not tool or goal."
            )
        if each.topic and each.frame:
            raise robot.error(f"objects.{name}", "has both `topic` and `frame`. Keep one.")
    for index, each_cost in enumerate(settings.canary.compare or ()):
        by_episode, key = each_cost.cost in ("success", "cycle_time"), f"canary.compare[{index}]"
        if by_episode != bool(settings.episodes):
            fix = "Add `episodes`." if by_episode else "With `episodes`, list success or cycle_time."
            raise robot.error(key, f"is {each_cost.cost}, which cannot be compared here. {fix}")
        if each_cost.cost == "success" and each_cost.margin > 0.5:
            raise robot.error(f"{key}.margin", "is over 0.5. Write a share of the episodes, such as 0.1.")
    if settings.episodes and settings.canary.grades:
        raise robot.error("canary.grades", "would blend two policies in one episode. Remove it.")
