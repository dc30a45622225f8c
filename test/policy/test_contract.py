import dataclasses
import math

import numpy as np
import onnxruntime
import pytest
from onnx import helper

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.term_types import Unobservable
from sim2real_ros.robot.commands import KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.samples import ImageSample, PosesSample
from support.files import arm, arm_policy, linear_model, write_model
from support.samples import state

POSITIONS = {"type": "position", "kp": 10, "kd": 1}


@pytest.fixture
def robot(tmp_path):
    return arm(tmp_path)


def observed(folder, robot, width, states, **contract):
    """What the model is fed on the last of `states`."""
    policy = arm_policy(folder, robot, np.zeros((width, 2)), **contract)
    observer = policy.network.observer
    for earlier in states[:-1]:
        policy.act(earlier)
    policy.memory.seconds = (len(states) - 1) / 50
    observer.read(states[-1], policy.memory)
    return observer.commit()[0].tolist()


@pytest.mark.parametrize(
    ("layout", "order", "expected"),
    [
        ("frame", "newest_first", [3, 4, 9, 1, 2, 9]),
        ("frame", "oldest_first", [1, 2, 9, 3, 4, 9]),
        ("term", "newest_first", [3, 4, 1, 2, 9, 9]),
        ("term", "oldest_first", [1, 2, 3, 4, 9, 9]),
    ],
)
def test_history_is_laid_out_as_stated(tmp_path, robot, layout, order, expected):
    terms = [{"term": "joint_position"}, {"term": "constant", "values": [9]}]
    contract = {"observations": terms, "history": 2, "history_layout": layout, "history_order": order}
    assert observed(tmp_path, robot, 6, [state((1, 2)), state((3, 4))], **contract) == expected


def test_a_term_is_relative_to_the_default_pose_then_clipped_and_scaled(tmp_path, robot):
    terms = [{"term": "joint_position", "clip": [-1, 1], "scale": {"elbow": 2, "shoulder": 10}}]
    assert observed(tmp_path, robot, 2, [state((1, 5))], observations=terms, default_pose=0.5) == [5, 2]


def test_the_phase_clock_counts_ticks(tmp_path, robot):
    seen = observed(tmp_path, robot, 2, [state()] * 11, observations=[{"term": "phase", "period": 0.8}])
    assert seen == pytest.approx([1, 0], abs=1e-6)


def test_goal_and_path_are_seen_from_the_base(tmp_path, robot):
    path = PosesSample(1, "map", np.array([[5.0, 1, 0], [-5.0, 1, 0]]))
    facing_west = state(
        pose=(1, 2, math.pi), pose_frame="map", goal=PosesSample(1, "map", np.array([[0.0, 2, 0]])), path=path
    )
    terms = [{"term": "goal"}, {"term": "path", "count": 2, "spacing": 0.5}]
    assert observed(tmp_path, robot, 6, [facing_west], observations=terms) == pytest.approx(
        [1, 0, 0.5, 1, 1, 1], abs=1e-6
    )
    nowhere = dataclasses.replace(facing_west, pose=(math.nan, math.nan, 0.0))
    with pytest.raises(Unobservable, match="not finite"):
        observed(tmp_path, robot, 6, [nowhere], observations=terms)
    facing_west.pose_frame = "odom"
    with pytest.raises(Unobservable, match="frame `map`"):
        observed(tmp_path, robot, 6, [facing_west], observations=terms)


def test_an_image_is_resized_and_put_channels_first(tmp_path, robot):
    pixels = np.zeros((2, 4, 3), np.float32)
    pixels[:, 2:, 0] = 1
    terms = [{"term": "camera", "size": [1, 2, 3]}]
    assert observed(tmp_path, robot, 6, [state(camera=ImageSample(1, pixels))], observations=terms) == [
        0,
        1,
        0,
        0,
        0,
        0,
    ]


def test_outputs_reach_joints_by_name_with_their_gains(tmp_path, robot):
    actions = [
        POSITIONS | {"joints": ["elbow"], "scale": 0.5},
        {"type": "velocity", "joints": ["shoulder"], "kd": 3},
    ]
    policy = arm_policy(
        tmp_path,
        robot,
        np.zeros((2, 2)),
        [1, 4],
        joints=["elbow", "shoulder"],
        actions=actions,
        default_pose=0.25,
    )
    command = policy.act(state())
    assert (command[POSITION, 1], command[VELOCITY, 0]) == (0.75, 4)
    assert (command[KP].tolist(), command[KD].tolist()) == ([0, 10], [3, 1])


@pytest.mark.parametrize(("origin", "target"), [("default_pose", 0.75), ("current_pose", 1.5), ("zero", 0.5)])
def test_an_action_is_an_offset_from_the_stated_pose(tmp_path, robot, origin, target):
    policy = arm_policy(
        tmp_path,
        robot,
        np.zeros((2, 2)),
        0.5,
        default_pose=0.25,
        actions=[POSITIONS | {"relative_to": origin}],
    )
    assert policy.act(state((1, 1)))[POSITION, 0] == target


