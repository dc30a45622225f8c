"""The four stages through `sim2real run`, on Gazebo and DDS."""

import json
import os
import re
import signal
import subprocess

import pytest
from sensor_msgs.msg import Imu

from sim2real_ros.stages.domain import PrivateDomain, on_localhost
from support.commands import gone, nodes_of, result_in, run_stage, sim2real, stage, until
from support.files import balancer_file, wild_balancer_policy, write_yaml
from support.peers import Peer

V3 = ("--robot", "balancer", "--policy", "balancer/v3")
BESIDE_V1 = ("--robot", "balancer", "--plant", "gazebo", "--incumbent", "balancer/v1")
DIRECT = ("--transport", "direct")


def test_a_seed_repeats_over_topics_and_directly_and_another_seed_does_not(tmp_path):
    rough = ("sim", *V3, "--duration", "3", "--set", "actuator_jitter=0.01", "--set", "push_force=5")
    runs = [(), ("--namespace", "bay_2/balancer"), DIRECT, (*DIRECT, "--seed", "1")]
    first, again, direct, other = (
        run_stage(tmp_path / str(n), *rough, *run)[1] for n, run in enumerate(runs)
    )
    assert first["verdict"] == "pass"
    assert len(first["trace_sha256"]) == 64
    assert first["trace_sha256"] == again["trace_sha256"] == direct["trace_sha256"] != other["trace_sha256"]
    assert first["metrics"] == direct["metrics"]
    assert first["metrics"]["latency_p99"] is None
    assert "lockstep" in first["unmeasured"]["latency_p99"]


def test_a_wild_candidate_in_shadow_fails_and_leaves_the_plant_alone(tmp_path):
    short = ("--duration", "3")
    _, alone = run_stage(
        tmp_path / "alone", "sim", "--robot", "balancer", "--policy", "balancer/v1", *short, *DIRECT
    )
    status, shadow = run_stage(
        tmp_path / "shadow", "shadow", *BESIDE_V1, "--policy", wild_balancer_policy(tmp_path), *short
    )
    assert (status, shadow["verdict"]) == (1, "fail")
    assert shadow["trace_sha256"] == alone["trace_sha256"]
    assert shadow["metrics"]["candidate_seconds"] == 0
    assert shadow["shadow"]["worst"][0]["unit"] == "N m"


def test_a_canary_rolls_back_before_the_fall_the_same_way_over_topics_and_directly(tmp_path):
    words = (
        "canary",
        *BESIDE_V1[2:],
        "--robot",
        balancer_file(tmp_path, site={"rehearsal": "never"}, canary={"grades": []}),
        "--policy",
        "balancer/v2",
        "--set",
        "actuator_delay=0.06",
        "--duration",
        "6",
    )
    status, topics = run_stage(tmp_path / "topics", *words)
    _, direct = run_stage(tmp_path / "direct", *words, *DIRECT)
    assert (status, topics["metrics"]["rollbacks"], topics["metrics"]["falls"]) == (1, 1, 0)
    assert [span["source"] for span in topics["authority"]] == ["incumbent", "candidate", "incumbent"]
    assert (topics["trace_sha256"], topics["events"]) == (direct["trace_sha256"], direct["events"])


@pytest.mark.parametrize(("extra", "expected"), [((), 0), (("--duration", "4"), 3)])
def test_a_canary_passes_only_once_it_has_been_through_every_step(tmp_path, extra, expected):
    assert (
        run_stage(tmp_path, "canary", *BESIDE_V1, "--policy", "balancer/v3", *DIRECT, *extra)[0] == expected
    )


def test_the_balancer_follows_a_fixed_command_facing_the_other_way(tmp_path):
    _, result = run_stage(tmp_path, "sim", *V3, *DIRECT, "--command", "0.3,0,0", "--set", "start_yaw=3.14159")
    assert result["metrics"]["mean_speed"] == pytest.approx(0.3, abs=0.08)
    assert result["series"]["motion"]["x"][-1] < -2


@pytest.mark.real_time
def test_hil_injects_the_link_and_measures_the_loop_and_the_computer(tmp_path):
    _, result = run_stage(tmp_path, "hil", *V3, "--duration", "3", "--set", "link_delay=0.02")
    metrics = result["metrics"]
    assert metrics["round_trip_p50"] > 0.038
    assert 0 < metrics["latency_p50"] <= metrics["latency_p99"] <= metrics["latency_max"]
    assert 0 < metrics["memory_peak"] < 1
    assert result["topics"]["imu"]["age"]["p50"] > 0.018
    assert result["trace_sha256"] is None


