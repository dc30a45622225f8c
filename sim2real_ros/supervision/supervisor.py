"""One tick of supervision: `open` it on an observation, `offer` the proposals, `close` it at the deadline.

Exactly one of these calls returns what goes out, as early as that is known.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sim2real_ros.metrics.motion import fall_in
from sim2real_ros.metrics.quantities import PeakCommandRate
from sim2real_ros.robot.commands import (
    CANDIDATE,
    INCUMBENT,
    ON_TRIAL,
    OPERATOR,
    ROLLED_BACK,
    START,
    STOP,
    Applied,
    Command,
    Proposal,
)
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.settings import Fall
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.supervision.authority import DRIVING, STARTING, STOPPED, Authority
from sim2real_ros.supervision.canary import Canary
from sim2real_ros.supervision.events import SUDDEN_STOPS, Event
from sim2real_ros.supervision.handover import blended
from sim2real_ros.supervision.limits import fault_in
from sim2real_ros.supervision.oversight import Oversight
from sim2real_ros.supervision.start_up import StartUp
from sim2real_ros.supervision.stop_sequence import StopSequence

# A longer gap between stamps is a jump of the clock, not time driven.
LONGEST_TICK = SECOND // 2


class Supervisor:
    def __init__(
        self,
        robot: Robot,
        period: int,
        has_candidate: bool,
        outside_incumbent: bool = False,
        seed: int = 0,
        simulated: bool = False,
    ) -> None:
        self._robot, self._period, self._outside = robot, period, outside_incumbent
        self.authority = Authority()
        has_scan = not simulated or robot.settings.simulation.lidar is not None
        self.canary = Canary(robot, seed, has_scan) if has_candidate else None
        self.oversight = Oversight(robot, self.authority, self.canary)
        # Height is not known on a real robot, and a node must act the same on a simulated one.
        self._fall = Fall(tilt=robot.settings.fall.tilt)
        self.roles = (CANDIDATE,) * has_candidate + (INCUMBENT,) * (not outside_incumbent)
        self.sensors = {robot.pace} | (self.canary.sensors if self.canary else set())
        self.sensors |= {"imu"} if self._fall.tilt else set()
        self.sensors |= set() if robot.takes_twist else {"joint_states"}
        self.sensors |= {"operator"} if robot.takes_twist and robot.topic("intervention") else set()
        # Without these there is no evidence and the canary holds, which is no reason to stop the robot.
        self.optional_sensors = self.canary.judge.sensors - self.sensors if self.canary else set()
        timing = robot.settings.timing
        self._allowed_misses = {
            CANDIDATE: timing.missed_deadlines,
            INCUMBENT: timing.incumbent_missed_deadlines,
        }
        self._misses = {CANDIDATE: 0, INCUMBENT: 0}
        self._joined: set[str] = set()
        self._notes: dict[str, str] = {}
        self._offers: dict[str, Command | None] = {}
        self._outside_command: Command | None = None
        self._state = RobotState.unknown(len(robot.joints))
        self._position = np.full(len(robot.joints), np.nan)
        self._last_sent: Command | None = None
        self._start_up = StartUp(robot, False)
        self._stopping: StopSequence | None = None
        # The candidate's part in the command: 0 or 1, except during a handover.
        self._weight = 0.0
        self._elapsed = 0
        self._answered, self._scheduled = True, False
        self._command_rates = PeakCommandRate(robot.settling)
        # False while a driver adapter says that the robot obeys someone else.
        self.driver_in_control = True
        self.tests_driver = self.is_open = False
        self.stamp = 0

    def why_not_arm(self, state: RobotState, stale: str | None) -> str | None:
        if problem := self.oversight.bar_to_arming() or self._state_problem(state, stale):
            return f"{problem.trigger}: {problem.detail}"
        if self.stopping:
            return "the robot is still stopping"
        if not self._outside and (INCUMBENT not in self._joined or self._misses[INCUMBENT] > 1):
            return f"the incumbent is not proposing: {self._notes.get(INCUMBENT, 'nothing heard from it')}"
        return None

    def arm(self) -> None:
        if self.authority.phase == STOPPED:
            self._start_up, self._stopping = StartUp(self._robot, self.tests_driver), None
            self._misses[CANDIDATE], self._weight = 0, 0.0
            self.authority.arm(self.stamp)

    def report(self, event: Event) -> None:
        self.authority.apply(event, self.stamp)

    def heed(self, conditions: Mapping[str, Event]) -> None:
        self.oversight.heed(conditions, self.stamp)

    @property
    def stopping(self) -> bool:
        return self._stopping is not None and not self._stopping.finished

    def stopped_output(self, stamp: int, elapsed: int = 0) -> Applied:
        """The stop sequence; before the first arming, silence, so that nothing is told to move."""
        self._answered = True
        self.authority.hold(STOP, stamp, elapsed)
        if not self.authority.ever_armed:
            return Applied(stamp, None, STOP, self._trial)
        at_once = (self.authority.stop or {}).get("trigger") in SUDDEN_STOPS or self.oversight.emergency
        if self._stopping is None or (at_once and self.stopping):
            self._stopping = StopSequence(self._robot, self._position, self._last_sent, at_once)
        return Applied(stamp, self._stopping.advance(elapsed), STOP)

    def _state_problem(self, state: RobotState, stale: str | None) -> Event | None:
        if stale:
            return Event("sensors_stale", stale)
        if fall := fall_in(state, self._fall):
            return Event("fallen", *fall)
        if self.authority.phase != DRIVING:
            if self._fall.tilt and math.isnan(state.orientation[3]):
                return Event("sensors_stale", "the IMU gives no valid orientation")
            if not self._robot.takes_twist and not np.isfinite(state.joint_position[self._robot.posed]).all():
                return Event("sensors_stale", "a joint's position is missing or not finite")
        if self.authority.phase != STOPPED and self._start_up.had_control and not self.driver_in_control:
            return Event("driver_lost_control")
        return None

    def open(self, stamp: int, state: RobotState, stale: str | None) -> Applied | None:
        gap = stamp - self.stamp
        self._elapsed = gap if self.stamp and 0 < gap <= LONGEST_TICK else self._period
        self.stamp, self._state = stamp, state
        self.is_open, self._answered, self._scheduled = True, False, False
        self._offers.clear()
        np.copyto(self._position, state.joint_position, where=np.isfinite(state.joint_position))
        if self.authority.phase != STOPPED and (problem := self._state_problem(state, stale)):
            self.report(problem)
        if self.authority.phase == STARTING:
            command = self._start_up.step(state, self._position, self.driver_in_control, self._elapsed)
            if self._start_up.fault:
                self.report(self._start_up.fault)
            elif not self._start_up.finished:
                return self._answer(command, START)
            self.authority.started()
        if self.authority.phase == DRIVING and self.canary and not self.authority.rollback:
            self._weigh(self.canary, state)
        return self._decide(final=False)

    def _pause(self, canary: Canary, state: RobotState) -> str:
        if breach := canary.breach(state, self._elapsed):
            if canary.answerable:
                self.report(breach)
            return breach.trigger
        if CANDIDATE not in self._joined:
            return "the candidate is not proposing"
        if self._outside and self._outside_command is None:
            return "the incumbent is idle"
        return "speed_cap" if canary.too_fast(state) else next(iter(self.oversight.conditions), "")

    def _weigh(self, canary: Canary, state: RobotState) -> None:
        """The schedule waits while the candidate could not take its turn."""
        canary.paused = self._pause(canary, state)
        self._scheduled = not canary.paused
        step = self._elapsed / max(nanoseconds(self._robot.settings.handover.blend), 1)
        towards = step if canary.schedule.turn() == CANDIDATE else -step
        self._weight = min(max(self._weight + towards, 0.0), 1.0) if self._scheduled else 0.0

    def offer(self, role: str, proposal: Proposal) -> Applied | None:
        """Take a proposal that answers the open tick."""
        if not self.is_open or role in self._offers or role not in self.roles:
            return None
        self._offers[role] = proposal.command
        if proposal.command is None:
            self._notes[role] = proposal.note
        else:
            self._notes.pop(role, None)
            self._joined.add(role)
        return self._decide(final=False)

    def complete(self) -> bool:
        return len(self._offers) == len(self.roles)

    def close(self) -> Applied | None:
        """All that can wait is done here, after the command has usually gone out."""
        if not self.is_open:
            return None
        self.is_open = False
        for role in self.roles:
            self._check_runner(role)
        applied = self._decide(final=True)
        source = self.authority.source
        if self.canary is None:
            self._command_rates.add(
                self._offers.get(INCUMBENT) if source == INCUMBENT else None, self._elapsed
            )
            return applied
        self.canary.remember(self._offers.get(CANDIDATE))
        running = self._scheduled and self.authority.phase == DRIVING and not self.authority.rollback
        if running and (event := self.canary.advance(self._state, source, self._incumbents(), self._elapsed)):
            self.report(event)
        return applied

    def _check_runner(self, role: str) -> None:
        command = self._offers.get(role)
        self._misses[role] = 0 if command is not None else self._misses[role] + 1
        misses, allowed = self._misses[role], self._allowed_misses[role]
        if self.authority.phase != DRIVING or role not in self._joined:
            return
        if misses >= allowed:
            self.report(Event(f"{role}_missed_deadlines", self._notes.get(role, "in a row"), misses, allowed))
        # A standby's proposals may wander out of range, as it does not see their effect. NaN is a fault.
        elif command is not None and command is not self._last_sent and not np.isfinite(command).all():
            self._accept(role, command)

    def pass_through(self, stamp: int, command: Command | None) -> Applied | None:
        """Take an outside incumbent's command as it arrives, or None once it has gone idle."""
        self._outside_command = command
        if command is None or self.authority.phase != DRIVING:
            return None
        if not self._accept(INCUMBENT, command):
            return self.stopped_output(stamp)
        if self.authority.source != INCUMBENT:
            return None
        self._last_sent = command
        return Applied(stamp, command, INCUMBENT, self._trial)

    def _accept(self, role: str, command: Command) -> bool:
        fault = fault_in(command, self._robot, role)
        if fault:
            self.report(fault)
        return fault is None

    def _incumbents(self) -> Command | None:
        return self._outside_command if self._outside else self._offers.get(INCUMBENT)

    def _candidates(self, canary: Canary) -> Command | None:
        command = self._offers.get(CANDIDATE)
        if command is None or not self._accept(CANDIDATE, command):
            return None
        if objection := canary.objection(command, self._state, self._elapsed):
            self.report(objection)
            return None
        command, other = canary.capped(command), self._incumbents()
        if self._weight < 1 and other is not None and not fault_in(other, self._robot, INCUMBENT):
            return blended(other, command, self._weight)
        return command

    def _decide(self, final: bool) -> Applied | None:
        if self._answered:
            return None
        if self.authority.phase != DRIVING:
            return self.stopped_output(self.stamp, self._elapsed)
        if self._robot.takes_twist and "intervention" in self.oversight.conditions:
            return self._answer(
                np.nan_to_num(self._state.operator).clip(self._robot.lowest, self._robot.highest), OPERATOR
            )
        if self.canary and self._weight and not (self.authority.rollback or self.oversight.conditions):
            if not (final or (self.complete() if self._weight < 1 else CANDIDATE in self._offers)):
                return None
            if (command := self._candidates(self.canary)) is not None:
                self.canary.drove()
                return self._answer(command, CANDIDATE)
        return self._from_incumbent(final)

    def _from_incumbent(self, final: bool) -> Applied | None:
        if not (final or self._outside or INCUMBENT in self._offers):
            return None
        command = self._incumbents()
        if self._outside and self.authority.source == INCUMBENT:
            # Its commands went out as they came.
            command = None
        elif self._outside and command is None and self.authority.source in (CANDIDATE, OPERATOR):
            command = self._robot.safe_command(self._position)
        if command is not None and not self._accept(INCUMBENT, command):
            return self.stopped_output(self.stamp, self._elapsed)
        return self._answer(command, INCUMBENT)

    def _answer(self, command: Command | None, source: str) -> Applied:
        self._answered = True
        self._last_sent = self._last_sent if command is None else command
        self.authority.hold(source, self.stamp, self._elapsed)
        return Applied(self.stamp, command, source, self._trial)

    @property
    def _trial(self) -> str:
        if self.canary is None:
            return ""
        return ROLLED_BACK if self.authority.rollback else "" if self.canary.schedule.completed else ON_TRIAL

    def status(self) -> dict[str, Any]:
        authority = self.authority
        return {
            "state": "stopping" if self.stopping else authority.phase,
            "authority": authority.source if authority.phase != STOPPED else STOP,
            "rollback": authority.rollback,
            "stop": authority.stop,
            "canary": self.canary.record() if self.canary else None,
            "seconds": authority.seconds(),
            "interventions": self.oversight.interventions,
        }

    def record(self) -> dict[str, Any]:
        probe = self._start_up.probe
        return (
            self.status()
            | self.authority.record()
            | {
                "joined": sorted(self._joined),
                "driver_timeout": probe.record() if probe else None,
                "peak_command_rate": self._command_rates.peak,
            }
        )
