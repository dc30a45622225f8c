"""A driver and an incumbent that are not ours, over real DDS."""

import io
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from PIL import Image
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, JointState

from sim2real_ros.incidents.bags import Bag
from sim2real_ros.wire.sensors import COMPRESSED_IMAGE
from support.commands import gone, interrupt, nodes_of, result_in, sim2real, stage, until
from support.files import ROVER, arm, arm_policy, rover_file, rover_policy, write_policy, write_yaml
from support.peers import Rover, twist

OLD, NEW = 0.25, 0.375


def rover_stage(tmp_path, peer, name, *words, speed=NEW, **robot):
    files = ["--robot", rover_file(tmp_path, **robot), "--policy", rover_policy(tmp_path, "new", speed)]
    return stage(tmp_path / "out", name, "--plant", "external", "--namespace", peer.namespace, *files, *words)


def our_canary(tmp_path, peer, *words, **options):
    incumbent = rover_policy(tmp_path, "old", OLD)
    return rover_stage(tmp_path, peer, "canary", "--incumbent", incumbent, "--bench", *words, **options)


def test_nothing_moves_before_arm_and_the_verbs_confirm_what_they_did(tmp_path, peer):
    rover, where = Rover(peer), ["--namespace", peer.namespace]
    with our_canary(tmp_path, peer) as process:
        until(lambda: peer.ask("status")["cannot_arm"] is None)
        status = sim2real("status", *where)
        assert "state:      stopped" in status.stdout
        assert (rover.commands, rover.x) == ([], 0.0)

        armed = sim2real("arm", *where)
        assert (armed.returncode, armed.stdout.splitlines()[0]) == (0, "Armed.")
        until(lambda: peer.ask("status")["canary"]["completed"])
        assert set(rover.speeds) == {OLD, NEW}

        assert sim2real("rollback", *where).stdout.startswith("Rolled back.")
        until(lambda: rover.speeds[-1] == OLD)
        assert sim2real("stop", *where).stdout.startswith("Stopped.")
        until(lambda: rover.speeds[-1] == 0)

        before = len(rover.commands)
        peer.arm()
        until(lambda: rover.speeds[before:].count(OLD) > 30)
        assert NEW not in rover.speeds[before:]
        status, result = interrupt(process, tmp_path / "out")
    until(lambda: rover.speeds[-1] == 0)
    assert (status, result["metrics"]["rollbacks"], result["provenance"]["bench"]) == (1, 1, True)
    assert result["metrics"]["falls"] is None
    assert "IMU" in result["unmeasured"]["falls"]


def test_a_run_that_nobody_arms_is_inconclusive(tmp_path, peer):
    rover = Rover(peer)
    with our_canary(tmp_path, peer, "--duration", "2") as process:
        assert process.wait(90) == 3
    assert any("never armed" in reason for reason in result_in(tmp_path / "out")["reasons"])
    assert rover.commands == []


def test_status_names_the_trigger_its_value_and_its_limit(tmp_path, peer):
    rover = Rover(peer)
    with our_canary(tmp_path, peer, speed=1.5):
        peer.arm()
        until(lambda: peer.ask("status")["rollback"])
        status = sim2real("status", "--namespace", peer.namespace)
    assert "candidate_out_of_limit (vx 1.5, limit 1)" in status.stdout
    assert 1.5 not in rover.speeds


@pytest.mark.parametrize(("speed", "verdict"), [(NEW, "pass"), (-0.5, "fail")])
def test_shadow_beside_an_outside_incumbent_publishes_no_command(tmp_path, peer, speed, verdict):
    rover, diagnostics = Rover(peer), peer.diagnostics()
    peer.repeat(Twist, "base/cmd_vel", lambda: twist(OLD))

    def pairs():
        status = diagnostics.get("shadow_comparator")
        return int(status.values[0].value) if status and "motion_recorder" in diagnostics else 0

    with rover_stage(tmp_path, peer, "shadow", speed=speed) as process:
        first = until(pairs)
        until(lambda: pairs() > first + 40)
        publishers = peer.node.get_publishers_info_by_topic(f"{peer.namespace}/base/cmd_vel")
        _, result = interrupt(process, tmp_path / "out")
    assert [each.node_name for each in publishers] == ["peer"]
    assert set(rover.speeds) == {OLD}
    assert result["verdict"] == verdict, result["reasons"]
    assert result["shadow"]["joints"][0]["rms"] == pytest.approx(abs(speed - OLD))


