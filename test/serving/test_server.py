"""`sim2real serve`, as a client that is not ours finds it."""

import contextlib
import signal
import subprocess
import threading

import numpy as np
import pytest
from onnx import helper
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from sim2real_ros.cli.main import main
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.robot.description import load_robot
from sim2real_ros.serving.own_policy import OwnPolicy
from sim2real_ros.serving.server import listen
from support.commands import SIM2REAL, started
from support.files import ROOT, arm, arm_policy, write_model, write_yaml
from support.samples import state
from support.servers import dumped, loaded


@contextlib.contextmanager
def serving(policy, key=None):
    with listen(served := OwnPolicy(policy), "127.0.0.1", 0, key) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield served, f"ws://127.0.0.1:{server.socket.getsockname()[1]}"


def asked(address, observation, **options):
    with connect(address, proxy=None, **options) as link:
        metadata = loaded(link.recv(), "openpi")
        link.send(observation if isinstance(observation, bytes) else dumped(observation, "openpi"))
        return metadata, answer if isinstance(answer := link.recv(), str) else loaded(answer, "openpi")


def test_it_answers_a_state_with_actions_and_a_mistake_with_its_cause(tmp_path):
    with serving(arm_policy(tmp_path, arm(tmp_path), [[2, 0], [0, 3]])) as (_, address):
        for wrong, cause in (
            ({"state": np.ones(3)}, "`state` is [3], and the model takes [2]"),
            ({"obs": np.ones(2)}, "lacks `state`; it has obs"),
            ({"state": [np.nan, 1]}, "finite numbers"),
            (b"\x01", "a map"),
        ):
            assert cause in asked(address, wrong)[1]
        metadata, answer = asked(address, {"state": np.ones(2)})
    assert (metadata["inputs"], answer["actions"].tolist()) == ({"state": [2]}, [[2, 3]])


def test_it_wants_its_key_and_lets_no_web_page_in(tmp_path):
    key, observation = {"Authorization": "Api-Key ours"}, {"state": [1, 2]}
    with serving(arm_policy(tmp_path, arm(tmp_path)), "ours") as (_, address):
        for options in ({}, {"additional_headers": key, "origin": "http://a.example"}):
            with pytest.raises(InvalidStatus):
                asked(address, observation, **options)
        assert asked(address, observation, additional_headers=key)[1]["actions"].tolist() == [[1, 2]]


def test_each_runner_has_a_recurrent_state_of_its_own_which_it_can_reset(tmp_path):
    nodes = [
        helper.make_node("Add", ["obs", "sum"], ["next"]),
        helper.make_node("Identity", ["next"], ["action"]),
    ]
    write_model(
        tmp_path / "m.onnx", nodes, {"obs": [1, 2], "sum": [1, 2]}, {"action": [1, 2], "next": [1, 2]}
    )
    contract = {"format": 1, "name": "p", "model": "m.onnx", "rate": 50, "joints": ["shoulder", "elbow"]}
    contract |= {"observations": [{"term": "joint_position"}], "actions": [{"type": "effort"}]}
    path, robot = (
        write_yaml(tmp_path / "p.yaml", contract | {"recurrent": [{"input": "sum", "output": "next"}]}),
        arm(tmp_path),
    )
    with serving(load_policy(path, robot)) as (served, address):
        first, second = (Policy(served.contract_for(address, None), path, robot) for _ in range(2))
        assert [each.act(state((1, 0)))[2, 0] for each in (first, first, second, first)] == [1, 2, 1, 3]
        first.reset()
        assert first.act(state((1, 0)))[2, 0] == 1
        first.served.close(), second.served.close()


def test_a_policy_with_an_estimator_and_a_correction_does_the_same_when_served():
    robot = load_robot(ROOT / "test/formats/robot-1.yaml")
    own, other = (load_policy(ROOT / "test/formats/trained-1/policy.yaml", robot) for _ in range(2))
    with serving(other) as (served, address):
        remote = Policy(served.contract_for(address, None), own.path, robot)
        assert all((remote.act(state(tilt=e)) == own.act(state(tilt=e))).all() for e in (0.05, -0.02, 0.1))
        remote.served.close()


def test_a_checkpoint_needs_a_python_that_has_lerobot(tmp_path, capfd):
    (tmp_path / "config.json").write_text('{"type": "act"}')
    (tmp_path / "model.safetensors").touch()
    assert main(["serve", "--policy", str(tmp_path), "--python", "python"]) == 2
    assert "Is it a Python with lerobot?" in capfd.readouterr().err


def test_it_ends_although_a_client_stays_connected():
    words = "serve", "--robot", "balancer", "--policy", "balancer/v3", "--port", 0
    with (
        started([*SIM2REAL, *words], stdout=subprocess.PIPE, text=True) as server,
        connect(server.stdout.readline().split()[3].rstrip("."), proxy=None) as link,
    ):
        link.recv()
        server.send_signal(signal.SIGINT)
        assert server.wait(20) == 0
