"""What the robot did in each policy's turns."""

import math
from collections.abc import Callable
from typing import NamedTuple

from sim2real_ros.files.schema import Vector
from sim2real_ros.metrics.exercise import Exercise
from sim2real_ros.metrics.following import Following
from sim2real_ros.metrics.records import recast
from sim2real_ros.metrics.records.motion import TurnRecord
from sim2real_ros.metrics.windows import CommandHistory, Window, Windows
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Command, slowed
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import nanoseconds

_ABSURD = 1e3


class Phase(NamedTuple):
    role: str
    settled: bool
    scored: bool


def capped(command: Vector, cap: float) -> Vector:
    return slowed(command, cap / max(math.hypot(*command[:2]), cap))


class Turns:
    """No window spans two phases. `score` is given those of the scored ones."""

    def __init__(self, robot: Robot, score: Callable[[str, Window], None]) -> None:
        self._score, self._kind, self._cap = score, robot.kind, robot.settings.canary.speed_cap
        self._commands, self._incumbents = CommandHistory(), CommandHistory()
        self._windows, self._phase = Windows(self._commands), Phase(INCUMBENT, False, False)
        self._exercise = {role: Exercise() for role in (CANDIDATE, INCUMBENT)}
        # A base that no operator commands is held against what its incumbent asks for.
        self._keeping_up = {role: Following() for role in self._exercise}

    def add(
        self, phase: Phase, state: RobotState, command: Vector, incumbent: Command | None, elapsed: int
    ) -> None:
        if phase != self._phase:
            self.cut()
        self._phase = phase
        asked = None if incumbent is None else self._kind.velocity_in(incumbent)
        self._commands.add(command, elapsed)
        # On standby, its proposals pass no check.
        self._incumbents.add(asked if asked and math.hypot(*asked) < _ABSURD else (0.0, 0.0, 0.0), elapsed)
        self._exercise[phase.role].joints.add(state.joint_position)
        self._take(self._windows.add(state, elapsed))

    def cut(self) -> None:
        self._take(self._windows.cut())

    def _take(self, window: Window | None) -> None:
        if window is None:
            return
        role, settled, scored = self._phase
        before = window.commands_before * settled
        asked = self._incumbents.before(nanoseconds(window.seconds)) * settled
        if (cap := self._cap) and role == CANDIDATE:
            window = window._replace(command=capped(window.command, cap))
            before, asked = (tuple(capped(each, cap) for each in both) for both in (before, asked))
        self._exercise[role].add(window._replace(commands_before=before))
        self._keeping_up[role].add(window._replace(commands_before=asked))
        if scored:
            self._score(role, window)

    def record(self) -> dict[str, TurnRecord]:
        return {
            role: recast(exercise.record(), TurnRecord, keeping_up=self._keeping_up[role].record())
            for role, exercise in self._exercise.items()
        }
