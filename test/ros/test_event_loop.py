"""The event loop is the one user of rclpy's private interface, so a new rclpy shows here first."""

import time
from contextlib import closing

import pytest
from rclpy.duration import Duration
from std_msgs.msg import String
from std_srvs.srv import Trigger

from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import qos
from sim2real_ros.ros.messages import decoded
from sim2real_ros.ros.probe import Probe
from sim2real_ros.wire import cdr
from support.files import ROOT
from support.peers import ON_CYCLONE


@pytest.fixture
def probe():
    with closing(Probe("/event_loop")) as running:
        yield running


def turn_until(loop, condition):
    limit = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < limit
        loop.turn(SECOND // 50)


@pytest.mark.parametrize("wakes", [True, False])
def test_messages_come_as_bytes_in_order_with_their_arrival_and_sequence_number(probe, peer, wakes):
    loop, heard, began = probe.loop, [], time.monotonic_ns()

    def note(data, arrival):
        heard.append((cdr.read_string(data), loop.sequence, arrival))

    loop.listen(String, "words", note, qos.LOCKSTEP, wakes)
    publisher = peer.node.create_publisher(String, "/event_loop/words", qos.LOCKSTEP)
    for word in ("one", "two", "three"):
        publisher.publish(String(data=word))
    turn_until(loop, lambda: len(heard) == 3)
    words, numbers, arrivals = zip(*heard, strict=True)
    assert (words, numbers) == (("one", "two", "three"), (None,) * 3 if ON_CYCLONE else (1, 2, 3))
    assert began < arrivals[0] <= arrivals[-1] < time.monotonic_ns()


def test_a_damaged_message_is_skipped_in_either_byte_order(probe, peer):
    loop, heard = probe.loop, []
    loop.listen(String, "words", lambda data, _: heard.append(decoded(data, String).data), qos.LOCKSTEP)
    publisher = peer.node.create_publisher(String, "/event_loop/words", qos.LOCKSTEP)
    for data in (b"\0\0\0\0\0\0\0\x40abc\0", b"\0\1\0\0\x40\0\0\0abc\0", b"\0\0\0\0\0\0\0\4big\0"):
        publisher.publish(data)
    publisher.publish(String(data="last"))
    turn_until(loop, lambda: "last" in heard)
    assert heard == ["big", "last"]


def test_a_message_that_waited_for_its_reader_has_the_time_at_which_it_came(probe, peer):
    loop, arrivals = probe.loop, []
    loop.listen(String, "words", lambda _, arrival: arrivals.append(arrival), qos.RELIABLE, wakes=False)
    publisher = peer.node.create_publisher(String, "/event_loop/words", qos.RELIABLE)
    turn_until(loop, publisher.get_subscription_count)
    before = time.monotonic_ns()
    publisher.publish(String())
    assert publisher.wait_for_all_acked(Duration(seconds=30))
    time.sleep(0.2)
    taken = time.monotonic_ns()
    turn_until(loop, lambda: arrivals)
    assert before - SECOND // 100 < arrivals[0] < taken - SECOND // 10


def test_services_and_clients_are_served_by_the_same_loop(probe):
    probe.node.create_service(Trigger, "ask", lambda _, answer: Trigger.Response(message="yes"))
    client = probe.node.create_client(Trigger, "ask")
    turn_until(probe.loop, client.service_is_ready)
    future = client.call_async(Trigger.Request())
    turn_until(probe.loop, future.done)
    assert future.result().message == "yes"


def test_no_other_module_uses_rclpys_private_interface():
    sources = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "sim2real_ros").rglob("*.py")}
    users = {name for name, text in sources.items() if "rclpy.impl" in text or "_rclpy" in text}
    assert users == {"event_loop.py"}
