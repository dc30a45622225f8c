"""Subscriptions to the robot's sensors, to other people's commands, and to what our own nodes send."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from sim2real_ros.loop.monitor import APPLIED_TOPIC, proposal_topic
from sim2real_ros.loop.sensors import SENT_ONCE, SensorHub
from sim2real_ros.loop.thinning import Thinning
from sim2real_ros.robot.cell.parts import TASK_GOAL, WRENCH
from sim2real_ros.robot.commands import INCUMBENT, Applied, Command, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import NoSample, Sample, TwistSample
from sim2real_ros.robot.signals import TF_TOPICS
from sim2real_ros.ros import graph, qos
from sim2real_ros.ros.event_loop import Handler
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.messages import (
    SENSOR_TYPES,
    CommandCodec,
    kind_to_follow,
    message_class,
    reader_for,
    types_of,
)
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.wire import cdr
from sim2real_ros.wire.commands import AppliedCodec, TargetsCodec, WholeCommand
from sim2real_ros.wire.sensors import BULKY, CONTEXT_TYPE_NAMES, kind_of

# In lockstep, the sensors that have nothing for a tick, so that nobody waits for them.
ABSENT_TOPIC = "plant/absent"
OnSample = Callable[[str, Sample, int], None]
OnProposal = Callable[[str, Proposal, int], None]
_FAST = ("joint_states", "imu", "odom", WRENCH)
T = TypeVar("T")
_TWIST_READERS = {Twist: cdr.read_twist, TwistStamped: cdr.read_twist_stamped}
# For a `Feed` that takes a twist as it is published, stamped or not.
EITHER_TWIST = {graph.type_name(kind): kind for kind in _TWIST_READERS}.get


def _hear_gripper(whole: WholeCommand, codec: CommandCodec, data: bytes, _arrival: int) -> None:
    whole.hear_gripper(codec.read(data)[1])


class Inputs:
    def __init__(self, owner: StageNode, robot: Robot, hub: SensorHub | None = None) -> None:
        """With the `hub` that they go to, only those samples of a fast sensor are decoded that it needs."""
        self._owner, self._robot, self._hub = owner, robot, hub
        self._expected: dict[str, tuple[Any, ...]] = {}
        self._unreadable: dict[str, str] = {}

    def _twist(self, topic: str, handler: Callable[[TwistSample, int], None]) -> None:
        def handle(data: bytes, arrival: int) -> None:
            handler(_TWIST_READERS[feed.kind](data), arrival)

        feed = Feed(self._owner.loop, EITHER_TWIST, topic, handle)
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
        owner = self._owner
        if sensor in ("operator", INCUMBENT) and not owner.lockstep:
            self._twist(topic, lambda sample, arrival: on_sample(sensor, sample, arrival))
            return
        read = reader_for(sensor)

        def handle(data: bytes, arrival: int) -> None:
            on_sample(sensor, read(data), arrival)

        if sensor in CONTEXT_TYPE_NAMES:
            kind, of_tf = message_class(CONTEXT_TYPE_NAMES[sensor]), sensor in TF_TOPICS
            # A cancel is acted on at once. Transforms are read with the tick.
            wants, wakes = (Wants.ALL, False) if of_tf else (Wants.LATEST, wakes is not False)
            Feed(owner.loop, kind, topic, self._checked(topic, handle, kind), wants, wakes)
            return
        kind = SENSOR_TYPES[sensor]
        if owner.lockstep:
            owner.loop.listen(kind, topic, self._checked(topic, handle, kind), qos.LOCKSTEP, wakes)
        else:
            self._follow(sensor, topic, on_sample, wakes)

    def _follow(self, sensor: str, topic: str, on_sample: OnSample, wakes: bool | None) -> None:
        readers = {kind: reader_for(sensor, name) for name, kind in types_of(sensor).items()}
        loop, hub = self._owner.loop, self._hub if sensor in _FAST else None
        if hub and sensor == WRENCH and hub.needs_every_wrench:
            hub = None

        def handle(data: bytes, arrival: int) -> None:
            sample = readers[feed.kind](data)
            if hub:
                hub.stands_for = loop.stands_for
            on_sample(sensor, sample, arrival)

        part_of = cdr.JointStateReader().part if sensor == "joint_states" else None
        thin = Thinning(self._owner.period, sensor != self._robot.pace, part_of) if hub else None
        # A goal holds until the next, however old it is. A backlog of images would delay the tick.
        wants, newest = (
            Wants.LATEST if sensor in (*SENT_ONCE, TASK_GOAL) else Wants.FRESH,
            kind_of(sensor) in BULKY,
        )
        checked = self._checked(topic, handle, *readers)
        feed: Feed = Feed(loop, kind_to_follow(sensor), topic, checked, wants, wakes, newest, thin=thin)

    def _checked(self, topic: str, handler: Handler, *kinds: Any) -> Handler:
        def handle(data: bytes, arrival: int) -> None:
            try:
                handler(data, arrival)
            except cdr.Unreadable as error:
                self._unreadable[topic] = str(error)

        self._expected[topic] = kinds
        return handle

    def commands(self, topic: str, on_command: Callable[[Command, int], None], wakes: bool = True) -> None:
        """Someone else's commands, in the form that the robot takes."""
        codec = CommandCodec(self._robot, self._owner.period)
        if codec.kind in _TWIST_READERS:
            self._twist(topic, lambda sample, arrival: on_command(np.array(sample.velocity), arrival))
            return
        whole, loop = WholeCommand(self._robot), self._owner.loop

        def handle(data: bytes, arrival: int) -> None:
            if whole.is_heard:
                on_command(whole.with_arm(codec.read(data)[1]), arrival)

        Feed(loop, codec.kind, topic, self._checked(topic, handle, codec.kind), wakes=wakes)
        for outlet in self._robot.outlets[1:]:
            own = CommandCodec(self._robot, self._owner.period, outlet)
            grip = self._checked(outlet.topic, partial(_hear_gripper, whole, own), own.kind)
            Feed(loop, own.kind, outlet.topic, grip, Wants.LATEST, wakes=False)

    def proposals(self, roles: Iterable[str], on_proposal: OnProposal, wakes: bool = True) -> None:
        for role in roles:
            read = TargetsCodec(self._robot).read_proposal
            self._ours(proposal_topic(role), read, partial(on_proposal, role), wakes)

    def applied(self, on_applied: Callable[[Applied, int], None], wakes: bool = True) -> None:
        def hear(applied: Applied, arrival: int) -> None:
            self._owner.command_at = arrival
            on_applied(applied, arrival)

        self._ours(APPLIED_TOPIC, AppliedCodec(self._robot).read_applied, hear, wakes)

    def _ours(
        self, topic: str, read: Callable[[bytes], T], then: Callable[[T, int], None], wakes: bool
    ) -> None:
        owner = self._owner
        owner.loop.listen(JointState, topic, lambda data, at: then(read(data), at), owner.qos, wakes)

    def mismatch(self) -> str | None:
        """Why a topic that is published does not reach us."""
        for topic, kinds in self._expected.items():
            if found := graph.wrong_publisher(self._owner.node, topic, *kinds):
                return found
        unusable = (f"a message on {topic} is unusable: {why}" for topic, why in self._unreadable.items())
        return next(unusable, None)
