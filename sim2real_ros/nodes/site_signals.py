"""Subscriptions to the site's emergency stop, permit and other signals."""

from collections.abc import Callable, Mapping
from typing import Any

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import BatteryState, Temperature
from std_msgs.msg import Bool

from sim2real_ros.nodes import qos
from sim2real_ros.nodes.stage_node import StageNode

# The signal's name, its value, its arrival and its source.
OnSignal = Callable[[str, float, int, str], None]
_READINGS = {"temperature": (Temperature, "temperature"), "battery": (BatteryState, "percentage")}


def signal_type(name: str) -> Any:
    return _READINGS[name][0] if name in _READINGS else Bool


def hear_signals(owner: StageNode, topics: Mapping[str, str], on_signal: OnSignal) -> None:
    def listen(name: str, topic: str) -> None:
        kind, field = _READINGS.get(name, (Bool, "data"))

        def handle(data: bytes, arrival: int) -> None:
            message = deserialize_message(data, kind)
            on_signal(
                name,
                float(getattr(message, field)),
                arrival,
                message.header.frame_id if kind is Temperature else "",
            )

        # Volatile, so that a permit which a publisher has stored is never replayed to us.
        owner.loop.listen(kind, topic, handle, qos.BEST_EFFORT, wakes=name not in _READINGS)

    for name, topic in topics.items():
        listen(name, topic)
