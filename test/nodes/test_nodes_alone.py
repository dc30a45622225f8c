"""Each node started by hand, as with `ros2 run`."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.srv import DescribeParameters, ListParameters
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from support.commands import node, until
from support.files import rover_file, write_policy
from support.peers import Rover, twist

NODES = {
    "policy_runner": {"policy": "balancer/v1"},
    "canary_supervisor": {},
    "shadow_comparator": {},
    "latency_monitor": {},
    "motion_recorder": {},
    "gz_bridge": {},
    "hil_bridge": {},
    "rehearsal": {},
}


def beside(peer, name, **parameters):
    return node(name, "-r", f"__ns:={peer.namespace}", **parameters)


@pytest.mark.parametrize(
    ("name", "ending"), [(name, (signal.SIGINT, signal.SIGTERM)[n % 2]) for n, name in enumerate(NODES)]
)
def test_it_describes_its_parameters_reports_and_exits_cleanly(peer, tmp_path, name, ending):
    diagnostics, record = peer.diagnostics(), tmp_path / "record.json"
    with beside(peer, name, robot="balancer", record_file=str(record), **NODES[name]) as process:
        assert until(lambda: diagnostics.get(name)).message
        names = peer.call(ListParameters, f"{name}/list_parameters", ListParameters.Request()).result.names
        ours = sorted(set(names) - {"use_sim_time", "start_type_description_service"})
        described = peer.call(
            DescribeParameters, f"{name}/describe_parameters", DescribeParameters.Request(names=ours)
        )
        assert "robot" in ours
        assert all(each.description for each in described.descriptors)
        process.send_signal(ending)
        assert process.wait(60) == 0
    assert json.loads(record.read_text())


SPINS_AT_ITS_END = """
import atexit, itertools, signal
from sim2real_ros.nodes.latency_monitor import LatencyMonitor
from sim2real_ros.ros.process import running

def spin():
    sum(itertools.count())  # In C and holding the interpreter's lock, so no Python handler can run.

class Spinning(LatencyMonitor):
    def step(self, now):
        self.done = True
        {hang}

signal.signal(signal.SIGALRM, signal.SIG_IGN)
running._LONGEST_TEARDOWN = 1
Spinning.main()
"""


@pytest.mark.parametrize("hang", ["self.node.destroy_node = spin", "atexit.register(spin)"])
def test_a_teardown_that_never_ends_is_cut_short_and_leaves_the_record(tmp_path, hang):
    record = tmp_path / "record.json"
    words = ["--ros-args", "--disable-external-lib-logs", "-p", f"record_file:={record}"]
    program = [sys.executable, "-c", SPINS_AT_ITS_END.format(hang=hang), *words]
    assert subprocess.run(program, timeout=60, check=False).returncode == -signal.SIGALRM
    assert json.loads(record.read_text())["topics"] == {}


def test_a_parameter_of_the_wrong_type_is_refused_by_name(peer, capfd):
    with beside(peer, "canary_supervisor", robot="balancer", rate="fast") as process:
        assert process.wait(60) == 2
    assert "`rate` is 'fast'. Give a number." in capfd.readouterr().err


@pytest.mark.parametrize(
    "message", [twist(0.5), TwistStamped(twist=twist(0.5))], ids=["Twist", "TwistStamped"]
)
def test_the_operator_is_heard_in_either_twist_and_best_effort(peer, tmp_path, message):
    contract = {"observations": [{"term": "command"}], "actions": [{"type": "base_velocity"}], "rate": 20}
    policy = write_policy(tmp_path, "echo", np.eye(3), **contract)
    Rover(peer)
    peer.repeat(type(message), "cmd_vel", lambda: message, qos_profile_sensor_data)
    proposals = peer.heard(JointState, "candidate/proposal", qos_profile_sensor_data)
    with beside(peer, "policy_runner", robot=str(rover_file(tmp_path)), policy=str(policy)):
        assert until(lambda: proposals and list(proposals[-1].velocity) == [0.5, 0, 0])


def test_a_sensor_of_another_type_is_named(peer):
    diagnostics = peer.diagnostics()
    peer.repeat(String, "imu", String)
    with beside(peer, "policy_runner", robot="balancer", policy="balancer/v1"):
        assert until(
            lambda: (
                "policy_runner" in diagnostics
                and "std_msgs/msg/String" in diagnostics["policy_runner"].message
            )
        )


def test_the_monitor_times_any_topic_and_raises_an_alarm_when_it_stops(peer, tmp_path):
    diagnostics, record = peer.diagnostics(), tmp_path / "record.json"
    timer = peer.repeat(Twist, "anything", Twist, qos_profile_sensor_data)
    with beside(peer, "latency_monitor", topics=["anything", "absent"], record_file=str(record)):
        until(lambda: "latency_monitor" in diagnostics and diagnostics["latency_monitor"].values)
        timer.cancel()
        until(lambda: diagnostics["latency_monitor"].message == "anything has stopped")
    topics = json.loads(record.read_text())["topics"]
    assert topics["anything"]["count"] > 1
    assert topics["anything"]["unmeasured"]["age"] == "unstamped"
    assert topics["absent"]["unmeasured"]["rate"] == "nobody publishes it"
