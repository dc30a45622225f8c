"""The candidate's trial: its turns, what is held against its proposals, and the slow harms."""

import math

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.metrics.body_watch import HEIGHT, SAG
from sim2real_ros.metrics.checks.exercise import following_in_turns, turn_checks
from sim2real_ros.metrics.quantities import QUANTITIES, speed
from sim2real_ros.metrics.records.motion import Purpose
from sim2real_ros.metrics.records.supervisor import CanaryStatus
from sim2real_ros.metrics.verdict import FAIL, PASS
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, STANDSTILL, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.settings import Grade
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.supervision.canary.comparison import CostTests
from sim2real_ros.supervision.canary.envelope import Envelope
from sim2real_ros.supervision.canary.grades import Grades, grades_of
from sim2real_ros.supervision.canary.schedule import Schedule
from sim2real_ros.supervision.canary.turns import Phase, Turns
from sim2real_ros.supervision.clearance import clearance_problem
from sim2real_ros.supervision.events import Event

_ASKED_TO_MOVE = 0.05
# Commanded metres after which a candidate that does not follow is rolled back.
_CLEARLY_ASTRAY = 2.0


class Canary:
    def __init__(self, robot: Robot, seed: int, purpose: Purpose, envelope: Envelope, tracks: bool) -> None:
        self._robot, self._purpose, settings = robot, purpose, robot.settings
        self._envelope, self._tracks = envelope, tracks
        # A part of a clip's command is not a gentler clip.
        self.grades = Grades([] if tracks else grades_of(settings))
        self.schedule, self.tests = Schedule(settings, seed), CostTests(robot)
        self._turns, self._driver = Turns(robot, self.tests.score), INCUMBENT
        # Those that its rules read.
        self.sensors = {QUANTITIES[name][0] for name in robot.envelope if name in QUANTITIES}
        self.sensors |= {"imu"} if {HEIGHT, SAG}.intersection(envelope.watched) else set()
        self.sensors |= {"scan", "odom"} if settings.clearance else set()
        self.sensors |= {"odom", "operator"} if settings.progress else set()
        self.sensors |= {"operator"} if settings.canary.speed_cap else set()
        self.sensors |= {"goal"} if robot.navigation else set()
        # Read if they are there, to tell what its turns exercised.
        self.watched = self.tests.sensors | {"odom", "operator"}
        self.rate_limit = robot.envelope.get("command_rate", math.inf)
        # Its part in the command: 0 or 1, except during a handover or a graded turn.
        self.weight = 0.0
        self.proposed: Command | None = None
        self._stalled = 0
        # Why it is not given its turns at present.
        self.pause: Event | None = None

    @property
    def grade(self) -> Grade | None:
        """That of the present turn, if it is a graded one."""
        return self.grades.present if self.schedule.begun and not self.pause else None

    def weigh(self, pause: Event | None, elapsed: int) -> None:
        """The schedule waits while the candidate could not take its turn."""
        step = elapsed / max(nanoseconds(self._robot.settings.handover.blend), 1)
        towards = step if self.schedule.turn() == CANDIDATE else -step
        self.pause, self.weight = pause, 0.0 if pause else min(max(self.weight + towards, 0.0), 1.0)
        if grade := self.grade:
            self.weight = self.grades.weight(grade, elapsed)
        if pause:
            self.interrupt()

    def interrupt(self) -> None:
        """A graded turn begins again after a pause or a stop. So does a clip, which needs all of its time."""
        self.weight = 0.0
        self.schedule.switch()
        self.grades.begin_turn()
        if self._tracks:
            self.schedule.restart_step()

    def note_intervention(self) -> None:
        """Only the two slots are alike for both policies, so only what happens in them can be compared."""
        if self.schedule.scored() and not self.grades.present:
            self.tests.block.intervened.add(self.schedule.turn())

    def objection(self, command: Command, state: RobotState, elapsed: int) -> Event | None:
        """To a proposal that is about to be sent."""
        if self.rate_limit < math.inf and self.proposed is not None:
            rate = self._robot.kind.change(command, self.proposed) / (elapsed / SECOND)
            if rate > self.rate_limit:
                return Event("left_envelope", "command_rate", rate, self.rate_limit)
        velocity = self._robot.kind.velocity_in(command)
        return clearance_problem(state.scan, self._robot, velocity) if velocity else None

    def shaped(self, command: Command, incumbent: Command | None, state: RobotState) -> Command:
        """Slowed to the speed cap, and blended with the incumbent's during a handover."""
        kind, cap = self._robot.kind, self._robot.settings.canary.speed_cap
        command = kind.slowed(command, cap) if cap else command
        if incumbent is None:
            return command
        weight = self.weight
        if (grade := self.grade) and grade.weight < 1:
            # However wild the candidate is, it moves the command by no more than that share of the limits.
            weight /= max(kind.apart(command, incumbent, state), 1.0)
        # Rounding must not carry a value past a limit that both were on.
        ends = np.minimum(incumbent, command), np.maximum(incumbent, command)
        return kind.blend(incumbent, command, weight).clip(*ends)

    def advance(
        self, state: RobotState, command: Vector, source: str, incumbent: Command | None, elapsed: int
    ) -> Event | None:
        """After a tick in which the schedule ran, and `source` had authority. `command` is the operator's."""
        schedule = self.schedule
        if grade := self.grade:
            readings = list(self._envelope.readings(state))
            return self.grades.advance(grade, elapsed, readings, self._is_asked_to_work(command))
        if self.grades.present:
            self.grades.note_incumbent(self._envelope.readings(state))
        if (role := schedule.turn()) != self._driver:
            schedule.switch()
        self._driver, phase = role, Phase(role, schedule.settled(), schedule.scored())
        self._turns.add(phase, state, command, incumbent, elapsed)
        if phase.scored:
            self.tests.block.joints.add(state.joint_position)
        event = self._stall(state, command, incumbent, elapsed) if source == CANDIDATE else None
        if schedule.advance(elapsed):
            if phase.scored:
                self._turns.cut()
            event = self.tests.end_block() or self._astray() or event
            schedule.next_block(self.tests.proven())
        return event

    def _is_asked_to_work(self, command: Vector) -> bool:
        """Any policy can stand. With `compare: []` the user has asked to go by time."""
        return (
            not (self._purpose.reads_commands and self.tests.compared) or math.hypot(*command) >= STANDSTILL
        )

    def _astray(self) -> Event | None:
        """With `compare: []` the user has asked for no judgement of slow harms while it drives."""
        if not self.tests.compared:
            return None
        checks = following_in_turns(self._turns.record(), self._robot, self._purpose, _CLEARLY_ASTRAY)
        failed = (check.text.rstrip(".") for check in checks if check.outcome == FAIL)
        return next((Event("commands_not_followed", text) for text in failed), None)

    def _stall(
        self, state: RobotState, command: Vector, incumbent: Command | None, elapsed: int
    ) -> Event | None:
        """Counted over the candidate's own time, across turns."""
        settings = self._robot.settings
        if (rule := settings.progress) is None:
            return None
        velocity = None if incumbent is None else self._robot.kind.velocity_in(incumbent)
        asked = math.hypot(*(velocity or command)[:2])
        if asked < _ASKED_TO_MOVE:
            return None
        expected = rule.share * min(asked, settings.canary.speed_cap or math.inf)
        self._stalled = 0 if speed(state) >= expected else self._stalled + elapsed
        if self._stalled < nanoseconds(rule.seconds):
            return None
        return Event("no_progress", f"for {rule.seconds:g} s; m/s", speed(state), expected)

    def record(self, seconds: float) -> CanaryStatus:
        """`seconds` are those under the candidate."""
        status = self.schedule.record()
        status.comparison, status.turns = self.tests.record(), self._turns.record()
        grades, status.watched = self.grades, self._envelope.watched
        status.grades, status.grades_passed, status.grades_repeated = (
            grades.count,
            grades.passed,
            grades.repeats,
        )
        status.grade_was_idle = grades.was_idle
        if self.pause:
            status.paused, status.pause = self.pause.trigger, self.pause.record()
        checks = turn_checks(status.turns, seconds, self._robot, self._purpose)
        status.lacks = [check.text for check in checks if check.outcome != PASS]
        return status
