import datetime
import json

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Bool, String

from sim2real_ros.files.times import utc_now
from sim2real_ros.incidents.archive import REPLAY, PolicyHashes, coverage_in, incidents_in, read_incident
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.recorder import Recorder
from sim2real_ros.release.fleet.coverage import read_coverage
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import ImageSample, PosesSample, ScanSample
from sim2real_ros.robot.time import SECOND
from sim2real_ros.wire import cdr
from sim2real_ros.wire.sensors import STRING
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
    assert sum(each.topic.name == "/bay/noise" for each in Bag(incidents_in(tmp_path)[0][0].path)) == 2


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
    assert {f"{peer.namespace}/{name}" for name in ("odom", "base/cmd_vel", "takeover")} <= {
        each.topic.name for each in Bag(path)
    }
