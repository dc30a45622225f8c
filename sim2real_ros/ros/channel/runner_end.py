"""Proposals as a runner sends them: on the supervisor's socket if it can, and always on DDS."""

import select
import socket
from contextlib import suppress
from time import monotonic_ns

import msgspec
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from sim2real_ros.loop.monitor import proposal_topic
from sim2real_ros.robot.commands import Command, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.channel import sockets
from sim2real_ros.ros.channel.protocol import CHANNEL_TOPIC, LATCHED, MOST_UNREAD, STAMP, Announcement
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.wire import cdr
from sim2real_ros.wire.commands import TargetsCodec, as_copy

_TRY_AGAIN = SECOND


class Proposer:
    def __init__(self, owner: StageNode, robot: Robot, role: str, is_local: bool) -> None:
        self._codec, self._channels, self._lockstep = TargetsCodec(robot), robot.kind.channels, owner.lockstep
        self._publisher = owner.node.create_publisher(JointState, proposal_topic(role), owner.qos)
        self._address: str | None = None
        self._link: socket.socket | None = None
        self._connect_at = 0
        # The supervisor has welcomed this runner.
        self.is_local = False
        # The stamp of the tick that the supervisor has called for since the last proposal, or 0.
        self.called = 0
        # A proposal that has gone on the socket and not yet on DDS, and when it went.
        self._held: Proposal | None = None
        self.sent_at = 0
        if is_local:
            owner.loop.listen(String, CHANNEL_TOPIC, self._on_announcement, LATCHED, wakes=False, rare=True)

    def _on_announcement(self, data: bytes, _arrival: int) -> None:
        with suppress(msgspec.DecodeError):
            heard = msgspec.json.decode(cdr.read_string(data), type=Announcement)
            if heard.channels == self._channels:
                self._address, self._connect_at = heard.sockets.get(self._publisher.topic_name), 0

    def _drop(self) -> None:
        if self._link:
            self._link.close()
        self._link, self.is_local = None, False

    def _read(self) -> None:
        calls = self._link and sockets.receive(self._link, STAMP.size, MOST_UNREAD)
        if calls is None:
            self._drop()
        elif calls:
            (self.called,), self.is_local = STAMP.unpack(calls[-1]), True

    def warm_cache(self, command: Command) -> None:
        if not self.is_local:
            self._codec.write(0, command)

    def send(self, proposal: Proposal) -> None:
        """`publish_copy` must follow."""
        stamp, command, note = proposal
        self.publish_copy()
        self.called = 0
        if command is not None and not note and self.is_local and self._link:
            self.sent_at = monotonic_ns()
            if sockets.send(self._link, STAMP.pack(stamp) + command.tobytes()):
                self._held = proposal
                return
            self._drop()
        self._publisher.publish(self._codec.write(*proposal))
        self._read()
        if self._address and not self._link and (now := monotonic_ns()) >= self._connect_at:
            self._link, self._connect_at = sockets.connect(self._address), now + _TRY_AGAIN

    @property
    def holds_a_copy(self) -> bool:
        return self._held is not None

    def publish_copy(self) -> None:
        """For everyone but the supervisor. It says how long it was held back, except in lockstep."""
        if self._held:
            data, self._held = self._codec.write(*self._held), None
            self._publisher.publish(as_copy(data, 0 if self._lockstep else monotonic_ns() - self.sent_at))
            self._read()

    def wait_for_call(self, timeout: int) -> None:
        if self._link and select.select((self._link,), (), (), max(timeout, 0) / SECOND)[0]:
            self._read()
