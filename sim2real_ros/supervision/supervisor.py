"""One tick of supervision: `open` it on an observation, `offer` the proposals, `close` it at the deadline.

Exactly one of these calls returns what goes out, as early as that is known.
"""

import math
from typing import Any

import numpy as np

from sim2real_ros.metrics.motion import fall_in
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, START, STOP, Applied, Command, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.settings import Fall
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.authority import DRIVING, STARTING, STOPPED, Authority
from sim2real_ros.supervision.envelope import EnvelopeCheck
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.limits import fault_in
from sim2real_ros.supervision.schedule import Schedule
from sim2real_ros.supervision.start_ramp import StartRamp

# A robot that leaves its envelope this soon after the candidate's turn was put there by the candidate.
BLAME_WINDOW = SECOND // 2
# A longer gap between stamps is a jump of the clock, not time driven.
LONGEST_TICK = SECOND // 2
HANDOVER_TIMEOUT = 10 * SECOND


class Supervisor:
    def __init__(
        self, robot: Robot, period: int, has_candidate: bool, outside_incumbent: bool = False
    ) -> None:
        self._robot = robot
        self._period = period
        self._outside = outside_incumbent
        self.authority = Authority()
        self.schedule = Schedule(robot.settings.canary) if has_candidate else None
        self._envelope = EnvelopeCheck(robot.settings.envelope)
        # Height is not known on a real robot, and a node must act the same on a simulated one.
        self._fall = Fall(tilt=robot.settings.fall.tilt)
        self.roles = (CANDIDATE,) * has_candidate + (INCUMBENT,) * (not outside_incumbent)
        self.sensors = {robot.pace} | (self._envelope.sensors if has_candidate else set())
        self.sensors |= {"imu"} if self._fall.tilt else set()
        self.sensors |= set() if robot.takes_twist else {"joint_states"}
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
        self._position = np.full(len(robot.joints), np.nan)
        self._stop_command: Command | None = None
        self._ramp: StartRamp | None = None
        self._since_candidate = math.inf
        self._driver = STOP
        self._elapsed = 0
        self._answered = True
        self._awaited = 0
        # False while a driver adapter says that the robot obeys someone else.
        self.driver_in_control = True
        self.is_open = False
        self.stamp = 0

    def why_not_arm(self, state: RobotState, stale: str | None) -> str | None:
        if problem := self._state_problem(state, stale):
            return f"{problem.trigger}: {problem.detail}"
        if not self._outside and (INCUMBENT not in self._joined or self._misses[INCUMBENT] > 1):
            return f"the incumbent is not proposing: {self._notes.get(INCUMBENT, 'nothing heard from it')}"
        return None

    def arm(self) -> None:
        if self.authority.phase == STOPPED:
            self._ramp = self._stop_command = None
            self._misses[CANDIDATE] = self._awaited = 0
            self.authority.arm(self.stamp)

    def report(self, event: Event) -> None:
        self.authority.apply(event, self.stamp)

    def stopped_output(self, stamp: int, elapsed: int = 0) -> Applied:
        """The stop command; before the first arming, silence, so that nothing is told to move."""
        self._answered = True
        self.authority.hold(STOP, stamp, elapsed)
        if self.authority.ever_armed and self._stop_command is None:
            self._stop_command = self._robot.safe_command(self._position)
        return Applied(stamp, self._stop_command, STOP)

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
        return None

    def open(self, stamp: int, state: RobotState, stale: str | None) -> Applied | None:
        gap = stamp - self.stamp
        self._elapsed = gap if self.stamp and 0 < gap <= LONGEST_TICK else self._period
        self.stamp, self.is_open, self._answered = stamp, True, False
        self._offers.clear()
        np.copyto(self._position, state.joint_position, where=np.isfinite(state.joint_position))
        if self.authority.phase != STOPPED and (problem := self._state_problem(state, stale)):
            self.report(problem)
        if (
            self.authority.phase != STOPPED
            and not self.driver_in_control
            and (held := self._await_handover())
        ):
            return held
        if self.authority.phase == STARTING:
            self._ramp = self._ramp or StartRamp(self._robot, self._position)
            if not self._ramp.finished():
                return self._answer(self._ramp.advance(self._elapsed), START)
            if shortfall := self._ramp.shortfall(self._position):
                self.report(shortfall)
            self.authority.started()
        self._driver = self._choose_driver(state) if self.authority.phase == DRIVING else STOP
        return self._decide(final=False)

    def _await_handover(self) -> Applied | None:
        """The ramp must begin where the robot is once the driver obeys, so until then it is held there."""
        self._awaited += self._elapsed
        if self._ramp:
            self.report(Event("driver_lost_control"))
        elif self._awaited > HANDOVER_TIMEOUT:
            self.report(
                Event("handover_failed", "seconds", self._awaited / SECOND, HANDOVER_TIMEOUT / SECOND)
            )
        else:
            return self._answer(StartRamp(self._robot, self._position).advance(0), START)
        return None

    def _choose_driver(self, state: RobotState) -> str:
        if self.schedule is None or self.authority.rollback:
            return INCUMBENT
        self._since_candidate += self._elapsed
        if breach := self._envelope.breach(state):
            if self._since_candidate <= BLAME_WINDOW:
                self.report(breach)
            return INCUMBENT
        # The schedule waits while the candidate could not take its turn.
        if CANDIDATE not in self._joined or (self._outside and self._outside_command is None):
            return INCUMBENT
        turn = self.schedule.candidates_turn()
        self.schedule.advance(self._elapsed)
        return CANDIDATE if turn else INCUMBENT

    def offer(self, role: str, proposal: Proposal) -> Applied | None:
        """Take a proposal that answers the open tick."""
        if not self.is_open or role in self._offers or role not in self.roles:
            return None
        command = self._offers[role] = proposal.command
        if command is None:
            self._notes[role] = proposal.note
        else:
            self._notes.pop(role, None)
            self._joined.add(role)
            # A standby's proposals may wander out of range, as it does not see their effect.
            if self.authority.phase == DRIVING and role != self._driver and not np.isfinite(command).all():
                self._accept(role, command)
        return self._decide(final=False)

    def complete(self) -> bool:
        return len(self._offers) == len(self.roles)

    def close(self) -> Applied | None:
        if not self.is_open:
            return None
        self.is_open = False
        for role in self.roles:
            self._misses[role] = 0 if self._offers.get(role) is not None else self._misses[role] + 1
            misses, allowed = self._misses[role], self._allowed_misses[role]
            if self.authority.phase == DRIVING and role in self._joined and misses >= allowed:
                self.report(
                    Event(f"{role}_missed_deadlines", self._notes.get(role, "in a row"), misses, allowed)
                )
        return self._decide(final=True)

    def pass_through(self, stamp: int, command: Command | None) -> Applied | None:
        """Take an outside incumbent's command as it arrives, or None once it has gone idle."""
        self._outside_command = command
        if command is None or self.authority.phase != DRIVING:
            return None
        if not self._accept(INCUMBENT, command):
            return self.stopped_output(stamp)
        return Applied(stamp, command, INCUMBENT) if self.authority.source == INCUMBENT else None

    def _accept(self, role: str, command: Command) -> bool:
        fault = fault_in(command, self._robot, role)
        if fault:
            self.report(fault)
        return fault is None

    def _decide(self, final: bool) -> Applied | None:
        if self._answered:
            return None
        if self.authority.phase != DRIVING:
            return self.stopped_output(self.stamp, self._elapsed)
        if self._driver == CANDIDATE and not self.authority.rollback:
            if CANDIDATE not in self._offers and not final:
                return None
            command = self._offers.get(CANDIDATE)
            if command is not None and self._accept(CANDIDATE, command):
                self._since_candidate = 0
                return self._answer(command, CANDIDATE)
            self._driver = INCUMBENT
        if self._outside:
            return self._return_to_outside()
        if INCUMBENT not in self._offers and not final:
            return None
        command = self._offers.get(INCUMBENT)
        if command is not None and not self._accept(INCUMBENT, command):
            return self.stopped_output(self.stamp, self._elapsed)
        return self._answer(command, INCUMBENT)

    def _return_to_outside(self) -> Applied:
        command = self._outside_command
        if self.authority.source == INCUMBENT:
            # Its commands went out as they came.
            return self._answer(None, INCUMBENT)
        if command is None and self.authority.source == CANDIDATE:
            command = self._robot.safe_command(self._position)
        if command is not None and not self._accept(INCUMBENT, command):
            return self.stopped_output(self.stamp, self._elapsed)
        return self._answer(command, INCUMBENT)

    def _answer(self, command: Command | None, source: str) -> Applied:
        self._answered = True
        self.authority.hold(source, self.stamp, self._elapsed)
        return Applied(self.stamp, command, source)

    def status(self) -> dict[str, Any]:
        authority = self.authority
        return {
            "state": authority.phase,
            "authority": authority.source if authority.phase != STOPPED else STOP,
            "rollback": authority.rollback,
            "stop": authority.stop,
            "canary": self.schedule.record() if self.schedule else None,
            "seconds": authority.seconds(),
        }

    def record(self) -> dict[str, Any]:
        return self.status() | self.authority.record() | {"joined": sorted(self._joined)}
