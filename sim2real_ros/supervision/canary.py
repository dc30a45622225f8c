"""When the candidate may drive, and what is held against it."""

import math
from typing import Any

import numpy as np

from sim2real_ros.metrics.quantities import speed
from sim2real_ros.robot.commands import CANDIDATE, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.supervision.clearance import lack_of_clearance
from sim2real_ros.supervision.envelope import EnvelopeCheck
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.judge import Judge
from sim2real_ros.supervision.schedule import Schedule

# What happens this soon after the candidate's turn was brought about by the candidate.
BLAME_WINDOW = SECOND // 2
_ASKED_TO_MOVE = 0.05


class Canary:
    def __init__(self, robot: Robot, seed: int, has_scan: bool) -> None:
        settings = self._settings = robot.settings
        self._on_base = robot.takes_twist
        self._clearance = settings.clearance if has_scan else None
        self._envelope = EnvelopeCheck(robot.envelope)
        self.schedule, self.judge = Schedule(settings.canary, seed), Judge(robot)
        self.sensors = set(self._envelope.sensors)
        self.sensors |= {"scan", "odom"} if self._clearance else set()
        self.sensors |= {"odom", "operator"} if settings.progress else set()
        self.sensors |= {"operator"} if settings.canary.speed_cap else set()
        self._since_driving = math.inf
        self._stalled = 0
        self._proposed: Command | None = None
        # Why the candidate is not given its turns at present.
        self.paused = ""

    @property
    def answerable(self) -> bool:
        return self._since_driving <= BLAME_WINDOW

    def drove(self) -> None:
        self._since_driving = 0

    def breach(self, state: RobotState, elapsed: int) -> Event | None:
        """What is wrong with the state, whoever brought it about."""
        self._since_driving += elapsed
        turning = state.angular_velocity[2] if math.isfinite(state.angular_velocity[2]) else 0.0
        return self._envelope.breach(state) or self._obstacle(state, (*state.linear_velocity[:2], turning))

    def _obstacle(self, state: RobotState, velocity: Any) -> Event | None:
        if self._clearance is None or state.scan is None:
            return None
        return lack_of_clearance(state.scan, self._settings.lidar, self._clearance, velocity)

    def too_fast(self, state: RobotState) -> bool:
        """Joint targets cannot be slowed, so such a candidate sits out while more is asked for."""
        cap = self._settings.canary.speed_cap
        return bool(cap and not self._on_base and math.hypot(*state.operator[:2]) > cap)

    def capped(self, command: Command) -> Command:
        cap = self._settings.canary.speed_cap
        if not (cap and self._on_base) or (asked := math.hypot(*command[:2])) <= cap:
            return command
        # The turn is slowed too, so that the path stays the same.
        return np.multiply(command, cap / asked)

    def objection(self, command: Command, state: RobotState, elapsed: int) -> Event | None:
        """To a proposal that is about to be sent."""
        return self._envelope.jolt(command, self._proposed, elapsed) or (
            self._obstacle(state, command.tolist()) if self._on_base else None
        )

    def remember(self, proposed: Command | None) -> None:
        self._proposed = proposed

    def advance(
        self, state: RobotState, source: str, incumbent: Command | None, elapsed: int
    ) -> Event | None:
        """After a tick in which the schedule ran, and `source` had authority."""
        if self.schedule.scored() and source == self.schedule.turn():
            self.judge.score(source, state)
        event = self._stall(state, incumbent, elapsed) if source == CANDIDATE else None
        if self.schedule.advance(elapsed):
            event = self.judge.end_block() or event
            self.schedule.next_block(self.judge.proven())
        return event

    def _stall(self, state: RobotState, incumbent: Command | None, elapsed: int) -> Event | None:
        """Counted over the candidate's own time, across turns."""
        if (rule := self._settings.progress) is None:
            return None
        asked = math.hypot(
            *(incumbent[:2] if self._on_base and incumbent is not None else state.operator[:2])
        )
        if asked < _ASKED_TO_MOVE:
            return None
        expected = rule.share * min(asked, self._settings.canary.speed_cap or math.inf)
        self._stalled = 0 if speed(state) >= expected else self._stalled + elapsed
        if self._stalled < nanoseconds(rule.seconds):
            return None
        return Event("no_progress", f"for {rule.seconds:g} s; m/s", speed(state), expected)

    def record(self) -> dict[str, Any]:
        return self.schedule.record() | {"paused": self.paused, "comparison": self.judge.record()}
