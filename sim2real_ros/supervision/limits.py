"""Whether a proposal may be sent at all."""

import numpy as np

from sim2real_ros.robot.commands import AXES, ROWS, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.supervision.events import Event


def fault_in(command: Command, robot: Robot, role: str) -> Event | None:
    within = (command >= robot.lowest) & (command <= robot.highest)
    if within.all():
        return None
    finite = np.isfinite(command)
    cell = np.unravel_index((within if finite.all() else finite).argmin(), command.shape)
    name = AXES[cell[0]] if robot.takes_twist else f"{robot.joints[cell[1]]} {ROWS[cell[0]]}"
    value = float(command[cell])
    if not finite.all():
        return Event(f"{role}_non_finite", f"{name} is {value}")
    limit = robot.highest[cell] if value > robot.highest[cell] else robot.lowest[cell]
    return Event(f"{role}_out_of_limit", name, value, float(limit))
