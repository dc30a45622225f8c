"""The mobile base in the four stages, and beside a controller that is not ours."""

import math

import pytest
from geometry_msgs.msg import Twist
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan

from support.commands import interrupt, node, run_stage, stage, until
from support.files import write_yaml
from support.peers import twist

AMR = ("--robot", "amr", "--policy", "amr/v1")


def test_the_lidar_repeats_bit_for_bit_over_topics(tmp_path):
    words = ("sim", *AMR, "--scenario", "amr/shift_change", "--set", "packet_loss=0.1")
    status, result = run_stage(tmp_path / "topics", *words)
    assert (status, result["metrics"]["goals_reached"], result["metrics"]["collisions"]) == (0, 1, 0)
    assert (
        run_stage(tmp_path / "direct", *words, "--transport", "direct")[1]["trace_sha256"]
        == result["trace_sha256"]
    )


@pytest.mark.parametrize("name", ["shadow", "canary"])
def test_it_passes_beside_our_own_incumbent(tmp_path, name):
    words = ("--plant", "mujoco", "--transport", "direct", "--incumbent", "amr/v2")
    status, result = run_stage(tmp_path, name, *AMR, *words)
    assert status == 0, result["reasons"]


@pytest.mark.real_time
def test_it_runs_in_hil(tmp_path):
    _, result = run_stage(tmp_path, "hil", *AMR, "--duration", "3")
    assert result["metrics"]["distance"] > 1.5
    assert result["topics"]["scan"]["count"] > 20


def test_a_canary_on_a_running_gazebo_shares_authority_with_an_outside_twist_controller(tmp_path, peer):
    scans = peer.heard(LaserScan, "scan", qos_profile_sensor_data)
    commands = peer.heard(Twist, "cmd_vel")

    def keep_distance():
        return twist(0.125 * math.isfinite(min(scans[-1].ranges))) if scans else None

    peer.repeat(Twist, "incumbent/cmd_vel", keep_distance)
    long = {"format": 1, "name": "long", "duration": 600, "goals": [{"position": [10, 0]}]}
    simulator = {
        "robot": "amr",
        "rate": 10.0,
        "arms": False,
        "scenario": str(write_yaml(tmp_path / "s.yaml", long)),
    }
    words = ("--use-sim-time", "--bench", "--namespace", peer.namespace)
    with (
        node("gz_bridge", "-r", f"__ns:={peer.namespace}", **simulator),
        stage(tmp_path / "out", "canary", *AMR, *words) as process,
    ):
        peer.arm()
        until(lambda: peer.ask("status")["seconds"].get("candidate", 0) > 0.4)
        clocks = peer.node.count_publishers("/clock")
        _, result = interrupt(process, tmp_path / "out")
    speeds = {each.linear.x for each in commands}
    assert (clocks, 0.125 in speeds, max(speeds) > 0.5) == (1, True, True)
    assert (result["metrics"]["rollbacks"], result["metrics"]["distance"] > 0) == (0, True)
