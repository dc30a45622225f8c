"""The simulated driver: commands wait out their delay, and silence stops the motors."""

import heapq

import numpy as np

from sim2real_ros.robot.commands import KD, VELOCITY, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.driving import as_driven
from sim2real_ros.robot.joints import Array, indices_of


class Motors:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._timeout = robot.command_timeout
        self._queue: list[tuple[int, int, Command]] = []
        self._received = self._newest = 0
        self._expires: int | None = None
        self.timeouts = 0
        self.command = self._on_joints(np.zeros(3)) if robot.takes_twist else robot.resting_command()

    def _on_joints(self, command: Command) -> Command:
        robot, drive = self._robot, self._robot.settings.simulation.drive
        if not robot.takes_twist or drive is None:
            return as_driven(command, robot)
        wheels = robot.resting_command()
        for names, side in ((drive.left, -1), (drive.right, 1)):
            columns = indices_of(names, robot.joints, "drive", "the robot")
            wheels[VELOCITY, columns] = (command[0] + side * command[2] * drive.track / 2) / drive.radius
            wheels[KD, columns] = drive.kd
        return wheels

    def receive(self, command: Command, due: int) -> None:
        self._received += 1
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
            safe = self._robot.safe_command(position)
            self.command = self._on_joints(safe) if self._robot.takes_twist else safe

    def next_change(self) -> int | None:
        times = [entry[0] for entry in self._queue[:1]] + ([] if self._expires is None else [self._expires])
        return min(times, default=None)
