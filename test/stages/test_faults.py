"""The fault table of docs/supervisor.md, each row on real processes and on both channels."""

import contextlib
import json
import os
import resource
import shutil
import time

import pytest
from geometry_msgs.msg import Twist
from std_msgs.msg import Bool

from support.commands import interrupt, node, nodes_of, result_in, sim2real, stage, until
from support.files import ROVER, rover_file, rover_policy, write_yaml
from support.floor import NEW, OLD, Floor
from support.peers import Rover, twist


@pytest.fixture(params=["local", "dds"])
def floor(tmp_path, peer, request):
    return Floor(tmp_path, peer, request.param)


@pytest.mark.parametrize("fault", ["killed", "frozen", "slow", "nan"])
@pytest.mark.parametrize(("role", "kind"), [("candidate", "rollback"), ("incumbent", "stop")])
def test_a_faulty_runner(floor, role, kind, fault):
    with floor.running():
        runner = floor.node(f"{role}_runner")
        if fault == "nan":
            floor.order = twist(1.0) if role == "candidate" else Twist(angular=type(Twist().angular)(z=1.0))
        elif fault == "killed":
            runner.kill()
        else:
            runner.suspend()
        if fault == "slow":
            time.sleep(1.5)
            runner.resume()
        floor.ends(kind, f"{role}_non_finite" if fault == "nan" else f"{role}_missed_deadlines")
        if fault == "frozen":
            runner.resume()
        if fault == "killed":
            until(lambda: floor.node(f"{role}_runner").pid != runner.pid)
        if role == "candidate":
            floor.candidate_stays_out()


def test_a_killed_candidate_that_cannot_be_loaded_again_does_not_end_the_stage(floor):
    with floor.running():
        (floor.folder / "new.onnx").write_bytes(b"damaged")
        floor.node("candidate_runner").kill()
        floor.ends("rollback", "candidate_missed_deadlines")
        until((floor.folder / "out" / "nodes" / "candidate_runner.json").exists)
        until(lambda: "candidate_runner" not in nodes_of(floor.process))
        floor.candidate_stays_out()
        assert (0 in floor.rover.speeds, interrupt(floor.process, floor.folder / "out")[0]) == (False, 1)


def test_a_killed_supervisor_comes_back_stopped_and_keeps_the_candidate_out(floor):
    with floor.running():
        assert until(lambda: floor.heartbeats[-1:] and floor.heartbeats[-1].frame_id == "driving")
        floor.node("canary_supervisor").kill()
        until(lambda: floor.heartbeats[-1].frame_id == "stopped")
        commands = len(floor.rover.commands)
        status = floor.peer.ask("status")
        assert (status["state"], status["rollback"]["trigger"], len(floor.rover.commands)) == (
            "stopped",
            "latched",
            commands,
        )
        floor.candidate_stays_out()
        assert interrupt(floor.process, floor.folder / "out")[0] == 1


def test_a_rollback_outlives_the_stage_its_folder_and_an_edit_of_the_file(floor):
    with floor.running():
        floor.peer.ask("rollback")
    shutil.rmtree(floor.folder / "out")
    with floor.running(armed=False, comment="# rolled back on Monday\n"):
        assert "operator_rollback" in until(lambda: floor.peer.ask("status")["rollback"])["detail"]
        floor.candidate_stays_out()


@pytest.mark.parametrize("fault", ["killed", "ended", "frozen"])
def test_a_dead_monitor(floor, fault):
    with floor.running():
        monitor = floor.node("latency_monitor")
        {"killed": monitor.kill, "ended": monitor.terminate, "frozen": monitor.suspend}[fault]()
        floor.ends("rollback", "monitor_alarm")
        if fault == "frozen":
            monitor.resume()
        floor.candidate_stays_out()


def test_a_monitor_that_never_starts_keeps_the_candidate_out(floor):
    diagnostics = floor.diagnostics
    with floor.running(armed=False):
        (monitor := floor.node("latency_monitor")).suspend()
        floor.candidate_stays_out()
        until(lambda: "canary_supervisor" in diagnostics)
        until(lambda: "latency_monitor has not been heard" in diagnostics["canary_supervisor"].message)
        monitor.resume()
        until(lambda: NEW in floor.rover.speeds)


@pytest.mark.parametrize("fault", ["stopped", "frozen", "clock stopped"])
def test_sensors_that_stop_stop_the_robot(floor, fault):
    with floor.running():
        floor.rover.publishing = fault != "stopped"
        floor.stamp = floor.rover.stamp() if fault == "frozen" else None
        floor.step *= fault != "clock stopped"
        floor.ends("stop", "sensors_stale")


