"""A canary whose local channel is misused. The faults of test_faults.py run on it too."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, String

from sim2real_ros.ros import qos
from sim2real_ros.ros.channel import sockets
from sim2real_ros.ros.channel.protocol import CHANNEL_TOPIC, LATCHED, STAMP, WELCOME
from sim2real_ros.ros.channel.status import local_status
from support.commands import interrupt, node, until
from support.files import ROVER
from support.floor import NEW, OLD, Floor


@pytest.fixture
def floor(tmp_path, peer):
    return Floor(tmp_path, peer)


def address_of(floor, role):
    announced = floor.peer.heard(String, CHANNEL_TOPIC, LATCHED)
    until(lambda: announced)
    return json.loads(announced[-1].data)["sockets"][f"{floor.peer.namespace}/{role}/proposal"]


def intruder(floor):
    """It takes the place of a candidate's runner that stays on DDS."""
    link = sockets.connect(address_of(floor, "candidate"))
    assert until(lambda: sockets.receive(link, STAMP.size, 10**6))[0] == WELCOME
    return link


def keeps_driving(floor):
    before = len(floor.rover.commands)
    until(lambda: floor.rover.speeds[before:].count(NEW) > 10)
    status = floor.peer.ask("status")
    assert (status["rollback"], status["stop"]) == (None, None)


def test_everyone_else_still_gets_the_proposals_and_the_monitor_times_them_as_they_came(floor):
    proposals = floor.peer.heard(JointState, "candidate/proposal", qos.BEST_EFFORT)
    with floor.running():
        until(lambda: sum(each.header.frame_id.startswith("held ") for each in proposals) > 60)
        _, result = interrupt(floor.process, floor.folder / "out")
    assert [NEW, 0, 0] in [list(e.velocity) for e in proposals if e.header.frame_id.startswith("held ")]
    assert result["metrics"]["queue_delay_p50"] > 0


def test_a_peer_that_sends_rubbish_floods_or_stays_silent_does_not_hold_up_the_supervisor(floor):
    floor.channel, floor.parameters["/**"] = None, {"use_sim_time": True}
    floor.parameters["/**/candidate_runner"] = {"local_channel": False}
    with floor.running():
        until(lambda: (floor.channel_of("incumbent"), floor.channel_of("candidate")) == ("local", "dds"))
        for message in (b"rubbish", bytes(100_000), STAMP.pack(1) + bytes(24)):
            with intruder(floor) as link:
                limit = time.monotonic() + 60
                while sockets.send(link, message):
                    assert time.monotonic() < limit
                keeps_driving(floor)
        with intruder(floor):
            keeps_driving(floor)


def test_a_peer_that_answers_for_the_candidate_is_a_second_runner(floor):
    floor.channel, floor.parameters["/**"] = None, {"use_sim_time": True}
    floor.parameters["/**/candidate_runner"] = {"local_channel": False}
    proposals = floor.peer.heard(JointState, "candidate/proposal", qos.BEST_EFFORT)
    with floor.running(), intruder(floor) as link:

        def answered_twice():
            stamp = proposals[-1].header.stamp
            sockets.send(
                link, STAMP.pack(stamp.sec * 10**9 + stamp.nanosec) + np.array([NEW, 0, 0]).tobytes()
            )
            return floor.rover.speeds[-1] == OLD

        until(answered_twice)
        assert "there are two" in until(lambda: floor.peer.ask("status")["rollback"])["detail"]


def test_a_second_runner_gets_no_socket_and_is_seen(floor):
    with floor.running():
        files = {"robot": str(floor.folder / "rover.yaml"), "policy": str(floor.folder / "new.yaml")}
        with sockets.connect(address_of(floor, "candidate")) as link:
            with node("policy_runner", "-r", f"__ns:={floor.peer.namespace}", use_sim_time=True, **files):
                floor.ends("rollback", "candidate_missed_deadlines")
            assert sockets.receive(link, STAMP.size, 1) is None


def test_runners_find_a_supervisor_that_was_restarted(floor):
    with floor.running():
        floor.node("canary_supervisor").kill()
        until(lambda: floor.channel_of("incumbent") == "dds")
        floor.candidate_stays_out()
        until(lambda: floor.channel_of("incumbent") == "local")


@pytest.mark.parametrize("channel", ["local", "dds"])
def test_an_emergency_stop_is_heard_while_the_supervisor_waits_for_a_frozen_runner(tmp_path, peer, channel):
    floor, pressed = Floor(tmp_path, peer, channel), [False]
    peer.repeat(Bool, "e_stop", lambda: Bool(data=pressed[0]))
    timing = ROVER["timing"] | {"deadline": 600, "missed_deadlines": 10**5}
    with floor.running(topics=ROVER["topics"] | {"emergency_stop": "e_stop"}, timing=timing):
        (runner := floor.node("candidate_runner")).suspend()
        pressed[0] = True
        floor.ends("stop", "emergency_stop")
        runner.resume()


def test_status_needs_no_discovery_on_the_supervisors_computer(floor, monkeypatch):
    namespace = floor.peer.namespace
    program = "import sys; from sim2real_ros.cli.main import main; main(); print('rclpy' in sys.modules)"
    with floor.running():
        until(lambda: local_status(namespace))
        asked = [sys.executable, "-c", program, "status", "--namespace", namespace[1:]]
        said = until(lambda: (text := subprocess.check_output(asked, text=True)).endswith("False\n") and text)
        assert "authority:  candidate" in said
        assert local_status(f"{namespace}/other") is None
        for name in ("ROS_DISCOVERY_SERVER", "ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_SECURITY_ENABLE"):
            with monkeypatch.context() as elsewhere:
                elsewhere.setenv(name, "another")
                assert local_status(namespace) is None
        (supervisor := floor.node("canary_supervisor")).suspend()
        until(lambda: supervisor.status() == "stopped")
        assert local_status(namespace) is None
        supervisor.resume()
