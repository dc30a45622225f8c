"""Subscriptions to the site's emergency stop, permit and other signals."""

from collections.abc import Callable, Mapping
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import BatteryState, Temperature
from std_msgs.msg import Bool

from sim2real_ros.robot.signals import (
    ALL_WELL_WHEN_TRUE,
    BATTERY,
    GAUGES,
    IN_CONTROL,
    SITE_SIGNALS,
    TEMPERATURE,
)
from sim2real_ros.ros import graph, qos
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.supervision.signals import Origin
from sim2real_ros.supervision.site import Site

# The signal's name, its value, its arrival and its origin.
OnSignal = Callable[[str, float, int, Origin], None]
# Each signal's type and field.
_FIELDS: dict[str, tuple[Any, str]] = dict.fromkeys((*SITE_SIGNALS, IN_CONTROL), (Bool, "data"))
_FIELDS |= {TEMPERATURE: (Temperature, "temperature"), BATTERY: (BatteryState, "percentage")}
_PLAIN = (ReliabilityPolicy.BEST_EFFORT, DurabilityPolicy.VOLATILE)


def signal_type(name: str) -> Any:
    return _FIELDS[name][0]


def signal_message(name: str, value: float) -> Any:
    kind, field = _FIELDS[name]
    return kind(**{field: bool(value) if kind is Bool else float(value)})


class SignalListener:
    def __init__(self, owner: StageNode, site: Site, topics: Mapping[str, str], on_signal: OnSignal) -> None:
        self._owner, self._site, self._topics, self._on_signal = owner, site, topics, on_signal
        self._subscriptions: dict[str, dict[tuple[Any, Any], Any]] = {name: {} for name in topics}
        for name in topics:
            self._listen(name, _PLAIN)

    def _listen(self, name: str, offered: tuple[Any, Any]) -> None:
        (kind, field), loop = _FIELDS[name], self._owner.loop
        number, durable = len(self._subscriptions[name]), offered[1] == DurabilityPolicy.TRANSIENT_LOCAL

        def handle(data: bytes, arrival: int) -> None:
            message = deserialize_message(data, kind)
            label = message.header.frame_id if name in GAUGES else ""
            origin = Origin(number, loop.sequence, subscription.get_publisher_count(), label, durable)
            self._on_signal(name, float(getattr(message, field)), arrival, origin)

        profile = QoSProfile(depth=100, reliability=offered[0], durability=offered[1])
        profile, topic = qos.LOCKSTEP if self._owner.lockstep else profile, self._topics[name]
        subscription = loop.listen(kind, topic, handle, profile, wakes=name not in GAUGES)
        self._subscriptions[name][offered] = subscription

    def housekeep(self) -> None:
        """A subscription that matches every publisher gets neither what one has stored nor what is lost."""
        for name, subscriptions in self._subscriptions.items():
            if name in GAUGES:
                continue
            # What grants authority must be live, so a stored permit is never asked for.
            if name not in ALL_WELL_WHEN_TRUE:
                self._match_publishers(name)
            for number, subscription in enumerate(subscriptions.values()):
                self._site.switches[name].count_publishers(number, subscription.get_publisher_count())

    def _match_publishers(self, name: str) -> None:
        for each in graph.publishers(self._owner.node, self._topics[name]):
            offered = each.qos_profile.reliability, each.qos_profile.durability
            if offered[0] == ReliabilityPolicy.RELIABLE and offered not in self._subscriptions[name]:
                self._listen(name, offered)

    def mismatch(self) -> str | None:
        found = (graph.wrong_publisher(self._owner.node, e, signal_type(n)) for n, e in self._topics.items())
        return next(filter(None, found), None)
