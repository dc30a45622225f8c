"""Timing of any topics, whose types are learned from the graph."""

import importlib
from collections.abc import Iterable
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.loop.monitor import HAS_STOPPED
from sim2real_ros.metrics.timing.topic_timing import TopicTiming
from sim2real_ros.robot.description import ROS_NAME
from sim2real_ros.ros import graph, qos
from sim2real_ros.ros.probe import Probe
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.wire import cdr


def _message_class(name: str) -> Any:
    package, _, message = name.rpartition("/")
    try:
        return getattr(importlib.import_module(package.replace("/", ".")), message)
    except (ImportError, AttributeError, ValueError):
        return None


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
                if kind := _message_class(publisher.topic_type):
                    self._listen(topic, kind)
                    del self.waiting[topic]
                else:
                    self.waiting[topic] = (
                        f"{publisher.topic_type} is not installed here; source its workspace"
                    )

    def _listen(self, topic: str, kind: Any) -> None:
        stamped = next(iter(kind.get_fields_and_field_types().values()), "") == "std_msgs/Header"
        owner, timing = self._owner, self.topics[topic]

        def handle(data: bytes, arrival: int) -> None:
            timing.add(arrival, owner.ros_time(arrival), cdr.read_stamp(data) if stamped else 0)

        owner.loop.listen(kind, topic, handle, qos.BEST_EFFORT, wakes=False)

    def alarm(self, now: int) -> str:
        return next((topic + HAS_STOPPED for topic, each in self.topics.items() if each.stopped(now)), "")

    def figures(self) -> dict[str, Any]:
        figures = {topic: timing.figures() for topic, timing in self.topics.items()}
        for topic, reason in self.waiting.items():
            figures[topic]["unmeasured"] = dict.fromkeys(figures[topic]["unmeasured"], reason)
        return figures
