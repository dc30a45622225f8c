"""The candidate's trial: its turns, what is held against its proposals, and the slow harms."""

import math
from typing import Any

import numpy as np

from sim2real_ros.metrics.quantities import QUANTITIES, command_rate, speed
from sim2real_ros.robot.commands import CANDIDATE, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.supervision.clearance import clearance_problem
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.handover import blended
from sim2real_ros.supervision.judge import Judge
from sim2real_ros.supervision.schedule import Schedule

_ASKED_TO_MOVE = 0.05


class Canary:
    def __init__(self, robot: Robot, seed: int) -> None:
        self._robot, settings = robot, robot.settings
        self.schedule, self.judge = Schedule(settings.canary, seed), Judge(robot)
        # Those that its rules read.
        self.sensors = {QUANTITIES[name][0] for name in robot.envelope if name in QUANTITIES}
        self.sensors |= {"scan", "odom"} if settings.clearance else set()
        self.sensors |= {"odom", "operator"} if settings.progress else set()
        self.sensors |= {"operator"} if settings.canary.speed_cap else set()
        self.rate_limit = robot.envelope.get("command_rate", math.inf)
        # Its part in the command: 0 or 1, except during a handover.
        self.weight = 0.0
        self.proposed: Command | None = None
        self._stalled = 0
        # Why it is not given its turns at present.
        self.pause: Event | None = None

    def weigh(self, pause: Event | None, elapsed: int) -> None:
        """The schedule waits while the candidate could not take its turn."""
        step = elapsed / max(nanoseconds(self._robot.settings.handover.blend), 1)
        towards = step if self.schedule.turn() == CANDIDATE else -step
        self.pause, self.weight = pause, 0.0 if pause else min(max(self.weight + towards, 0.0), 1.0)

    def objection(self, command: Command, state: RobotState, elapsed: int) -> Event | None:
        """To a proposal that is about to be sent."""
        if self.rate_limit < math.inf and self.proposed is not None:
            rate = command_rate(command, self.proposed, elapsed / SECOND)
            if rate > self.rate_limit:
                return Event("left_envelope", "command_rate", rate, self.rate_limit)
        if not self._robot.takes_twist:
            return None
        vx, vy, wz = command.tolist()
        return clearance_problem(state.scan, self._robot, (vx, vy, wz))

    def shaped(self, command: Command, incumbent: Command | None) -> Command:
        """Slowed to the speed cap, and blended with the incumbent's during a handover."""
        cap = self._robot.settings.canary.speed_cap
        if cap and self._robot.takes_twist and (asked := math.hypot(*command[:2])) > cap:
            # The turn is slowed too, so that the path stays the same.
            command = np.multiply(command, cap / asked)
        return command if incumbent is None else blended(incumbent, command, self.weight)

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
        settings = self._robot.settings
        if (rule := settings.progress) is None:
            return None
        asked = math.hypot(
            *(incumbent[:2] if self._robot.takes_twist and incumbent is not None else state.operator[:2])
        )
        if asked < _ASKED_TO_MOVE:
            return None
        expected = rule.share * min(asked, settings.canary.speed_cap or math.inf)
        self._stalled = 0 if speed(state) >= expected else self._stalled + elapsed
        if self._stalled < nanoseconds(rule.seconds):
            return None
        return Event("no_progress", f"for {rule.seconds:g} s; m/s", speed(state), expected)

    def record(self) -> dict[str, Any]:
        pause = {
            "paused": self.pause.trigger if self.pause else "",
            "pause": self.pause and self.pause.record(),
        }
        return self.schedule.record() | pause | {"comparison": self.judge.record()}
