"""One tick of supervision: `open` it on an observation, `offer` the proposals, `close` it at the deadline.

Exactly one of these calls returns what goes out, as early as that is known. This file chooses whose command
that is. What is wrong, what that leads to and what may be sent are for the conditions, the table and the
last check.
"""

import math
from collections.abc import Collection

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from sim2real_ros.metrics.exercise import purpose_of
from sim2real_ros.metrics.records import recast
from sim2real_ros.metrics.records.rehearsal import Finding
from sim2real_ros.metrics.records.supervisor import EventRecord, Status, SupervisorRecord
from sim2real_ros.robot.commands import (
    CANDIDATE,
    HOLDING,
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
from sim2real_ros.robot.state import ARRIVING, RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.arm.parts import arm_parts
from sim2real_ros.supervision.canary.briefing import Briefing
from sim2real_ros.supervision.canary.by_episode import EpisodeCanary
from sim2real_ros.supervision.canary.gauges import Gauges
from sim2real_ros.supervision.canary.trial import Canary
from sim2real_ros.supervision.conditions import OF_A_TRIAL, OF_THE_CANDIDATE, OF_THE_ROBOT, Situation
from sim2real_ros.supervision.event_log import EventLog
from sim2real_ros.supervision.events import PAUSE, Event
from sim2real_ros.supervision.last_check import within_limits
from sim2real_ros.supervision.output import Output
from sim2real_ros.supervision.peers import OutsideIncumbent, RunnerHealth
from sim2real_ros.supervision.site import Site
from sim2real_ros.supervision.start_up import StartUp
from sim2real_ros.supervision.state_machine import DRIVING, STARTING, StateMachine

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
        candidate_sensors: Collection[str] = (),
        briefing: Briefing | None = None,
    ) -> None:
        """Without a `briefing`, a policy that drives alone is not measured for `calibrate`."""
        self._robot, self._period, timing = robot, period, robot.settings.timing
        self.log = EventLog()
        self.machine = StateMachine(self._note, robot.settings.canary.allowed_interventions)
        self.gauges = gauges = Gauges(robot, period, briefing, has_candidate)
        purpose, tracks = purpose_of(candidate_sensors, robot), bool(briefing and briefing.tracks)
        trial = EpisodeCanary if robot.settings.episodes else Canary
        self.canary = trial(robot, seed, purpose, gauges.envelope, tracks) if has_candidate else None
        is_alone = bool(briefing and briefing.is_first)
        if isinstance(self.canary, EpisodeCanary) and is_alone:
            self.canary.go_alone()
        candidate = RunnerHealth(CANDIDATE, timing.missed_deadlines)
        incumbent = RunnerHealth(INCUMBENT, timing.incumbent_missed_deadlines)
        self._runners = {CANDIDATE: candidate, INCUMBENT: incumbent}
        self._outside = OutsideIncumbent(robot) if outside_incumbent else None
        unknown = RobotState.unknown(len(robot.joints))
        self.situation = Situation(
            robot, Site(robot), unknown, candidate, incumbent, self._outside, gauges.envelope
        )
        self.situation.foresight, self.situation.is_alone = gauges.foresight, is_alone
        hazards, self._way, self.episodes = arm_parts(self.situation, self.machine, self.canary)
        self._output = Output(robot, period, self.situation, hazards)
        # After a rollback it goes to its start pose. An outside incumbent would not know, and pull it back.
        self._retreats = bool(hazards or self.episodes) and not outside_incumbent
        self.roles = (CANDIDATE,) * has_candidate + (INCUMBENT,) * (not (outside_incumbent or is_alone))
        # Without these the robot stops.
        self.required_sensors = {robot.pace} | robot.kind.required_sensors()
        # Without the others the candidate is paused.
        self.sensors = self.required_sensors | (self.canary.sensors if self.canary else set())
        # These are read if they are there.
        self.watched = set[str]().union(*(each.watched for each in (self.canary, self.episodes) if each))
        self._offers: dict[str, Command | None] = {}
        self._start_up = StartUp(robot, False)
        self._answered, self._scheduled = True, False
        self.tests_driver = self.is_open = False
        # False once a fleet has kept the candidate.
        self.on_trial = True
        self.stamp = self._elapsed = 0

    def _note(self, entry: EventRecord) -> None:
        entry.stamp = self.stamp
        self.log.add(entry)
        if entry.kind == "intervention" and self.canary:
            self.canary.note_intervention()

    def see(self, now: int, state: RobotState) -> None:
        self.situation.now, self.situation.state = max(now, self.situation.now), state
        self._output.note_reading()

    def assess(self, now: int, state: RobotState, stale: str | None) -> None:
        """Look at every condition. `stale` says which of the required sensors is missing or too old."""
        it, machine = self.situation, self.machine
        self.see(now, state)
        it.stale, it.had_control = stale, machine.moving and self._start_up.had_control
        has_work = state.navigation in ("", ARRIVING)
        if self._outside and (has_work or self.log.source == CANDIDATE):
            self._outside.wind_down(None if has_work else self._output.last, it.now)
        conditions = OF_THE_ROBOT
        if self.canary and it.foresight and not machine.rollback:
            # During the start ramp too, since the tick that ends it may be the candidate's.
            it.foresight.is_due = machine.moving and self.canary.schedule.warmed_up
            conditions += OF_THE_CANDIDATE + OF_A_TRIAL * self.on_trial
        machine.update([event for condition in conditions if (event := condition(it))], it.now)

    def report(self, event: Event) -> None:
        self.machine.apply([event], self.situation.now)

    def hear(self, finding: Finding) -> None:
        """From the twin. A new rehearsal is of a robot that has changed, so the grades count no more."""
        if self.canary and self.situation.foresight and not self.machine.rollback:
            self.situation.foresight.hear(finding, self.situation.now)
            if finding.rehearsal:
                self.canary.grades.start_over()

    def arm(self) -> Event | None:
        """What bars it, as of the last `assess`."""
        if not self.machine.moving and not self.machine.bar():
            self._start_up = StartUp(self._robot, self.tests_driver, self._way)
            self._runners[CANDIDATE].misses = 0
            if self.episodes:
                self.episodes.end_if_taken_away()
            if self.canary:
                self.canary.interrupt()
        return self.machine.arm()

    def open(self, stamp: int, now: int, state: RobotState, stale: str | None) -> Applied | None:
        gap, machine = stamp - self.stamp, self.machine
        self._elapsed = gap if self.stamp and 0 < gap <= LONGEST_TICK else self._period
        self.stamp, self.is_open, self._answered, self._scheduled = stamp, True, False, False
        self._offers.clear()
        self.assess(now, state, stale)
        if self.episodes:
            self.episodes.follow(self._elapsed, self.on_trial)
        if (machine.phase == STARTING or self._goes_back()) and (applied := self._start()):
            return applied
        if self.canary and machine.phase == DRIVING and not machine.rollback:
            self.canary.weigh(machine.first(PAUSE), self._elapsed)
            self._scheduled = True
        return self._decide(final=False)

    def _start(self) -> Applied | None:
        """The way to the start pose, and the wait there for an episode. None once that is over."""
        start_up, episodes, it = self._start_up, self.episodes, self.situation
        command = start_up.step(it.state, it.in_control, self._elapsed)
        if start_up.fault:
            self.report(start_up.fault)
            return None
        # The runners begin afresh when they hear of the start pose.
        if episodes and start_up.finished and self.log.source == START:
            episodes.begin()
        if not start_up.finished or (episodes and episodes.is_parked):
            return self._answer(self._send(command, START, self.stamp, self._elapsed))
        self.machine.finish()
        return None

    def _goes_back(self) -> bool:
        """No policy takes an arm over in the middle of another's episode, or where a rollback found it."""
        machine, episodes = self.machine, self.episodes
        if not (self._retreats and machine.phase == DRIVING):
            return False
        is_cut = self.log.source == CANDIDATE and (machine.rollback or (episodes and machine.first(PAUSE)))
        if episodes:
            episodes.end_if_taken_away()
        if is_cut or (episodes and episodes.is_parked):
            machine.go_back()
            self._start_up.again()
        return machine.phase == STARTING

    def offer(self, role: str, proposal: Proposal) -> Applied | None:
        """Take a proposal that answers the open tick."""
        if not self.is_open or role in self._offers or role not in self.roles:
            return None
        # The incumbent drives on until the candidate has a step, which after each reset it never has.
        is_early = proposal.note == HOLDING and role == CANDIDATE and self.log.source != CANDIDATE
        is_early &= not self.episodes and self._robot.settings.handover.standby != "reset"
        self._offers[role] = None if is_early else proposal.command
        self._runners[role].hear(proposal)
        return self._decide(final=False)

    def missing(self) -> list[str]:
        """The roles that have not answered the open tick."""
        return [role for role in self.roles if role not in self._offers] if self.is_open else []

    def can_wait(self, role: str) -> bool:
        """Whether the tick's command is still to go, and will as things stand go without this role."""
        drives = self.canary and self.machine.candidate_may_drive and CANDIDATE not in self._offers
        weight = self.canary.weight if self.canary and drives else 0.0
        return not self._answered and weight == (role == INCUMBENT)

    def complete(self) -> bool:
        return len(self._offers) == len(self.roles)

    def close(self) -> Applied | None:
        """All that can wait is done here, after the command has usually gone out."""
        if not self.is_open:
            return None
        self.is_open = False
        for role in self.roles:
            self._check_runner(role)
        applied, source = self._decide(final=True), self.log.source
        if not self.machine.rollback:
            proposed = self._offers.get(INCUMBENT)
            self.gauges.add(self.situation.state, source, self._output.last, proposed, self._elapsed)
        if self.canary is None:
            return applied
        self.canary.proposed, it = self._offers.get(CANDIDATE), self.situation
        running = self._scheduled and not self.canary.pause and self.machine.candidate_may_drive
        if running and (
            event := self.canary.advance(it.state, it.command, source, self._incumbents(), self._elapsed)
        ):
            self.report(event)
        if running and self.canary.schedule.begun and not self.canary.grades.present:
            self.gauges.note_full_authority()
        return applied

    def _check_runner(self, role: str) -> None:
        command, runner = self._offers.get(role), self._runners[role]
        if role in self._offers and self.machine.moving:
            drives = self.log.source == role
            if event := runner.reported(drives):
                self.report(event)
            elif drives and (event := runner.warning(self.situation.now)):
                self._note(replace(event.record(), kind="warning"))
        # A candidate that says in time that it lacks a sensor is paused, and not to blame.
        may_lack_input = role == CANDIDATE or (self.episodes is not None and self.episodes.is_parked)
        excused = may_lack_input and role in self._offers and (runner.blind or runner.holds)
        fault = runner.count(answered=command is not None or excused)
        # A standby's proposals may wander out of range, as it does not see their effect. NaN is a fault.
        if command is not None and command is not self._output.last and not np.isfinite(command).all():
            fault = self._fault_in(command, role)
        if fault and self.machine.phase == DRIVING:
            self.report(fault)

    def restarted(self, role: str) -> None:
        """A runner that is back before its misses add up has crashed all the same, and lost its history."""
        if self.machine.phase == DRIVING:
            self.report(Event(f"{role}_missed_deadlines", "its runner was restarted, or there are two"))

    def pass_through(self, stamp: int) -> Applied | None:
        """After an outside incumbent's command was heard and assessed. Its stop does not wait for a tick."""
        command, source = self._incumbents(), self.log.source
        if command is None or self.machine.phase != DRIVING:
            return None
        if source == INCUMBENT or (source == CANDIDATE and not self.machine.candidate_may_drive):
            return self._send(command, INCUMBENT, stamp, 0)
        if fault := self._fault_in(command, INCUMBENT):
            self.report(fault)
        return None

    def _fault_in(self, command: Command, role: str) -> Event | None:
        checked = within_limits(command, self._robot, role)
        return checked if isinstance(checked, Event) else None

    def _incumbents(self) -> Command | None:
        return self._outside.command(self.situation.now) if self._outside else self._offers.get(INCUMBENT)

    def _decide(self, final: bool) -> Applied | None:
        if self._answered:
            return None
        if self.machine.phase != DRIVING:
            return self.stopped_output(self.stamp, self._elapsed)
        if "intervention" in self.machine.active:
            manual = self._robot.kind.manual_command(self.situation.state.operator)
            if manual is not None:
                return self._answer(self._send(manual, OPERATOR, self.stamp, self._elapsed))
        if self.canary and self.canary.weight and self.machine.candidate_may_drive:
            if not (final or (self.complete() if self.canary.weight < 1 else CANDIDATE in self._offers)):
                return None
            if applied := self._from_candidate(self.canary):
                return self._answer(applied)
        if self._goes_back() and (applied := self._start()):
            return applied
        if self.episodes and self.episodes.role == CANDIDATE and self.machine.phase == DRIVING:
            # The incumbent does not stand in for a tick. The driver keeps the last command.
            return self._answer(self._applied(None, CANDIDATE, self.stamp, self._elapsed))
        return self._from_incumbent(final)

    def _from_candidate(self, canary: Canary) -> Applied | None:
        if (command := self._offers.get(CANDIDATE)) is None:
            return None
        state, other = self.situation.state, self._incumbents()
        if fault := self._fault_in(command, CANDIDATE) or canary.objection(command, state, self._elapsed):
            self.machine.apply([fault], self.situation.now, of_a_proposal=True)
            canary.weigh(fault, self._elapsed)
            return None
        blends = canary.weight < 1 and other is not None and not self._fault_in(other, INCUMBENT)
        if canary.grade and canary.weight < 1 and not blends:
            return None
        # From its own last proposal the step has just been checked. From anything else it is bounded.
        rate = math.inf if self._output.last is canary.proposed else canary.rate_limit
        checked = self._output.checked(
            canary.shaped(command, other if blends else None, state), CANDIDATE, rate
        )
        if isinstance(checked, Event):
            self.machine.apply([checked], self.situation.now, of_a_proposal=True)
            return None
        return self._applied(checked, CANDIDATE, self.stamp, self._elapsed)

    def _from_incumbent(self, final: bool) -> Applied | None:
        if self.machine.phase != DRIVING:
            return self.stopped_output(self.stamp, self._elapsed)
        if not (final or self._outside or INCUMBENT in self._offers):
            return None
        command = self._incumbents()
        if self._outside and command is self._output.last:
            # It went out as it came.
            command = None
        elif self._outside and command is None and self.log.source in (CANDIDATE, OPERATOR):
            command = self._output.hold()
        return self._answer(self._send(command, INCUMBENT, self.stamp, self._elapsed))

    def _send(self, command: Command | None, source: str, stamp: int, elapsed: int) -> Applied:
        checked = None if command is None else self._output.checked(command, source)
        if isinstance(checked, Event):
            self.report(checked)
            return self.stopped_output(stamp, elapsed)
        return self._applied(checked, source, stamp, elapsed)

    def stopped_output(self, stamp: int, elapsed: int = 0) -> Applied:
        """The stop sequence; before the first arming, silence, so that nothing is told to move."""
        machine, checked = self.machine, None
        if machine.ever_armed:
            limp = "emergency_stop" in machine.active or not self.situation.in_control
            command, finished = self._output.stop(machine.at_once, limp)
            checked = self._output.checked(command, STOP)
            if finished:
                machine.finish()
        applied = self._applied(None if isinstance(checked, Event) else checked, STOP, stamp, elapsed)
        return self._answer(applied._replace(canary="") if machine.ever_armed else applied)

    def _applied(self, command: Command | None, source: str, stamp: int, elapsed: int) -> Applied:
        self.log.hold(source, stamp, elapsed)
        self.machine.drove(source, self.situation.now)
        if self.canary is None:
            return Applied(stamp, command, source)
        if self.machine.rollback:
            return Applied(stamp, command, source, ROLLED_BACK)
        canary, foresight = self.canary, self.situation.foresight
        if source not in (CANDIDATE, INCUMBENT):
            return Applied(stamp, command, source, "" if canary.schedule.completed else ON_TRIAL)
        asks = foresight and self.on_trial and foresight.ask(canary.pause, stamp, self.situation.now)
        rehearse, measure = asks or (False, False)
        speed = grade.speed if (grade := canary.grade) else 1.0
        is_through = canary.schedule.completed and not (rehearse or grade)
        asked = () if command is None else (speed, rehearse, measure)
        return Applied(stamp, command, source, "" if is_through else ON_TRIAL, *asked)

    def _answer(self, applied: Applied) -> Applied:
        self._answered = True
        return applied

    def status(self) -> Status:
        machine, seconds = self.machine, self.log.seconds()
        canary = self.canary.record(seconds[CANDIDATE]) if self.canary else None
        return Status(
            # Going back to the start pose is part of an arm's work.
            state=DRIVING if machine.moving and self._start_up.has_arrived else machine.phase,
            authority=self.log.source if machine.moving else STOP,
            rollback=machine.rollback,
            stop=machine.stop,
            canary=canary and self.gauges.added_to(canary, machine.rollback, self.situation.now),
            seconds=seconds,
            interventions=machine.interventions,
            stops=self.log.stops,
            conditions=[event.record() for event in machine.active.values()],
            episodes=self.episodes.status() if self.episodes else UNSET,
        )

    def record(self) -> SupervisorRecord:
        probe = self._start_up.probe
        return recast(
            self.status(),
            SupervisorRecord,
            events=list(self.log.events),
            timeline=list(self.log.timeline),
            joined=sorted(role for role, runner in self._runners.items() if runner.joined),
            driver_timeout=probe.record() if probe else None,
            peaks=self.gauges.peaks.largest,
            peaks_by_second=self.gauges.peaks.by_second,
            ended_episodes=list(self.episodes.ended) if self.episodes else [],
        )
