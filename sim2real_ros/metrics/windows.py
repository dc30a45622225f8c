"""Motion and velocity commands, averaged over about a stride, so that swaying on the spot is not speed."""

import math
from collections import deque
from typing import NamedTuple

from sim2real_ros.files.schema import Vector
from sim2real_ros.metrics.quantities import QUANTITIES, ground_velocity, yaw_rate
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND

WINDOW = SECOND // 2
# How long a robot may take to act on a command, and still be said to follow it.
RESPONSE_TIMES = (0, WINDOW, 2 * WINDOW)
_TILT, _TILT_RATE = QUANTITIES["tilt"][1], QUANTITIES["tilt_rate"][1]


class Window(NamedTuple):
    """NaN where a sensor could not be read."""

    seconds: float
    # Forward, leftward and turning.
    velocity: Vector
    command: Vector
    # The command as it was each of RESPONSE_TIMES earlier. Empty until it has been known for so long.
    commands_before: tuple[Vector, ...]
    tilt_squared: float
    tilt_rate_squared: float
    effort_squared: float

    @property
    def speed(self) -> float:
        return math.hypot(*self.velocity[:2])


class CommandHistory:
    def __init__(self) -> None:
        self._now = 0
        # When each command began.
        self._changes: deque[tuple[int, Vector]] = deque()

    def add(self, command: Vector, elapsed: int) -> None:
        changes = self._changes
        if not changes or changes[-1][1] != command:
            changes.append((self._now, command))
        self._now += elapsed
        while len(changes) > 1 and changes[1][0] < self._now - RESPONSE_TIMES[-1] - 2 * WINDOW:
            changes.popleft()

    def mean(self, span: int, ago: int) -> Vector:
        end, totals = self._now - ago, [0.0] * 3
        start, until = end - span, end
        for began, command in reversed(self._changes):
            if (held := until - max(began, start)) > 0:
                totals = [total + each * held for total, each in zip(totals, command, strict=True)]
            until = min(until, began)
        return totals[0] / span, totals[1] / span, totals[2] / span

    def before(self, span: int) -> tuple[Vector, ...]:
        known = self._now >= span + RESPONSE_TIMES[-1]
        return tuple(self.mean(span, ago) for ago in RESPONSE_TIMES) if known else ()


class Windows:
    """Cuts ticks into windows. `commands` is told of every tick, also of those that are left out here."""

    def __init__(self, commands: CommandHistory) -> None:
        self._commands = commands
        self._time, self._sums = 0, [0.0] * 6

    def add(self, state: RobotState, elapsed: int) -> Window | None:
        effort = state.joint_effort
        values = (
            *ground_velocity(state),
            yaw_rate(state),
            _TILT(state) ** 2,
            _TILT_RATE(state) ** 2,
            float(effort @ effort) if len(effort) else math.nan,
        )
        self._sums = [total + value * elapsed for total, value in zip(self._sums, values, strict=True)]
        self._time += elapsed
        return self.cut() if self._time >= WINDOW else None

    def cut(self) -> Window | None:
        """Ends the present window, however short it is."""
        span, sums, commands = self._time, self._sums, self._commands
        self._time, self._sums = 0, [0.0] * 6
        if not span:
            return None
        forward, left, turn, *squares = (total / span for total in sums)
        command, before = commands.mean(span, 0), commands.before(span)
        return Window(span / SECOND, (forward, left, turn), command, before, *squares)
