"""The subscriptions to one topic, kept in step with its publishers."""

import itertools
import time
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy

from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import graph
from sim2real_ros.ros.event_loop import EventLoop
from sim2real_ros.ros.feeds.copies import Route
from sim2real_ros.ros.feeds.matching import Match, Offer

# A message class, or a function from a published type's name to its class, or to None if it will not do.
Kind = type | Callable[[str], Any]
# Always keep-last: a full queue drops its oldest message, and never makes the publisher wait.
_DEPTH, _DEPTH_FOR_NEWEST = 100, 10


def _offer(profile: Any) -> Offer:
    return Offer(
        profile.reliability == ReliabilityPolicy.RELIABLE,
        profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
        profile.history == HistoryPolicy.KEEP_ALL,
    )


class Routes:
    """`choose` says which subscriptions the publishers' offers need. `handler` gets every copy."""

    def __init__(
        self,
        loop: EventLoop,
        kind: Kind,
        topic: str,
        choose: Callable[[Collection[Offer]], set[Match]],
        handler: Callable[[Route, bytes, int], None],
        **options: Any,
    ) -> None:
        """The `options` are those of `EventLoop.listen`."""
        self._loop, self._choose, self._handler, self._options = loop, choose, handler, options
        self._topic, self._resolved = topic, loop.node.resolve_topic_name(topic)
        self._class_of = None if isinstance(kind, type) else kind
        self.kind: Any = kind if self._class_of is None else None
        self.offers: list[Offer] = []
        self.subscriptions: dict[Match, Any] = {}
        self._numbers = itertools.count()
        self._counts: list[int] = []
        self._ask_at = 0
        self.follow(time.monotonic_ns())

    def publishers(self, match: Match) -> int:
        """How many that subscription hears."""
        if (subscription := self.subscriptions.get(match)) is None:
            return 0
        # Humble's rclpy cannot ask the subscription.
        if hasattr(subscription, "get_publisher_count"):
            return int(subscription.get_publisher_count())
        return sum(e.reliable >= match.reliable and e.durable >= match.durable for e in self.offers)

    def follow(self, now: int, always: bool = False) -> None:
        """Unless `always`, it chooses anew only once a second, and when publishers come or go."""
        # Counting is quick, and asking for each publisher's QoS is not.
        count = self._loop.count_publishers(self._resolved)
        counts = [count, *map(self.publishers, self.subscriptions if count else ())]
        if counts != self._counts or (count and now >= self._ask_at):
            self._counts, self._ask_at = counts, now + SECOND
            self._ask_the_graph()
        elif not always:
            return
        can_hear = self.kind and (self.subscriptions or self._loop.can_hear(self._resolved, self.kind))
        wanted = self._choose(self.offers) if can_hear else set()
        for match in sorted(wanted - self.subscriptions.keys()):
            self._open(match)
        # While nobody publishes, the last publisher's subscriptions wait for its return.
        for match in self.subscriptions.keys() - wanted if self.offers else ():
            self._close(match, drain=True)

    def _ask_the_graph(self) -> None:
        found = graph.publishers(self._loop.node, self._topic)
        if self._class_of:
            kinds = [self._class_of(each.topic_type) for each in found]
            if any(kinds) and self.kind not in filter(None, kinds):
                # DDS allows a process one type for each topic.
                self.close(drain=True)
                self.kind = next(filter(None, kinds))
            found = [each for each, kind in zip(found, kinds, strict=True) if kind and kind is self.kind]
        self.offers = [_offer(each.qos_profile) for each in found]

    def _open(self, match: Match) -> None:
        profile = QoSProfile(
            depth=_DEPTH_FOR_NEWEST if self._options.get("newest") else _DEPTH,
            reliability=ReliabilityPolicy.RELIABLE if match.reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if match.durable else DurabilityPolicy.VOLATILE,
        )
        handler = partial(self._handler, Route(next(self._numbers), match, time.time_ns()))
        self.subscriptions[match] = self._loop.listen(
            self.kind, self._topic, handler, profile, quiet=True, **self._options
        )

    def _close(self, match: Match, drain: bool) -> None:
        self._loop.forget(self.subscriptions[match], drain)
        del self.subscriptions[match]

    def close(self, drain: bool = False) -> None:
        for match in list(self.subscriptions):
            self._close(match, drain)
