"""Proposals as the supervisor gets them: from a socket where a runner has connected, and else from DDS."""

import select
import socket
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from time import monotonic_ns

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from sim2real_ros.loop.monitor import proposal_topic
from sim2real_ros.metrics.records import to_json
from sim2real_ros.robot.commands import Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.channel import sockets
from sim2real_ros.ros.channel.protocol import (
    CHANNEL_TOPIC,
    LATCHED,
    MOST_UNREAD,
    STAMP,
    WELCOME,
    Announcement,
)
from sim2real_ros.ros.inputs import OnProposal
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.wire import cdr
from sim2real_ros.wire.commands import TargetsCodec, time_held

# The role, the sequence number of a message on its topic, and that message's arrival.
OnSender = Callable[[str, int | None, int], None]


@dataclass(slots=True)
class _Runner:
    role: str
    listener: sockets.Listener | None
    link: socket.socket | None = None
    # The stamps of the last proposals that were no copies, and whether each came on the socket.
    recent: deque[tuple[int, bool]] = field(default_factory=lambda: deque(maxlen=4))
    called: int = 0


class Proposals:
    """`on_sender` is told of every message on DDS, and `on_second` of a role that two runners answer for."""

    def __init__(
        self,
        owner: StageNode,
        robot: Robot,
        roles: Iterable[str],
        is_local: bool,
        on_proposal: OnProposal,
        on_sender: OnSender = lambda *_: None,
        on_second: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._loop, self._codec, self._shape = owner.loop, TargetsCodec(robot), robot.lowest.shape
        self._size = STAMP.size + robot.lowest.nbytes
        self._on_proposal, self._on_sender, self._on_second = on_proposal, on_sender, on_second
        self._runners = {role: _Runner(role, sockets.Listener() if is_local else None) for role in roles}
        self._links: dict[socket.socket, _Runner] = {}
        self.passed_locally = 0
        for role, runner in self._runners.items():
            # Only an open tick waits for one. In lockstep a copy shows that the socket has something too.
            hear, wakes = partial(self._on_published, runner), owner.lockstep or None
            owner.loop.listen(JointState, proposal_topic(role), hear, owner.qos, wakes)
        if is_local:
            resolve = owner.node.resolve_topic_name
            where = {
                resolve(proposal_topic(k)): e.listener.address for k, e in self._runners.items() if e.listener
            }
            announcer = owner.node.create_publisher(String, CHANNEL_TOPIC, LATCHED)
            announcer.publish(cdr.write_string(to_json(Announcement(robot.kind.channels, where))))

    def is_local(self, role: str) -> bool:
        return self._runners[role].link is not None

    def _on_published(self, runner: _Runner, data: bytes, arrival: int) -> None:
        self._on_sender(runner.role, self._loop.sequence, arrival)
        is_copy = time_held(data) is not None
        if is_copy and runner.link:
            return
        proposal = self._codec.read_proposal(data)
        if not is_copy:
            self._note(runner, proposal.stamp, False)
        self._on_proposal(runner.role, proposal, arrival)
        # Only now, so that a runner which was restarted has been seen to be one.
        if runner.listener and (link := runner.listener.accept()):
            self._welcome(runner, link)

    def _welcome(self, runner: _Runner, link: socket.socket) -> None:
        if runner.link or not sockets.send(link, WELCOME):
            link.close()
        else:
            runner.link, self._links[link] = link, runner

    def _note(self, runner: _Runner, stamp: int, is_local: bool) -> None:
        if (stamp, not is_local) in runner.recent:
            self._on_second(runner.role)
        runner.recent.append((stamp, is_local))

    def _drop(self, link: socket.socket) -> None:
        self._links.pop(link).link = None
        link.close()

    def _read(self, link: socket.socket) -> None:
        runner, messages = self._links[link], sockets.receive(link, self._size, MOST_UNREAD)
        if messages is None:
            self._drop(link)
        for data in messages or ():
            (stamp,), command = STAMP.unpack_from(data), np.ndarray(self._shape, float, data, STAMP.size)
            self._note(runner, stamp, True)
            self._on_proposal(runner.role, Proposal(stamp, command), monotonic_ns())
            self.passed_locally += 1

    def wait(self, timeout: int) -> bool:
        """For the sockets alone. Returns whether one had anything."""
        ready = select.select(self._links, (), (), max(timeout, 0) / SECOND)[0] if self._links else ()
        for link in ready:
            self._read(link)
        return bool(ready)

    def call(self, role: str, stamp: int) -> None:
        """Wakes a runner that stands by."""
        runner = self._runners[role]
        if runner.link and runner.called != stamp:
            runner.called = stamp
            if not sockets.send(runner.link, STAMP.pack(stamp)):
                self._drop(runner.link)