@pytest.mark.thorough
def test_shadow_reads_monitors_and_records_a_compressed_depth_camera(tmp_path, peer):
    rover, diagnostics = Rover(peer), peer.diagnostics()
    Image.fromarray(np.array([[0, 1000]], np.uint16)).save(png := io.BytesIO(), "PNG")
    frame = {"format": "16UC1; compressedDepth png", "data": bytes(12) + png.getvalue()}
    peer.repeat(CompressedImage, "camera/image_raw", lambda: CompressedImage(**frame))
    peer.repeat(Twist, "base/cmd_vel", lambda: twist(OLD))
    terms = [{"term": "camera", "size": [1, 2, 1], "max_range": 3}]
    keys = {"observations": terms, "actions": [{"type": "base_velocity", "axes": ["vx"]}], "rate": 20}
    policy = write_policy(tmp_path, "depth", [[OLD / 4], [OLD / 4]], **keys)
    files = (
        "--robot",
        rover_file(tmp_path),
        "--policy",
        policy,
        "--incidents",
        tmp_path / "bags",
        "--record",
    )
    where = ("--plant", "external", "--namespace", peer.namespace)
    with stage(tmp_path / "out", "shadow", *files, *where) as process:
        until(lambda: "flight_recorder" in diagnostics and "shadow_comparator" in diagnostics)
        until(lambda: int(diagnostics["shadow_comparator"].values[0].value) > 40)
        _, result = interrupt(process, tmp_path / "out")
    assert (set(rover.speeds), result["shadow"]["joints"][0]["rms"]) == ({OLD}, pytest.approx(0, abs=1e-6))
    assert result["topics"]["camera/image_raw"]["count"] > 0
    assert COMPRESSED_IMAGE in {each.topic.type for each in Bag(Path(result["incidents"][0]))}


def test_a_canary_shares_authority_with_an_outside_incumbent_that_may_be_idle(tmp_path, peer):
    rover, wish = Rover(peer), []
    peer.repeat(Twist, "incumbent/cmd_vel", lambda: twist(wish[0]) if wish else None)
    diagnostics = peer.diagnostics()
    with rover_stage(tmp_path, peer, "canary", "--bench") as process:
        until(lambda: len(diagnostics) == 5)
        peer.arm()
        time.sleep(1)
        idle = peer.ask("status")
        assert (idle["state"], idle["incumbent_idle"], rover.commands) == ("driving", True, [])
        wish.append(OLD)
        until(lambda: peer.ask("status")["canary"]["completed"])
        status, result = interrupt(process, tmp_path / "out")
    assert rover.speeds[0] == OLD
    assert NEW in rover.speeds
    assert (status, result["verdict"]) == (0, "pass"), result["reasons"]


def test_a_dead_candidate_is_rolled_back_and_with_every_runner_dead_a_stamped_stop_goes_out(tmp_path, peer):
    rover = Rover(peer, TwistStamped)
    with our_canary(tmp_path, peer, command=ROVER["command"] | {"type": "twist_stamped"}) as process:
        peer.arm()
        until(lambda: NEW in rover.speeds)
        nodes_of(process)["candidate_runner"].kill()
        assert until(lambda: peer.ask("status")["rollback"])["trigger"] == "candidate_missed_deadlines"
        until(lambda: rover.speeds[-1] == OLD)
        nodes_of(process)["incumbent_runner"].kill()
        until(lambda: rover.speeds[-1] == 0)
        assert peer.ask("status")["stop"]["trigger"] == "incumbent_missed_deadlines"
        assert interrupt(process, tmp_path / "out")[0] == 1
    assert all(command.header.stamp.sec > 0 for command in rover.commands)


