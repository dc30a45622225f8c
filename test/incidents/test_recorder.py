import datetime
import json

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import OccupancyGrid
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Bool, String

from sim2real_ros.files.times import utc_now
from sim2real_ros.incidents.archive import REPLAY, PolicyHashes, coverage_in, incidents_in, read_incident
from sim2real_ros.incidents.bags import Bag, typestore
from sim2real_ros.incidents.recorder import Recorder
from sim2real_ros.release.fleet.coverage import read_coverage
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import ImageSample, PosesSample, ScanSample
from sim2real_ros.robot.time import SECOND
from sim2real_ros.wire import cdr
from sim2real_ros.wire.sensors import STRING, TRANSFORMS
from sim2real_ros.workflows.replay_incidents import write_coverage
from support.commands import interrupt, sim2real, stage, until
from support.files import rover_file, rover_policy
from support.peers import Rover, twist


def recorder_in(folder, **settings):
    robot = load_robot(rover_file(folder, recorder={"before": 3, "after": 1} | settings))
    return Recorder(robot, "/bay", {"candidate": PolicyHashes(bundle="abc")}, folder / "incidents")


def run(recorder, seconds, events=(), size=10):
    random, began = np.random.default_rng(0), recorder.now // SECOND + 1
    for second in range(began, began + seconds):
        recorder.add(recorder.topic("noise", STRING), second * SECOND, random.bytes(size))
        if trigger := dict(events).get(second - began):
            recorder.on_event(
                {"stamp": second * SECOND, "kind": "rollback", "trigger": trigger}, second * SECOND
            )


def test_the_seconds_around_a_trigger_are_one_incident(tmp_path):
    recorder = recorder_in(tmp_path)
    run(recorder, 20, {2: "arm", 9: "left_envelope", 10: "fallen", 15: "shutdown"})
    (incident,), _ = incidents_in(tmp_path / "incidents")
    assert (incident.note.event.trigger, incident.note.policies["candidate"].bundle) == (
        "left_envelope",
        "abc",
    )
    assert [each.time // SECOND for each in Bag(incident.path) if each.topic.name == "/bay/noise"] == [
        7,
        8,
        9,
        10,
        11,
    ]


def test_the_ring_is_bounded_in_bytes_too(tmp_path):
    recorder = recorder_in(tmp_path, memory=0.025)
    run(recorder, 20, {9: "left_envelope"}, size=10_000)
    (incident,), _ = incidents_in(tmp_path)
    assert sum(each.topic.name == "/bay/noise" for each in Bag(incident.path)) == 2
    assert (incident.note.shortened, "`recorder.memory` is too small" in recorder.alarm) == (True, True)


def times_of(incident, name):
    return [each.time / SECOND for each in Bag(incident.path) if each.topic.name == name]


