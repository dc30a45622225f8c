"""How the motors apply a command, given their gains, their strength, the battery and their heat."""

import numpy as np

from sim2real_ros.robot.commands import EFFORT, KD, KP, POSITION, VELOCITY, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.physics import MotorControl
from sim2real_ros.sim.scenario.scenario_file import Scenario

# The share of its torque limit that a motor can apply without overheating.
_CONTINUOUS = 1 / 3


class MotorCondition:
    def __init__(self, robot: Robot, scenario: Scenario) -> None:
        self._robot, self._given, self._duration = robot, scenario.perturbations, scenario.duration or 1.0
        self._heat = np.zeros(len(robot.joints))
        self._strength: float | Array = self._given.motor_strength
        self._limit = self._limited()
        self._last: tuple[Command, MotorControl] | None = None

    def _limited(self) -> Array:
        return np.minimum(self._robot.effort_limit, 1e12) * self._strength * self._given.torque_limit

    def age(self, time: float, seconds: float, effort: Array) -> None:
        given = self._given
        if not (given.battery_sag or given.thermal_derating):
            return
        load = (effort / (_CONTINUOUS * self._robot.effort_limit)) ** 2
        self._heat += (load - self._heat / 2) * min(seconds / given.thermal_time, 1.0)
        charge = 1 - given.battery_sag * min(time / self._duration, 1.0)
        self._strength = given.motor_strength * charge * (1 - given.thermal_derating * self._heat.clip(0, 1))
        self._limit, self._last = self._limited(), None

    def control(self, command: Command) -> MotorControl:
        if self._last is None or self._last[0] is not command:
            kp, kd, effort = command[KP], command[KD], command[EFFORT]
            given, strength = self._given, self._strength
            usual_gains = given.joint_stiffness == given.joint_damping == 1
            if not (usual_gains and isinstance(strength, float) and strength == 1):
                kp, kd = kp * (strength * given.joint_stiffness), kd * (strength * given.joint_damping)
                effort = effort * strength
            constant = kp * command[POSITION] + kd * command[VELOCITY] + effort
            self._last = command, MotorControl(constant, kp, kd - self._robot.implicit_damping, self._limit)
        return self._last[1]