def test_watchdogs_fire_although_the_sim_clock_has_stopped(tmp_path, peer):
    rover, clock = Rover(peer), Clock()

    def advance():
        if rover.publishing:
            clock.clock.sec, clock.clock.nanosec = divmod(
                clock.clock.sec * 10**9 + clock.clock.nanosec + 5 * 10**7, 10**9
            )
        return clock

    rover.stamp = lambda: clock.clock
    peer.repeat(Clock, "/clock", advance)
    parameters = write_yaml(
        tmp_path / "parameters.yaml", {"/**": {"ros__parameters": {"use_sim_time": True}}}
    )
    with our_canary(tmp_path, peer, "--params-file", parameters):
        peer.arm()
        until(lambda: OLD in rover.speeds)
        rover.publishing = False
        until(lambda: rover.speeds[-1] == 0)
        assert peer.ask("status")["stop"]["trigger"] == "sensors_stale"


def test_a_driver_that_reads_the_other_twist_is_named(tmp_path, peer):
    Rover(peer, TwistStamped)
    with our_canary(tmp_path, peer):
        until(lambda: "TwistStamped" in (peer.ask("status")["cannot_arm"] or ""))
        refused = sim2real("arm", "--namespace", peer.namespace)
    assert refused.returncode == 1
    assert "`command.type` in rover.yaml" in refused.stdout


def test_killing_the_stage_outright_stops_the_robot_and_leaves_no_node(tmp_path, peer):
    rover = Rover(peer)
    with our_canary(tmp_path, peer) as process:
        peer.arm()
        until(lambda: OLD in rover.speeds)
        nodes = nodes_of(process)
        process.send_signal(signal.SIGKILL)
        until(lambda: all(map(gone, nodes.values())))
    until(lambda: rover.speeds[-1] == 0)
    assert (len(nodes), len(set(nodes.values()))) == (6, 4)


def test_an_unanswered_stop_is_not_confirmed(peer):
    done = sim2real("stop", "--namespace", peer.namespace, "--timeout", "0.5")
    assert done.returncode == 2
    assert "NOT confirmed" in done.stderr


def test_closing_the_terminal_stops_the_robot_and_leaves_a_verdict(tmp_path, peer):
    rover, (ours, theirs) = Rover(peer), os.openpty()
    files = ["--robot", rover_file(tmp_path), "--policy", rover_policy(tmp_path, "new", NEW)]
    words = ["production", "--bench", "--namespace", peer.namespace, *files]
    with stage(tmp_path / "out", *words, stdout=theirs, stderr=theirs) as process:
        # Arming does not wait for the observers, and a pass needs a second that they have seen.
        diagnostics = peer.diagnostics()
        until(lambda: "motion_recorder" in diagnostics)
        peer.arm()
        until(lambda: rover.speeds.count(NEW) > 60)
        nodes = nodes_of(process)
        os.close(ours), os.close(theirs)
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 0
    assert (rover.speeds[-1], result_in(tmp_path / "out")["verdict"]) == (0, "pass")
    assert all(map(gone, nodes.values()))


def test_above_200_hz_the_stop_sequence_runs_to_its_end_at_shutdown(tmp_path, peer):
    lies_down = {"kd": 2, "sequence": [{"pose": {"elbow": -1}, "seconds": 3}]}
    timing = {"deadline": 1, "incumbent_missed_deadlines": 1000, "sensor_timeout": 2}
    robot = arm(tmp_path, safe_command=lies_down, timing=timing, fall={}, envelope={})
    files = ["--robot", robot.path, "--policy", arm_policy(tmp_path, robot, rate=1000).path]
    peer.repeat(
        JointState, "joint_states", lambda: JointState(name=["shoulder", "elbow"], position=[0.0, 0.0])
    )
    commands = peer.heard(JointState, "robot_command", 1)
    with stage(tmp_path / "out", "production", "--bench", "--namespace", peer.namespace, *files) as process:
        peer.arm()
        until(lambda: peer.ask("status")["state"] == "driving")
        interrupt(process, tmp_path / "out")
    assert (list(commands[-1].position), list(commands[-1].velocity)) == ([0, -1, 0, 0], [0, 0, 2, 2])
