"""Observation terms about an arm's tool and gripper, objects and the task's goal."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from transforms3d.euler import mat2euler

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.policy.term_types import Memory, TermContext, TermReader, Unobservable
from sim2real_ros.robot import rotations
from sim2real_ros.robot.cell.parts import GOAL, TOOL, WRENCH, sensor_of
from sim2real_ros.robot.commands import POSITION
from sim2real_ros.robot.joints import Array, indices_of
from sim2real_ros.robot.rotations import Quaternion
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.transforms import Transform

POSE_OPTIONS = ("position", "rotation", "order", "unique", "near", "minus", "seen_from")
Locate = Callable[[RobotState], Transform]


def _rotation_vector(q: Quaternion) -> Array:
    axis = np.copysign(1.0, q[3]) * np.array(q[:3])
    size = float(np.linalg.norm(axis))
    return axis * (2 * float(np.arctan2(size, abs(q[3]))) / size if size > 1e-9 else 2.0)


def _rotation_vector_near(near: Sequence[float], q: Quaternion) -> Array:
    """The shorter one jumps at half a turn, which is where a hand that points down often is."""
    short = _rotation_vector(q)
    long = short * (1 - math.tau / max(float(np.linalg.norm(short)), 1e-9))
    return min(short, long, key=lambda each: math.dist(each.tolist(), near))


# Each form's width, and its values.
_FORMS: dict[str, tuple[int, Callable[[Quaternion], Sequence[float] | Array]]] = {
    "none": (0, lambda q: ()),
    "yaw": (1, lambda q: (rotations.yaw(q),)),
    "rpy": (3, lambda q: mat2euler(np.array(rotations.matrix(q)))),
    "rotation_vector": (3, _rotation_vector),
    "matrix": (9, lambda q: np.ravel(rotations.matrix(q))),
    "columns": (6, lambda q: np.transpose(rotations.matrix(q)).ravel()[:6]),
    "rows": (6, lambda q: np.ravel(rotations.matrix(q))[:6]),
    "last_rows": (6, lambda q: np.ravel(rotations.matrix(q))[3:]),
}


def _tool(context: TermContext) -> Locate:
    # Imported here, as no other robot's runner needs to read a model.
    from sim2real_ros.kinematics.arm import arm_of
    from sim2real_ros.kinematics.poses import transform_of

    arm, joints = arm_of(context.robot, context.where), context.robot.joints

    def locate(state: RobotState) -> Transform:
        if (unknown := np.isnan(state.joint_position[arm.columns])).any():
            raise Unobservable(f"the position of {joints[arm.columns[unknown.argmax()]]} is unknown")
        return transform_of(arm.tool(np.nan_to_num(state.joint_position)))

    return locate


def _source(context: TermContext, name: str) -> tuple[Locate, str]:
    """And the sensor that it takes."""
    if name == TOOL:
        return _tool(context), "joint_states"
    if name != GOAL and name not in (objects := context.robot.settings.objects):
        lacks = f"{context.where} reads `{name}`, which {context.robot.where('objects')} lacks"
        raise InputError(f"{lacks}. {suggest(name, [TOOL, GOAL, *objects])}")

    def locate(state: RobotState) -> Transform:
        if isinstance(pose := state.poses.get(name, f"no pose of `{name}` yet"), str):
            raise Unobservable(pose)
        return pose

    return locate, sensor_of(name)


def _form(context: TermContext) -> tuple[int, Callable[[Quaternion], Sequence[float] | Array]]:
    spec = context.spec
    if spec.near and spec.rotation != "rotation_vector":
        raise InputError(f"{context.where}: `near` is for `rotation: rotation_vector`. Remove it.")
    if spec.rotation not in (None, "quaternion"):
        if spec.order or spec.unique is not None:
            raise InputError(f"{context.where}: `order` and `unique` are for a quaternion. Remove them.")
        return (3, partial(_rotation_vector_near, spec.near)) if spec.near else _FORMS[spec.rotation]
    order = ["xyzw".index(letter) for letter in context.required("order")]
    return 4, lambda q: [-q[index] if spec.unique and q[3] < 0 else q[index] for index in order]


def _pose_term(context: TermContext, name: str) -> TermReader:
    spec, (locate, sensor), (width, form) = context.spec, _source(context, name), _form(context)
    if spec.minus and spec.seen_from:
        raise InputError(f"{context.where} has both `minus` and `seen_from`. Keep one.")
    other, its_sensor = _source(context, e) if (e := spec.minus or spec.seen_from) else (None, sensor)
    placed = 3 * (spec.position is not False)
    if not placed + width:
        raise InputError(f"{context.where} has neither a position nor a rotation. Remove the term.")

    def read(state: RobotState, _: Memory) -> Sequence[float]:
        place, turn = pose = locate(state)
        if other and spec.seen_from:
            place, turn = other(state).inverse().then(pose)
        elif other:
            (x, y, z), its_turn = other(state)
            place = place[0] - x, place[1] - y, place[2] - z
            turn = rotations.multiply(turn, rotations.inverse(its_turn))
        return (*place[:placed], *form(turn))

    return TermReader(placed + width, tuple({sensor, its_sensor}), read)


def tool_pose(context: TermContext) -> TermReader:
    """The tool in the base frame, from the joints."""
    return _pose_term(context, TOOL)


def goal_pose(context: TermContext) -> TermReader:
    """The pose on `topics.task_goal`, in the base frame."""
    return _pose_term(context, GOAL)


def object_pose(context: TermContext) -> TermReader:
    """An object in the base frame."""
    return _pose_term(context, context.required("object"))


def wrench(context: TermContext) -> TermReader:
    """Force and then torque at the tool, as `topics.wrench` gives them."""
    if not context.robot.topic(WRENCH):
        raise context.robot.error(
            "topics.wrench", f"is missing, and {context.where} reads it. Name the topic."
        )
    return TermReader(6, (WRENCH,), lambda state, _: (*state.force, *state.torque))


def gripper(context: TermContext) -> TermReader:
    """How far it is open, from 0 to 1."""
    if (own := context.robot.gripper) is None:
        raise context.robot.error(
            "arm.gripper", f"is missing, and {context.where} reads it. Name its joints."
        )
    return TermReader(1, ("joint_states",), lambda state, _: (own.opening(state.joint_position),))


def joint_error(context: TermContext) -> TermReader:
    """One per joint: its position less the policy's last target. 0 at the first tick."""
    names, robot = tuple(context.spec.joints or context.joints), context.robot
    columns = indices_of(names, robot.kind.commanded_joints, context.where, robot.path.name)

    def read(state: RobotState, memory: Memory) -> Array:
        position, last = state.joint_position, memory.last_command
        error: Array = (position - (position if last is None else last[POSITION]))[columns]
        return error

    return TermReader(len(names), ("joint_states",), read, names)
