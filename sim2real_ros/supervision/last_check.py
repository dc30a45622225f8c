"""The last check, which every outgoing command passes, whoever made it."""

import math
from operator import le

import numpy as np

from sim2real_ros.robot.commands import (
    CANDIDATE,
    INCUMBENT,
    ROUNDING,
    Command,
    Refusal,
)
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.supervision.events import Event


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
    bounded = robot.kind.bounded(checked, source, state, before, seconds, step)
    return Event(*bounded) if isinstance(bounded, Refusal) else bounded
