"""Mistakes planted in working contracts."""

import numpy as np
import onnx
import pytest
import yaml
from onnx import helper, numpy_helper

from sim2real_ros.cli.main import main
from sim2real_ros.evaluation.checking import diagnosis
from sim2real_ros.evaluation.checking.contest import Outcome
from sim2real_ros.evaluation.checking.mistakes import remedies
from sim2real_ros.evaluation.trial import Trial
from sim2real_ros.metrics.records.motion import MotionRecord
from sim2real_ros.metrics.verdict import INCONCLUSIVE
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from support.files import ROOT, write_yaml
from support.published import published


def check(capsys, folder, *flags):
    status = main(["check", f"--robot={folder / 'robot.yaml'}", f"--policy={folder / 'policy.yaml'}", *flags])
    return status, "".join(capsys.readouterr())


def edit(path, **changes):
    write_yaml(path, yaml.safe_load(path.read_text()) | changes)


def setting(path, key):
    return yaml.safe_load(path.read_text())[key]


@pytest.fixture
def balancer(tmp_path):
    robot = yaml.safe_load((ROOT / "config/robots/balancer.yaml").read_text())
    robot |= {
        "model": str(ROOT / "worlds/models/balancer.sdf"),
        "simulation": {"step": 0.004, "spawn_height": 0.1},
    }
    policy = yaml.safe_load((ROOT / "config/policies/balancer/v3.yaml").read_text())
    write_yaml(tmp_path / "robot.yaml", robot)
    write_yaml(tmp_path / "policy.yaml", policy | {"model": str(ROOT / "config/policies/balancer/v3.onnx")})
    return tmp_path


def test_a_sound_pair_passes_with_its_layout_and_timing(balancer, capsys):
    status, output = check(capsys, balancer)
    assert status == 0
    for text in (
        "[3:6]  angular_velocity",
        "last_action, 5 ticks old",
        "of the 20 ms period",
        "2 reference pairs",
    ):
        assert text in output


def test_a_world_frame_gyro_shows_only_facing_backwards(balancer, capsys):
    terms = setting(balancer / "policy.yaml", "observations")
    edit(balancer / "policy.yaml", observations=[terms[0], terms[1] | {"frame": "world"}, *terms[2:]])
    status, output = check(capsys, balancer)
    assert (status, "Facing backwards" in output) == (1, True)
    assert (
        "velocity frame of angular_velocity is wrong. The robot stands with this in policy.yaml: frame: body"
        in output
    )


def with_quaternion_input(source, path):
    """The same policy behind a layer that turns (w, x, y, z) into gravity, as products of its values."""
    model = onnx.load(source)
    graph, inner = model.graph, model.graph.input[0].name
    width = graph.input[0].type.tensor_type.shape.dim[1].dim_value + 1
    left, right, mixing = np.zeros((width, 8)), np.zeros((width, 8)), np.zeros((8, width - 1))
    products = [
        (0, 2, 0, 2),
        (1, 3, 0, -2),
        (0, 1, 1, -2),
        (2, 3, 1, -2),
        (0, 0, 2, -1),
        (1, 1, 2, 1),
        (2, 2, 2, 1),
        (3, 3, 2, -1),
    ]
    for index, (first, second, axis, factor) in enumerate(products):
        left[first, index], right[second, index], mixing[index, axis] = 1, 1, factor
    rest = np.eye(width, width - 1, -1) * (np.arange(width) > 3)[:, None]
    for name, matrix in {"left": left, "right": right, "mixing": mixing, "rest": rest}.items():
        graph.initializer.append(numpy_helper.from_array(matrix.astype(np.float32), name))
    steps = [
        ("MatMul", "raw left", "a"),
        ("MatMul", "raw right", "b"),
        ("Mul", "a b", "ab"),
        ("MatMul", "ab mixing", "g"),
        ("MatMul", "raw rest", "r"),
        ("Add", "g r", inner),
    ]
    for place, (operator, inputs, output) in enumerate(steps):
        graph.node.insert(place, helper.make_node(operator, inputs.split(), [output]))
    graph.input[0].CopyFrom(helper.make_tensor_value_info("raw", onnx.TensorProto.FLOAT, [1, width]))
    onnx.save(model, path)
    return str(path)


def test_a_wrong_quaternion_order_in_the_contract(balancer, capsys):
    path = balancer / "policy.yaml"
    terms = [{"term": "orientation", "order": "xyzw"}, *setting(path, "observations")[1:]]
    edit(
        path,
        model=with_quaternion_input(setting(path, "model"), balancer / "q.onnx"),
        observations=terms,
        references=None,
    )
    status, output = check(capsys, balancer)
    assert status == 1
    assert "the quaternion order is wrong. The robot stands with this in policy.yaml: order: wxyz" in output


def test_a_quaternion_order_in_the_robot_file_that_no_simulation_can_confirm(balancer, capsys):
    edit(balancer / "robot.yaml", imu={"quaternion_order": "wxyz"})
    status, output = check(capsys, balancer)
    assert status == 3
    assert "quaternion order (`imu.quaternion_order: wxyz`; ROS has xyzw)" in output


def test_swapped_legs(data, tmp_path, capsys):
    path = published("robot_lab", data, tmp_path) / "policy.yaml"
    joints = setting(path, "joints")
    edit(path, joints=joints[3:6] + joints[:3] + joints[9:] + joints[6:9])
    status, output = check(capsys, tmp_path)
    assert status == 1
    assert (
        "left and right legs are swapped. The robot stands with this in policy.yaml: joints: "
        f"[{', '.join(joints)}]" in output
    )


