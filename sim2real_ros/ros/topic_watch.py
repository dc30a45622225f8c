"""Timing of any topics, whose types are learned from the graph."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from sim2real_ros.files.errors import InputError
from sim2real_ros.loop.monitor import HAS_STOPPED
from sim2real_ros.metrics.records.timing import TopicFigures
from sim2real_ros.metrics.timing.topic_timing import TopicTiming
from sim2real_ros.metrics.timing.transit_loss import TransitLoss
from sim2real_ros.robot.names import ROS_NAME
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import graph
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.feeds.matching import LARGE
from sim2real_ros.ros.messages import message_class
from sim2real_ros.ros.probe import Probe
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.wire import cdr

_BATCH, _REFRESH = SECOND // 50, SECOND // 4


def installed_class(type_name: str) -> Any:
    """None if its package is not installed."""
    try:
        return message_class(type_name)
    except (ImportError, AttributeError, ValueError, InputError):
        return None


@cache
def _is_stamped(kind: Any) -> bool:
    return next(iter(kind.get_fields_and_field_types().values()), "") == "std_msgs/Header"


class Watched(NamedTuple):
    figures: dict[str, TopicFigures]
    # When each topic that stopped first did.
    stopped: dict[str, float]
    # For each topic whose messages were sent and did not all arrive, a sentence that says so.
    losses: dict[str, str]


class TopicWatch:
    def __init__(self, owner: StageNode | Probe, topics: Iterable[str]) -> None:
        self._owner = owner
        self.topics: dict[str, TopicTiming] = {}
        for topic in topics:
            if not (isinstance(topic, str) and ROS_NAME.fullmatch(topic)):
                raise InputError(f"`{topic}` is no ROS topic name. Use letters, digits, `_` and `/`.")
            self.topics[topic] = TopicTiming()
        self._transit = {topic: TransitLoss() for topic in self.topics}
        self._feeds = {topic: self._listen(topic) for topic in self.topics}

    def _listen(self, topic: str) -> Feed:
        owner, timing, transit = self._owner, self.topics[topic], self._transit[topic]

        def handle(data: bytes, arrival: int) -> None:
            if feed.stored:
                # It came when we subscribed, which says nothing of the topic's timing.
                timing.count += 1
                return
            stamp = cdr.read_stamp(data) if _is_stamped(feed.kind) else 0
            timing.add(arrival, owner.ros_time(arrival), stamp, feed.overflowed)
            sequence = owner.loop.sequence if len(feed.offers) == 1 else None
            transit.add(arrival, sequence, len(data) > LARGE, feed.overflowed)

        feed = Feed(owner.loop, installed_class, topic, handle, Wants.ALL, wakes=False, timed=True)
        return feed

    def _why_unread(self, topic: str) -> str:
        published = (each.topic_type for each in graph.publishers(self._owner.node, topic))
        missing = next((name for name in published if not installed_class(name)), None)
        return f"{missing} is not installed here; source its workspace" if missing else "nobody publishes it"

    def losses(self) -> dict[str, str]:
        reliable = {topic: all(e.reliable for e in feed.offers) for topic, feed in self._feeds.items()}
        said = {topic: each.explain(topic, reliable[topic]) for topic, each in self._transit.items()}
        return {topic: text for topic, text in said.items() if text}

    def alarm(self, now: int) -> str:
        return next((topic + HAS_STOPPED for topic, each in self.topics.items() if each.stopped(now)), "")

    def figures(self) -> dict[str, TopicFigures]:
        figures = {topic: timing.figures() for topic, timing in self.topics.items()}
        for topic, feed in self._feeds.items():
            if feed.kind is None:
                figures[topic].unmeasured = dict.fromkeys(figures[topic].unmeasured, self._why_unread(topic))
        return figures


def watch_topics(
    probe: Probe,
    topics: list[str],
    seconds: float | None,
    show: Callable[[dict[str, TopicFigures], list[str]], None],
) -> Watched:
    """Meanwhile `show` gets each topic's figures, and the topics that are silent."""
    watch, stopped = TopicWatch(probe, topics), dict[str, float]()
    limit = time.monotonic() + graph.DISCOVERY_SECONDS
    while time.monotonic() < limit and not any(timing.count for timing in watch.topics.values()):
        probe.loop.turn(_BATCH)
    began, shown_at = time.monotonic_ns(), 0
    # SystemExit is SIGTERM. Either is the normal end of a run with no duration.
    with suppress(KeyboardInterrupt, SystemExit):
        while (now := time.monotonic_ns()) - began < (seconds or math.inf) * SECOND:
            probe.loop.turn(_BATCH)
            if now - shown_at >= _REFRESH:
                shown_at = now
                silent = [topic for topic, timing in watch.topics.items() if timing.stopped(now)]
                stopped = dict.fromkeys(silent, (now - began) / SECOND) | stopped
                show(watch.figures(), silent)
    return Watched(watch.figures(), stopped, watch.losses())
