"""The simulated driver: commands wait out their delay, and silence stops the motors."""

import heapq
import math

import numpy as np

from sim2real_ros.robot.commands import KD, VELOCITY, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array, indices_of
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.model.loads import own_lag
from sim2real_ros.sim.scenario.perturbations import Perturbations


def on_joints(command: Command, robot: Robot, given: Perturbations) -> Command:
    """A velocity command becomes the speeds of the wheels."""
    drive, velocity = robot.settings.simulation.drive, robot.kind.velocity_in(command)
    if velocity is None or drive is None:
        return robot.kind.as_driven(command)
    wheels, turn = robot.resting_command(), velocity[2] * drive.track / given.track_scale / 2
    sides = (drive.left, -1, given.left_wheel_scale), (drive.right, 1, given.right_wheel_scale)
    for names, side, scale in sides:
        columns = indices_of(names, robot.joints, "drive", "the robot")
        wheels[VELOCITY, columns] = (velocity[0] + side * turn) / drive.radius * scale
        wheels[KD, columns] = drive.kd
    return wheels


class Motors:
    def __init__(self, robot: Robot, given: Perturbations, period: int) -> None:
        self._robot, self._given, self._period = robot, given, period
        # A base's motors get commands through its drive, which has a lag.
        self._has_drive = robot.kind.takes_twist
        # The model lags by itself, so only the rest is added.
        self._lag = given.drive_lag - own_lag(robot) if given.drive_lag and self._has_drive else 0.0
        self._followed = 0, np.zeros(3)
        self._timeout = robot.command_timeout
        self._queue: list[tuple[int, int, Command]] = []
        self._received = self._newest = 0
        self._expires: int | None = None
        self.timeouts = 0
        self.command = self._on_joints(np.zeros(3)) if self._has_drive else robot.resting_command()

    def _on_joints(self, command: Command) -> Command:
        return on_joints(command, self._robot, self._given)

    def receive(self, command: Command, due: int) -> None:
        self._received += 1
        if self._lag > 0:
            then, before = self._followed
            remaining = math.exp(-max(due - then, self._period) / SECOND / self._lag)
            command = command + (before - command) * remaining
            self._followed = due, command
        heapq.heappush(self._queue, (due, self._received, self._on_joints(command)))

    def update(self, now: int, position: Array) -> None:
        while self._queue and self._queue[0][0] <= now:
            _, number, command = heapq.heappop(self._queue)
            # A command that jitter let a newer one overtake is dropped.
            if number > self._newest:
                self._newest, self.command, self._expires = number, command, now + self._timeout
        if self._expires is not None and now >= self._expires:
            self._expires = None
            self.timeouts += 1
            safe = self._robot.kind.safe_command(position)
            self.command = self._on_joints(safe) if self._has_drive else safe

    def next_change(self) -> int | None:
        times = [entry[0] for entry in self._queue[:1]] + ([] if self._expires is None else [self._expires])
        return min(times, default=None)
