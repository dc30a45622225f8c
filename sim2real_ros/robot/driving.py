"""What a driver makes of a command whose message has no room for all of it."""

import numpy as np

from sim2real_ros.robot.commands import EFFORT, KD, KP, POSITION, VELOCITY, Command
from sim2real_ros.robot.description import Robot, carried_by


def carried_rows(robot: Robot) -> tuple[int, ...]:
    """Which of position, velocity and effort the robot's command message holds."""
    return carried_by(robot.settings.command)


def as_driven(command: Command, robot: Robot) -> Command:
    """Put the driver's own gains in place of those that the message cannot carry."""
    if robot.takes_twist or robot.takes_gains:
        return command
    driven = command.copy()
    driven[[row for row in (POSITION, VELOCITY, EFFORT) if row not in carried_rows(robot)]] = 0.0
    driven[KP], driven[KD] = robot.driver_kp, robot.driver_kd
    return driven


def with_gains_of(command: Command, template: Command) -> Command:
    """Take the gains from `template` where a message had none, which reads as NaN."""
    if command.ndim == 1 or not np.isnan(command[KP]).any():
        return command
    filled = command.copy()
    filled[KP], filled[KD] = template[KP], template[KD]
    return filled
