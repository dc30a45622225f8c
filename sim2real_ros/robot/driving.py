from sim2real_ros.robot import commands
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot


def carried_rows(robot: Robot) -> tuple[int, ...]:
    return robot.kind.rows


def as_driven(command: Command, robot: Robot) -> Command:
    return robot.kind.as_driven(command)


def with_gains_of(command: Command, template: Command) -> Command:
    return commands.with_gains_of(command, template)