@pytest.mark.parametrize(
    ("mistake", "found"),
    [
        (
            {"history_order": "oldest_first"},
            "the history is reversed. The robot stands with this in policy.yaml: history_order: newest_first",
        ),
        (
            {"history_layout": "term"},
            "grouped by term. The robot stands with this in policy.yaml: history_layout: frame",
        ),
    ],
)
@pytest.mark.thorough
def test_a_history_of_the_right_width(data, tmp_path, capsys, mistake, found):
    edit(published("himloco", data, tmp_path) / "policy.yaml", **mistake)
    status, output = check(capsys, tmp_path)
    assert status == 1
    assert found in output


@pytest.mark.thorough
def test_gains_in_another_order_than_the_joints(data, tmp_path, capsys):
    path = published("g1_29dof", data, tmp_path) / "policy.yaml"
    (group,) = setting(path, "actions")
    edit(
        path,
        actions=[
            group | {"kp": [group["kp"][joint] for joint in setting(tmp_path / "robot.yaml", "joints")]}
        ],
    )
    status, output = check(capsys, tmp_path)
    assert status == 1
    assert "the gains are listed in another order" in output


@pytest.mark.thorough
def test_dropped_lstm_state(data, tmp_path, capsys):
    path = published("g1_lstm", data, tmp_path) / "policy.yaml"
    edit(path, recurrent=None)
    status, output = check(capsys, tmp_path)
    assert status == 2
    assert "dropped: add `recurrent: [{input: h_in, output: h_out}, {input: c_in, output: c_out}]`" in output

    model = onnx.load(tmp_path / "policy.onnx")
    for name in ("h_in", "c_in"):
        model.graph.initializer.append(numpy_helper.from_array(np.zeros((1, 1, 64), np.float32), name))
    del model.graph.input[1:], model.graph.output[1:]
    onnx.save(model, tmp_path / "policy.onnx")
    status, output = check(capsys, tmp_path)
    assert (status, "recurrent state is dropped" in output) == (2, True)

    edit(path, references=None)
    status, output = check(capsys, tmp_path)
    assert status in (1, 3)
    assert "LSTM layer but no state inputs" in output


def exchanged_wheels(folder):
    path = folder / "policy.yaml"
    text = path.read_text().replace("- left_wheel\n- right_wheel", "- right_wheel # mine\n- left_wheel")
    path.write_text(text := f"# Trained on Monday.\n{text}")
    return path, text


def test_sides_that_are_exchanged_are_found_and_fixed(balancer, capsys):
    path, before = exchanged_wheels(balancer)
    status, output = check(capsys, balancer)
    assert (status, path.read_text()) == (1, before)
    for text in ("Found it: left and right", "again with --fix"):
        assert text in output

    status, output = check(capsys, balancer, "--fix")
    assert (status, "FAIL" in output, setting(path, "joints")) == (0, False, ["left_wheel", "right_wheel"])
    assert all(comment in path.read_text() for comment in ("# Trained on Monday.", "# mine", "--fix"))
    assert (balancer / "policy.yaml.before_fix").read_text() == before


def test_no_order_is_written_if_the_gains_may_or_may_not_go_with_it(balancer, capsys, monkeypatch):
    path, _ = exchanged_wheels(balancer)
    (group,) = setting(path, "actions")
    scales = {"right_wheel": group["scale"], "left_wheel": 1.01 * group["scale"]}
    edit(path, actions=[group | {"scale": scales}])
    # The other mistakes only take time.
    monkeypatch.setattr(
        diagnosis, "remedies", lambda *args: [e for e in remedies(*args) if "left" in e.mistake]
    )
    status, output = check(capsys, balancer, "--fix")
    assert (status, "have the wrong names too" in output, "Nothing was changed" in output) == (1, True, True)


def loaded(folder):
    robot = load_robot(folder / "robot.yaml")
    return robot, load_policy(folder / "policy.yaml", robot)


def test_no_scale_is_tried_for_a_robot_that_only_falls_in_turns(balancer, monkeypatch):
    tried = []
    monkeypatch.setattr(
        diagnosis, "heat", lambda wirings, _: tried.extend(wirings) or Outcome([""], "MuJoCo")
    )
    failed = Trial(INCONCLUSIVE, [], MotionRecord(), False, goes_straight=True)
    cause = diagnosis.find_cause(*loaded(balancer), failed, print)
    assert (len(tried) > 1, [name for name in tried if "action scale" in name]) == (True, [])
    assert cause == diagnosis.Cause(
        "No usual mistake does clearly better, so the policy may be wired rightly."
    )


def test_a_recurrent_layer_over_a_history_has_lost_no_state(balancer):
    model = onnx.load(setting(balancer / "policy.yaml", "model"))
    model.graph.node.add(op_type="GRU")
    policy = loaded(balancer)[1]
    policy.network.model_bytes = model.SerializeToString()
    assert diagnosis.lost_state(policy) is None


def test_a_robot_that_turns_the_wrong_way_fails_and_no_fix_is_guessed(balancer, capsys):
    path = balancer / "policy.yaml"
    terms = setting(path, "observations")
    edit(path, observations=[*terms[:3], terms[3] | {"scale": [1, -1]}, *terms[4:]])
    before = path.read_text()
    status, output = check(capsys, balancer, "--fix")
    assert (status, "Found it" in output, "Nothing was changed" in output) == (1, False, True)
    assert "turns right for left" in output
    assert (path.read_text(), list(balancer.glob("*.before_fix*"))) == (before, [])