def test_a_large_camera_is_thinned_over_the_whole_span_and_the_rest_keeps_it(tmp_path):
    recorder, frame = recorder_in(tmp_path, memory=1.0), bytes(100_000)
    for tick in range(10, 120):
        recorder.add(recorder.topic("camera", "sensor_msgs/msg/Image"), tick * SECOND // 10, frame)
        recorder.add(recorder.topic("noise", STRING), tick * SECOND // 10, bytes(700))
        if tick == 100:
            recorder.request()
    (incident,), _ = incidents_in(tmp_path / "incidents")
    frames = times_of(incident, "/bay/camera")
    assert times_of(incident, "/bay/noise") == [tick / 10 for tick in range(70, 111)]
    assert len(frames) == 9
    assert max(np.diff([7, *frames, 11])) < 1
    assert (incident.note.thinned, incident.note.shortened, recorder.alarm) == (["/bay/camera"], False, "")


def transforms(child, x):
    types = {name.rpartition("/")[2]: kind for name, kind in typestore().types.items()}
    header = types["Header"](types["Time"](0, 0), "base")
    placed = types["Transform"](types["Vector3"](x, 0, 0), types["Quaternion"](0, 0, 0, 1))
    message = types["TFMessage"]([types["TransformStamped"](header, child, placed)])
    return bytes(typestore().serialize_cdr(message, TRANSFORMS))


@pytest.mark.parametrize("clock_set_back", [False, True])
def test_what_each_publisher_latched_long_before_is_in_the_incident(tmp_path, clock_set_back):
    recorder, began = recorder_in(tmp_path), 500 * SECOND * clock_set_back
    mounts = [
        transforms("lidar", 1),
        transforms("camera", 1),
        transforms("camera", 2),
        transforms("camera", 3),
    ]
    for data in mounts:
        recorder.add(recorder.topic("/tf_static", TRANSFORMS), began, data, 2)
    for name, publishers, words in (("goal", 1, "ab"), ("buttons", 2, "abbb")):
        for word in words:
            recorder.add(recorder.topic(name, STRING), began, cdr.write_string(word), publishers)
    recorder.add(recorder.topic("noise", STRING), SECOND, b"")
    run(recorder, 20, {15: "left_envelope"})
    (incident,), _ = incidents_in(tmp_path / "incidents")
    kept = [(each.topic.name, each.data) for each in Bag(incident.path)][:5]
    words = [("/bay/goal", "b"), ("/bay/buttons", "a"), ("/bay/buttons", "b")]
    assert kept[:2] == [("/tf_static", mounts[0]), ("/tf_static", mounts[3])]
    assert [(name, cdr.read_string(data)) for name, data in kept[2:]] == words
    assert times_of(incident, "/tf_static")[0] == times_of(incident, "/bay/noise")[0]
    # `ros2 bag play` latches a topic again only if the bag says that it was.
    described = yaml.safe_load((incident.path / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    topics = [each["topic_metadata"] for each in described["topics_with_message_count"]]
    offered = {each["name"]: yaml.safe_load(each["offered_qos_profiles"]) for each in topics}
    assert (offered["/tf_static"][0]["durability"], offered["/bay/noise"]) == (1, None)


def test_the_quota_drops_what_has_a_replay_first_and_the_rest_with_an_alarm(tmp_path):
    recorder, folder = recorder_in(tmp_path, quota=0.13), tmp_path / "incidents"
    run(recorder, 20, {5: "first", 15: "second"}, size=10_000)
    (next(folder.glob("*second*")) / REPLAY).write_text(json.dumps({"reproduced": True}))
    run(recorder, 10, {5: "third"}, size=10_000)
    assert ({each.note.event.trigger for each in incidents_in(folder)[0]}, recorder.alarm) == (
        {"first", "third"},
        "",
    )
    run(recorder, 10, {5: "fourth"}, size=10_000)
    assert "_first_" in recorder.alarm
    coverage = write_coverage(folder)
    assert (
        coverage.dropped_without_replay,
        coverage.overdue,
        read_coverage(folder / "coverage.json").ratio,
    ) == (1, 0, 0.25)
    assert coverage_in(folder, utc_now() + datetime.timedelta(hours=25)).overdue == 2


def test_a_disk_that_fails_raises_the_alarm(tmp_path):
    (tmp_path / "incidents").write_text("in the way")
    run(recorder := recorder_in(tmp_path), 10, {5: "left_envelope"})
    assert "was lost" in recorder.alarm


def test_our_bytes_are_rclpys_messages():
    scan = deserialize_message(
        cdr.write_scan(ScanSample(5, -1.0, 0.5, 0.25, 8.0, np.array([1.0, np.inf, 2.5]))), LaserScan
    )
    assert (scan.angle_max, scan.range_max, list(scan.ranges)) == (0.0, 8.0, [1.0, np.inf, 2.5])
    image = deserialize_message(cdr.write_image(ImageSample(5, np.ones((2, 3, 3), np.float32))), Image)
    assert (image.width, image.encoding, image.step, list(image.data)) == (3, "rgb8", 9, [255] * 18)
    pose = deserialize_message(
        cdr.write_pose(PosesSample(5, "map", np.array([[1.0, 2.0, 0.0]]))), PoseStamped
    )
    assert (pose.header.frame_id, pose.pose.position.y, pose.pose.orientation.w) == ("map", 2.0, 1.0)
    assert deserialize_message(cdr.write_string("größe"), String).data == "größe"


def test_the_node_records_an_intervention_and_a_request_beside_an_outside_incumbent(tmp_path, peer):
    Rover(peer)
    taken_over, diagnostics = [False], peer.diagnostics()
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    for name, kind in (("map", OccupancyGrid), ("goal_pose", PoseStamped)):
        peer.node.create_publisher(kind, name, latched).publish(kind())
    peer.repeat(Twist, "base/cmd_vel", lambda: twist(0.25))
    peer.repeat(Bool, "takeover", lambda: Bool(data=taken_over[0]))
    robot = rover_file(
        tmp_path, topics={"command": "base/cmd_vel", "intervention": "takeover"}, recorder={"after": 0.5}
    )
    words = ["--robot", robot, "--policy", rover_policy(tmp_path, "new", 0.3), "--namespace", peer.namespace]
    with stage(tmp_path / "out", "shadow", *words) as process:
        until(lambda: "flight_recorder" in diagnostics)
        assert sim2real("record", "--namespace", peer.namespace).returncode == 0
        until(lambda: list((tmp_path / "out" / "incidents").glob("2*request*")))
        taken_over[0] = True
        (path,) = until(lambda: list((tmp_path / "out" / "incidents").glob("2*intervention*")))
        _, result = interrupt(process, tmp_path / "out")
    assert (len(result["incidents"]), read_incident(path).note.policies["candidate"].name) == (2, "new")
    names = ("odom", "base/cmd_vel", "takeover", "map", "goal_pose")
    assert {f"{peer.namespace}/{name}" for name in names} <= {each.topic.name for each in Bag(path)}
