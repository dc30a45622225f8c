"""The simulated driver: commands wait out their delay, and silence stops the motors."""

import heapq
import math

import numpy as np

from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.model.loads import own_lag
from sim2real_ros.sim.scenario.perturbations import Perturbations


class Motors:
    def __init__(self, robot: Robot, given: Perturbations, period: int) -> None:
        self._kind, self._period = robot.kind, period
        self._scales = given.track_scale, given.left_wheel_scale, given.right_wheel_scale
        # The model of a drive lags by itself, so only the rest is added.
        lags = given.drive_lag and robot.settings.simulation.drive
        self._lag = given.drive_lag - own_lag(robot) if lags else 0.0
        resting = robot.kind.holding(np.nan_to_num(robot.start_pose))
        self._followed = 0, resting
        self._timeout = robot.command_timeout
        self._queue: list[tuple[int, int, Command]] = []
        self._received = self._newest = 0
        self._expires: int | None = None
        self.timeouts = 0
        self.command = self._kind.on_joints(resting, self._scales)

    def receive(self, command: Command, due: int) -> None:
        self._received += 1
        if self._lag > 0:
            then, before = self._followed
            remaining = math.exp(-max(due - then, self._period) / SECOND / self._lag)
            command = command + (before - command) * remaining
            self._followed = due, command
        on_joints = self._kind.on_joints(self._kind.as_driven(command), self._scales)
        heapq.heappush(self._queue, (due, self._received, on_joints))

    def update(self, now: int, position: Array) -> None:
        while self._queue and self._queue[0][0] <= now:
            _, number, command = heapq.heappop(self._queue)
            # A command that jitter let a newer one overtake is dropped.
            if number > self._newest:
                self._newest, self.command, self._expires = number, command, now + self._timeout
        if self._expires is not None and now >= self._expires:
            self._expires = None
            self.timeouts += 1
            stopped = self._kind.on_joints(self._kind.safe_command(position), self._scales)
            self.command = self._kind.keeping_grip(stopped, self.command)

    def next_change(self) -> int | None:
        times = [entry[0] for entry in self._queue[:1]] + ([] if self._expires is None else [self._expires])
        return min(times, default=None)
