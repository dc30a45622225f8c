"""Pairs a candidate's proposals with the commands that were given."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.loop.trace import Trace
from sim2real_ros.metrics.divergence import Divergence
from sim2real_ros.metrics.exercise import Exercise, together
from sim2real_ros.metrics.records.shadow import ComparatorRecord, ShadowFigures
from sim2real_ros.metrics.windows import WINDOW, CommandHistory, Windows
from sim2real_ros.robot.commands import (
    CANDIDATE,
    HOLDING,
    INCUMBENT,
    KP,
    POSITION,
    Applied,
    Command,
    Proposal,
)
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.last_check import within_limits

_REMEMBERED = 256
# An outside incumbent's command is paired with a proposal no older than this many ticks.
_OUTSIDE_TICKS = 3
_COUNTS = ("commands", "before_joining", "missed", "invalid")
_AMOUNTS = ("compared_seconds", "compared_distance", "left_out_seconds")


class _Observation(NamedTuple):
    stamp: int
    arrival: int
    position: Array
    velocity: Array
    # Why the candidate would not drive at this moment of a canary.
    navigation: str
    state: RobotState


class Comparator:
    def __init__(
        self,
        robot: Robot,
        period: int,
        clock: Callable[[], int] = lambda: 1,
        fixed_command: Vector | None = None,
        drivers: tuple[str, ...] = (INCUMBENT,),
    ) -> None:
        self._robot = robot
        self._period = period
        self._deadline = robot.deadline(period)
        needed, watched = robot.kind.shadow_sensors
        sensors = {robot.pace, *needed} | ({"odom"} if robot.settings.shadow.min_distance else set())
        sensors |= {"goal"} if robot.navigation else set()
        self.hub = SensorHub(robot, sensors, (), fixed_command, clock, watched - sensors)
        self._history, self._exercise = CommandHistory(), Exercise()
        self._windows = Windows(self._history)
        # The last command that was compared, until one is not.
        self._given: Command | None = None
        self.divergence = Divergence(robot)
        self._observations: deque[_Observation] = deque(maxlen=_REMEMBERED)
        self._proposals: deque[tuple[Proposal, int]] = deque(maxlen=_REMEMBERED)
        # An arm's command does not show that it was slowed to `arm.tool_speed`, or only holds still.
        self.wants_incumbents = robot.has_cell
        self._is_slowed = bool(robot.settings.arm and robot.settings.arm.tool_speed)
        # By role, the proposals of those whose commands are compared with.
        self._asked: dict[str, deque[Proposal]] = {role: deque(maxlen=_REMEMBERED) for role in drivers}
        self._commands: deque[tuple[Applied, int]] = deque(maxlen=_REMEMBERED)
        self._tick_gap = period
        self._trace = Trace(robot)
        self._joined = False
        self._last_judged: int | None = None
        self.teleoperated = False
        # The counts so far, and the exercise of earlier runs. `record` adds the rest.
        self.tally = ComparatorRecord.empty()

    def observe(self, stamp: int, now: int) -> None:
        if self._observations:
            self._tick_gap = min(max(now - self._observations[-1].arrival, self._period), SECOND // 2)
            self._follow(stamp, now)
        state = self.hub.current(now) if self._robot.navigation else self.hub.state
        position, velocity = state.joint_position.copy(), state.joint_velocity.copy()
        then = replace(
            state, joint_position=position, joint_velocity=velocity, joint_effort=state.joint_effort.copy()
        )
        self._observations.append(_Observation(stamp, now, position, velocity, state.navigation, then))

    def _follow(self, stamp: int, now: int) -> None:
        """What the robot does while commands are compared. A base's commands are the incumbent's."""
        if self._given is None or abs(stamp - (self._last_judged or 0)) > SECOND:
            return
        state, elapsed = self.hub.current(now), min(max(stamp - self._observations[-1].stamp, 0), WINDOW)
        self._history.add(self._robot.kind.velocity_in(self._given) or state.operator, elapsed)
        self._exercise.joints.add(state.joint_position)
        if window := self._windows.add(state, elapsed):
            self._exercise.add(window)
            if math.isfinite(window.speed):
                self.tally.compared_distance += window.speed * window.seconds

    def on_proposal(self, proposal: Proposal, now: int) -> None:
        self._proposals.append((proposal, now))

    def on_incumbents(self, proposal: Proposal | None, role: str = INCUMBENT) -> None:
        if self.wants_incumbents and proposal and proposal.command is not None:
            self._asked[role].append(proposal)

    def on_applied(self, applied: Applied, now: int) -> None:
        if applied.source in self._asked and applied.command is not None:
            self._commands.append((applied, now))

    def lockstep_tick(self, stamp: int, proposal: Proposal | None, applied: Applied) -> None:
        self.observe(stamp, stamp)
        if proposal is not None:
            self.on_proposal(proposal, stamp)
        self.on_applied(applied, stamp)
        self.settle(stamp)

    def settle(self, before: float) -> None:
        """Judge the commands that arrived before then, whose proposals have had time to come."""
        while self._commands and self._commands[0][1] <= before:
            applied, _ = self._commands.popleft()
            near = self._period // 2
            observed = (e for e in reversed(self._observations) if abs(e.stamp - applied.stamp) <= near)
            observation = next(observed, None)
            if observation is None or applied.command is None:
                continue
            answers = (
                proposal
                for proposal, arrival in reversed(self._proposals)
                if abs(proposal.stamp - applied.stamp) <= near
                and arrival - observation.arrival <= self._deadline
            )
            own = (e for e in reversed(self._asked[applied.source]) if abs(e.stamp - applied.stamp) <= near)
            _, asked, note = next(own, Proposal(0, None, ""))
            given = asked if self._is_slowed and asked is not None else applied.command
            self._judge(given, next(answers, None), observation, holds=note == HOLDING)

    def on_outside_command(self, command: Command, now: int) -> None:
        """An outside node does not say which observation it answers, so the latest proposal is taken."""
        if not self._observations:
            return
        proposal, arrival = self._proposals[-1] if self._proposals else (None, now)
        recent = now - arrival <= _OUTSIDE_TICKS * self._tick_gap
        self._judge(command, proposal if recent else None, self._observations[-1])

    def _judge(
        self, given: Command, proposal: Proposal | None, observation: _Observation, holds: bool = False
    ) -> None:
        tally, stamp, proposed = self.tally, observation.stamp, proposal.command if proposal else None
        given = self.hub.turns.near(given, observation.position)
        proposed = None if proposed is None else self.hub.turns.near(proposed, given[POSITION])
        gap = self._period if self._last_judged is None else stamp - self._last_judged
        seconds = (gap if 0 <= gap <= SECOND // 2 else self._period) / SECOND
        self._last_judged, self._given = stamp, None
        self._joined |= proposed is not None
        self._trace.add(stamp, observation.state, given, {INCUMBENT: given, CANDIDATE: proposed})
        # NaN is a fault whenever it comes.
        if proposed is not None and isinstance(
            fault := within_limits(proposed, self._robot, CANDIDATE), Event
        ):
            tally.invalid += 1
            tally.first_invalid = tally.first_invalid or msgspec.structs.replace(fault.record(), stamp=stamp)
        holds |= proposal is not None and proposal.note == HOLDING
        if self.teleoperated or self._robot.kind.is_idle(given, observation.velocity):
            tally.left_out_seconds += seconds
        elif why := observation.navigation or HOLDING * holds:
            tally.left_out_seconds += seconds
            tally.last_note = why
        elif proposed is None:
            tally.last_note = proposal.note if proposal else tally.last_note
            # A candidate that is still starting up is not late.
            tally.before_joining += not self._joined
            tally.missed += self._joined
            tally.commands += self._joined
        else:
            tally.commands += 1
            tally.compared_seconds += seconds
            # A message with no gains has NaN for them.
            self._given = given if np.isfinite(given[:KP]).all() else None
            self.divergence.add(stamp, given, proposed, observation.position, observation.velocity)
            for moment in (each for each in self.divergence.worst if each.stamp == stamp):
                self._trace.mark(stamp, moment.ratio)

    def absorb(self, earlier: ShadowFigures) -> None:
        """Add an earlier run's figures, or another robot's."""
        tally, unverified = self.tally, earlier.unverified_seconds
        for name in _COUNTS + _AMOUNTS:
            setattr(tally, name, getattr(tally, name) + getattr(earlier, name))
        unverified = earlier.compared_seconds if unverified is None else unverified
        tally.unverified_seconds = (tally.unverified_seconds or 0.0) + unverified
        tally.simulated_time |= earlier.simulated_time
        tally.exercise = together(filter(None, (tally.exercise, earlier.exercise)))
        tally.first_invalid = tally.first_invalid or earlier.first_invalid
        tally.origins += earlier.origins
        self.divergence.absorb(earlier)

    def final_record(self) -> ComparatorRecord:
        """With the frames of a replay, which take time to write out."""
        return msgspec.structs.replace(self.record(), trace=self._trace.record())

    def record(self) -> ComparatorRecord:
        return msgspec.structs.replace(
            self.tally,
            pairs=self.divergence.pairs,
            joints=self.divergence.joints(),
            worst=self.divergence.worst,
            series=self.divergence.series.record(),
            exercise=together(filter(None, (self.tally.exercise, self._exercise.record()))),
        )