def test_a_clock_set_back_changes_nobodys_authority(floor):
    with floor.running():
        floor.peer.ask("rollback")
        floor.ends("rollback", "operator_rollback")
        floor.time -= 500 * 10**9
        floor.candidate_stays_out()


def test_a_full_disk_and_a_blocked_log_do_not_hold_up_a_rollback(floor):
    unread, log = os.pipe()
    with floor.running({"stderr": log}):
        os.set_blocking(filler := os.open(f"/proc/self/fd/{log}", os.O_WRONLY), False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(filler, b"x")
        floor.node("canary_supervisor").rlimit(resource.RLIMIT_FSIZE, (0, 0))
        floor.order = twist(1.0)
        floor.ends("rollback", "candidate_non_finite")
        floor.candidate_stays_out()
        os.read(unread, 2**20)
    (latch,) = (floor.folder / "out").glob("latch-*.json")
    assert "did not end cleanly" in json.loads(latch.read_text())["cause"]
    for descriptor in (unread, log, filler):
        os.close(descriptor)


def test_a_lost_emergency_stop_heartbeat_counts_as_pressed(floor):
    heartbeat = floor.peer.repeat(Bool, "e_stop", Bool)
    with floor.running(topics=ROVER["topics"] | {"emergency_stop": "e_stop"}, site={"heartbeat_timeout": 1}):
        heartbeat.cancel()
        floor.ends("stop", "emergency_stop")
        assert "heartbeat is lost" in floor.peer.ask("arm")["refusal"]
        heartbeat.reset()
        floor.candidate_stays_out()


def test_a_rival_publisher_stops_the_robot_and_bars_arming(floor):
    with floor.running():
        floor.peer.node.create_publisher(Twist, "base/cmd_vel", 10)
        floor.ends("stop", "rival_publisher")
        assert "peer also publishes" in floor.peer.ask("arm")["refusal"]


def test_a_second_supervisor_bars_arming(floor):
    with (
        floor.running(armed=False),
        node(
            "canary_supervisor", "-r", f"__ns:={floor.peer.namespace}", robot=str(floor.folder / "rover.yaml")
        ),
    ):
        until(
            lambda: (
                len(floor.peer.node.get_publishers_info_by_topic(f"{floor.peer.namespace}/base/cmd_vel")) == 2
            )
        )
        until(lambda: "second supervisor" in (floor.peer.ask("status")["cannot_arm"] or ""))
    assert floor.rover.commands == []


def test_arming_needs_a_declared_driver_time_out(floor):
    with floor.running(armed=False, command={"type": "twist"}):
        assert "command.timeout" in floor.peer.ask("arm")["refusal"]


def test_a_shadow_run_resumes_after_a_power_cut_leaves_idling_out_and_merges(tmp_path, peer):
    Rover(peer)
    wish = [0.0]
    peer.repeat(Twist, "base/cmd_vel", lambda: twist(wish[0]))
    robot = rover_file(tmp_path, shadow={"min_moving_seconds": 3.5, "min_distance": 0.1})
    often = write_yaml(tmp_path / "p.yaml", {"/**": {"ros__parameters": {"checkpoint_interval": 0.2}}})
    words = (
        "shadow",
        "--robot",
        robot,
        "--policy",
        rover_policy(tmp_path, "new", NEW),
        "--namespace",
        peer.namespace,
        "--params-file",
        often,
    )

    def saved(out, name):
        return sum(json.loads(path.read_text())[name] for path in out.glob("checkpoint-*.json"))

    with stage(tmp_path / "a", *words) as process:
        until(lambda: saved(tmp_path / "a", "left_out_seconds") > 0.5)
        assert saved(tmp_path / "a", "compared_seconds") == 0
        wish[0] = OLD
        until(lambda: saved(tmp_path / "a", "compared_seconds") > 1)
        assert nodes_of(process)["candidate_runner"].nice() == 10
        for each in [process, *nodes_of(process).values()]:
            each.kill()
    for out in (tmp_path / "a", tmp_path / "b"):
        with stage(out, *words) as process:
            until(lambda out=out: saved(out, "compared_seconds") > 2)
            assert interrupt(process, out)[0] == 3
    assert result_in(tmp_path / "a")["metrics"]["left_out_seconds"] > 0.5
    merged = sim2real("merge", tmp_path / "a", tmp_path / "b", "--robot", robot, "--out", tmp_path / "both")
    assert merged.returncode == 0, merged.stdout + merged.stderr
    assert (
        sim2real(
            "merge", tmp_path / "a", tmp_path / "both", "--robot", robot, "--out", tmp_path / "twice"
        ).returncode
        == 2
    )
