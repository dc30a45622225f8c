"""Listens to a canary, measures the robot and rehearses the candidate. The work is done a step at a time."""

import itertools
import time
from collections.abc import Callable, Generator, Mapping, Sequence

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Vector
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.metrics.records.rehearsal import (
    COMPLETED,
    NOT_REHEARSED,
    Finding,
    Measurement,
    RehearsalRecord,
    RehearsedRun,
    RehearserRecord,
)
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, ROLLED_BACK, Applied
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.canary.briefing import Briefing, subject_of
from sim2real_ros.twin.rehearsal.handover_run import HandoverRun, twin_of
from sim2real_ros.twin.rehearsal.judgement import commands_of, conclusion, conditions_of, probes_of
from sim2real_ros.twin.rehearsal.quick_fit import QuickFit
from sim2real_ros.twin.rehearsal.recent import LEVEL, RecentMotion, Tick

# Of waiting for sensors that the twin needs.
_PATIENCE = 5 * SECOND
Work = Generator[None, None, Finding]


class Rehearser:
    def __init__(
        self,
        robot: Robot,
        load: Callable[[str, Robot], Policy],
        period: int,
        briefing: Briefing,
        seed: int = 0,
        fixed_command: Vector | None = None,
        clock: Callable[[], int] = lambda: 1,
    ) -> None:
        """`load` gives a new copy of a role's policy."""
        self._twin, self._period, self._briefing, self._seed = twin_of(robot), period, briefing, seed
        self._handovers: list[dict[str, Policy]] = []
        if not briefing.not_rehearsed:
            incumbent = load(INCUMBENT, self._twin)
            newcomers = (load(role, self._twin) for role in (CANDIDATE, INCUMBENT))
            self._handovers = [{INCUMBENT: incumbent, CANDIDATE: each} for each in newcomers]
            ours = self._handovers[0]
            if briefing.subject and subject_of(ours) != briefing.subject:
                paths = " or ".join(str(each.path) for each in ours.values())
                raise InputError(f"{paths} has changed since the stage read it. Start the stage again.")
        read = (policy.sensors for handover in self._handovers for policy in handover.values())
        optional = {"joint_states", "imu", "odom", "operator"}.union(*read) - {robot.pace}
        self.hub = SensorHub(robot, {robot.pace}, (), fixed_command, clock, optional)
        self._recent = RecentMotion(robot, period, briefing.legs)
        self._work: Work | None = None
        self._done_at: int | None = None
        # Counted in ticks that were heard, as a stall of this node is no reason to give up.
        self._waited = 0
        self._stamp = self._request = 0
        self._seconds, self._record = 0.0, RehearserRecord()

    @property
    def busy(self) -> bool:
        return self._work is not None

    def observe(self, stamp: int, now: int) -> None:
        self._recent.see(stamp, self.hub.current(now))

    def hear(self, applied: Applied) -> None:
        if applied.command is not None:
            applied = applied._replace(command=self.hub.turns.near(applied.command))
        self._recent.hear(applied)
        self._stamp, wanted = applied.stamp, applied.wants_rehearsal and bool(self._handovers)
        self._waited = self._waited + self._period if wanted and not self._work else 0
        if applied.canary == ROLLED_BACK or self._recent.began is None:
            self._work = None
        elif not self._work and (wanted or applied.wants_measurement):
            self._work, self._seconds, self._request = self._next_work(wanted), 0.0, applied.stamp

    def _next_work(self, rehearses: bool) -> Work | None:
        recent = self._recent
        if ticks := recent.since(self._done_at):
            return self._fit(ticks, rehearses)
        if self._waited > _PATIENCE:
            return self._giving_up(f"the twin needs 1.5 s of {recent.lacks or 'readings without a gap'}")
        return None

    def _giving_up(self, why: str) -> Work:
        yield
        return Finding(rehearsal=RehearsalRecord(NOT_REHEARSED, why))

    def _fit(self, ticks: Sequence[Tick], rehearses: bool) -> Work:
        began = self._recent.began or 0
        try:
            fit = QuickFit(self._twin, self._period, ticks)
            measured = yield from fit.run(is_level=self._recent.incline(ticks) < LEVEL)
            if not rehearses:
                return Finding(measured)
            run = HandoverRun(self._twin, self._period, self._briefing, ticks, began, fit.height)
            return Finding(measured, (yield from self._rehearse(run, measured, ticks[-1][0].operator)))
        except InputError as error:
            return Finding(rehearsal=RehearsalRecord(NOT_REHEARSED, str(error)) if rehearses else None)

    def _rehearse(
        self, run: HandoverRun, measured: dict[str, Measurement], present: Vector
    ) -> Generator[None, None, RehearsalRecord]:
        commands, runs = commands_of(present, self._recent.fastest_command, self._twin), list[RehearsedRun]()
        draws, (ours, theirs) = conditions_of(measured, self._twin, self._seed), self._handovers
        probes = itertools.cycle(probes_of(self._twin, ours[CANDIDATE]) or [None])
        while not (found := conclusion(runs)):
            conditions, command, probe = next(draws), commands[len(runs) % len(commands)], next(probes)
            setting = conditions, command, probe, self._seed * 100 + len(runs)
            ending = yield from run.play(ours, *setting)
            other = None if ending.kind == COMPLETED else (yield from run.play(theirs, *setting))
            runs.append(RehearsedRun(conditions, command, ending, other, probe))
        return RehearsalRecord(*found, measured, runs)

    def step(self) -> Finding | None:
        """A few hundredths of a second of work. Returns what was found, when that is the last step."""
        if self._work is None:
            return None
        began = time.process_time()
        try:
            next(self._work)
        except StopIteration as end:
            finding: Finding = end.value
            finding.subject, finding.asked = self._briefing.subject, self._request
            self._work, self._done_at = None, self._stamp
            if finding.rehearsal:
                self._record.seconds.append(self._seconds + time.process_time() - began)
            return finding
        self._seconds += time.process_time() - began
        return None

    def lockstep_tick(self, stamp: int, samples: Mapping[str, Sample], applied: Applied) -> None:
        for sensor in self.hub.sensors:
            self.hub.add(sensor, samples[sensor], stamp)
        self.observe(stamp, stamp)
        self.hear(applied)

    def answer(self, stamp: int, samples: Mapping[str, Sample], applied: Applied) -> Finding | None:
        """By direct calls, where the plant waits for the work."""
        self.lockstep_tick(stamp, samples, applied)
        while self.busy:
            if finding := self.step():
                return finding
        return None

    def record(self) -> RehearserRecord:
        return self._record
