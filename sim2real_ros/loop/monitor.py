"""Timing of the topics and of the loop, against the robot's budgets."""

import math
from collections.abc import Iterable

from sim2real_ros.loop.sensors import sensor_timeout
from sim2real_ros.metrics.records.nodes import MonitorRecord
from sim2real_ros.metrics.timing.loop_timing import RECENT_TICKS, LoopTiming
from sim2real_ros.metrics.timing.topic_timing import TopicTiming
from sim2real_ros.robot.commands import Applied
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND, nanoseconds

APPLIED_TOPIC, EVENTS_TOPIC = "canary_supervisor/applied", "canary_supervisor/events"
HAS_STOPPED = " has stopped"
# One slow tick in twenty is a trend, not an outlier.
_SLOW_TICKS_FOR_ALARM = RECENT_TICKS // 20


def proposal_topic(role: str) -> str:
    return f"{role}/proposal"


class Monitor:
    """`arrival` is steady time and `clock` the same moment in ROS time."""

    def __init__(
        self, robot: Robot, period: int, sensors: Iterable[str], roles: Iterable[str], outside: bool
    ) -> None:
        self._pace = robot.pace
        self._outside = outside
        self.sensor_topics = {sensor: str(robot.topic(sensor)) for sensor in sensors}
        self.topics = {e: TopicTiming(sensor_timeout(robot, key)) for key, e in self.sensor_topics.items()}
        self.topics |= {proposal_topic(role): TopicTiming() for role in roles}
        self.loop = LoopTiming(robot.deadline(period))
        budget = robot.settings.budgets.latency_p99
        self._latency_budget = nanoseconds(budget) if budget else period
        self._unstamped_offset: int | None = None

    def on_sensor(self, sensor: str, stamp: int, arrival: int, clock: int, overflowed: bool = False) -> None:
        self.topics[self.sensor_topics[sensor]].add(arrival, clock, stamp, overflowed)
        if sensor == self._pace:
            self._unstamped_offset = None if stamp else clock - arrival
            self.loop.observation(stamp, arrival)

    def on_proposal(self, role: str, stamp: int, arrival: int, clock: int) -> None:
        self.topics[proposal_topic(role)].add(arrival, clock, stamp)
        self.loop.proposal(role, stamp, arrival)

    def on_applied(self, applied: Applied, arrival: int) -> None:
        # An outside incumbent keeps its own time: only the candidate's ticks have a deadline then.
        if not (self._outside and applied.source == "incumbent"):
            self.loop.applied(applied.source, applied.stamp, arrival, applied.command is not None)

    def lockstep_tick(self, stamp: int, roles: Iterable[str], applied: Applied) -> None:
        for sensor in self.sensor_topics:
            self.on_sensor(sensor, stamp, stamp, stamp)
        for role in roles:
            self.on_proposal(role, stamp, stamp, stamp)
        self.on_applied(applied, stamp)
        self.settle()

    def settle(self, before: float = math.inf) -> None:
        self.loop.settle(before, self._unstamped_offset)

    def alarm(self, now: int) -> str:
        for topic in self.sensor_topics.values():
            if self.topics[topic].stopped(now):
                return topic + HAS_STOPPED
        slow = sum(latency > self._latency_budget for latency in self.loop.recent)
        if slow > _SLOW_TICKS_FOR_ALARM:
            budget = self._latency_budget / SECOND
            return f"{slow} of the last {len(self.loop.recent)} commands took over {budget:g} s"
        return ""

    def record(self) -> MonitorRecord:
        topics = {name: timing.figures() for name, timing in self.topics.items()}
        return MonitorRecord(list(self.sensor_topics.values()), topics, self.loop.record())
