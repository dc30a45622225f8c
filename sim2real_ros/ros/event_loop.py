"""Waits for messages on a bare wait set, which answers in half the time of rclpy's executor.

rclpy has no public wait set, and no public way to take a message with its sequence number. So this module,
and no other, uses `rclpy.impl` and the handles of entities. test/ros/test_event_loop.py covers them.
"""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from rclpy.serialization import serialize_message
from rclpy.utilities import get_rmw_implementation_identifier

from sim2real_ros.metrics.timing.arrivals import ArrivalEstimate, noted_arrival
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.messages import decoded
from sim2real_ros.ros.process.shared_topics import Shared, SharingNode
from sim2real_ros.wire import cdr

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:
    # Its name on Humble.
    from rclpy.qos_event import SubscriptionEventCallbacks

# Takes a message's bytes and its arrival in steady time.
Handler = Callable[[bytes, int], None]
# From waiting messages' bytes and sequence numbers: which to handle, and how many each stands for.
Thin = Callable[[Sequence[tuple[bytes, int | None]]], dict[int, int]]
# Per subscription and turn, so that a flood on one topic cannot starve the watchdogs.
_MOST_AT_ONCE = 256
_CHORES, _SLOW_SERVICES = SECOND // 10, SECOND // 3
# A wait that ends sooner than this found its message there already.
_ASLEEP = SECOND // 5000
_IDLE_AFTER = SECOND
_LITTLE_ENDIAN, _NUMBER = cdr.LITTLE_ENDIAN[:2], "publication_sequence_number"
# Between the readings of topics that do not wake the loop: at first, and at least.
_FIRST_BATCH, _SHORTEST_BATCH = SECOND // 40, SECOND // 200
# Arrival, order of taking, handler, bytes, sequence number, time of sending, how many it stands for, and
# whether some were dropped.
_Message = tuple[int, int, Handler, bytes, int | None, int, int, bool]


