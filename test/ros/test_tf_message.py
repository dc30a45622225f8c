"""TF without the package tf2_msgs, as on the ROS wheels."""

import importlib.util
import struct
import subprocess
import sys
from contextlib import closing

import pytest
from action_msgs.msg import GoalStatusArray
from rclpy.qos import DurabilityPolicy, QoSProfile

from sim2real_ros.files.errors import InputError
from sim2real_ros.ros import tf_message
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.probe import Probe
from sim2real_ros.ros.topic_watch import installed_class
from sim2real_ros.wire import cdr
from sim2real_ros.wire.sensors import TRANSFORMS
from support.commands import until

pytestmark = pytest.mark.skipif(bool(importlib.util.find_spec("tf2_msgs")), reason="tf2_msgs is installed")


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


SUBSCRIBES_AS_STATUSES = """
import sys
from action_msgs.msg import GoalStatus
from sim2real_ros.ros import qos, tf_message as made
from sim2real_ros.ros.probe import Probe

made._PACKAGE, made._NAME, made._FIELD = "action_msgs", "GoalStatusArray", "status_list"
made.TransformStamped = GoalStatus
probe, heard = Probe(sys.argv[1]), []
probe.loop.listen(made._renamed_path(), "statuses", lambda *_: heard.append(1), qos.RELIABLE)
while not heard:
    probe.loop.turn(10**8)
probe.close()
"""


def test_a_type_that_is_made_this_way_hears_a_publisher_of_the_real_one(peer):
    """tf2_msgs is not here, so a message of the same shape that is here takes its place."""
    peer.repeat(GoalStatusArray, "statuses", GoalStatusArray)
    subprocess.run([sys.executable, "-c", SUBSCRIBES_AS_STATUSES, peer.namespace], timeout=30, check=True)


def test_another_rmw_asks_for_the_package_and_the_recorder_goes_on_without(monkeypatch):
    monkeypatch.setattr(tf_message, "get_rmw_implementation_identifier", lambda: "rmw_zenoh_cpp")
    monkeypatch.setattr("sim2real_ros.ros.messages.tf_message", uncached := tf_message.tf_message.__wrapped__)
    with pytest.raises(InputError, match="needs the ROS package tf2_msgs"):
        uncached()
    assert installed_class(TRANSFORMS) is None
