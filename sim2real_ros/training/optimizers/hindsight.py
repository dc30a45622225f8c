"""What a policy would have done, had it seen the state that its delayed command will meet.

That state is known a moment later, and does not depend on the command, so no second simulation is needed.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.state import RobotState

_ARRAYS = ("joint_position", "joint_velocity", "joint_effort")
_VECTORS = ("orientation", "angular_velocity", "linear_velocity", "linear_acceleration")


class Snapshot(NamedTuple):
    state: RobotState
    last_action: Array
    base_action: Array


def snapshot_of(state: RobotState, policy: Policy) -> Snapshot:
    copy = dataclasses.replace(state, **{name: getattr(state, name).copy() for name in _ARRAYS})
    return Snapshot(copy, policy.memory.last_action, policy.memory.base_action)


def _between(early: RobotState, late: RobotState, share: float) -> RobotState:
    state = dataclasses.replace(early)
    for name in _ARRAYS + _VECTORS:
        first, second = np.array(getattr(early, name)), np.array(getattr(late, name))
        # A quaternion and its negative are the same rotation.
        second = -second if name == "orientation" and first @ second < 0 else second
        mixed = first + share * (second - first)
        setattr(state, name, mixed if name in _ARRAYS else tuple(mixed.tolist()))
    return dataclasses.replace(state, orientation=rotations.normalized(state.orientation))


def wanted_corrections(teacher: Policy, snapshots: Sequence[Snapshot], ticks: float) -> Array:
    """For a delay of `ticks`. The last snapshots have no later state, so they get no row."""
    teacher.reset()
    whole, rows = math.floor(ticks), []
    for now, early, late in zip(snapshots, snapshots[whole:], snapshots[whole + 1 :], strict=False):
        future = _between(early.state, late.state, ticks - whole)
        teacher.memory.last_action = now.last_action
        teacher.act(dataclasses.replace(future, operator=now.state.operator))
        rows.append(teacher.memory.last_action - now.base_action)
    return np.reshape(rows, (len(rows), teacher.actuator.width))
