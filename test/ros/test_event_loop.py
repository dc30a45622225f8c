"""The event loop is the one user of rclpy's private interface, so a new rclpy shows here first."""

import time
from contextlib import closing

import pytest
from std_msgs.msg import String
from std_srvs.srv import Trigger

from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import qos
from sim2real_ros.ros.probe import Probe
from sim2real_ros.wire import cdr
from support.files import ROOT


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
    assert (words, numbers) == (("one", "two", "three"), (1, 2, 3))
    assert began < arrivals[0] <= arrivals[-1] < time.monotonic_ns()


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
