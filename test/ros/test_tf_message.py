"""TF without the package tf2_msgs, as on the ROS wheels."""

import importlib.util
import struct
from contextlib import closing

import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile

from sim2real_ros.files.errors import InputError
from sim2real_ros.ros import tf_message
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.probe import Probe
from sim2real_ros.ros.topic_watch import installed_class
from sim2real_ros.wire import cdr
from sim2real_ros.wire.sensors import TRANSFORMS
from support.commands import until
from support.peers import ON_CYCLONE

pytestmark = pytest.mark.skipif(bool(importlib.util.find_spec("tf2_msgs")), reason="tf2_msgs is installed")


@pytest.mark.skipif(ON_CYCLONE, reason="needs tf2_msgs there")
def test_a_big_endian_message_is_dropped_and_not_read_as_a_path(peer):
    kind, heard = tf_message.tf_message(), []
    latched = QoSProfile(depth=2, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    publisher = peer.node.create_publisher(kind, "tf_static", latched)
    for data in (bytes(4) + struct.pack(">I", 0), cdr.LITTLE_ENDIAN + struct.pack("<I", 0)):
        publisher.publish(data)
    with closing(Probe(peer.namespace)) as probe:
        Feed(probe.loop, kind, "tf_static", lambda data, _: heard.append(data[:2]), Wants.ALL)
        until(lambda: probe.loop.turn(0) or heard)
    assert heard == [cdr.LITTLE_ENDIAN[:2]]


def test_another_rmw_asks_for_the_package_and_the_recorder_goes_on_without(monkeypatch):
    monkeypatch.setattr(tf_message, "get_rmw_implementation_identifier", lambda: "rmw_cyclonedds_cpp")
    monkeypatch.setattr("sim2real_ros.ros.messages.tf_message", uncached := tf_message.tf_message.__wrapped__)
    with pytest.raises(InputError, match="needs the ROS package tf2_msgs"):
        uncached()
    assert installed_class(TRANSFORMS) is None
