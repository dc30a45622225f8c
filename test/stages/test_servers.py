"""Served policies on real processes: the nodes, and a server that fails."""

import signal
import subprocess

import pytest
import yaml
from std_msgs.msg import String

from sim2real_ros import pipeline
from sim2real_ros.files.locations import locate
from support.arm_driver import LATCHED
from support.commands import SIM2REAL, run_stage, stage, started, until
from support.files import rover_file, rover_policy, write_yaml
from support.peers import Rover
from support.servers import Server, server_process

OLD, NEW = 0.25, 0.375
ALL_THE_TIME = {"warmup": 0, "compare": [], "steps": [{"share": 1, "seconds": 1e5}]}
FAST = {"plant": "mujoco", "transport": "direct", "duration": 4}


def served_rover(folder, server, **keys):
    contract = yaml.safe_load(rover_policy(folder, "served", NEW).read_text()) | keys
    return write_yaml(
        folder / "served.yaml", contract | {"model": None, "server": server, "chunk": {"length": 20}}
    )


def harm(server, fault):
    if fault in ("killed", "stopped"):
        server.send_signal(signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
    else:
        print(fault, file=server.stdin)


@pytest.mark.parametrize(
    ("protocol", "fault", "triggers"),
    [
        ("openpi", "killed", {"server_lost"}),
        ("openpi", "stopped", {"server_slow"}),
        ("openpi", "nan", {"wrong_server"}),
        ("gr00t", "shape", {"wrong_server"}),
        # It may take the server longer than its time-out to send that.
        ("openpi", "gigabyte", {"wrong_server", "server_slow"}),
        ("gr00t", "gigabyte", {"server_lost", "server_restarted", "server_slow"}),
    ],
)
def test_a_candidate_whose_server_fails_is_rolled_back_with_no_bad_command(
    tmp_path, peer, protocol, fault, triggers
):
    rover, robot = Rover(peer), rover_file(tmp_path, canary=ALL_THE_TIME)
    with server_process(protocol) as server:
        files = (
            "--robot",
            robot,
            "--policy",
            served_rover(tmp_path, server.keys),
            "--incumbent",
            rover_policy(tmp_path, "old", OLD),
        )
        with stage(tmp_path / "out", "canary", "--bench", "--namespace", peer.namespace, *files):
            peer.arm()
            until(lambda: rover.speeds[-10:] == [NEW] * 10)
            harm(server, fault)
            assert until(lambda: peer.ask("status")["rollback"])["trigger"] in triggers
            until(lambda: rover.speeds[-10:] == [OLD] * 10)
            assert set(rover.speeds) <= {0, OLD, NEW}


def test_in_production_a_prompt_comes_from_its_topic_and_a_lost_server_stops_the_robot(tmp_path, peer):
    rover, prompts = Rover(peer), peer.node.create_publisher(String, "prompt", LATCHED)
    server = Server(
        "gr00t", lambda seen: {"actions": [[NEW if seen["prompt"] == "faster" else OLD, 0, 0]] * 20}
    )
    files = (
        "--robot",
        rover_file(tmp_path),
        "--policy",
        served_rover(tmp_path, server.keys, prompt={"text": "go"}),
    )
    with stage(tmp_path / "out", "production", "--bench", "--namespace", peer.namespace, *files):
        peer.arm()
        until(lambda: OLD in rover.speeds)
        prompts.publish(String(data="faster"))
        until(lambda: rover.speeds[-1] == NEW)
        server.close()
        assert until(lambda: peer.ask("status")["stop"])["trigger"] == "server_lost"
        until(lambda: rover.speeds[-1] == 0)
        assert "server_lost" in until(lambda: peer.ask("arm")["refusal"])


def test_the_balancer_balances_behind_a_server_that_is_not_ours(tmp_path):
    contract = yaml.safe_load((source := locate("balancer/v3", "policies")).read_text())
    with server_process("openpi", model=source.parent / contract["model"]) as server:
        policy = write_yaml(tmp_path / "served.yaml", contract | {"model": None, "server": server.keys})
        served = pipeline.run_stage("sim", "balancer", policy, out=tmp_path / "served", **FAST)
    own = pipeline.run_stage("sim", "balancer", "balancer/v3", out=tmp_path / "own", **FAST)
    assert (served.verdict, served.trace_sha256) == ("pass", own.trace_sha256)


def test_a_vision_policy_does_the_same_through_serve_and_over_topics(tmp_path):
    words = (
        "serve",
        "--robot",
        "picker",
        "--policy",
        "picker/vision",
        "--port",
        0,
        "--contract",
        tmp_path / "served.yaml",
    )
    late = (
        "--plant",
        "mujoco",
        "--scenario",
        "picker/nominal",
        "--set",
        "inference_time=0.1 inference_jitter=0.03",
    )
    with started([*SIM2REAL, *words], stdout=subprocess.PIPE, text=True) as server:
        assert "ws://127.0.0.1:" in server.stdout.readline()
        status, served = run_stage(
            tmp_path / "served", "sim", "--robot", "picker", "--policy", tmp_path / "served.yaml", *late
        )
    _, own = run_stage(
        tmp_path / "own",
        "sim",
        "--robot",
        "picker",
        "--policy",
        "picker/vision",
        *late,
        "--transport",
        "direct",
    )
    assert (status, served["trace_sha256"], served["metrics"]["dry_ticks"]) == (0, own["trace_sha256"], 0)
