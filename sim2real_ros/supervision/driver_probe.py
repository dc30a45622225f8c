"""Measures a driver's command time-out: a small command, then silence until it lets go."""

import math

import numpy as np

from sim2real_ros.metrics.records.supervisor import DriverTimeout
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.events import Event

_PHASE = SECOND // 2
_CLEAR_OF_NOISE = 6.0
# For the link, the next sample and the mechanics' own slowing down.
_ALLOWANCE = SECOND // 4


class DriverProbe:
    def __init__(self, robot: Robot, position: Array) -> None:
        self._kind = robot.kind
        self._declared = robot.command_timeout
        self._quiet = robot.kind.safe_command(position)
        self._probe = robot.kind.probe(self._quiet)
        self._elapsed = 0
        self._before: list[Array] = []
        self._during: list[Array] = []
        self.finished = False
        self._measured: float | None = None
        self._finding, self._note = "unknown", "the run ended first"
        self.fault: Event | None = None
        if self._probe is None:
            self._finding = "harmless"
            self.finished, self._note = True, "it takes only positions, and holding one is a stop"

    def step(self, state: RobotState, elapsed: int) -> Command | None:
        """What to send on this tick. None is the silence that is under test."""
        self._elapsed += elapsed
        phase, into = divmod(self._elapsed, _PHASE)
        if phase >= 2:
            self._watch(self._kind.probe_signs(state, self._quiet), self._elapsed - 2 * _PHASE)
            return self._quiet if self.finished else None
        if into >= _PHASE // 2:
            (self._during if phase else self._before).append(self._kind.probe_signs(state, self._quiet))
        return self._probe if phase else self._quiet

    def _watch(self, signs: Array, silence: int) -> None:
        before, during = (np.array(each or [signs * math.nan]) for each in (self._before, self._during))
        rise = during[-1] - before.mean(axis=0)
        clear = np.abs(rise) > _CLEAR_OF_NOISE * before.std(axis=0) + 1e-3
        if not clear.any():
            self.finished, self._note = True, "the sensors show no response to a small command"
        # The first sign that is clear is the most direct one.
        elif ((during[-1] - signs) / np.where(clear, rise, 1.0))[clear.argmax()] > 0.5:
            self.finished, self._measured, self._note = True, silence / SECOND, ""
        elif silence > 1.5 * self._declared + _ALLOWANCE:
            self.finished, self._finding, self._note = True, "held", "it held its last command"
            self.fault = Event("driver_holds_command", "seconds", silence / SECOND, self._declared / SECOND)

    def record(self) -> DriverTimeout:
        return DriverTimeout(self._measured, self._declared / SECOND, self._finding, self._note)
