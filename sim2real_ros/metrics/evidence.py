"""All that the nodes of one run recorded, as the figures and the verdict read it."""

from dataclasses import dataclass, field

import msgspec
from msgspec import UNSET

from sim2real_ros.metrics.records import recast
from sim2real_ros.metrics.records.episodes import TaskEpisode
from sim2real_ros.metrics.records.motion import MotionRecord, Purpose
from sim2real_ros.metrics.records.nodes import MonitorRecord, PlantRecord, Records, RunnerRecord, TaskRecord
from sim2real_ros.metrics.records.shadow import ComparatorRecord
from sim2real_ros.metrics.records.supervisor import EventRecord, SupervisorRecord
from sim2real_ros.metrics.records.timing import DeviceRecord
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND


def min_speed_ratio(robot: Robot, of_the_scenario: float | None, its_tracking_error: float | None) -> float:
    """A scenario with a limit of its own on the speed error has said how well the robot must follow."""
    if of_the_scenario is not None:
        return of_the_scenario
    return 0.0 if its_tracking_error else robot.settings.gate.min_speed_ratio


@dataclass(frozen=True)
class Evidence:
    stage: str
    robot: Robot
    period: int
    lockstep: bool
    simulated: bool
    records: Records
    # Why the run as a whole proves nothing, such as an interruption.
    flaws: tuple[str, ...] = ()
    purpose: Purpose = field(default_factory=Purpose)

    @property
    def supervised(self) -> bool:
        return self.records.canary_supervisor is not None

    @property
    def supervisor(self) -> SupervisorRecord:
        return self.records.canary_supervisor or SupervisorRecord()

    @property
    def comparator(self) -> ComparatorRecord:
        return self.records.shadow_comparator or ComparatorRecord.empty()

    @property
    def monitor(self) -> MonitorRecord:
        return self.records.latency_monitor

    @property
    def runner(self) -> RunnerRecord:
        """Of the policy under test."""
        records = self.records
        return records.candidate_runner if self.tested_role == CANDIDATE else records.incumbent_runner

    @property
    def plant(self) -> PlantRecord:
        return self.records.gz_bridge or self.records.hil_bridge or self.monitor.plant or PlantRecord()

    @property
    def device(self) -> DeviceRecord | None:
        return self.plant.device or self.records.driver_bridge.device

    @property
    def motion(self) -> MotionRecord:
        return self.plant.motion or self.records.motion_recorder.motion

    @property
    def tracks(self) -> bool:
        """The policy follows a clip, and no velocity command."""
        return self.purpose.tracks or self.runner.clip is not None

    @property
    def tracking_limit(self) -> float | None:
        return None if self.tracks else self.task.tracking_limit or self.robot.settings.gate.tracking_error

    @property
    def min_speed_ratio(self) -> float:
        if self.tracks:
            return 0.0
        return min_speed_ratio(self.robot, self.task.min_speed_ratio, self.task.tracking_limit)

    @property
    def navigates(self) -> bool:
        """It drives to goals, so it has no operator to follow."""
        return self.purpose.navigates if self.plant.navigates is None else self.plant.navigates

    @property
    def tested_seconds(self) -> float:
        """With authority. The start ramp and the stop are nobody's driving."""
        if not self.supervised:
            return self.motion.driven_seconds or 0.0
        return self.supervisor.seconds.get(self.tested_role, 0.0)

    @property
    def task(self) -> TaskRecord:
        """What the referee of a simulation saw."""
        return self.plant.task

    @property
    def all_episodes(self) -> list[TaskEpisode] | None:
        """Those of an arm. None if no task and no cell speaks of any."""
        seen = self.task.episodes
        if seen is None and self.robot.settings.episodes and self.supervised and not self.simulated:
            return self.supervisor.ended_episodes
        return seen

    @property
    def episodes(self) -> list[TaskEpisode] | None:
        """Those that the policy under test drove."""
        seen = self.all_episodes
        return None if seen is None else [each for each in seen if each.role == self.tested_role]

    @property
    def task_failure(self) -> str | None:
        """A run that was cut short has not fallen short of its goals."""
        ran_out = self.plant.finished and not (self.plant.diverged or self.motion.falls)
        return self.task.failure or (self.task.shortfall if ran_out else None)

    @property
    def tested_role(self) -> str:
        """Where the policy under test drives alone, it runs as the incumbent."""
        return CANDIDATE if self.stage in ("shadow", "canary") else INCUMBENT

    @property
    def dropped(self) -> list[str]:
        return sorted({role for node in self.records.nodes.values() for role in node.dropped})

    def seconds(self, stamp: int) -> float:
        """A stamp as time since the robot's motion was first recorded."""
        timeline = self.supervisor.timeline
        origin = self.motion.origin or (timeline[0][0] if timeline else stamp)
        return float(stamp - origin) / SECOND

    def events(self) -> list[EventRecord]:
        stamped = [event for event in self.supervisor.events if event.trigger != "shutdown"]
        for fall in self.motion.falls or ():
            stamped.append(recast(fall, EventRecord, kind="fall", trigger=fall.quantity))
        return [
            msgspec.structs.replace(event, time=max(self.seconds(event.stamp or 0), 0.0), stamp=UNSET)
            for event in sorted(stamped + self.task.events, key=lambda each: each.stamp or 0)
        ]

    def warnings(self) -> list[EventRecord]:
        """Of the tested policy's watch."""
        return [each for each in self.events() if each.kind == "warning" and each.blame == self.tested_role]

    def faults(self) -> list[EventRecord]:
        """The stops that nobody asked for."""
        return [each for each in self.events() if each.kind == "stop" and each.blame != OPERATOR]
