"""Devices that speak the frame, for trying a bench before its hardware. Each marks its frames as emulated."""

import math

import numpy as np

from sim2real_ros.hil import frames
from sim2real_ros.hil.channel import Channel
from sim2real_ros.hil.payloads import command_in, state_samples
from sim2real_ros.loop.runner import Runner
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import KD, KP, START, Applied, implied_effort
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND

# An emulator has no sensors of its own. It sends these, in °C and V, so that the telemetry can be tried.
_STATUS = (40.0, 24.0)
_STATE_PERIOD = SECOND // 100
_INERTIA, _FRICTION = 0.05, 0.5


class _Device:
    def __init__(self, channel: Channel, robot: Robot) -> None:
        self._channel, self._robot = channel, robot
        self._status_at = 0

    def poll(self, now: int) -> None:
        for frame in self._channel.receive(now):
            self._take(frame, now)
        if now >= self._status_at:
            self._status_at = now + SECOND // 2
            self._channel.send(frames.STATUS, _STATUS, now)

    def _take(self, frame: frames.Frame, now: int) -> None:
        raise NotImplementedError


class ControllerEmulator(_Device):
    """A board that runs the policy: states in, commands out."""

    def __init__(self, channel: Channel, robot: Robot, policy: Policy) -> None:
        super().__init__(channel, robot)
        self._runner = Runner(robot, policy, policy.period)

    def _take(self, frame: frames.Frame, now: int) -> None:
        if frame.kind != frames.STATE:
            return
        stamp = frame.sent * 1000
        for sensor, sample in state_samples(frame, self._robot, stamp).items():
            self._runner.hub.add(sensor, sample, now)
        self._runner.hear(Applied(stamp, None, "" if frame.flags & frames.IN_CONTROL else START))
        if (command := self._runner.tick(stamp, now).command) is not None:
            self._channel.send(frames.COMMAND, command.ravel(), now)


class ActuatorEmulator(_Device):
    """Motors on a test stand, or a base that reaches any speed at once: commands in, states out."""

    def __init__(self, channel: Channel, robot: Robot, holds_commands: bool = False) -> None:
        super().__init__(channel, robot)
        self._timeout = math.inf if holds_commands else robot.command_timeout
        self._position, self._velocity = np.nan_to_num(robot.start_pose), np.zeros(len(robot.joints))
        self._command = robot.kind.safe_command(self._position)
        self._expires = math.inf
        self._state_at = 0
        self._obeys = False

    def _take(self, frame: frames.Frame, now: int) -> None:
        if frame.kind == frames.MODE:
            self._obeys = bool(frame.flags & frames.IN_CONTROL)
            self._expires = self._expires if self._obeys else now
        elif (
            frame.kind == frames.COMMAND
            and self._obeys
            and (command := command_in(frame, self._robot)) is not None
        ):
            self._command, self._expires = command, now + self._timeout

    def poll(self, now: int) -> None:
        super().poll(now)
        if now >= self._expires:
            self._command, self._expires = self._robot.kind.safe_command(self._position), math.inf
        if now >= self._state_at:
            self._state_at = max(self._state_at + _STATE_PERIOD, now)
            vx, vy, wz = self._robot.kind.velocity_in(self._command) or (0.0, 0.0, 0.0)
            base = (0, 0, 0, 1, 0, 0, wz, 0, 0, 9.81, vx, vy, 0, 0, 0, 0)
            effort = self._velocity * 0 if self._robot.kind.takes_twist else self._turn_motors()
            values = np.concatenate([base, self._position, self._velocity, effort])
            self._channel.send(frames.STATE, values, now, frames.IN_CONTROL * self._obeys)

    def _turn_motors(self) -> Array:
        command, step = self._command, _STATE_PERIOD / SECOND
        # An implicit step, which is stable at any gains.
        pull = implied_effort(command, self._position, np.zeros_like(self._velocity))
        resistance = _INERTIA + step * (command[KD] + _FRICTION + step * command[KP])
        self._velocity = (_INERTIA * self._velocity + step * pull) / resistance
        self._position = self._position + step * self._velocity
        return implied_effort(command, self._position, self._velocity)
