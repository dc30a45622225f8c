"""The local channel's sockets, and what is said on them."""

import json
import os
import select
from contextlib import closing

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from sim2real_ros.robot.description import load_robot
from sim2real_ros.ros.channel import sockets, status
from sim2real_ros.ros.channel.protocol import Announcement
from sim2real_ros.wire.commands import TargetsCodec, as_copy, time_held
from support.users import as_nobody


@pytest.fixture
def ends():
    with (
        closing(sockets.Listener()) as listener,
        sockets.connect(listener.address) as near,
        listener.accept() as far,
    ):
        yield near, far


def test_messages_keep_their_bounds_and_an_empty_socket_does_not_wait(ends):
    near, far = ends
    assert sockets.receive(far, 3, 2) == []
    assert all(sockets.send(near, each) for each in (b"one", b"two"))
    assert sockets.receive(far, 3, 2) == [b"one", b"two"]


@pytest.mark.parametrize("sent", [[b"no"], [b"four"], [b""], [b"x" * 100_000], [b"one"] * 3, None])
def test_another_size_a_flood_and_a_peer_that_has_gone_end_the_link(ends, sent):
    near, far = ends
    for each in sent or ():
        assert sockets.send(near, each)
    if sent is None:
        near.close()
    assert sockets.receive(far, 3, 2) is None


def test_a_peer_that_does_not_read_or_has_gone_makes_no_sender_wait(ends):
    near, far = ends
    assert not all(sockets.send(far, bytes(8)) for _ in range(100_000))
    near.close()
    assert not sockets.send(far, bytes(8))


def test_nobody_is_at_the_address_of_another_computer():
    with closing(sockets.Listener()) as listener:
        assert listener.accept() is None
    assert sockets.connect(listener.address) is None


def test_another_user_is_refused_at_both_ends():
    with closing(sockets.Listener()) as listener:
        assert as_nobody(lambda: sockets.connect(listener.address) is None)
        assert select.select([listener._socket], [], [], 0)[0]
        assert listener.accept() is None


@pytest.mark.parametrize("name", ["", "another_program", f"sim2real_ros.channel.{'0' * 32}\n", os.devnull])
def test_an_announcement_cannot_name_another_programs_socket(name):
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(json.dumps({"channels": [], "sockets": {"/a": name}}), type=Announcement)


@pytest.mark.parametrize("name", ["balancer", "amr"])
@given(held=st.integers(0, 2 * 10**9), seed=st.integers(0, 99))
def test_a_copy_differs_from_its_proposal_only_in_the_time_that_it_was_held(name, held, seed):
    robot = load_robot(name)
    codec, command = TargetsCodec(robot), np.random.default_rng(seed).normal(size=robot.lowest.shape)
    copy = as_copy(data := codec.write(7, command), held)
    microseconds = min(held // 1000, 999_999)
    ours, theirs = (deserialize_message(each, JointState) for each in (data, copy))
    ours.header.frame_id = f"held {microseconds:06d}"
    assert (theirs, time_held(data), time_held(copy)) == (ours, None, 1000 * microseconds)
    stamp, read, note = codec.read_proposal(copy)
    assert (stamp, read.tolist(), note) == (7, command.tolist(), "")


def test_those_who_ask_for_the_status_and_leave_or_never_read_hold_up_nobody():
    service, asked = "/a_test_of_its_own/canary_supervisor/status", []
    first, second = status.StatusSocket(service), status.StatusSocket(service)
    links = list(filter(None, (sockets.connect(status._address(service)) for _ in range(50))))
    links.pop(0).close()
    for each in (second, first, first):
        each.answer(lambda each=each: asked.append(each) or "{}")
    assert (asked, [link.recv(9) for link in links]) == ([first], [b"{}"] * len(links))
    assert 0 < len(links) < 10
    for link in links:
        link.close()
