"""Each format on a small robot of our own."""

import json
import math

import jsonschema
import numpy as np
import onnx
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.yaml_text import Commented, render
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from sim2real_ros.workflows.project.schemas import schema_text
from support.files import ROOT, linear_model, write_yaml
from support.models import two_legs
from support.published import run_import
from support.samples import state

LISTED = ["r_hip", "r_wheel", "l_hip", "l_wheel"]
ISAAC = ["l_hip", "r_hip", "l_wheel", "r_wheel"]
RL_SAR_BASE = {"bot": {"dt": 0.005, "decimation": 2, "joint_names": LISTED, "default_dof_pos": [9] * 4}}
RL_SAR = {
    "observations": ["dof_pos", "actions"],
    "observations_history": [1, 0],
    "observations_history_priority": "term",
    "joint_mapping": [2, 0, 3, 1],
    "wheel_indices": [2, 3],
    "rl_kp": [20, 30, 0, 0],
    "rl_kd": [1, 1, 0.5, 0.5],
    "action_scale": [0.25, 0.25, 5, 5],
    "default_dof_pos": [0.1, 0.2, 0, 0],
    "dof_pos_scale": 1.0,
}


def descriptors(stiffness):
    def action(name, joints, scale, offset):
        return {"name": name, "joint_names": joints, "scale": scale, "offset": offset, "clip": None}

    overloads = {"clip": [-math.inf, 5], "scale": 2.0, "history_length": 3}
    robot = {
        "default_joint_pos": [0.1, 0.2, 0, 0],
        "default_joint_stiffness": stiffness,
        "default_joint_damping": [1] * 4,
    }
    return {
        "actions": [
            action("joint_velocity_action", ISAAC[2:], 5, 0.0),
            action("joint_position_action", ISAAC[:2], [0.5, 0.25], [0.1, 0.2]),
        ],
        "articulations": {"robot": {"joint_names": ISAAC} | robot},
        "observations": {
            "policy": [
                {"name": "joint_pos_rel", "joint_names": ISAAC[:2], "overloads": overloads},
                {"name": "projected_gravity"},
            ]
        },
        "scene": {"dt": 0.02},
    }


def imported(tmp_path, width, *configs, metadata=None, wheels=True):
    model = linear_model(tmp_path / "net.onnx", np.zeros((width, 4)), 1.0)
    if metadata:
        graph = onnx.load(model)
        onnx.helper.set_model_props(graph, metadata)
        onnx.save(graph, model)
    files = [write_yaml(tmp_path / f"config{n}.yaml", config) for n, config in enumerate(configs)]
    return run_import(tmp_path / "öut", model, *files, two_legs(tmp_path, wheels))


def loaded(tmp_path):
    for kind in ("robot", "policy"):
        schema = json.loads((tmp_path / "öut" / f"{kind}.schema.json").read_text())
        jsonschema.validate(yaml.safe_load((tmp_path / "öut" / f"{kind}.yaml").read_text()), schema)
    robot = load_robot(tmp_path / "öut" / "robot.yaml")
    policy = load_policy(tmp_path / "öut" / "policy.yaml", robot)
    command = policy.act(state((0.0,) * 4))
    return policy, {
        joint: pytest.approx(command[[0, 1, 3, 4], index].tolist())
        for index, joint in enumerate(robot.joints)
    }


def test_rl_sar_with_wheels_and_a_history_by_term(tmp_path):
    assert imported(tmp_path, 16, {"bot/new": RL_SAR}, RL_SAR_BASE) == 0
    policy, command = loaded(tmp_path)
    assert (policy.contract.rate, policy.contract.joints) == (100, ISAAC)
    assert [(slot.term, slot.age) for slot in policy.network.observer.slots[:2]] == [
        ("joint_position", 1),
        ("joint_position", 0),
    ]
    assert policy.contract.observations[0].zeroed == ["l_wheel", "r_wheel"]
    assert (command["r_hip"], command["l_wheel"]) == ([0.45, 0, 30, 1], [0, 5, 0, 0.5])


def test_unitree_rl_lab_takes_isaacs_order_and_the_motors_gains(tmp_path):
    config = {
        "joint_ids_map": [3, 0, 4, 1],
        "step_dt": 0.02,
        "stiffness": [10, 11, 0, 13, 14],
        "damping": [1] * 5,
        "default_joint_pos": [0.1, 0.2, 0.3, 0.4],
        "actions": {
            "JointPositionAction": {
                "scale": [0.5] * 4,
                "offset": [0.1, 0.2, 0.3, 0.4],
                "clip": [[-1, 0.65]] * 4,
            }
        },
        "observations": {
            "use_gym_history": True,
            "gait_phase": {"params": {"period": 0.6}, "history_length": 2},
            "base_ang_vel": {"history_length": 2},
        },
    }
    assert imported(tmp_path, 10, config, wheels=False) == 0
    policy, command = loaded(tmp_path)
    assert (policy.contract.joints, policy.contract.history_layout) == (ISAAC, "frame")
    assert (command["l_hip"], command["r_hip"]) == ([0.6, 0, 13, 1], [0.65, 0, 10, 1])