@pytest.mark.real_time
def test_hil_in_two_halves_is_judged_on_the_robots_side(tmp_path):
    domain = PrivateDomain()
    words = ("hil", *V3, "--duration", "2", "--domain", domain.number)
    with stage(tmp_path / "bench", *words, "--side", "bench", "--set", "payload=0.1") as bench:
        _, result = run_stage(tmp_path / "robot", *words, "--side", "robot")
        assert bench.wait(60) == 0
    domain.release()
    assert result["metrics"]["driven_seconds"] > 0
    about = result["provenance"]
    assert about["simulator"].startswith("Gazebo")
    assert (about["one_computer"], about["changed_in_the_robot"]) == (True, ["payload"])


def test_a_simulation_refuses_a_domain_in_which_a_robot_publishes(tmp_path, peer, private_domain):
    peer.repeat(Imu, "imu", Imu)
    done = sim2real(
        "run", "hil", *V3, "--domain", private_domain, "--namespace", peer.namespace, "--out", tmp_path
    )
    assert done.returncode == 2
    assert "already publishes imu" in done.stderr


def joined(process):
    return Peer(int(re.search(r"ROS_DOMAIN_ID=(\d+)", process.stderr.readline())[1]), "/")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_simulation_is_inconclusive_and_leaves_no_process(tmp_path, ending, private_domain):
    with stage(tmp_path, "sim", *V3, "--duration", "9999", stderr=subprocess.PIPE, text=True) as process:
        with joined(process) as peer:
            assert peer.node.context.get_domain_id() != private_domain
            until(lambda: peer.ask("status")["seconds"]["incumbent"] > 0.5)
        nodes = nodes_of(process)
        os.killpg(process.pid, ending)
        assert process.wait(60) == 128 + ending
        assert "Traceback" not in process.stderr.read()
    assert len(nodes) == 4
    assert all(map(gone, nodes.values()))
    assert (result_in(tmp_path)["verdict"], result_in(tmp_path)["trace_sha256"]) == ("inconclusive", None)


def test_a_trace_is_the_same_on_both_channels(tmp_path):
    words, traces = ("canary", *BESIDE_V1, "--policy", "balancer/v3", "--duration", "8"), set()
    for is_local in (True, False):
        out = tmp_path / str(is_local)
        parameters = write_yaml(
            tmp_path / "p.yaml", {"/**": {"ros__parameters": {"local_channel": is_local}}}
        )
        _, result = run_stage(out, *words, "--params-file", parameters)
        passed = json.loads((out / "nodes" / "canary_supervisor.json").read_text())["passed_locally"]
        assert (passed > 100, passed > 0, result["provenance"]["altered_by"]) == (is_local, is_local, [])
        traces.add(result["trace_sha256"])
    assert traces == {run_stage(tmp_path, *words, "--transport", "direct")[1]["trace_sha256"]} != {None}


def test_a_hung_candidate_is_dropped_and_voids_the_trace(tmp_path):
    parameters = write_yaml(tmp_path / "parameters.yaml", {"/**": {"ros__parameters": {"hang_timeout": 3.0}}})
    words = ("canary", *BESIDE_V1, "--policy", "balancer/v3", "--params-file", parameters, "--duration", "30")
    with stage(tmp_path, *words, stderr=subprocess.PIPE, text=True) as process:
        with joined(process) as peer:
            until(lambda: peer.ask("status")["seconds"]["incumbent"] > 0.1)
            candidate = nodes_of(process)["candidate_runner"]
            candidate.suspend()
            until(lambda: peer.ask("status")["rollback"])
            candidate.resume()
        assert process.wait(120) == 1
    result = result_in(tmp_path)
    assert "candidate_missed_deadlines" in result["reasons"][0]
    assert (result["trace_sha256"], result["metrics"]["falls"]) == (None, 0)


@pytest.mark.parametrize(("release", "only"), [("humble", "1"), ("jazzy", None)])
def test_each_ros_release_is_kept_on_localhost_by_the_variable_that_it_reads(release, only):
    found = on_localhost({"ROS_DISTRO": release, "ROS_LOCALHOST_ONLY": "0"}, 215)
    assert (found.get("ROS_LOCALHOST_ONLY"), found["ROS_AUTOMATIC_DISCOVERY_RANGE"]) == (only, "LOCALHOST")
