"""Subscriptions to the site's emergency stop, permit and other signals."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from sensor_msgs.msg import BatteryState, Temperature
from std_msgs.msg import Bool, String

from sim2real_ros.robot.signals import (
    ALL_WELL_WHEN_TRUE,
    BATTERY,
    EPISODE,
    EPISODE_WORDS,
    GAUGES,
    IN_CONTROL,
    SITE_SIGNALS,
    TEMPERATURE,
)
from sim2real_ros.ros import graph, qos
from sim2real_ros.ros.feeds.copies import Route
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.feeds.matching import PLAIN, RELIABLE, Match, Offer, matches_for
from sim2real_ros.ros.feeds.routes import Routes
from sim2real_ros.ros.messages import decoded
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.supervision.signals import Origin
from sim2real_ros.supervision.site import Site

# The signal's name, its value, its arrival and its origin.
OnSignal = Callable[[str, float, int, Origin], None]
# Each signal's type and field.
_FIELDS: dict[str, tuple[Any, str]] = dict.fromkeys((*SITE_SIGNALS, IN_CONTROL), (Bool, "data"))
_FIELDS |= {TEMPERATURE: (Temperature, "temperature"), BATTERY: (BatteryState, "percentage")}
_FIELDS[EPISODE] = String, "data"
# By `Origin.subscription`.
_MATCHES = (PLAIN, RELIABLE, Match(True, True), Match(False, True))


def signal_type(name: str) -> Any:
    return _FIELDS[name][0]


def signal_message(name: str, value: float) -> Any:
    kind, field = _FIELDS[name]
    if name == EPISODE:
        return kind(data=EPISODE_WORDS[int(value)])
    return kind(**{field: bool(value) if kind is Bool else float(value)})


class SignalListener:
    def __init__(self, owner: StageNode, site: Site, topics: Mapping[str, str], on_signal: OnSignal) -> None:
        self._owner, self._site, self._topics, self._on_signal = owner, site, topics, on_signal
        self._switches: dict[str, Routes] = {}
        self._strange_word: str | None = None
        for name, topic in topics.items():
            if owner.lockstep:
                hear = partial(self._hear, name, Origin())
                owner.loop.listen(signal_type(name), topic, hear, qos.LOCKSTEP, wakes=name not in GAUGES)
            elif name == EPISODE:
                self._listen_to_words(topic)
            elif name in GAUGES:
                self._listen_to_gauge(name, topic)
            else:
                self._listen_to_switch(name, topic)

    def _hear(self, name: str, origin: Origin, data: bytes, arrival: int) -> None:
        kind, field = _FIELDS[name]
        message = decoded(data, kind)
        if name == EPISODE:
            self._hear_word(message.data.strip().lower(), arrival)
            return
        origin = origin._replace(label=message.header.frame_id) if name in GAUGES else origin
        self._on_signal(name, float(getattr(message, field)), arrival, origin)

    def _hear_word(self, word: str, arrival: int) -> None:
        if word in EPISODE_WORDS:
            self._on_signal(EPISODE, EPISODE_WORDS.index(word), arrival, Origin())
        elif word and word != self._strange_word:
            self._strange_word, known = word, ", ".join(EPISODE_WORDS)
            problem = f"{self._topics[EPISODE]} says {word[:40]!r}, which is ignored. Send one of {known}"
            self._owner.journal.log(f"[WARN] [{self._owner.node.get_name()}]: {problem}.")

    def _listen_to_words(self, topic: str) -> None:
        def handle(data: bytes, arrival: int) -> None:
            # One that was latched before this node began would start an episode that nobody expects.
            if not feed.stored:
                self._hear(EPISODE, Origin(), data, arrival)

        feed = Feed(self._owner.loop, String, topic, handle, Wants.ALL, wakes=False)

    def _listen_to_gauge(self, name: str, topic: str) -> None:
        loop = self._owner.loop

        def handle(data: bytes, arrival: int) -> None:
            self._hear(name, Origin(0, loop.sequence, feed.publishers), data, arrival)

        feed = Feed(loop, signal_type(name), topic, handle, wakes=False)

    def _listen_to_switch(self, name: str, topic: str) -> None:
        """The copies are not merged. Any subscription can raise a switch, and only the plain one, which is
        sent nothing that is stored or late, can show that a publisher is alive."""
        loop = self._owner.loop

        def handle(route: Route, data: bytes, arrival: int) -> None:
            match = route.match
            origin = Origin(_MATCHES.index(match), loop.sequence, routes.publishers(match), "", match.durable)
            self._hear(name, origin, data, arrival)

        opened: set[Match] = set()

        def choose(offers: Collection[Offer]) -> set[Match]:
            # What grants authority must be live, so a stored permit is never asked for. None is closed
            # again, as it may hold the last word of a publisher that has left.
            opened.update(matches_for(offers, stored=name not in ALL_WELL_WHEN_TRUE))
            return opened

        routes = self._switches[name] = Routes(loop, Bool, topic, choose, handle)
        loop.chores.append(routes.follow)

    def housekeep(self) -> None:
        for name, routes in self._switches.items():
            for number, match in enumerate(_MATCHES):
                self._site.switches[name].count_publishers(number, routes.publishers(match))

    def mismatch(self) -> str | None:
        found = (graph.wrong_publisher(self._owner.node, e, signal_type(n)) for n, e in self._topics.items())
        return next(filter(None, found), None)
