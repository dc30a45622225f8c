"""Waits for messages on a bare wait set, which answers in half the time of rclpy's executor.

rclpy has no public wait set, and no public way to take a message with its sequence number. So this module,
and no other, uses `rclpy.impl` and the handles of entities. test/ros/test_event_loop.py covers them.
"""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.serialization import serialize_message
from rclpy.utilities import get_rmw_implementation_identifier

from sim2real_ros.metrics.timing.arrivals import ArrivalEstimate, noted_arrival
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.messages import decoded
from sim2real_ros.wire import cdr

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:
    # Its name on Humble.
    from rclpy.qos_event import SubscriptionEventCallbacks

# Takes a message's bytes and its arrival in steady time.
Handler = Callable[[bytes, int], None]
# Per subscription and turn, so that a flood on one topic cannot starve the watchdogs.
_MOST_AT_ONCE = 256
_CHORES = SECOND // 10
# A wait that ends sooner than this found its message there already.
_ASLEEP = SECOND // 5000
# Arrival, order of taking, handler, bytes, sequence number, time of sending, and whether some were dropped.
_Message = tuple[int, int, Handler, bytes, int | None, int, bool]


class _NotForTheExecutor(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


@dataclass(slots=True)
class _Listener:
    handler: Handler
    # None: only while the loop is `attentive`.
    wakes: bool | None
    newest: bool = False
    # Only where the RMW does not note the arrival.
    estimate: ArrivalEstimate | None = None
    # In steady time: the last arrival, and since when a flood has kept the queue from being emptied.
    arrival: int = 0
    behind_since: int = 0


def _little_endian(data: bytes, kind: Any) -> bytes | None:
    with contextlib.suppress(cdr.Malformed):
        if not getattr(kind, "is_raw_only", False):
            return bytes(serialize_message(decoded(data, kind)))
    return None


class EventLoop:
    """Services and clients still go through an executor, which runs only when one of them has work."""

    def __init__(self, node: Node) -> None:
        self.node = node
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
        # When it was sent, on its sender's system clock, and whether our full queue dropped some before it.
        self.sent, self.overflowed = 0, False
        # System time less steady time.
        self.system_offset = 0
        # Each is called with the steady time, ten times a second.
        self.chores: list[Callable[[int], None]] = []
        self._chores_at, self._looked_at = 0, time.monotonic_ns()
        self._notes_arrival = "cyclonedds" not in get_rmw_implementation_identifier()

    def ros_time(self, steady: int | None = None) -> int:
        """ROS time now, or at a steady time just past. Sim time is 0 until /clock has been heard."""
        if self._on_sim_time:
            return int(self.node.get_clock().now().nanoseconds)
        return time.time_ns() - (0 if steady is None else time.monotonic_ns() - steady)

    def listen(
        self,
        kind: Any,
        topic: str,
        handler: Handler,
        qos: Any,
        wakes: bool | None = True,
        newest: bool = False,
        timed: bool = False,
        quiet: bool = False,
    ) -> Any:
        """For a topic of our own nodes. For anyone else's, see feeds/feed.py.

        A topic that does not wake the loop is read whenever something else does. With `newest`, only the last
        of the messages that wait is handled. A `timed` topic wakes the loop if nothing else would show when
        its messages arrive. A `quiet` subscription does not report publishers that it cannot hear.
        """
        events = SubscriptionEventCallbacks(use_default_callbacks=not quiet)
        subscription = self.node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=self._group, event_callbacks=events, raw=True
        )
        estimate = None if self._notes_arrival else ArrivalEstimate()
        wakes = True if timed and estimate else wakes
        self._listeners[subscription] = _Listener(handler, wakes, newest, estimate)
        self._wait_set = None
        return subscription

    def forget(self, subscription: Any, drain: bool = False) -> None:
        """With `drain`, what waits on any topic is handled first. Not from a handler."""
        if drain:
            self._handle(self._take(None, []))
        del self._listeners[subscription]
        self._wait_set, self._entities = None, ()
        self.node.destroy_subscription(subscription)

    def _prepare(self) -> None:
        node = self.node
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
        return lambda data, _: subscription.callback(decoded(data, subscription.msg_type))

    def turn(self, timeout: int) -> None:
        """Wait at most `timeout` for something to do, then handle all that has come, oldest first."""
        now = time.monotonic_ns()
        if self.chores and now >= self._chores_at:
            # Before the wait, when the node has acted on all that had come.
            self._chores_at, looked_at, until = now + _CHORES, self._looked_at, now + timeout
            for chore in tuple(self.chores):
                chore(now)
            now = time.monotonic_ns()
            # If a chore had messages handled, the node must act on them now.
            timeout = until - now if looked_at == self._looked_at else 0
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
        began = time.monotonic_ns()
        wait_set.wait(max(timeout, 0))
        ready = wait_set.get_ready_entities("subscription")
        self._handle(self._take(ready, ready if time.monotonic_ns() - began > _ASLEEP else []))
        if wait_set.get_ready_entities("service") or (clients and wait_set.get_ready_entities("client")):
            self._executor.spin_once(0)

    def _handle(self, messages: list[_Message]) -> None:
        for arrival, _, handler, data, self.sequence, self.sent, self.overflowed in sorted(messages):
            with contextlib.suppress(cdr.Malformed):
                handler(data, arrival)

    def _take(self, ready: list[int] | None, woke: list[int]) -> list[_Message]:
        """Of the subscriptions that wake the loop, only the `ready` ones are read, or with None all."""
        messages: list[_Message] = []
        looked_at, self._looked_at = self._looked_at, time.monotonic_ns()
        offset = self.system_offset = time.time_ns() - self._looked_at
        for subscription, listener in self._listeners.items():
            handle, kind = subscription.handle, subscription.msg_type
            if listener.wakes and ready is not None and handle.pointer not in ready:
                continue
            since, first = (listener.behind_since or looked_at) + offset, len(messages)
            for _ in range(_MOST_AT_ONCE):
                # While a large message is arriving, Fast DDS can answer every take with no bytes.
                if (taken := handle.take_message(kind, True)) is None or not taken[0]:
                    listener.behind_since = 0
                    break
                data, info = taken
                if not data.startswith(cdr.LITTLE_ENDIAN[:2]) and not (data := _little_endian(data, kind)):
                    continue
                sent, now = info["source_timestamp"], time.monotonic_ns() + offset
                if listener.estimate:
                    arrival = listener.estimate.of(sent, since, now, handle.pointer in woke)
                else:
                    arrival = noted_arrival(info["received_timestamp"], since, now)
                # A message that was sent again arrives after those that it is taken before.
                arrival = listener.arrival = max(arrival - offset, listener.arrival)
                number = info.get("publication_sequence_number")
                messages.append((arrival, len(messages), listener.handler, data, number, sent, False))
            else:
                listener.behind_since = since - offset
            if (count := len(messages) - first) > 1:
                if listener.newest:
                    messages[first:] = [(listener.arrival, first, *messages[-1][2:])]
                elif count >= subscription.qos_profile.depth:
                    messages[first] = (*messages[first][:6], True)
        return messages
