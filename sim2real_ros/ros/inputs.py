"""Subscriptions to the robot's sensors, to other people's commands, and to what our own nodes send."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from sim2real_ros.loop.monitor import APPLIED_TOPIC, proposal_topic
from sim2real_ros.loop.sensors import SENT_ONCE
from sim2real_ros.robot.commands import Applied, Command, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import NoSample, Sample, TwistSample
from sim2real_ros.ros import graph, qos
from sim2real_ros.ros.event_loop import Handler
from sim2real_ros.ros.messages import SENSOR_TYPES, CommandCodec, reader_for
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.wire import cdr
from sim2real_ros.wire.commands import TargetsCodec, applied_from
from sim2real_ros.wire.sensors import Unreadable

# In lockstep, the sensors that have nothing for a tick, so that nobody waits for them.
ABSENT_TOPIC = "plant/absent"
OnSample = Callable[[str, Sample, int], None]
OnProposal = Callable[[str, Proposal, int], None]
T = TypeVar("T")
_TWIST_READERS = {Twist: cdr.read_twist, TwistStamped: cdr.read_twist_stamped}


class _EitherTwist:
    """DDS allows one type per topic in a process, so the subscription follows what is published."""

    def __init__(self, owner: StageNode, topic: str, handler: Callable[[TwistSample, int], None]) -> None:
        self._owner, self._topic, self._handler = owner, topic, handler
        self._subscription: Any = None

    def follow(self) -> None:
        if self._subscription and self._subscription.get_publisher_count():
            return
        published = {each.topic_type for each in graph.publishers(self._owner.node, self._topic)}
        kind = next((kind for kind in _TWIST_READERS if graph.type_name(kind) in published), None)
        if kind is None or (self._subscription and self._subscription.msg_type is kind):
            return
        loop, read = self._owner.loop, _TWIST_READERS[kind]
        if self._subscription:
            loop.forget(self._subscription)
        self._subscription = loop.listen(
            kind, self._topic, lambda data, arrival: self._handler(read(data), arrival), qos.BEST_EFFORT
        )


class Inputs:
    def __init__(self, owner: StageNode, robot: Robot) -> None:
        self._owner, self._robot = owner, robot
        self._twists: list[_EitherTwist] = []
        self._expected: dict[str, tuple[Any, ...]] = {}
        self._unreadable: dict[str, str] = {}

    def _twist(self, topic: str, handler: Callable[[TwistSample, int], None]) -> None:
        self._twists.append(_EitherTwist(self._owner, topic, handler))
        self._expected[topic] = tuple(_TWIST_READERS)

    def sensors(
        self,
        sensors: Collection[str],
        on_sample: OnSample,
        wakes: bool = True,
        also_absent: Collection[str] = (),
    ) -> None:
        def on_absent(data: bytes, arrival: int) -> None:
            stamp, names = cdr.read_header(data)
            for sensor in set(names.split()).intersection((*sensors, *also_absent)):
                on_sample(sensor, NoSample(stamp), arrival)

        if self._owner.lockstep:
            self._owner.loop.listen(Header, ABSENT_TOPIC, on_absent, qos.LOCKSTEP)
        for sensor in sensors:
            # The others are read with the pacing one. Waking for each would only take a core from the tick.
            urgent = sensor == self._robot.pace or self._owner.lockstep
            self._sensor(sensor, str(self._robot.topic(sensor)), on_sample, wakes and (urgent or None))

    def _sensor(self, sensor: str, topic: str, on_sample: OnSample, wakes: bool | None) -> None:
        owner, read = self._owner, reader_for(sensor)
        if sensor == "operator" and not owner.lockstep:
            self._twist(topic, lambda sample, arrival: on_sample(sensor, sample, arrival))
            return

        # A goal is sent once, so it must not be lost.
        profile = qos.RELIABLE if sensor in SENT_ONCE and not owner.lockstep else owner.qos
        kind = SENSOR_TYPES[sensor]
        self._listen(kind, topic, lambda data, at: on_sample(sensor, read(data), at), profile, wakes)

    def _listen(self, kind: Any, topic: str, handler: Handler, profile: Any, wakes: bool | None) -> None:
        def handle(data: bytes, arrival: int) -> None:
            try:
                handler(data, arrival)
            except Unreadable as error:
                self._unreadable[topic] = str(error)

        self._expected[topic] = (kind,)
        self._owner.loop.listen(kind, topic, handle, profile, wakes)

    def commands(self, topic: str, on_command: Callable[[Command, int], None], wakes: bool = True) -> None:
        """Someone else's commands, in the form that the robot takes."""
        codec = CommandCodec(self._robot, self._owner.period)
        if codec.kind in _TWIST_READERS:
            self._twist(topic, lambda sample, arrival: on_command(np.array(sample.velocity), arrival))
            return
        kind, read = codec.kind, codec.read
        self._listen(kind, topic, lambda data, at: on_command(read(data)[1], at), qos.BEST_EFFORT, wakes)

    def proposals(self, roles: Iterable[str], on_proposal: OnProposal, wakes: bool = True) -> None:
        for role in roles:
            self._ours(proposal_topic(role), Proposal, partial(on_proposal, role), wakes)

    def applied(self, on_applied: Callable[[Applied, int], None], wakes: bool = True) -> None:
        self._ours(APPLIED_TOPIC, applied_from, on_applied, wakes)

    def _ours(self, topic: str, make: Callable[..., T], then: Callable[[T, int], None], wakes: bool) -> None:
        owner, read = self._owner, TargetsCodec(self._robot).read
        owner.loop.listen(JointState, topic, lambda data, at: then(make(*read(data)), at), owner.qos, wakes)

    def housekeep(self) -> None:
        for twist in self._twists:
            twist.follow()

    def mismatch(self) -> str | None:
        """Why a topic that is published does not reach us."""
        for topic, kinds in self._expected.items():
            if found := graph.wrong_publisher(self._owner.node, topic, *kinds):
                return found
        unusable = (f"a message on {topic} is unusable: {why}" for topic, why in self._unreadable.items())
        return next(unusable, None)