def test_a_policy_that_only_balances_on_a_robot_that_lacks_some_motors(tmp_path):
    config = {
        "joint_ids_map": [0, 1, 5, 6],
        "step_dt": 0.02,
        "stiffness": [10, 11, 15, 16],
        "damping": [1] * 4,
        "default_joint_pos": [0] * 4,
        "actions": {"JointPositionAction": {"scale": [0.5] * 4}},
        "observations": {"base_ang_vel": {}},
    }
    model = linear_model(tmp_path / "net.onnx", np.zeros((3, 4)), 1.0)
    files = write_yaml(tmp_path / "deploy.yaml", config), two_legs(tmp_path, wheels=False)
    assert run_import(tmp_path / "öut", model, *files, order="model") == 0
    assert loaded(tmp_path)[1]["l_hip"] == [0.5, 0, 15, 1]
    assert load_robot(tmp_path / "öut" / "robot.yaml").settings.simulation.command == (0, 0, 0)


def test_a_legged_gym_config_with_linear_velocity_and_a_height_scan(tmp_path):
    config = {"kps": [20] * 4, "kds": [1] * 4, "default_angles": [0] * 4, "action_scale": 0.25}
    config |= {"control_dt": 0.02, "num_actions": 4, "num_obs": 211, "command_scale": [2, 2, 0.25]}
    config |= {"lin_vel_scale": 2, "obs_scales_ang_vel": 0.25, "dof_pos_scale": 1, "dof_vel_scale": 0.05}
    model = linear_model(tmp_path / "net.onnx", np.zeros((211, 4)), 1.0)
    files = write_yaml(tmp_path / "go.yaml", config), two_legs(tmp_path, wheels=False)
    assert run_import(tmp_path, model, *files, order="model") == 0
    terms = load_policy(tmp_path / "policy.yaml", load_robot(tmp_path / "robot.yaml")).contract.observations
    assert [(each.term, each.scale) for each in (*terms[:2], terms[-1])] == [
        ("linear_velocity", 2),
        ("angular_velocity", 0.25),
        ("height_scan", 5),
    ]


def test_isaac_lab_descriptors_with_two_action_terms(tmp_path):
    assert imported(tmp_path, 9, descriptors([40, 50, 0, 0])) == 0
    policy, command = loaded(tmp_path)
    assert policy.contract.joints == ["l_wheel", "r_wheel", "l_hip", "r_hip"]
    assert (command["r_hip"], command["l_wheel"]) == ([0.45, 0, 50, 1], [0, 5, 0, 1])
    assert (policy.contract.history_order, policy.contract.history_fill) == ("oldest_first", "first")


def test_gains_that_the_descriptors_lack_are_asked_for(tmp_path):
    assert imported(tmp_path, 9, descriptors([0] * 4)) == 0
    assert "kp: NEEDS_ANSWER" in (tmp_path / "öut" / "policy.yaml").read_text()


def stock_metadata():
    return {
        "joint_names": ",".join(LISTED),
        "joint_stiffness": "10.000,11.000,12.000,13.000",
        "joint_damping": "1.000,1.000,1.000,2.000",
        "default_joint_pos": "0.100,0.000,0.200,0.000",
        "observation_names": "base_ang_vel,joint_pos,command",
        "observation_terms_scale": "0.500;0.500;2.000,1.000,1.000",
        "observation_terms_clip": "-inf;inf,-1.000;1.000,-inf;inf",
        "observation_terms_history_length": "0.000,2.000,0.000",
        "action_scale": "0.5",
    }


def test_mjlab_metadata_that_has_the_damping_for_both_gains_and_whole_frames(tmp_path):
    metadata = stock_metadata() | {"joint_stiffness": "1.500,1.500,1.500,2.000"}
    metadata["joint_damping"] = metadata["joint_stiffness"]
    metadata["observation_terms_history_length"] = "2.000,2.000,2.000"
    metadata["observation_terms_flatten_history_dim"] = "0.000,0.000,0.000"
    assert imported(tmp_path, 20, metadata=metadata, wheels=False) == 0
    contract = yaml.safe_load((tmp_path / "öut" / "policy.yaml").read_text())
    assert (contract["actions"][0]["kp"], contract["history_layout"]) == ("NEEDS_ANSWER", "frame")


