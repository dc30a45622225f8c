"""Our bytes against rclpy's own serialization."""

import math

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped
from hypothesis import given
from hypothesis import strategies as st
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, Imu, JointState

from sim2real_ros.robot.samples import ImuSample, OdomSample, TwistSample
from sim2real_ros.ros.messages import CommandCodec, reader_for
from sim2real_ros.wire import cdr
from sim2real_ros.wire.cdr import Unreadable
from sim2real_ros.wire.commands import TargetsCodec
from support.files import arm
from support.samples import PERIOD, targets

words = st.text(st.characters(min_codepoint=1, blacklist_categories=["Cs"]), max_size=9)
numbers = st.floats(allow_nan=False)
stamps = st.integers(0, 2**31 * 10**9 - 1)
vectors = st.tuples(numbers, numbers, numbers)
quaternions = st.tuples(numbers, numbers, numbers, numbers)


def nanoseconds(stamp):
    return stamp.sec * 10**9 + stamp.nanosec


def xyz(vector):
    return (vector.x, vector.y, vector.z)


@given(stamps, words, st.lists(words, max_size=4), st.tuples(*[st.lists(numbers, max_size=4)] * 3))
def test_joint_states_cross_both_ways(stamp, frame, names, arrays):
    message = deserialize_message(
        cdr.JointStateWriter(names, frame)(stamp, *map(np.array, arrays)), JointState
    )
    assert (nanoseconds(message.header.stamp), message.header.frame_id, message.name) == (stamp, frame, names)
    assert tuple(map(list, (message.position, message.velocity, message.effort))) == arrays
    sample = cdr.JointStateReader()(serialize_message(message))
    assert (sample.stamp, list(sample.names), *map(list, sample[2:])) == (stamp, names, *arrays)


@given(st.builds(ImuSample, stamps, quaternions, vectors, vectors), words)
def test_imu_messages_cross_both_ways(sample, frame):
    message = deserialize_message(cdr.write_imu(sample), Imu)
    assert (message.orientation.w, xyz(message.angular_velocity)) == (
        sample.orientation[3],
        sample.angular_velocity,
    )
    assert xyz(message.linear_acceleration) == sample.linear_acceleration
    message.header.frame_id = frame
    assert cdr.read_imu(serialize_message(message)) == sample


@given(st.builds(OdomSample, stamps, vectors, quaternions, vectors, vectors, words), words)
def test_odometry_crosses_both_ways(sample, child):
    message = deserialize_message(cdr.write_odometry(sample), Odometry)
    assert (xyz(message.pose.pose.position), xyz(message.twist.twist.linear)) == (
        sample.position,
        sample.linear_velocity,
    )
    message.child_frame_id = child
    assert cdr.read_odometry(serialize_message(message)) == sample


@given(st.builds(TwistSample, stamps, vectors))
def test_twists_and_the_clock_cross_both_ways(sample):
    plain = deserialize_message(cdr.write_twist(sample), Twist)
    stamped = deserialize_message(cdr.write_twist_stamped(sample), TwistStamped)
    assert (plain.linear.x, plain.linear.y, plain.angular.z) == sample.velocity
    assert stamped.twist == plain
    assert cdr.read_twist(serialize_message(plain)) == sample._replace(stamp=0)
    assert cdr.read_twist_stamped(serialize_message(stamped)) == sample
    assert nanoseconds(deserialize_message(cdr.write_clock(sample.stamp), Clock).clock) == sample.stamp


@given(st.integers(0, 70))
def test_a_cut_off_message_is_malformed(length):
    data = serialize_message(JointState(name=["a", "b"], position=[1.0, 2.0], velocity=[3.0, 4.0]))
    with pytest.raises(cdr.Malformed):
        cdr.JointStateReader()(data[:length])


def test_an_imu_that_says_it_has_no_orientation_gives_none():
    message = Imu()
    message.orientation_covariance[0] = -1
    assert math.isnan(cdr.read_imu(serialize_message(message)).orientation[3])


def test_targets_and_gains_travel_in_one_message(tmp_path):
    codec, command = TargetsCodec(arm(tmp_path)), targets(0.1, 0.2, kp=30, kd=2)
    message = deserialize_message(codec.write(7, command, "candidate"), JointState)
    assert dict(zip(message.name, message.position, strict=True)) == {
        "shoulder": 0.1,
        "elbow": 0.2,
        "shoulder/gains": 30,
        "elbow/gains": 30,
    }
    for field in ("name", "position", "velocity", "effort"):
        setattr(message, field, list(getattr(message, field))[::-1])
    stamp, read, label = codec.read(serialize_message(message))
    assert (stamp, read.tolist(), label) == (7, command.tolist(), "candidate")


@pytest.mark.parametrize("form", ["joint_state", "float_array", "joint_trajectory"])
def test_a_command_without_gains_carries_its_targets(tmp_path, form):
    codec = CommandCodec(arm(tmp_path, command={"type": form, "interface": "position"}), PERIOD)
    data = serialize_message(deserialize_message(codec.write(7, targets(0.1, 0.2)), codec.kind))
    assert codec.read(data)[1][0].tolist() == [0.1, 0.2]


def test_images_are_read_as_rgb_past_their_padding():
    image = Image(height=1, width=1, step=4, encoding="bgr8", data=[255, 0, 51, 99])
    assert reader_for("camera")(serialize_message(image)).unpack().pixels.ravel() == pytest.approx(
        [0.2, 0, 1]
    )
    image.encoding = "bayer_rggb8"
    with pytest.raises(Unreadable, match="bayer_rggb8"):
        reader_for("camera")(serialize_message(image))


@given(st.integers(0, 2**60), *[st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=9)] * 4)
def test_diagnostics_are_as_rclpy_writes_them(stamp, name, message, hardware, key):
    data = cdr.write_diagnostics(stamp, b"\2", (name, message, hardware), {key: 1.5, "more" * 3: name})
    (status,) = (array := deserialize_message(data, DiagnosticArray)).status
    assert array.header.stamp.sec * 10**9 + array.header.stamp.nanosec == stamp
    assert (status.level, status.name, status.message, status.hardware_id) == (b"\2", name, message, hardware)
    assert [(each.key, each.value) for each in status.values] == [(key, "1.5"), ("more" * 3, name)]
