"""A config that names no joints is never given an order in silence."""

import copy

import numpy as np
import pytest
import yaml

from sim2real_ros.cli.main import main
from sim2real_ros.importing.body_files import read_body
from sim2real_ros.importing.joint_orders import isaac_order
from support.env_yaml import ISAAC, LISTED, imported, isaac_env, loaded, observed
from support.files import linear_model, write_yaml
from support.models import two_legs
from support.published import run_import

WALKER = isaac_env({"gravity": observed("projected_gravity")})


@pytest.mark.parametrize(
    ("flag", "joints"),
    [("model", LISTED), ("ISAAC", ISAAC), ("[l_wheel, r_hip]", ["l_wheel", "r_hip", "r_wheel", "l_hip"])],
)
def test_the_flag_decides(tmp_path, capsys, flag, joints):
    assert imported(tmp_path, 3, WALKER, order=flag) == 0
    assert loaded(tmp_path)[1].contract.joints == joints
    assert ("leaves out r_wheel, l_hip" in capsys.readouterr().out) == ("," in flag)


@pytest.mark.parametrize(
    ("flag", "named"),
    [("issac", "Write model, isaac"), ("l_hip,l_hip", "twice"), ("l_hip,r_hp", "Did you mean `r_hip`")],
)
def test_a_bad_flag(tmp_path, capsys, flag, named):
    assert imported(tmp_path, 3, WALKER, order=flag) == 2
    assert named in capsys.readouterr().err


def test_if_no_order_walks_nothing_is_written_and_a_model_of_another_pose_is_named(tmp_path, capsys):
    config, named = copy.deepcopy(WALKER), "outside the model's ranges: l_hip at -3."
    config["scene"]["robot"]["init_state"]["joint_pos"]["l_hip"] = -3
    (stated := tmp_path / "stated").mkdir()
    assert imported(stated, 3, config) == 0
    assert named in capsys.readouterr().out
    assert imported(tmp_path, 3, config, order=None) == 2
    assert named in (error := capsys.readouterr().err)
    assert ("no usual order passes" in error, "--joint-order isaac" in error) == (True, True)
    assert not (tmp_path / "out").exists()


def test_if_several_orders_pass_nothing_is_written(tmp_path, capsys):
    config = write_yaml(tmp_path / "env.yaml", isaac_env({"speeds": observed("joint_vel_rel")}))
    files = [f"--policy={linear_model(tmp_path / 'net.onnx', np.zeros((4, 4)))}", f"--config={config}"]
    files += [f"--model={two_legs(tmp_path, wheels=False)}", f"--out={tmp_path / 'out'}"]
    assert main(["import", *files, "--base=fixed"]) == 2
    assert "orders pass in MuJoCo" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_while_other_questions_are_open_the_order_is_one_too(tmp_path):
    assert imported(tmp_path, 3, isaac_env({"mine": observed("feet", "my.mdp")}), order=None) == 0
    assert "joints: NEEDS_ANSWER" in (tmp_path / "out" / "policy.yaml").read_text()


def test_isaacs_order_is_the_one_that_isaac_lab_exported(data):
    exported = yaml.safe_load((data / "policies/io_descriptors/unitree_g1_velocity_history.yaml").read_text())
    body = read_body(data / "policies/g1_29dof/primitive.urdf")
    assert isaac_order(body).joints == exported["articulations"]["robot"]["joint_names"]


def test_unitrees_mjlab_policy_gets_the_models_order(data, tmp_path, capsys):
    model = data / "policies/g1_29dof/primitive.urdf"
    assert run_import(tmp_path / "out", data / "policies/g1_mjlab/policy.onnx", model) == 0
    assert "this one works: the model's order" in capsys.readouterr().out
    assert loaded(tmp_path)[1].contract.joints == read_body(model).depth_first()