def test_a_deploy_config_with_more_joints_than_the_network_names(tmp_path, capsys):
    config = {"joint_ids_map": [0, 1, 2, 3], "step_dt": 0.02, "stiffness": [10] * 4, "damping": [1] * 4}
    config |= {"default_joint_pos": [0] * 4, "actions": {"JointPositionAction": {"scale": 0.5}}}
    metadata = stock_metadata() | {"joint_names": "r_hip,l_hip"}
    assert imported(tmp_path, 14, config, metadata=metadata, wheels=False) == 2
    assert "has 4 joints, but the metadata of net.onnx names 2" in capsys.readouterr().err


def test_mjlab_metadata_of_a_stock_task(tmp_path):
    assert imported(tmp_path, 14, metadata=stock_metadata(), wheels=False) == 0
    policy, command = loaded(tmp_path)
    assert command["l_hip"] == [0.7, 0, 12, 1]
    assert (policy.contract.observations[0].scale, policy.contract.observations[1].clip) == (
        [0.5, 0.5, 2],
        (-1, 1),
    )


def test_a_bare_model_guesses_nothing_and_does_not_run_until_answered(tmp_path, capsys):
    assert imported(tmp_path, 42) == 0
    assert "2 frames of" in capsys.readouterr().out
    with pytest.raises(InputError, match="still needs an answer"):
        load_policy(tmp_path / "öut" / "policy.yaml", load_robot("balancer"))


@pytest.mark.parametrize(
    ("width", "configs", "named"),
    [
        (16, [{"bot/new": RL_SAR}], "base.yaml"),
        (15, [{"bot/new": RL_SAR}, RL_SAR_BASE], "add up to 16 values"),
        (16, [{"bot/new": RL_SAR | {"rl_kp": [1]}}, RL_SAR_BASE], "`rl_kp` has 1 values"),
        (16, [{"bot/new": RL_SAR | {"joint_mapping": [0, 0, 1, 9]}}, RL_SAR_BASE], "joint_mapping"),
        (16, [{"something": "else"}], "is no config"),
    ],
)
def test_files_that_do_not_belong_together_leave_nothing(tmp_path, capsys, width, configs, named):
    assert imported(tmp_path, width, *configs) == 2
    assert named in capsys.readouterr().err
    assert not (tmp_path / "öut").exists()


def test_an_edited_file_is_not_replaced(tmp_path):
    assert [imported(tmp_path, 42), imported(tmp_path, 42)] == [0, 0]
    (tmp_path / "öut" / "robot.yaml").write_text("mine")
    assert imported(tmp_path, 42) == 2
    assert (tmp_path / "öut" / "robot.yaml").read_text() == "mine"


def test_a_cut_off_model_is_refused(tmp_path, capsys):
    model = linear_model(tmp_path / "net.onnx", np.ones((40, 4)))
    model.write_bytes(model.read_bytes()[:300])
    assert run_import(tmp_path / "out", model, two_legs(tmp_path)) == 2
    assert "cut off" in capsys.readouterr().err


def test_weights_in_a_second_file_come_along(tmp_path):
    model = linear_model(tmp_path / "net.onnx", np.ones((400, 4)))
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="net.onnx.data")
    assert run_import(tmp_path / "out", model, two_legs(tmp_path)) == 0
    assert (tmp_path / "out" / "policy.onnx").stat().st_size > 6400


leaves = st.one_of(st.text(max_size=40), st.floats(-1e9, 1e9), st.booleans())


@given(
    st.recursive(
        leaves,
        lambda inner: (
            st.lists(inner, max_size=30) | st.dictionaries(st.text("ab: #'é", max_size=5), inner, max_size=6)
        ),
    ),
    st.text(),
)
def test_commented_yaml_reads_back_whatever_it_holds(value, comment):
    assert yaml.safe_load(render([comment], {"plain": value, "noted": [Commented(value, comment)]})) == {
        "plain": value,
        "noted": [value],
    }


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("robot", "config/robots/*.yaml"),
        ("robot", "examples/*/robot.yaml"),
        ("policy", "config/policies/*/*.yaml"),
        ("scenario", "config/scenarios/*/*.yaml"),
    ],
)
def test_the_schemas_take_our_files_and_not_a_misspelt_key(kind, pattern):
    schema = json.loads(schema_text(kind))
    for path in ROOT.glob(pattern):
        jsonschema.validate(tree := yaml.safe_load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(tree | {"nmae": "x"}, schema)