class _NotForTheExecutor(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


@dataclass(slots=True, eq=False)
class _Listener:
    handler: Handler
    handle: Any
    kind: Any
    depth: int
    # None: only while the loop is `attentive`.
    wakes: bool | None
    newest: bool = False
    rare: bool = False
    thin: Thin | None = None
    # Only where the RMW does not note the arrival.
    estimate: ArrivalEstimate | None = None
    shared: Shared | None = None
    # In steady time: the last arrival, and since when a flood has kept the queue from being emptied.
    arrival: int = 0
    behind_since: int = 0


class _Wait(NamedTuple):
    """What one kind of wait listens for, and the topics that are read after it in any case."""

    waking: dict[int, _Listener]
    others: list[_Listener]
    services: list[Any]
    clients: list[Any]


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
        self._topics = node.shared_topics if isinstance(node, SharingNode) else None
        self._wait_set: Any = None
        self._waits: dict[tuple[bool, bool, bool], _Wait] = {}
        # rclpy's own, for parameters. Each makes a wait dearer, so a busy node leaves them to its chores.
        self._slow_services, self._services, self._clients = list(node.services), list[Any](), list[Any]()
        self._interruption = node.create_guard_condition(lambda: None, self._group)
        self._on_sim_time: bool = node.get_parameter("use_sim_time").value
        # While it is `dozing`, no topic that is thinned wakes it.
        self.attentive = self.dozing = False
        # No message has come for a while, so the next one wakes the loop, whatever its topic.
        self.is_idle = True
        # In steady time: when a turn must have read the topics that do not wake it, lest a queue overflow.
        self.read_by, self._batch, self._heard_at = 0, _FIRST_BATCH, 0
        self._fullest, self._serve_at = 0.0, 0
        # The number that its publisher gave the message that is being handled. None on some RMWs.
        self.sequence: int | None = None
        # When it was sent, on its sender's system clock, and whether our full queue dropped some before it.
        self.sent, self.overflowed = 0, False
        # It, and those that were thinned out before it.
        self.stands_for = 1
        # System time less steady time.
        self.system_offset = 0
        # Each is called with the steady time, ten times a second: by `turn` if it `does_chores`.
        self.chores: list[Callable[[int], None]] = []
        self.does_chores = True
        self._chores_at, self.looked_at = 0, time.monotonic_ns()
        self._notes_arrival = "cyclonedds" not in get_rmw_implementation_identifier()

    def ros_time(self, steady: int | None = None) -> int:
        """ROS time now, or at a steady time just past. Sim time is 0 until /clock has been heard."""
        if self._on_sim_time:
            return int(self.node.get_clock().now().nanoseconds)
        return time.time_ns() - (0 if steady is None else time.monotonic_ns() - steady)

    def count_publishers(self, resolved: str) -> int:
        """The node's own method takes longer to check the name than to count."""
        return int(self.node.handle.get_count_publishers(resolved))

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
        rare: bool = False,
        thin: Thin | None = None,
    ) -> Any:
        """For a topic of our own nodes. For anyone else's, see feeds/feed.py.

        A topic that does not wake the loop is read whenever something else does. With `newest`, only the last
        of the messages that wait is handled. A `timed` topic wakes the loop if nothing else would show when
        its messages arrive. A `quiet` subscription does not report publishers that it cannot hear. A `rare`
        one is read only with the chores.
        """
        # One that comes later would miss a latched message, or could not tell when a message came.
        may_share = wakes is False and self._notes_arrival and qos.durability == DurabilityPolicy.VOLATILE
        shared = self._share(kind, topic, qos, quiet) if may_share else None
        subscription = shared.subscription if shared else self._subscribe(kind, topic, qos, quiet)
        estimate = None if self._notes_arrival else ArrivalEstimate()
        wakes = True if timed and estimate else wakes
        reading = subscription.handle, kind, subscription.qos_profile.depth
        self._listeners[subscription] = _Listener(
            handler, *reading, wakes, newest, rare, thin, estimate, shared
        )
        self._wait_set = None
        return subscription

    def _subscribe(self, kind: Any, topic: str, qos: Any, quiet: bool) -> Any:
        events = SubscriptionEventCallbacks(use_default_callbacks=not quiet)
        return self.node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=self._group, event_callbacks=events, raw=True
        )

    def _share(self, kind: Any, topic: str, qos: Any, quiet: bool) -> Shared | None:
        if self._topics is None:
            return None
        key, known = (
            (self.node.resolve_topic_name(topic), kind, qos.depth, qos.reliability),
            self._topics.shared,
        )
        if key not in known:
            known[key] = Shared(self.node, self._subscribe(kind, topic, qos, quiet))
        if self.node in known[key].queues:
            return None
        known[key].queues[self.node] = deque(maxlen=qos.depth)
        return known[key]

    def can_hear(self, resolved: str, kind: Any) -> bool:
        """Not while another node of this process still reads the topic as another type."""
        return not (self._topics and self._topics.has_other_type(resolved, kind))

    def forget(self, subscription: Any, drain: bool = False) -> None:
        """With `drain`, what waits on any topic is handled first. Not from a handler."""
        if drain:
            self._handle(self._take(self._listeners.values(), ()))
        shared = self._listeners.pop(subscription).shared
        self._wait_set, self._waits = None, {}
        if shared and self._topics:
            self._topics.leave(shared, self.node)
        else:
            self.node.destroy_subscription(subscription)

    def forget_all(self) -> None:
        for subscription in tuple(self._listeners):
            self.forget(subscription)

    def note_new_clients(self) -> None:
        self._wait_set = None

    def _prepare(self) -> None:
        node = self.node
        # rclpy's own subscription, to /clock, is read as bytes like ours.
        for subscription in node.subscriptions:
            if subscription not in self._listeners and subscription.callback_group is not self._group:
                reading = subscription.handle, subscription.msg_type, subscription.qos_profile.depth
                self._listeners[subscription] = _Listener(
                    self._through_callback(subscription), *reading, False
                )
        self._services, self._clients = list(node.services), list(node.clients)
        counts = len(self._listeners), 1, 0, len(self._clients), len(self._services), 0
        self._wait_set, self._waits = rclpy_implementation.WaitSet(*counts, node.context.handle), {}

    def _wait_for(self, idle: bool, attentive: bool, dozing: bool) -> _Wait:
        puts_off = not (idle or self.does_chores)
        wait = _Wait({}, [], [], [client.handle for client in self._clients])
        for each in self._listeners.values():
            if idle or ((each.wakes or (each.wakes is None and attentive)) and not (dozing and each.thin)):
                wait.waking[each.handle.pointer] = each
                # Another node may have taken its messages for it.
                wait.others.extend([each] if each.shared else [])
            elif not (puts_off and each.rare):
                wait.others.append(each)
        wait.services.extend(e.handle for e in self._services if not (puts_off and e in self._slow_services))
        return wait

    @staticmethod
    def _through_callback(subscription: Any) -> Handler:
        return lambda data, _: subscription.callback(decoded(data, subscription.msg_type))

    def interrupt(self) -> None:
        """Ends the wait of an idle loop. From any thread."""
        with contextlib.suppress(Exception):
            self._interruption.trigger()

    def do_chores(self, now: int) -> None:
        for chore in tuple(self.chores):
            chore(now)
        if not (self.is_idle or self.does_chores) and now >= self._serve_at:
            self._serve_at = now + _SLOW_SERVICES
            self._serve_the_rest()

    def _serve_the_rest(self) -> None:
        if self._wait_set is None:
            self._prepare()
        if rare := [each for each in self._listeners.values() if each.rare]:
            self._handle([message for each in rare for message in self._read(each, 0, False, 0)])
        self._sleep(_Wait({}, [], [each.handle for each in self._slow_services], []), 0)
        if self._wait_set.get_ready_entities("service"):
            # Such requests come several in a row.
            self._serve_at = 0
            self._executor.spin_once(0)

    def _sleep(self, wait: _Wait, timeout: int) -> None:
        wait_set = self._wait_set
        wait_set.clear_entities()
        for listener in wait.waking.values():
            wait_set.add_subscription(listener.handle)
        for handle in wait.services:
            wait_set.add_service(handle)
        for handle in wait.clients:
            wait_set.add_client(handle)
        if self.is_idle:
            wait_set.add_guard_condition(self._interruption.handle)
        wait_set.wait(max(timeout, 0))

    def turn(self, timeout: int) -> None:
        """Wait at most `timeout` for something to do, then handle all that has come, oldest first."""
        began = time.monotonic_ns()
        if self.does_chores and self.chores and began >= self._chores_at:
            # Before the wait, when the node has acted on all that had come.
            self._chores_at, looked_at, until = began + _CHORES, self.looked_at, began + timeout
            self.do_chores(began)
            began = time.monotonic_ns()
            # If a chore had messages handled, the node must act on them now.
            timeout = until - began if looked_at == self.looked_at else 0
        if self._wait_set is None:
            self._prepare()
        mode = self.is_idle, self.attentive, self.dozing
        wait = self._waits.get(mode) or self._waits.setdefault(mode, self._wait_for(*mode))
        if not (wait.services or wait.clients or (wait.waking and timeout > 0)):
            # With nothing to wait for, it is quicker to ask each topic.
            if timeout > 0:
                time.sleep(timeout / SECOND)
            self._handle(self._take([*wait.others, *wait.waking.values()], ()))
            return
        self._sleep(wait, timeout)
        wait_set = self._wait_set
        ready = [wait.waking[pointer] for pointer in wait_set.get_ready_entities("subscription")]
        is_asked = (wait.services and wait_set.get_ready_entities("service")) or (
            wait.clients and wait_set.get_ready_entities("client")
        )
        self._handle(self._take(wait.others + ready, ready if time.monotonic_ns() - began > _ASLEEP else ()))
        if is_asked:
            self._executor.spin_once(0)

    def _handle(self, messages: list[_Message]) -> None:
        messages.sort()
        for arrival, _, handler, data, self.sequence, self.sent, self.stands_for, self.overflowed in messages:
            try:  # noqa: SIM105 - a context manager costs as much as a small handler
                handler(data, arrival)
            except cdr.Malformed:
                pass

    def _take(self, listeners: Iterable[_Listener], woke: Container[_Listener]) -> list[_Message]:
        messages: list[_Message] = []
        looked_at, now = self.looked_at, time.monotonic_ns()
        self.looked_at, self.system_offset, self._fullest = now, time.time_ns() - now, 0.0
        for listener in listeners:
            messages += self._read(listener, looked_at, listener in woke, len(messages))
        if messages:
            self._heard_at = now
        # The next batch may fill the fullest queue by half.
        room = int((now - looked_at) / (2 * self._fullest)) if self._fullest else SECOND
        grown = min(room, self._batch + now - looked_at, SECOND)
        self._batch = _FIRST_BATCH if self.is_idle else max(grown, _SHORTEST_BATCH)
        self.is_idle = now - self._heard_at > _IDLE_AFTER
        self.read_by = now + (SECOND if self.is_idle else self._batch)
        return messages

    def _read(self, listener: _Listener, looked_at: int, woke: bool, first: int) -> list[_Message]:
        take, kind, batch = listener.handle.take_message, listener.kind, list[Any]()
        since = (listener.behind_since or looked_at) + (offset := self.system_offset)
        # While a large message is arriving, Fast DDS can answer every take with no bytes.
        while len(batch) < _MOST_AT_ONCE and (taken := take(kind, True)) and taken[0]:
            batch.append(taken)
        listener.behind_since = since - offset if len(batch) == _MOST_AT_ONCE else 0
        if listener.shared:
            batch = listener.shared.exchange(self.node, batch)
        if not batch:
            return []
        now, count, messages = time.monotonic_ns() + offset, len(batch), list[_Message]()
        if count > 1 and not listener.newest:
            self._fullest = max(self._fullest, count / listener.depth)
        for index, stands_for in self._chosen(listener, batch).items():
            data, info = batch[index]
            if not data.startswith(_LITTLE_ENDIAN) and not (data := _little_endian(data, kind)):
                continue
            sent, number = info["source_timestamp"], info.get(_NUMBER)
            if listener.estimate:
                arrival = listener.estimate.of(sent, since, now, woke)
            else:
                arrival = noted_arrival(info["received_timestamp"], since, now)
            # A message that was sent again arrives after those that it is taken before.
            arrival = listener.arrival = max(arrival - offset, listener.arrival)
            overflowed = not messages and count > 1 and count >= listener.depth and not listener.newest
            order = first + len(messages)
            messages.append((arrival, order, listener.handler, data, number, sent, stands_for, overflowed))
        return messages

    @staticmethod
    def _chosen(listener: _Listener, batch: list[tuple[bytes, dict[str, Any]]]) -> dict[int, int]:
        if listener.newest or len(batch) == 1:
            return {len(batch) - 1: 1}
        if listener.thin and all(data.startswith(_LITTLE_ENDIAN) for data, _ in batch):
            return dict(sorted(listener.thin([(data, info.get(_NUMBER)) for data, info in batch]).items()))
        return dict.fromkeys(range(len(batch)), 1)
