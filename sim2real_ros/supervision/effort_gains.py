"""A driver that takes only efforts has no gains to stop or start with, so their torque is worked out here."""

import numpy as np

from sim2real_ros.robot.commands import EFFORT, KD, KP, POSITION, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState

# In rad/s. A damped joint comes to rest. One that turns round at this speed is being shaken.
_SHAKEN = 1.0


class EffortGains:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._share = np.ones(len(robot.joints))
        self._velocity = np.zeros(len(robot.joints))

    def applied_to(self, command: Command, state: RobotState) -> Command:
        """A joint that cannot be read gets no torque."""
        robot, velocity = self._robot, np.nan_to_num(state.joint_velocity)
        # At the rate of ticks, gains that suit a motor's own loop can be unstable. They are then backed off.
        shaken = (velocity * self._velocity < 0) & (np.abs(velocity - self._velocity) > _SHAKEN)
        self._share, self._velocity = np.where(shaken, self._share / 2, self._share), velocity
        spring = command[KP] * np.nan_to_num(command[POSITION] - state.joint_position)
        damping = np.maximum(command[KD] - robot.driver_kd, 0.0) * velocity
        folded = command.copy()
        folded[EFFORT] += self._share * (spring - damping)
        return folded
