"""Nodes in one process that read the same topic, over real DDS."""

import pytest
import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String
from std_srvs.srv import Trigger

from sim2real_ros.ros import qos
from sim2real_ros.ros.event_loop import EventLoop
from sim2real_ros.ros.feeds.feed import Feed
from sim2real_ros.ros.inputs import EITHER_TWIST
from sim2real_ros.ros.process.shared_topics import SharedTopics, SharingNode
from sim2real_ros.wire import cdr
from support.commands import until
from support.peers import ON_CYCLONE, Peer

shares = pytest.mark.skipif(ON_CYCLONE, reason="Cyclone DDS does not note a message's arrival")


@pytest.fixture
def loops(peer):
    rclpy.init(
        args=["--ros-args", "--disable-external-lib-logs"], signal_handler_options=SignalHandlerOptions.NO
    )
    topics, where = SharedTopics(), ["--ros-args", "-r", f"__ns:={peer.namespace}"]
    yield [EventLoop(SharingNode(name, topics, where)) for name in ("host", "guest")]
    for node in topics.nodes:
        node.destroy_node()
    rclpy.shutdown()


def listen(loop, profile=qos.RELIABLE):
    heard = []

    def note(data, arrival):
        heard.append((cdr.read_string(data), loop.overflowed))

    return heard, loop.listen(String, "words", note, profile, wakes=False)


def say(publisher, word, loop, heard):
    publisher.publish(String(data=word))
    until(lambda: loop.turn(0) or word in dict(heard))


def publisher_of(peer, profile=10):
    publisher = peer.node.create_publisher(String, "words", profile)
    until(publisher.get_subscription_count)
    return publisher


@shares
@pytest.mark.parametrize("has_a_service", [False, True])
def test_dds_delivers_once_and_each_node_hears_all_whoever_takes_first(loops, peer, has_a_service):
    heard = [listen(loop)[0] for loop in loops]
    if has_a_service:
        # It then uses its wait set, which knows nothing of what the host has taken.
        loops[1].node.create_service(Trigger, "ask", lambda _, answer: answer)
    publisher = publisher_of(peer)
    for number, first in enumerate([0, 1, 1, 0, 0]):
        say(publisher, str(number), loops[first], heard[first])
    loops[1].turn(0)
    assert heard == [[(word, False) for word in "01234"]] * 2
    assert publisher.get_subscription_count() == 1


@shares
def test_a_node_that_does_not_read_keeps_only_the_newest_and_knows_it(loops, peer):
    (first, _), (second, _) = (listen(loop, QoSProfile(depth=3)) for loop in loops)
    publisher = publisher_of(peer)
    for word in "abcde":
        say(publisher, word, loops[0], first)
    loops[1].turn(0)
    assert second == [("c", True), ("d", False), ("e", False)]


def test_a_subscription_lasts_until_its_last_reader_has_left(loops, peer):
    (first, ours), (second, theirs) = map(listen, loops)
    publisher = publisher_of(peer)
    loops[0].forget(ours)
    publisher.publish(String(data="one"))
    until(lambda: loops[0].turn(10**7) or loops[1].turn(0) or second)
    assert (first, second) == ([], [("one", False)])
    loops[1].forget(theirs)
    until(lambda: not publisher.get_subscription_count())


def test_a_node_that_comes_later_gets_a_latched_message_too(loops, peer):
    first, _ = listen(loops[0], qos.LOCKSTEP)
    say(publisher_of(peer, qos.LOCKSTEP), "kept", loops[0], first)
    second, _ = listen(loops[1], qos.LOCKSTEP)
    assert until(lambda: loops[1].turn(0) or second) == first


def test_both_nodes_follow_a_topic_whose_type_changes(loops, peer):
    sizes = [set(), set()]
    for loop, seen in zip(loops, sizes, strict=True):
        Feed(loop, EITHER_TWIST, "cmd_vel", lambda data, _, seen=seen: seen.add(len(data)), wakes=False)

    def both_have_heard(kind, count):
        with Peer(namespace=peer.namespace) as program:
            program.repeat(kind, "cmd_vel", kind)
            return until(
                lambda: {loop.turn(0) or len(e) for loop, e in zip(loops, sizes, strict=True)} == {count}
            )

    assert both_have_heard(Twist, 1)
    assert both_have_heard(TwistStamped, 2)
