"""The last check, which every outgoing command passes, whoever made it."""

import math
from operator import le

import numpy as np

from sim2real_ros.robot.commands import (
    CANDIDATE,
    EFFORT,
    INCUMBENT,
    KD,
    KP,
    POSITION,
    STOP,
    VELOCITY,
    Command,
    implied_effort,
)
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.supervision.events import Event

# Of a limit, or of 1 if that is more. A saturated float32 tanh is over by a few parts in ten million.
ROUNDING = 1e-5


def within_limits(command: Command, robot: Robot, source: str) -> Command | Event:
    """A policy that asks for too much is at fault. Anyone else's command is clipped."""
    # Plain floats here and below: on the way to the motors, each call of numpy costs more than the loop.
    values, (lowest, highest) = command.ravel().tolist(), robot.flat_limits
    if all(map(le, lowest, values)) and all(map(le, values, highest)):
        return command
    clipped, of_policy = command.clip(robot.lowest, robot.highest), source in (CANDIDATE, INCUMBENT)
    broken = ~np.isfinite(command)
    beyond = np.abs(command - clipped) > ROUNDING * np.maximum(np.abs(clipped), 1.0)
    if not (broken.any() or (of_policy and beyond.any())):
        return clipped
    cell = tuple(np.argwhere(broken if broken.any() else beyond)[0])
    name = robot.kind.cell_name(cell)
    if broken.any():
        return Event(f"{source}_non_finite" if of_policy else "unsafe_command", f"{name} is {command[cell]}")
    return Event(f"{source}_out_of_limit", name, float(command[cell]), float(clipped[cell]))


def _stepped(wanted: Array, before: Array, step: Array | float, rest: Array | float) -> Array:
    """At most `step` from `before`, but as far towards `rest` as is wanted: letting go is never slowed."""
    return wanted.clip(np.minimum(before - step, rest), np.maximum(before + step, rest))


def last_check(
    command: Command,
    source: str,
    robot: Robot,
    state: RobotState,
    before: Command,
    seconds: float,
    rate: float = math.inf,
) -> Command | Event:
    """What may be sent `seconds` after `before`, or why nothing may. `rate` is in N m/s or a base's m/s²."""
    checked = within_limits(command, robot, source)
    if isinstance(checked, Event):
        return checked
    rate = min(rate, robot.settings.limits.command_rate or math.inf)
    step = rate * seconds if rate < math.inf else rate
    if robot.kind.takes_twist:
        return checked if step == math.inf else _stepped(checked, before, step, 0.0)
    if robot.slews:
        checked = checked.copy()
        rest = np.where(np.isnan(state.joint_position), before[POSITION], state.joint_position)
        slewed = _stepped(checked[POSITION], before[POSITION], robot.target_speed * seconds, rest)
        checked[POSITION] = np.where(robot.target_speed > 0, slewed, checked[POSITION])
        checked = checked.clip(robot.lowest, robot.highest)
    if step == math.inf and _within_torque(robot.kind.as_driven(checked), robot, state):
        return checked
    return _torque_bounded(checked, source, robot, state, before, step)


def _within_torque(driven: Command, robot: Robot, state: RobotState) -> bool:
    measured = state.joint_position.tolist(), state.joint_velocity.tolist(), robot.effort_limit.tolist()
    joints = zip(*driven.tolist(), *measured, strict=True)
    return all(
        abs(kp * (target - position) + kd * (speed - velocity) + effort) <= limit
        for target, speed, effort, kp, kd, position, velocity, limit in joints
    )


def _torque_bounded(
    command: Command, source: str, robot: Robot, state: RobotState, before: Command, step: float
) -> Command | Event:
    """Draws a joint's targets towards rest until the torque is allowed, and then lowers its gains."""
    driven, limit, blind = robot.kind.as_driven(command), robot.effort_limit, np.isnan(state.joint_position)
    if source != STOP and (unchecked := blind & (driven[KP] > 0)).any():
        return Event("sensors_stale", f"the position of {robot.joints[unchecked.argmax()]} is unknown")
    position = np.where(blind, command[POSITION], state.joint_position)
    velocity = np.nan_to_num(state.joint_velocity)
    torque, damping = implied_effort(driven, position, velocity), -driven[KD] * velocity
    pull, most = torque - damping, robot.settings.limits.torque_factor * limit
    if source == CANDIDATE and (wild := np.minimum(np.abs(torque), np.abs(pull)) > most).any():
        joint = wild.argmax()
        return Event("candidate_out_of_limit", f"{robot.joints[joint]} torque", torque[joint], most[joint])
    allowed = _stepped(torque, implied_effort(robot.kind.as_driven(before), position, velocity), step, 0.0)
    excess = torque - allowed.clip(-limit, limit)
    cut = (excess / np.where(pull == 0, np.inf, pull)).clip(0.0, 1.0)
    # What is left is damping, which is in our hands only where the message has gains.
    left = np.abs(torque - cut * pull) / limit
    softer = np.where((left > 1 + ROUNDING) & robot.takes_gains, left, 1.0)
    if not cut.any() and (softer == 1).all():
        return command
    bounded = command.copy()
    bounded[POSITION] -= cut * (command[POSITION] - position) * (driven[KP] > 0)
    bounded[[VELOCITY, EFFORT]] *= 1 - cut
    bounded[[EFFORT, KP, KD]] /= softer
    return bounded.clip(robot.lowest, robot.highest)
