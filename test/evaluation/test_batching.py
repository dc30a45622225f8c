"""Episodes side by side give what each gives alone."""

import signal
from unittest.mock import Mock

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from sim2real_ros.evaluation.batching import BatchedSession, PolicyCopies, side_by_side
from sim2real_ros.evaluation.identity import identity_of
from sim2real_ros.evaluation.packs import policy_pack, robot_pack, world_pack
from sim2real_ros.files.errors import InputError
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.policy.onnx_file import OnnxFile
from sim2real_ros.policy.onnx_model import session_of
from sim2real_ros.policy.settings import Runtime
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario.scenario_file import Scenario, VelocityCommand
from sim2real_ros.sim.world.world_file import world_path
from sim2real_ros.training import rollouts
from sim2real_ros.training.episode import EpisodeSetup, TrainingEpisode
from support.files import ROOT
from support.suites import after_the_first_episode, essence, evaluated, simulators, write_suite

# With so much delay some of the episodes end early, and their lanes take the next ones.
SOME_FALL = {"duration": 3, "perturbations": {"actuator_delay": [0.05, 0.2], "packet_loss": 0.05}}
HALF = TensorProto.FLOAT16
WEIGHTS = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)


def batched(tmp_path, *nodes, width=4):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width]) for name in "xy")
    held = [numpy_helper.from_array(WEIGHTS, "w"), numpy_helper.from_array(np.array([1, 4]), "shape")]
    graph = helper.make_graph([helper.make_node(*each[:3], **each[3]) for each in nodes], "g", [x], [y], held)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, tmp_path / "model.onnx")
    file = OnnxFile(tmp_path / "model.onnx")
    return BatchedSession(file, session_of(file, Runtime(), ""), Runtime())


@pytest.mark.parametrize(
    ("node", "rows"),
    [
        (("MatMul", ["x", "w"], ["y"], {}), 5),
        (("Reshape", ["x", "shape"], ["y"], {}), 0),
        (("Softmax", ["x"], ["y"], {"axis": 0}), 0),
    ],
    ids=["plain", "fixed batch size", "mixes its rows"],
)
def test_only_a_model_that_answers_each_row_as_it_would_alone_is_batched(tmp_path, node, rows):
    session = batched(tmp_path, node)
    feeds = [{"x": each} for each in np.random.default_rng(1).normal(size=(5, 1, 4)).astype(np.float32)]
    together = side_by_side([lambda _, feed=feed: session.run(None, feed) for feed in feeds])
    assert np.array_equal(together, [session.run(None, feed) for feed in feeds])
    assert session.batched_rows == rows


def test_a_model_that_mixes_its_rows_only_on_rare_inputs_is_not_batched(tmp_path):
    # As `action * torch.norm(command).sign()` is exported. No random input has a norm of 0.
    norm, moves = ("ReduceL2", ["x"], ["norm"], {}), ("Sign", ["norm"], ["moves"], {})
    session = batched(tmp_path, norm, moves, ("Add", ["x", "moves"], ["y"], {}), width=16)
    feeds = [{"x": np.full((1, 16), each, np.float32)} for each in (0, 1)]
    together = side_by_side([lambda _, feed=feed: session.run(None, feed) for feed in feeds])
    assert np.array_equal(together, [session.run(None, feed) for feed in feeds])


@pytest.mark.parametrize(("width", "rows"), [(64, 3), (65, 0)])
def test_a_model_that_may_round_the_end_of_a_row_otherwise_is_not_batched(tmp_path, width, rows):
    # Half precision hides nearly every such difference from a trial.
    casts = [("Cast", [a], [b], {"to": to}) for a, b, to in (("e", "h", HALF), ("h", "y", TensorProto.FLOAT))]
    session = batched(tmp_path, ("Elu", ["x"], ["e"], {}), *casts, width=width)
    session.answer(None, [{"x": np.ones((1, width), np.float32)}] * 3)
    assert session.batched_rows == rows


def test_an_error_in_one_episode_comes_out_and_the_others_clean_up(tmp_path):
    session, closed = batched(tmp_path, ("MatMul", ["x", "w"], ["y"], {})), []

    def task(lane):
        try:
            for _ in range(1 if lane == 1 else 5):
                session.run(None, {"x": WEIGHTS[:1]})
            raise InputError("bad")
        finally:
            closed.append(lane)

    with pytest.raises(InputError, match="bad"):
        side_by_side([task] * 9, width=3)
    assert sorted(closed) == [0, 1, 2]


def test_a_published_policy_is_inferred_in_batches_and_walks_the_same(data):
    robot = load_robot(ROOT / "examples/go2/robot.yaml")
    copies = PolicyCopies(lambda: load_policy(ROOT / "examples/go2/himloco.yaml", robot))
    walk = Scenario(
        format=1, name="walk", duration=0.6, commands=[VelocityCommand(time=0, velocity=(1, 0, 0))]
    )

    def trace(seed, policy):
        policy.reset()
        nodes = DirectNodes(robot, {"incumbent": policy}, policy.period)
        return play(robot, walk, seed, nodes, "mujoco").gz_bridge.trace_sha256

    together = side_by_side([lambda lane, seed=seed: trace(seed, copies.of_lane(lane)) for seed in range(3)])
    alone = load_policy(ROOT / "examples/go2/himloco.yaml", robot)
    assert together == [trace(seed, alone) for seed in range(3)]
    assert (len(set(together)), copies.sessions[0].batched_rows > 80) == (3, True)


def test_training_gives_the_same_side_by_side_and_sets_each_lane_up_once(tmp_path, monkeypatch):
    robot, walk = load_robot("balancer"), Scenario(format=1, name="walk", duration=0.5)
    packs = (
        robot_pack(robot),
        policy_pack(load_policy("balancer/v3", robot)),
        world_pack(world_path(walk), False),
    )
    for pack in packs:
        pack.unpack(tmp_path / pack.digest)
    requests = [
        rollouts.RolloutRequest(EpisodeSetup(walk, seed), None, keeps_steps=True).in_world(packs[2].digest)
        for seed in range(5)
    ]
    batch = rollouts.Batch(packs[0].digest, packs[1].digest, [], "mujoco", identity_of("mujoco"), requests)
    monkeypatch.setattr(rollouts, "TrainingEpisode", made := Mock(wraps=TrainingEpisode))

    def actions(width):
        monkeypatch.setattr(rollouts, "best_batch_size", lambda _: width)
        return [each.steps.actions.tobytes() for each in rollouts.run_batch(batch, tmp_path)]

    assert actions(1) == actions(3)
    assert made.call_count == 1 + 3


def test_the_result_is_the_same_for_any_batch_size_though_a_batch_is_killed(tmp_path):
    suite = write_suite(tmp_path, SOME_FALL, episodes=12)
    alone = evaluated(suite, no_cache=True, batch_size=1)
    assert 0 < alone["metrics"]["success_rate"] < 1
    watch = after_the_first_episode(lambda: simulators()[0].send_signal(signal.SIGKILL))
    together = evaluated(suite, watch, no_cache=True, batch_size=5)
    assert essence(together) == essence(alone)
    assert [event["text"] for event in together["events"]] == ["crashed (Killed), in a batch of 5"]
    assert "UNSET" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")
