"""Compares a candidate's proposals with the commands that were given. It publishes no command."""

import uuid
from functools import partial
from pathlib import Path

from rclpy.node import Node

from sim2real_ros.files.parameters import Parameter
from sim2real_ros.files.storage import write_json
from sim2real_ros.files.times import utc_now
from sim2real_ros.loop.barrier import APPLIED, Barrier
from sim2real_ros.loop.checkpoint import checkpoint_of, resume
from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.metrics.records.nodes import NodeFacts
from sim2real_ros.metrics.records.shadow import ComparatorRecord
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, parse_velocity
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.signals import INTERVENTION
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.ros.inputs import Inputs
from sim2real_ros.ros.loop_topics import tick_acknowledger
from sim2real_ros.ros.parameters import FIXED_COMMAND, OUTSIDE_INCUMBENT, CommonParameters
from sim2real_ros.ros.sim_clock import SimClockWatch
from sim2real_ros.ros.site_signals import SignalListener
from sim2real_ros.ros.stage_node import ERROR, OK, WARN, Diagnosis, StageNode
from sim2real_ros.supervision.signals import Origin
from sim2real_ros.supervision.site import Site


class ShadowComparator(StageNode):
    NAME = "shadow_comparator"

    class Parameters(CommonParameters):
        outside_incumbent = OUTSIDE_INCUMBENT
        command = FIXED_COMMAND
        checkpoint_file = Parameter("", "The figures so far: read at the start, and written now and then.")
        checkpoint_interval = Parameter(30.0, "Seconds between those writes.")

    settings: Parameters

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        robot = settings.load_robot()
        fixed = parse_velocity(settings.command, "command")
        comparator = self._comparator = Comparator(robot, self.period, self.ros_time, fixed)
        self._ticker = Ticker(comparator.hub, robot.pace, self.period)
        self._patience = 2 * robot.deadline(self.period)
        self._inputs = Inputs(self, robot, comparator.hub)
        also = [INCUMBENT] * (comparator.wants_incumbents and not settings.outside_incumbent)
        self._barrier = Barrier((*comparator.hub.sensors, APPLIED), [CANDIDATE, *also], self.hang_timeout)
        self._checkpoint = Path(settings.checkpoint_file) if settings.checkpoint_file else None
        self._checkpoint_at = 0
        self._site = Site(robot)
        self._signals: SignalListener | None = None
        self._clock = SimClockWatch(self)
        self._since = utc_now().isoformat(timespec="seconds")
        if self._checkpoint and self._checkpoint.exists():
            self._since = resume(comparator, self._checkpoint).since or self._since
        elif self._checkpoint:
            comparator.tally.origins.append(uuid.uuid4().hex)
        if self.lockstep:
            self._acknowledge = tick_acknowledger(self)
            self._inputs.sensors(comparator.hub.sensors, self._barrier.collect)
            self._inputs.proposals([CANDIDATE, *also], self._barrier.collect)
            self._inputs.applied(partial(self._barrier.collect, APPLIED))
            return
        # Read in batches, by their times of arrival, to leave the cores to the nodes that drive.
        self._inputs.sensors(comparator.hub.sensors, self._on_sample, wakes=False)
        self._inputs.proposals([CANDIDATE], lambda _, *heard: comparator.on_proposal(*heard), wakes=False)
        self._inputs.proposals(also, lambda _, proposal, _at: comparator.on_incumbents(proposal), wakes=False)
        if topic := robot.topic(INTERVENTION):
            self._signals = SignalListener(self, self._site, {INTERVENTION: topic}, self._on_signal)
        if settings.outside_incumbent:
            self._inputs.commands(robot.outside_commands, comparator.on_outside_command, wakes=False)
        else:
            self._inputs.applied(comparator.on_applied, wakes=False)

    def _on_sample(self, sensor: str, sample: Sample, arrival: int) -> None:
        self._observe(arrival)
        self._ticker.add(sensor, sample, arrival)
        self._observe(arrival)

    def _on_signal(self, name: str, value: float, arrival: int, origin: Origin) -> None:
        self._site.hear(name, value, arrival, origin)
        self._comparator.teleoperated = self._site.raised(name, arrival)

    def _observe(self, now: int) -> None:
        if (stamp := self._ticker.due(now)) is not None:
            self._clock.see(stamp, self._ticker.observed_at)
            self._comparator.tally.simulated_time |= self._clock.simulated
            self._comparator.observe(stamp, self._ticker.observed_at)

    def step(self, now: int) -> int | None:
        comparator = self._comparator
        if not self.lockstep:
            self._observe(now)
            comparator.settle(now - self._patience)
        while tick := self._barrier.take(now):
            stamp, items = tick
            for sensor in comparator.hub.sensors:
                comparator.hub.add(sensor, items[sensor], stamp)
            comparator.on_incumbents(items.get(INCUMBENT))
            comparator.lockstep_tick(stamp, items.get(CANDIDATE), items[APPLIED])
            self._acknowledge(stamp)
        return None

    def housekeep(self, now: int) -> None:
        if self._signals:
            self._signals.housekeep()
            self._comparator.teleoperated = self._site.raised(INTERVENTION, now)
        if now >= self._checkpoint_at:
            self._checkpoint_at = now + nanoseconds(self.settings.checkpoint_interval)
            self._save()

    def close(self) -> None:
        self._save()

    def _save(self) -> None:
        if self._checkpoint:
            figures = checkpoint_of(self._comparator, self._since)
            self.journal.do(partial(write_json, self._checkpoint, figures))

    def diagnose(self, now: int) -> Diagnosis:
        figures = self._comparator.record()
        values = {"pairs": figures.pairs, "missed": figures.missed, "invalid": figures.invalid}
        if mismatch := self._inputs.mismatch() or self.journal.error:
            return Diagnosis(ERROR, mismatch, values)
        if (worst := figures.furthest) is None:
            return Diagnosis(WARN, "nothing compared yet", values)
        level = OK if worst.rms <= worst.threshold and not figures.invalid else ERROR
        return Diagnosis(level, f"{worst.joint} differs most: {worst.rms:.3g} {worst.unit} RMS", values)

    def record(self) -> ComparatorRecord:
        return self._comparator.final_record()

    def facts(self) -> NodeFacts:
        return NodeFacts(dropped=self._barrier.dropped, miswiring=self._inputs.mismatch())


main = ShadowComparator.main
if __name__ == "__main__":
    raise SystemExit(main())
