"""Other people's publishers, of each QoS, over real DDS."""

import time
from contextlib import closing
from functools import partial

import pytest
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import Image
from std_msgs.msg import String

from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.feeds.matching import Match, matches_for
from sim2real_ros.ros.feeds.routes import Routes
from sim2real_ros.ros.inputs import EITHER_TWIST
from sim2real_ros.ros.probe import Probe
from sim2real_ros.wire import cdr
from support.commands import until
from support.peers import Peer

LOSSY = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
RELIABLE = QoSProfile(depth=50)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
HEARD_BY = {Match(False, False): 3, Match(True, False): 2, Match(True, True): 1}


@pytest.fixture
def loop(peer):
    with closing(Probe(peer.namespace)) as probe:
        yield probe.loop


def turn_until(loop, condition):
    return until(lambda: loop.turn(0) or condition())


def words_on(loop, wants):
    heard = []
    feed = Feed(
        loop, String, "words", lambda data, _: heard.append((cdr.read_string(data), feed.stored)), wants
    )
    return heard


def readers(peer, topic):
    """Whether each is reliable and whether it is transient local, as the publisher's side sees them."""
    found = peer.node.get_subscriptions_info_by_topic(f"{peer.namespace}/{topic}")
    return sorted(
        (
            each.qos_profile.reliability == ReliabilityPolicy.RELIABLE,
            each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
        )
        for each in found
    )


def test_late_publishers_of_each_kind_are_matched_and_each_message_comes_once(peer, loop):
    heard = words_on(loop, Wants.ALL)
    loop.turn(0)
    publishers = [peer.node.create_publisher(String, "words", each) for each in (LOSSY, RELIABLE, LATCHED)]
    turn_until(loop, lambda: [each.get_subscription_count() for each in publishers] == [1, 2, 3])
    assert readers(peer, "words") == [(False, False), (True, False), (True, True)]
    sent = []
    for number in range(9):
        sent.append((str(number), False))
        publishers[number % 3].publish(String(data=str(number)))
        turn_until(loop, lambda: len(heard) >= len(sent))
    loop.turn(SECOND // 10)
    assert heard == sent


def test_every_publishers_latched_message_arrives_also_from_one_that_comes_late(peer, loop):
    def latch(word):
        peer.node.create_publisher(String, "words", LATCHED).publish(String(data=word))

    peer.node.create_publisher(String, "words", LOSSY)
    latch("lidar")
    latch("camera")
    heard = words_on(loop, Wants.ALL)
    turn_until(loop, lambda: len(heard) == 2)
    assert sorted(heard) == [("camera", True), ("lidar", True)]
    latch("arm")
    turn_until(loop, lambda: len(heard) == 3)
    loop.turn(SECOND // 10)
    assert [word for word, _ in heard[2:]] == ["arm"]


def test_of_two_stored_goals_the_newer_stands(peer, loop):
    publishers = [peer.node.create_publisher(String, "words", LATCHED) for _ in range(3)]
    for index, word in ((2, "oldest"), (0, "old"), (1, "new")):
        publishers[index].publish(String(data=word))
    heard = words_on(loop, Wants.LATEST)
    turn_until(loop, lambda: ("new", True) in heard)
    loop.turn(SECOND // 10)
    assert heard[-1] == ("new", True)


def test_a_reliable_cameras_frames_all_arrive_and_are_then_not_sent_twice(peer, loop):
    publisher, frames = peer.node.create_publisher(Image, "camera", RELIABLE), []
    Feed(loop, Image, "camera", lambda data, _: frames.append(cdr.read_stamp(data) // SECOND))
    turn_until(loop, lambda: publisher.get_subscription_count() == 2)
    image = Image(data=bytes(640 * 480 * 3))
    for second in range(1, 11):
        image.header.stamp.sec = second
        publisher.publish(image)
        turn_until(loop, lambda sent=second: sent in frames)
    turn_until(loop, lambda: readers(peer, "camera") == [(True, False)])
    assert frames == list(range(1, 11))
    # A second camera that is best effort must not go unheard for that.
    peer.node.create_publisher(Image, "camera", LOSSY)
    turn_until(loop, lambda: (False, False) in readers(peer, "camera"))


def test_publishers_are_counted_where_a_subscription_cannot_do_it_as_on_humble(peer, loop, monkeypatch):
    monkeypatch.delattr(Subscription, "get_publisher_count")
    routes = Routes(loop, String, "words", partial(matches_for, stored=True), print)
    loop.chores.append(routes.follow)
    for each in (LOSSY, RELIABLE, LATCHED):
        peer.node.create_publisher(String, "words", each)
    turn_until(loop, lambda: {e: routes.publishers(e) for e in routes.subscriptions} == HEARD_BY)


def test_the_type_follows_a_publisher_that_is_replaced(peer, loop):

    kinds = []
    feed = Feed(loop, EITHER_TWIST, "cmd_vel", lambda *_: kinds.append(feed.kind))
    for kind in (Twist, TwistStamped):
        with Peer(namespace=peer.namespace) as teleop:
            teleop.repeat(kind, "cmd_vel", kind)
            turn_until(loop, lambda wanted=kind: wanted in kinds)
    assert list(dict.fromkeys(kinds)) == [Twist, TwistStamped]


@pytest.mark.parametrize(("offered", "wanted"), [(LOSSY, 0), (RELIABLE, 8)], ids=["one route", "two routes"])
def test_a_topic_is_thinned_only_while_no_other_route_would_bring_the_rest(peer, loop, offered, wanted):
    heard, batches = [], []

    def newest(batch):
        batches.append(batch)
        return {len(batch) - 1: len(batch)}

    feed = Feed(loop, String, "words", lambda data, _: heard.append(int(cdr.read_string(data))), thin=newest)
    publisher = peer.node.create_publisher(String, "words", offered)
    turn_until(loop, lambda: feed.offers and publisher.get_subscription_count() == 1 + bool(wanted))
    turn_until(loop, lambda: feed._routes.publishers(Match(False, False)))
    loop.do_chores(time.monotonic_ns())
    for number in range(8):
        publisher.publish(String(data=str(number)))
    time.sleep(0.5)
    turn_until(loop, lambda: 7 in heard)
    assert (heard, batches) == (list(range(8)), []) if wanted else len(heard) < 8
