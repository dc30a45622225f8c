"""Waits for messages on a bare wait set, which answers in half the time of rclpy's executor.

rclpy has no public wait set, and no public way to take a message with its sequence number. So this module,
and no other, uses `rclpy.impl` and the handles of entities. test/ros/test_event_loop.py covers them.
"""

import contextlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.serialization import deserialize_message, serialize_message

from sim2real_ros.robot.time import SECOND
from sim2real_ros.wire import cdr

# Takes a message's bytes and its arrival in steady time.
Handler = Callable[[bytes, int], None]
# Per subscription and turn, so that a flood on one topic cannot starve the watchdogs.
_MOST_AT_ONCE = 256
# Arrival, order of taking, handler, bytes and sequence number.
_Message = tuple[int, int, Handler, bytes, int | None]


class _NotForTheExecutor(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class _Listener(NamedTuple):
    handler: Handler
    # None: only while the loop is `attentive`.
    wakes: bool | None


class EventLoop:
    """Services and clients still go through an executor, which runs only when one of them has work."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._group = _NotForTheExecutor()
        self._listeners: dict[Any, _Listener] = {}
        self._wait_set: Any = None
        self._entities: tuple[list[Any], ...] = ()
        self._on_sim_time: bool = node.get_parameter("use_sim_time").value
        self.attentive = False
        # The number that its publisher gave the message that is being handled. None on some RMWs.
        self.sequence: int | None = None

    def ros_time(self, steady: int | None = None) -> int:
        """ROS time now, or at a steady time just past. Sim time is 0 until /clock has been heard."""
        if self._on_sim_time:
            return int(self._node.get_clock().now().nanoseconds)
        return time.time_ns() - (0 if steady is None else time.monotonic_ns() - steady)

    def listen(self, kind: Any, topic: str, handler: Handler, qos: Any, wakes: bool | None = True) -> Any:
        """A topic that does not wake the loop is read whenever something else does."""
        subscription = self._node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=self._group, raw=True
        )
        self._listeners[subscription] = _Listener(handler, wakes)
        self._wait_set = None
        return subscription

    def forget(self, subscription: Any) -> None:
        del self._listeners[subscription]
        self._wait_set = None
        self._node.destroy_subscription(subscription)

    def _prepare(self) -> None:
        node = self._node
        # rclpy's own subscription, to /clock, is read as bytes like ours.
        for subscription in node.subscriptions:
            if subscription not in self._listeners:
                self._listeners[subscription] = _Listener(self._through_callback(subscription), False)
        waking = [subscription.handle for subscription, each in self._listeners.items() if each.wakes]
        awaited = [each.handle for each, listener in self._listeners.items() if listener.wakes is None]
        services = [service.handle for service in node.services]
        clients = [client.handle for client in node.clients]
        self._entities = (waking, waking + awaited, services, clients)
        self._wait_set = rclpy_implementation.WaitSet(
            len(waking + awaited), 0, 0, len(clients), len(services), 0, node.context.handle
        )

    @staticmethod
    def _through_callback(subscription: Any) -> Handler:
        return lambda data, _: subscription.callback(deserialize_message(data, subscription.msg_type))

    def turn(self, timeout: int) -> None:
        """Wait at most `timeout` for something to do, then handle all that has come, oldest first."""
        if self._wait_set is None:
            self._prepare()
        wait_set = self._wait_set
        waking, awaited, services, clients = self._entities
        wait_set.clear_entities()
        for handle in awaited if self.attentive else waking:
            wait_set.add_subscription(handle)
        for handle in services:
            wait_set.add_service(handle)
        for handle in clients:
            wait_set.add_client(handle)
        wait_set.wait(max(timeout, 0))
        ready = wait_set.get_ready_entities("subscription")
        for arrival, _, handler, data, sequence in sorted(self._take(ready)):
            self.sequence = sequence
            with contextlib.suppress(cdr.Malformed):
                handler(data, arrival)
        if wait_set.get_ready_entities("service") or (clients and wait_set.get_ready_entities("client")):
            self._executor.spin_once(0)

    def _take(self, ready: list[int]) -> list[_Message]:
        messages: list[_Message] = []
        steady, system = time.monotonic_ns(), time.time_ns()
        for subscription, (handler, wakes) in self._listeners.items():
            handle, kind = subscription.handle, subscription.msg_type
            if wakes and handle.pointer not in ready:
                continue
            for _ in range(_MOST_AT_ONCE):
                if (taken := handle.take_message(kind, True)) is None:
                    break
                data, info = taken
                if not data.startswith(cdr.LITTLE_ENDIAN[:2]):
                    data = serialize_message(deserialize_message(data, kind))
                # DDS notes the arrival in system time. Some RMWs leave it 0, and the clock may be set.
                waited = system - info["received_timestamp"]
                arrival = steady - waited if abs(waited) < SECOND else steady
                sequence = info.get("publication_sequence_number")
                messages.append((arrival, len(messages), handler, data, sequence))
        return messages
