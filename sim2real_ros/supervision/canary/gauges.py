"""All that the supervisor measures over time. It is fed after a tick's command has gone out."""

from sim2real_ros.metrics.body_watch import OSCILLATION, SATURATION, BodyWatch
from sim2real_ros.metrics.quantities import Peaks
from sim2real_ros.metrics.records.supervisor import CanaryStatus, EventRecord
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.canary.briefing import Briefing
from sim2real_ros.supervision.canary.envelope import Envelope
from sim2real_ros.supervision.canary.foresight import Foresight

# This long after the start ramp or the candidate's turn, the motion is the incumbent's own.
_OWN_MOTION = SECOND // 2


class Gauges:
    def __init__(self, robot: Robot, period: int, briefing: Briefing | None, has_candidate: bool) -> None:
        self._kind, told = robot.kind, briefing or Briefing()
        self.watch = BodyWatch(robot, told.legs)
        self.envelope = Envelope(robot, self.watch, told.tracks)
        self.foresight = Foresight(robot, period, told) if has_candidate else None
        self._watches = bool(self.envelope.watched if has_candidate else briefing and robot.kind.can_fall)
        self.peaks = Peaks(robot.settling)
        self._proposed: Command | None = None
        self._driven = self._alone = 0
        self._full_authority_after: float | None = None

    def add(
        self, state: RobotState, source: str, sent: Command | None, proposed: Command | None, elapsed: int
    ) -> None:
        """`sent` is the command in force, and `proposed` is the incumbent's."""
        meter = self.foresight.meter if self.foresight else None
        self._alone = self._alone + elapsed if source == INCUMBENT else 0
        if source not in (INCUMBENT, CANDIDATE):
            self._proposed = None
            self.watch.reset()
            if meter:
                meter.reset()
            return
        self._driven += elapsed
        if self._watches:
            self.watch.add(state, sent, elapsed, self._alone > _OWN_MOTION)
        if meter:
            meter.add(state, sent, elapsed)
        if self.foresight:
            self.foresight.has_driven |= source == CANDIDATE
        else:
            self._add_peaks(proposed, elapsed)

    def _add_peaks(self, proposed: Command | None, elapsed: int) -> None:
        values = [each for each in self.watch.values.items() if each[0] in (SATURATION, OSCILLATION)]
        if proposed is not None and self._proposed is not None:
            values.append(("command_rate", self._kind.change(proposed, self._proposed) / (elapsed / SECOND)))
        self._proposed = proposed
        self.peaks.add(values, elapsed)

    def note_full_authority(self) -> None:
        self._full_authority_after = self._full_authority_after or self._driven / SECOND

    def added_to(self, status: CanaryStatus, rollback: EventRecord | None, now: int) -> CanaryStatus:
        foresight = self.foresight
        assert foresight
        status.full_authority_after = self._full_authority_after
        status.operating_limits, status.rehearsal = foresight.limits, foresight.rehearsal
        status.measured = foresight.measured(now)
        status.refused = bool(rollback) and not foresight.has_driven
        return status
