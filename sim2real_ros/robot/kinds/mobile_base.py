"""A mobile base. Its command is the array (vx, vy, wz), and its own driver turns the wheels."""

import math
from typing import TYPE_CHECKING

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.commands import AXES, KD, STANDSTILL, VELOCITY, Command, Refusal, stepped
from sim2real_ros.robot.joints import Array, indices_of
from sim2real_ros.robot.kinds.interface import Compared, Kind
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import nanoseconds

if TYPE_CHECKING:
    from sim2real_ros.robot.description import Robot


class MobileBase(Kind):
    takes_twist = always_travels = True
    pace, usual_rate, usual_costs = "odom", 0.0, ("time_per_metre",)
    shadow_sensors = frozenset(), frozenset({"odom"})
    channels = AXES

    def __init__(self, robot: "Robot") -> None:
        super().__init__(robot)
        if robot.settings.limits.base_velocity is None:
            raise robot.error("limits.base_velocity", "is missing. Add the largest [vx, vy, wz].")

    def holding(self, pose: Array) -> Command:
        return np.zeros(3)

    def on_joints(self, command: Command, scales: Vector = (1.0, 1.0, 1.0)) -> Command:
        if (drive := self._settings.simulation.drive) is None:
            raise self._robot.error("simulation.drive", "is missing. Say which wheels a twist turns.")
        wheels, turn = self._robot.resting_command(), command[2] * drive.track / scales[0] / 2
        for names, side, scale in (drive.left, -1, scales[1]), (drive.right, 1, scales[2]):
            columns = indices_of(names, self._robot.joints, "drive", "the robot")
            wheels[VELOCITY, columns] = (command[0] + side * turn) / drive.radius * scale
            wheels[KD, columns] = drive.kd
        return wheels

    def velocity_in(self, command: Command) -> Vector:
        vx, vy, wz = command.tolist()
        return vx, vy, wz

    def manual_command(self, velocity: Vector) -> Command:
        return np.array(velocity)

    def limits(self) -> tuple[Command, Command]:
        highest = np.array(self._settings.limits.base_velocity)
        return -highest, highest

    def cell_name(self, cell: tuple[int, ...]) -> str:
        return AXES[cell[0]]

    def bounded(
        self, command: Command, source: str, state: RobotState, before: Command, seconds: float, step: float
    ) -> Command | Refusal:
        return command if step == math.inf else stepped(command, before, step, 0.0)

    def slowed(self, command: Command, speed: float) -> Command:
        # The turn is slowed too, so that the path stays the same.
        return np.multiply(command, speed / asked) if (asked := math.hypot(*command[:2])) > speed else command

    def required_sensors(self) -> set[str]:
        needs = {"imu": self._settings.fall.tilt, "operator": self._robot.topic("intervention")}
        return {sensor for sensor, needed in needs.items() if needed}

    def safe_command(self, position: Array) -> Command:
        return np.zeros(3)

    def stop_duration(self, last: Command) -> int:
        if not (braking := self._settings.safe_command.deceleration):
            return sum(nanoseconds(seconds) for _, seconds in self._robot.stop_poses)
        # All axes end together, so that the base brakes along its path.
        return nanoseconds(max(np.hypot(*last[:2]) / braking[0], abs(last[2]) / braking[1]))

    def stopping(self, last: Command, position: Array, elapsed: int) -> Command:
        duration = self.stop_duration(last)
        return last * (1 - elapsed / duration) if elapsed < duration else np.zeros(3)

    def probe(self, quiet: Command) -> Command:
        return np.array([min(0.1, self._robot.highest[0]), 0.0, 0.0])

    def probe_signs(self, state: RobotState, quiet: Command) -> Array:
        return np.array(state.linear_velocity[:1])

    def blend(self, first: Command, second: Command, weight: float) -> Command:
        return (1 - weight) * first + weight * second

    def change(self, command: Command, before: Command) -> float:
        return float(max(map(abs, (command - before).tolist())))

    def apart(self, command: Command, other: Command, state: RobotState) -> float:
        return float((np.abs(command - other) / np.maximum(self._robot.highest, STANDSTILL)).max())

    def compare(self, given: Command, proposed: Command, position: Array, velocity: Array) -> Compared:
        return np.full(3, VELOCITY), given, proposed

    def unit(self, quantity: int, channel: int) -> str:
        return "rad/s" if AXES[channel] == "wz" else "m/s"

    def worked(self, travelled: bool, joints_moved: bool) -> bool:
        return travelled

    def is_idle(self, command: Command, joint_velocity: Array) -> bool:
        idle = self._settings.shadow.idle_speed
        return bool(np.abs(command).max() < (STANDSTILL if idle is None else idle))