def test_a_chunk_is_played_out_before_the_next_inference(tmp_path, robot):
    policy = arm_policy(
        tmp_path, robot, np.zeros((2, 6)), [1, 1, 2, 2, 3, 3], chunk={"length": 3, "execute": 2}
    )
    assert [policy.act(state())[POSITION, 0] for _ in range(4)] == [1, 2, 1, 2]


def test_an_encoder_runs_before_the_policy(tmp_path, robot):
    linear_model(tmp_path / "encoder.onnx", [[1], [1]])
    encoder = {"model": "encoder.onnx", "observations": [{"term": "joint_position"}]}
    policy = arm_policy(tmp_path, robot, [[1, -1]], encoder=encoder, observations=[{"term": "encoder"}])
    assert policy.act(state((0.25, 0.5)))[POSITION].tolist() == [0.75, -0.75]


def test_below_its_confidence_a_policy_abstains(tmp_path, robot):
    nodes = [
        helper.make_node("Identity", ["obs"], ["action"]),
        helper.make_node("ReduceMax", ["obs"], ["sure"]),
    ]
    write_model(tmp_path / "sure.onnx", nodes, {"obs": [1, 2]}, {"action": [1, 2], "sure": [1, 1]})
    policy = arm_policy(tmp_path, robot, model="sure.onnx", confidence={"output": "sure", "minimum": 0.5})
    assert policy.act(state((0.75, 0)))[POSITION, 0] == 0.75
    with pytest.raises(Unobservable, match=r"confidence 0\.25"):
        policy.act(state((0.25, 0)))


def test_recurrent_state_is_carried_reset_and_never_dropped_in_silence(tmp_path, robot):
    nodes = [
        helper.make_node("Add", ["obs", "h"], ["h_out"]),
        helper.make_node("Identity", ["h_out"], ["action"]),
    ]
    write_model(
        tmp_path / "sum.onnx", nodes, {"obs": [1, 2], "h": [1, 2]}, {"action": [1, 2], "h_out": [1, 2]}
    )
    policy = arm_policy(tmp_path, robot, model="sum.onnx", recurrent=[{"input": "h", "output": "h_out"}])
    assert [policy.act(state((0.5, 0)))[POSITION, 0] for _ in range(3)] == [0.5, 1, 1.5]
    policy.reset()
    assert policy.act(state((0.5, 0)))[POSITION, 0] == 0.5
    with pytest.raises(InputError, match="recurrent state, it has been dropped"):
        arm_policy(tmp_path, robot, model="sum.onnx")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"weights": np.zeros((6, 2))}, "Is `history: 3` missing"),
        ({"weights": np.zeros((2, 3))}, "takes 2 values, but policy.onnx gives 3"),
        ({"weights": np.zeros((4, 2)), "history": 2}, "`history_order` is missing"),
        ({"joints": ["shoulder", "elbo"]}, "Did you mean `elbow`"),
        ({"observations": [{"term": "joint_pos"}]}, "Did you mean `joint_position`"),
        ({"observations": [{"term": "orientation"}]}, "needs `order`"),
        ({"actions": [{"type": "position"}]}, "kp` is missing"),
        ({"actions": [POSITIONS | {"kp": [1, 2, 3]}]}, "kp"),
        ({"actions": [{"type": "base_velocity"}]}, "command.type"),
        ({"model": "absent.onnx"}, "`model` names"),
        ({"model": "arm.yaml"}, "not a usable ONNX model"),
        ({"runtime": {"provider": "CUDAExecutionProvider"}}, "runtime.provider"),
        ({"references": [{"input": [1, 2], "output": [0.5, 1]}]}, "normalizer"),
        (
            {"references": [{"input": [1, 2], "output": [1, 2]}, {"input": [1, 2], "output": [2, 4]}]},
            "recurrent state",
        ),
    ],
)
def test_a_contract_that_does_not_fit_is_refused_with_the_cause(tmp_path, robot, changes, cause):
    with pytest.raises(InputError, match=cause):
        arm_policy(tmp_path, robot, **changes)


def test_targets_that_the_drivers_message_cannot_hold_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds only position"):
        arm_policy(
            tmp_path, arm(tmp_path, command={"type": "joint_trajectory"}), actions=[{"type": "effort"}]
        )


def test_inference_has_one_thread_and_is_warm_before_the_first_tick(tmp_path, robot, monkeypatch):
    threads, run = [], onnxruntime.InferenceSession.run_with_iobinding

    def noting(session, *arguments):
        threads.append(session.get_session_options().intra_op_num_threads)
        return run(session, *arguments)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run_with_iobinding", noting)
    arm_policy(tmp_path, robot)
    assert threads == [1, 1, 1]


def test_a_clock_for_each_leg_that_stops_while_the_robot_stands(tmp_path, robot):
    clock = {"term": "phase", "period": 0.08, "shifts": [0, 0.5], "cosine_first": True}
    clock |= {"standing_below": 0.01, "standing_at": 0.5}
    states = [state(operator=(0.5, 0, 0))] * 2 + [state(operator=(0, 0, 0))]
    for ticks, expected in enumerate([[1, -1, 0, 0], [0, 0, 1, -1], [-1, -1, 0, 0]], 1):
        seen = observed(tmp_path, robot, 4, states[:ticks], observations=[clock])
        assert seen == pytest.approx(expected, abs=1e-6)
