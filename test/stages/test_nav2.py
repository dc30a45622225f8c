"""amr/v1 beside a peer with Nav2's topics, QoS, frames and stop behaviour. `map` is offset and turned."""

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import Twist

from sim2real_ros.robot.description import load_robot
from sim2real_ros.twin.recording import read_recording
from support.commands import interrupt, node, run_stage, sim2real, until
from support.files import rover_file, write_policy, write_yaml
from support.nav2 import Nav2, robot_file_lines
from support.nav2_runs import POSTS, amr, cancel_at_speed, running, shadow
from support.peers import Peer, Rover


@pytest.mark.real_time
def test_a_canary_stops_at_a_cancel_reaches_the_next_goal_and_records_where_that_was(tmp_path):
    robot, out, goal = amr(tmp_path, patient=True), tmp_path / "out", complex(4.5, 0.0)
    with (
        Nav2("cmd_vel_supervised", posts=POSTS) as nav2,
        Peer(namespace=nav2.namespace) as peer,
        running(out, "canary", robot, nav2, "--bench", "--record") as process,
    ):
        peer.arm()
        nav2.go(complex(9.0, 0.0))
        speed, metres, braking = cancel_at_speed(nav2, peer)
        assert metres < braking + load_robot(robot).settings.clearance.reaction * speed
        assert "cancelled" in peer.ask("status")["canary"]["pause"]["detail"]
        nav2.go(goal, yaw=0.5)
        until(lambda: nav2.reached)
        _, result = interrupt(process, out)
    assert abs(nav2.place - goal) < 0.3
    assert nav2.nearest_post > 0.3
    assert result["metrics"]["rollbacks"] == 0
    assert result["metrics"]["candidate_seconds"] > 1
    (incident,) = (out / "incidents").glob("*/")
    recording = read_recording(incident, load_robot(robot), nav2.namespace)
    assert recording.goal.values[-1] == pytest.approx([4.5, 0.0, 0.5], abs=0.1)
    words = (
        "shadow",
        "--robot",
        robot,
        "--policy",
        "amr/v1",
        "--bag",
        incident,
        "--namespace",
        nav2.namespace,
    )
    assert run_stage(tmp_path / "bag", *words)[1]["shadow"]["pairs"] > 20
    # As if the bag lacked the hidden topics.
    unheard = {"navigation": {"action": "unheard", "controller": "unheard_too"}}
    write_yaml(robot, yaml.safe_load(robot.read_text()) | unheard)
    assert run_stage(tmp_path / "plain", *words)[1]["shadow"]["pairs"] > 20


@pytest.mark.thorough
@pytest.mark.real_time
def test_shadow_needs_no_change_to_nav2(tmp_path):
    robot = amr(tmp_path, stamped=True, patient=True)
    with Nav2(stamped=True, posts=POSTS) as nav2, Peer(namespace=nav2.namespace) as peer:
        status, result = shadow(tmp_path / "out", robot, nav2, peer, complex(4.0, 0.0))
    assert status == 0, result["reasons"]
    assert result["shadow"]["pairs"] > 50


def test_the_collision_monitors_output_as_the_operators_topic_bars_arming_and_the_doctor_mends_it(tmp_path):
    lines = robot_file_lines()
    looped = rover_file(tmp_path, **lines | {"topics": lines["topics"] | {"operator": "cmd_vel"}})
    with (
        Nav2("cmd_vel_supervised") as nav2,
        Peer(namespace=nav2.namespace) as peer,
        node("canary_supervisor", "-r", f"__ns:={nav2.namespace}", robot=str(looped), outside_incumbent=True),
    ):
        until(lambda: "collision_monitor on cmd_vel" in (peer.ask("status")["cannot_arm"] or ""))
        assert "`topics.operator`" in peer.ask("arm")["refusal"]
        printed = sim2real("doctor", "--robot", looped, "--namespace", nav2.namespace, "--duration", "0.5")
    assert printed.stdout.endswith("1 to fix.\n"), printed.stdout
    assert "command loop: " in printed.stdout
    advice = printed.stdout.partition("Nav2 runs")[2].partition("See docs")[0]
    assert yaml.safe_load(
        "\n".join(line for line in advice.splitlines() if line.startswith("  "))
    ) == lines | {
        "command": {"type": "twist"},
        "tf": {"topic": "tf", "base_frame": "base_link"},
        "collision_monitor": {"ros__parameters": {"cmd_vel_in_topic": "cmd_vel_supervised"}},
    }


def test_a_canary_cannot_be_armed_while_nav2_passes_it_by(tmp_path):
    robot = str(rover_file(tmp_path, **robot_file_lines()))
    with (
        Nav2() as nav2,
        Peer(namespace=nav2.namespace) as peer,
        node("canary_supervisor", "-r", f"__ns:={nav2.namespace}", robot=robot, outside_incumbent=True),
    ):
        until(lambda: "`cmd_vel_in_topic` to cmd_vel_supervised" in peer.ask("arm")["refusal"])


def wavering_policy(folder):
    """It never repeats a speed, so it does not matter if the first echoes are lost to discovery."""
    terms = {"observations": [{"term": "last_action"}], "actions": [{"type": "base_velocity"}], "rate": 20}
    return write_policy(folder, "wavering", np.diag([-0.999, 0, 0]), [0.5, 0, 0], **terms)


def test_a_loop_through_any_node_stops_the_robot(tmp_path, peer):
    rover, where = Rover(peer), ("-r", f"__ns:={peer.namespace}")
    peer.node.create_subscription(
        Twist, "base/cmd_vel", peer.node.create_publisher(Twist, "cmd_vel", 10).publish, 10
    )
    common, policy = {"robot": str(rover_file(tmp_path)), "rate": 20}, wavering_policy(tmp_path)
    with (
        node("canary_supervisor", *where, **common),
        node("policy_runner", *where, **common, policy=str(policy), role="incumbent"),
    ):
        until(lambda: peer.node.count_subscribers(f"{peer.namespace}/cmd_vel"))
        peer.arm()
        stop = until(lambda: peer.ask("status")["stop"])
        until(lambda: rover.speeds[-1:] == [0])
    assert stop["trigger"] == "command_loop"
    assert f"through {peer.namespace}/peer" in stop["detail"]
