"""Timing of any topics, whose types are learned from the graph."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.loop.monitor import HAS_STOPPED
from sim2real_ros.metrics.records.timing import TopicFigures
from sim2real_ros.metrics.timing.topic_timing import TopicTiming
from sim2real_ros.robot.description import ROS_NAME
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import graph, qos
from sim2real_ros.ros.messages import message_class
from sim2real_ros.ros.probe import Probe
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.wire import cdr

_BATCH, _REFRESH = SECOND // 50, SECOND // 4


class TopicWatch:
    def __init__(self, owner: StageNode | Probe, topics: Iterable[str]) -> None:
        self._owner = owner
        self.topics: dict[str, TopicTiming] = {}
        for topic in topics:
            if not (isinstance(topic, str) and ROS_NAME.fullmatch(topic)):
                raise InputError(f"`{topic}` is no ROS topic name. Use letters, digits, `_` and `/`.")
            self.topics[topic] = TopicTiming()
        # Why each topic that is not being read is not.
        self.waiting = dict.fromkeys(self.topics, "nobody publishes it")

    def housekeep(self) -> None:
        for topic in list(self.waiting):
            for publisher in graph.publishers(self._owner.node, topic)[:1]:
                try:
                    self._listen(topic, message_class(publisher.topic_type))
                    del self.waiting[topic]
                except (ImportError, AttributeError, ValueError):
                    name = publisher.topic_type
                    self.waiting[topic] = f"{name} is not installed here; source its workspace"

    def _listen(self, topic: str, kind: Any) -> None:
        stamped = next(iter(kind.get_fields_and_field_types().values()), "") == "std_msgs/Header"
        owner, timing = self._owner, self.topics[topic]

        def handle(data: bytes, arrival: int) -> None:
            timing.add(arrival, owner.ros_time(arrival), cdr.read_stamp(data) if stamped else 0)

        owner.loop.listen(kind, topic, handle, qos.BEST_EFFORT, wakes=False)

    def alarm(self, now: int) -> str:
        return next((topic + HAS_STOPPED for topic, each in self.topics.items() if each.stopped(now)), "")

    def figures(self) -> dict[str, TopicFigures]:
        figures = {topic: timing.figures() for topic, timing in self.topics.items()}
        for topic, reason in self.waiting.items():
            figures[topic].unmeasured = dict.fromkeys(figures[topic].unmeasured, reason)
        return figures


def watch_topics(
    probe: Probe,
    topics: list[str],
    seconds: float | None,
    show: Callable[[dict[str, TopicFigures], list[str]], None],
) -> tuple[dict[str, TopicFigures], dict[str, float]]:
    """Each topic's figures, and when each one that stopped first did. `show` gets both meanwhile."""
    watch, stopped = TopicWatch(probe, topics), dict[str, float]()
    limit = time.monotonic() + graph.DISCOVERY_SECONDS
    while time.monotonic() < limit and not any(timing.count for timing in watch.topics.values()):
        watch.housekeep()
        probe.loop.turn(_BATCH)
    began, shown_at = time.monotonic_ns(), 0
    # SystemExit is SIGTERM. Either is the normal end of a run with no duration.
    with suppress(KeyboardInterrupt, SystemExit):
        while (now := time.monotonic_ns()) - began < (seconds or math.inf) * SECOND:
            probe.loop.turn(_BATCH)
            if now - shown_at >= _REFRESH:
                shown_at = now
                watch.housekeep()
                silent = [topic for topic, timing in watch.topics.items() if timing.stopped(now)]
                stopped = dict.fromkeys(silent, (now - began) / SECOND) | stopped
                show(watch.figures(), silent)
    return watch.figures(), stopped
