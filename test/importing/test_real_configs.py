"""Configs that Isaac Lab and MuJoCo Playground wrote."""

import json

import numpy as np
import pytest

from sim2real_ros.evaluation.trial import prove
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from support.cell import pose
from support.env_yaml import loaded
from support.files import ROOT, linear_model
from support.published import run_import
from support.samples import state

UR10 = "policies/ur10/example-robot-data/robots/ur_description/urdf/ur10_robot.urdf"
GO1_SCENE = "policies/go1/scene_mjx_feetonly_flat_terrain.xml"


def test_the_ur10s_env_yaml(data, tmp_path):
    network = linear_model(tmp_path / "net.onnx", np.zeros((25, 6)), 1.0)
    assert run_import(tmp_path / "out", network, data / "policies/ur10/env.yaml", data / UR10) == 0
    robot, policy = loaded(tmp_path)
    assert (policy.contract.rate, robot.settings.arm.tool.link) == (30, "ee_link")
    assert scenario_for(robot).task.goal.position == ([0.35, 0.65], [-0.2, 0.2], [0.15, 0.5])
    seen = state((0.0,) * 6, poses={"goal": pose(0.5, 0, 0.325, (0, np.pi / 2, 0))})
    goal = [0.5, 0, 0.325, 0.5**0.5, 0, 0.5**0.5, 0]
    assert policy.observe(seen)[0] == pytest.approx([0, 1.712, -1.712, *[0] * 9, *goal, *[0] * 6])
    command = policy.act(seen)
    assert command[0] == pytest.approx([0.5, -1.212, 2.212, 0.5, 0.5, 0.5])
    assert (set(command[3]), set(command[4])) == ({800}, {40})


def test_io_descriptors_of_a_g1_that_drives_its_legs_and_waist(data, tmp_path):
    network = linear_model(tmp_path / "net.onnx", np.zeros((5 * (9 + 3 * 14), 14)), 1.0)
    config = data / "policies/io_descriptors/unitree_g1_velocity_history.yaml"
    assert run_import(tmp_path / "out", network, config, data / "policies/g1_29dof/primitive.urdf") == 0
    robot, policy = loaded(tmp_path)
    command = dict(zip(robot.joints, policy.act(state((0.0,) * 29)).T.tolist(), strict=True))
    assert command["left_knee_joint"] == pytest.approx([0.8, 0, 0, 200, 5])
    assert command["left_elbow_joint"] == pytest.approx([0, 0, 0, 60, 1])
    assert (policy.contract.history, robot.settings.simulation.armature) == (5, 0.02)


@pytest.mark.parametrize("files", [[GO1_SCENE], [GO1_SCENE, "policies/go1/primitive.urdf"]])
def test_playgrounds_go1_equals_the_contract_written_from_its_code_and_walks(data, tmp_path, files):
    assert run_import(tmp_path / "out", data / "policies/go1/policy.onnx", *(data / e for e in files)) == 0
    robot, policy = loaded(tmp_path)
    by_hand = load_policy(ROOT / "examples/go1/policy.yaml", load_robot(ROOT / "examples/go1/robot.yaml"))
    assert (policy.contract.joints, policy.contract.observations) == (
        by_hand.contract.joints,
        by_hand.contract.observations,
    )
    assert policy.actuator.template == pytest.approx(by_hand.actuator.template)
    assert prove(robot, policy, "mujoco").passed


def test_playgrounds_config_json_wins_over_its_defaults(data, tmp_path):
    config = {"ctrl_dt": 0.01, "sim_dt": 0.002, "episode_length": 9, "action_scale": 0.3, "Kp": 20, "Kd": 2}
    (path := tmp_path / "config.json").write_text(json.dumps(config | {"threshold": float("inf")}, indent=4))
    assert run_import(tmp_path / "out", data / "policies/go1/policy.onnx", path, data / GO1_SCENE) == 0
    contract = loaded(tmp_path)[1].contract
    assert (contract.rate, contract.actions[0].scale, contract.actions[0].kp) == (100, 0.3, 20)


def test_playground_without_its_scene_asks_for_it(data, tmp_path, capsys):
    assert run_import(tmp_path, data / "policies/go1/policy.onnx", data / "policies/go1/primitive.urdf") == 0
    assert "kp in training, or give the task's scene XML" in capsys.readouterr().out
