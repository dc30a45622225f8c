"""What a policy would have done, had it seen the state that its delayed command will meet.

That state is known a moment later, and does not depend on the command, so no second simulation is needed.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.state import RobotState

_ARRAYS = ("joint_position", "joint_velocity", "joint_effort")
_VECTORS = ("orientation", "angular_velocity", "linear_velocity", "linear_acceleration")


class Moment(NamedTuple):
    state: RobotState
    last_action: Array
    base_action: Array


def moment_of(state: RobotState, policy: Policy) -> Moment:
    copies: dict[str, Any] = {name: getattr(state, name).copy() for name in _ARRAYS}
    return Moment(dataclasses.replace(state, **copies), policy.memory.last_action, policy.memory.base_action)


def _between(early: RobotState, late: RobotState, share: float) -> dict[str, Any]:
    values = {}
    for name in _ARRAYS + _VECTORS:
        first, second = np.array(getattr(early, name)), np.array(getattr(late, name))
        # A quaternion and its negative are the same turn.
        second = -second if name == "orientation" and first @ second < 0 else second
        mixed = first + share * (second - first)
        values[name] = mixed if name in _ARRAYS else tuple(mixed.tolist())
    return values | {"orientation": rotations.normalized(values["orientation"])}


def wanted_corrections(teacher: Policy, moments: Sequence[Moment], ticks: float) -> Array:
    """For a delay of so many ticks. The last moments have no future, and get none."""
    teacher.reset()
    whole, rows = math.floor(ticks), []
    for now, early, late in zip(moments, moments[whole:], moments[whole + 1 :], strict=False):
        future = _between(early.state, late.state, ticks - whole)
        teacher.memory.last_action = now.last_action
        teacher.act(dataclasses.replace(early.state, operator=now.state.operator, **future))
        rows.append(teacher.memory.last_action - now.base_action)
    return np.reshape(rows, (len(rows), teacher.actuator.width))
