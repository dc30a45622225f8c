"""Each finding, against real publishers."""

import io

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from PIL import Image
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Imu, JointState, PointCloud2
from std_msgs.msg import Float64MultiArray

from sim2real_ros.robot.samples import CloudSample
from sim2real_ros.wire.clouds import write_cloud
from support.commands import result_in, sim2real
from support.files import arm, arm_policy

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def wire(
    peer,
    names=("elbow", "shoulder"),
    rate=50,
    imu="imu",
    imu_kind=Imu,
    reader=(JointState, 10),
    rival=False,
    seconds=None,
    quaternion=(0, 0, 0, 1),
    gravity=9.8,
    silent=False,
):
    clock, frozen = peer.node.get_clock(), peer.node.get_clock().now().to_msg()

    def joint_states():
        message = JointState(name=names, position=[0.0] * len(names))
        message.header.stamp = frozen if seconds == "frozen" else clock.now().to_msg()
        if isinstance(seconds, int):
            message.header.stamp.sec -= frozen.sec - seconds
        return None if silent else message

    inertial = imu_kind()
    if imu_kind is Imu:
        turn = inertial.orientation
        turn.x, turn.y, turn.z, turn.w = map(float, quaternion)
        inertial.linear_acceleration.z = gravity
    peer.repeat(JointState, "joint_states", joint_states, qos_profile_sensor_data, rate)
    peer.repeat(imu_kind, imu, lambda: inertial, rate=50)
    if reader:
        peer.heard(reader[0], "robot_command", reader[1])
    if rival:
        peer.node.create_publisher(JointState, "robot_command", 10)


def doctor(tmp_path, peer, *words):
    robot = arm(tmp_path, timing={"sensor_timeout": 0.5})
    files = ("--robot", robot.path, "--policy", arm_policy(tmp_path, robot, rate=10).path)
    return sim2real("doctor", *files, "--namespace", peer.namespace, "--duration", "1.5", *words)


@pytest.mark.parametrize(
    ("fault", "finding", "remedy"),
    [
        ({"imu": "imu/data"}, "missing topic: Nobody publishes imu", "/imu/data"),
        ({"reader": None}, "missing topic: Nobody reads", "topics.command"),
        ({"imu_kind": Twist}, "wrong type: ", "not sensor_msgs/msg/Imu"),
        ({"reader": (Float64MultiArray, 10)}, "wrong type: ", "`command.type: float_array`"),
        ({"reader": (JointState, LATCHED)}, "QoS mismatch: ", "volatile"),
        ({"rate": 3}, "low rate: joint_states", "10 Hz is needed"),
        ({"silent": True}, "silent topic: ", "active"),
        ({"seconds": "frozen"}, "frozen stamp: ", "Stamp each"),
        ({"names": ["elbow_joint", "shoulder"]}, "unknown joints: ", "Did you mean `elbow_joint`"),
        ({"seconds": 100}, "two clocks: On joint_states", "chrony"),
        ({"rival": True}, "rival publisher: ", "remap"),
        ({"quaternion": (1, 0, 0, 0)}, "quaternion order: ", "`imu.quaternion_order: wxyz`"),
        ({"quaternion": (1, 0, 0, 0), "gravity": -9.8}, "IMU mounting: ", "imu.rpy"),
        ({"quaternion": (0, 0, 0, 0)}, "no orientation: ", "filter"),
    ],
    ids=lambda value: value.partition(":")[0] if isinstance(value, str) and ": " in value else "",
)
@pytest.mark.thorough(but_one_in=3)
def test_a_fault_is_named_with_its_remedy(tmp_path, peer, fault, finding, remedy):
    wire(peer, **fault)
    done = doctor(tmp_path, peer)
    assert done.returncode == 1, done.stdout + done.stderr
    assert finding in done.stdout
    assert remedy in done.stdout
    assert "1 to fix" in done.stdout


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_height_map_a_compressed_camera_and_efforts_are_tried_as_the_policy_reads_them(
    tmp_path, peer, is_sound
):
    wire(peer)
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "JPEG")
    (odometry := Odometry()).header.frame_id, odometry.pose.pose.position.z = "odom", 0.3
    cloud = write_cloud(CloudSample(0, "odom" if is_sound else "map", np.zeros((1, 3))))
    peer.repeat(
        CompressedImage, "camera/image_raw", lambda: CompressedImage(format="jpeg", data=picture.getvalue())
    )
    peer.repeat(Odometry, "odom", lambda: odometry)
    peer.repeat(PointCloud2, "height_map", lambda: cloud)
    terms = [
        {"term": "height_scan", "grid": {"x": [0], "y": [0], "ordering": "xy"}},
        {"term": "camera", "size": [1, 1, 1]},
        {"term": "joint_position" if is_sound else "joint_effort"},
    ]
    robot = arm(tmp_path, timing={"sensor_timeout": 0.5})
    policy = arm_policy(tmp_path, robot, np.zeros((4, 2)), rate=10, observations=terms)
    files = ("--robot", robot.path, "--policy", policy.path, "--namespace", peer.namespace)
    said = " ".join(sim2real("doctor", *files, "--duration", "1.5").stdout.split())
    findings = ["its frame `map` is neither", "The effort of shoulder, elbow", "2 to fix"]
    assert all(each in said for each in (["Nothing to fix"] if is_sound else findings)), said


@pytest.mark.parametrize(("wiring", "words"), [({}, ()), ({"rival": True}, ("--stage", "shadow"))])
def test_a_sound_robot_has_nothing_to_mend(tmp_path, peer, wiring, words):
    wire(peer, **wiring)
    done = doctor(tmp_path, peer, *words)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Nothing to fix.")


@pytest.mark.parametrize(("words", "status"), [((), 0), (("absent",), 3), (("--min-rate", "500"), 1)])
def test_monitor_needs_no_robot_file(tmp_path, peer, words, status):
    wire(peer)
    done = sim2real(
        "monitor",
        "joint_states",
        "imu",
        *words,
        "--namespace",
        peer.namespace,
        "--duration",
        "2",
        "--out",
        tmp_path,
    )
    topics = result_in(tmp_path)["topics"]
    assert done.returncode == status, done.stdout
    assert topics["joint_states"]["count"] > 0
    assert topics["joint_states"]["age"]["p50"] > 0
    assert "imu unstamped" in done.stdout
    assert "joint_states" in (tmp_path / "report.html").read_text()
