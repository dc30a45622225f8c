"""Timing of topics and of the control loop, and the load on this computer."""

import json
from functools import partial

import msgspec
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from sim2real_ros.files.parameters import Parameter
from sim2real_ros.loop.barrier import APPLIED, Barrier
from sim2real_ros.loop.monitor import Monitor, proposal_topic
from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.records.nodes import MonitorRecord, NodeFacts, PlantRecord
from sim2real_ros.metrics.records.timing import TopicFigures
from sim2real_ros.metrics.timing.host import HostLoad
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import graph, qos
from sim2real_ros.ros.bench_clock import BenchClock
from sim2real_ros.ros.feeds.feed import Feed
from sim2real_ros.ros.inputs import Inputs
from sim2real_ros.ros.loop_topics import ALARM_TOPIC, tick_acknowledger
from sim2real_ros.ros.messages import kind_to_follow, types_of
from sim2real_ros.ros.parameters import OUTSIDE_INCUMBENT, CommonParameters
from sim2real_ros.ros.stage_node import ERROR, OK, WARN, Diagnosis, StageNode
from sim2real_ros.ros.topic_watch import TopicWatch
from sim2real_ros.wire import cdr
from sim2real_ros.wire.commands import time_held

# By then all the messages of a tick have come.
_SETTLED = SECOND // 40


class LatencyMonitor(StageNode):
    NAME = "latency_monitor"

    class Parameters(CommonParameters):
        outside_incumbent = OUTSIDE_INCUMBENT
        robot = Parameter("", "The robot file, or a shipped name. Without one, only `topics` are watched.")
        sensors = Parameter([""], "The robot's sensors to watch, by their keys under `topics`.")
        roles = Parameter([""], "Whose proposals to watch: incumbent, candidate.")
        bench_clock = Parameter(False, "Stamps are on a hil_bridge's clock: estimate its offset and drift.")
        topics = Parameter([""], "Any other topics to watch.")

    settings: Parameters

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        self._watch = TopicWatch(self, filter(None, settings.topics))
        self._host = HostLoad()
        self._sample_host_at = 0
        self._alarm = ""
        self._alarms = node.create_publisher(String, ALARM_TOPIC, qos.RELIABLE)
        self._roles = [role for role in settings.roles if role]
        self._barrier = Barrier([APPLIED], self._roles, self.hang_timeout)
        self._plant: PlantRecord | None = None
        self._bench = BenchClock(self) if settings.bench_clock else None
        self._stamp_time = self._bench.time if self._bench else self.ros_time
        self._monitor = self._watch_loop(settings.load_robot()) if settings.robot else None

    def _watch_loop(self, robot: Robot) -> Monitor:
        sensors = sorted({robot.pace, *filter(None, self.settings.sensors)})
        monitor = Monitor(robot, self.period, sensors, self._roles, self.settings.outside_incumbent)
        inputs = Inputs(self, robot)
        if self.lockstep:
            self._acknowledge = tick_acknowledger(self)
            inputs.proposals(self._roles, self._barrier.collect)
            inputs.applied(partial(self._barrier.collect, APPLIED))
            return monitor

        def listen(sensor: str, topic: str) -> None:
            def handle(data: bytes, arrival: int) -> None:
                if self._clock_known():
                    clock = self._stamp_time(arrival)
                    monitor.on_sensor(sensor, cdr.read_stamp(data), arrival, clock, feed.overflowed)

            # As the nodes that drive read it, so that what is lost to them is lost here.
            feed = Feed(self.loop, kind_to_follow(sensor), topic, handle, wakes=False, timed=True)

        def on_proposal(role: str, data: bytes, arrival: int) -> None:
            # The supervisor had it sooner, if this is a copy.
            arrival -= time_held(data) or 0
            if self._clock_known():
                monitor.on_proposal(role, cdr.read_stamp(data), arrival, self._stamp_time(arrival))

        # Read in batches, by their times of arrival, to leave the cores to the nodes that drive.
        for sensor, topic in monitor.sensor_topics.items():
            listen(sensor, topic)
        for role in self._roles:
            self.loop.listen(
                JointState, proposal_topic(role), partial(on_proposal, role), self.qos, wakes=False
            )
        inputs.applied(monitor.on_applied, wakes=False)
        return monitor

    def _clock_known(self) -> bool:
        return self._bench is None or self._bench.sync.known

    def step(self, now: int) -> int | None:
        if self._monitor and self.lockstep:
            while tick := self._barrier.take(now):
                stamp, items = tick
                self._monitor.lockstep_tick(stamp, [e for e in self._roles if e in items], items[APPLIED])
                self._acknowledge(stamp)
            return None
        if self._monitor:
            self._monitor.settle(now - _SETTLED)
        return None

    def housekeep(self, now: int) -> None:
        if self.lockstep:
            return
        self._alarm = (self._monitor.alarm(now) if self._monitor else "") or self._watch.alarm(now)
        if self._bench:
            self._bench.ask()
        # Sent even when empty: it is this node's heartbeat too.
        self._alarms.publish(cdr.write_string(self._alarm))
        if now >= self._sample_host_at:
            if self._sample_host_at:
                self._host.sample(self._stamp_time())
            self._sample_host_at = now + SECOND // 2

    def _figures(self) -> dict[str, TopicFigures]:
        ours = self._monitor.topics if self._monitor else {}
        return {topic: timing.figures() for topic, timing in ours.items()} | self._watch.figures()

    def _mismatch(self) -> str | None:
        sensors = self._monitor.sensor_topics if self._monitor else {}
        found = (graph.wrong_publisher(self.node, name, *types_of(e).values()) for e, name in sensors.items())
        return next(filter(None, found), None)

    def diagnose(self, now: int) -> Diagnosis:
        figures = self._figures()
        values = {f"{topic} rate": f"{each.rate:.1f} Hz" for topic, each in figures.items() if each.rate}
        values |= {f"{topic} loss": text for topic, text in self._watch.losses().items()}
        if self._monitor and not self.lockstep:
            latency = plain(self._monitor.loop.latency.summary()) or {}
            values |= {f"latency {name}": f"{value * 1e3:.2f} ms" for name, value in latency.items()}
            values["missed deadlines"] = str(self._monitor.loop.missed)
        if problem := self._alarm or self._mismatch():
            return Diagnosis(ERROR, problem, values)
        if silent := [topic for topic, each in figures.items() if not each.count]:
            return Diagnosis(WARN, f"no message yet on {', '.join(silent)}", values)
        return Diagnosis(OK, "no alarm", values)

    def on_finished(self, data: bytes, arrival: int) -> None:
        # A plant on another computer leaves its record nowhere else.
        if text := cdr.read_string(data):
            self._plant = msgspec.convert(json.loads(text), PlantRecord)
        super().on_finished(data, arrival)

    def record(self) -> MonitorRecord:
        if self._monitor:
            self._monitor.settle()
        record = self._monitor.record() if self._monitor else MonitorRecord()
        record.topics, record.plant = self._figures(), self._plant
        if not self.lockstep:
            record.host = self._host.record()
        if self._bench:
            record.clock = self._bench.sync.record()
        return record

    def facts(self) -> NodeFacts:
        return NodeFacts(miswiring=self._mismatch())


main = LatencyMonitor.main
if __name__ == "__main__":
    raise SystemExit(main())
