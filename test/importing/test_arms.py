"""Tasks laid out as Isaac Lab writes them with differential inverse kinematics."""

import numpy as np
import pytest

from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from support.cell import picker_tool, pose
from support.env_yaml import acted, isaac_env, loaded, observed
from support.files import ROOT, linear_model, write_yaml
from support.published import run_import
from support.samples import state

START = {"shoulder": 0.1, "elbow": 0.35, "wrist_pitch": -0.45, ".*_grip": 0.035}
RANGES = {"pos_x": [0.2, 0.3], "pos_y": [-0.1, 0.1], "pos_z": [0.1, 0.2]}


def task(has_object):
    terms = {"object": observed("object_position_in_robot_root_frame")} if has_object else {}
    terms["target"] = observed("generated_commands", params={"command_name": "goal"})
    terms["actions"] = observed("last_action")
    by_tool = {
        "body_name": "hand",
        "body_offset": {"pos": [0, 0, -0.082], "rot": [1, 0, 0, 0]},
        "controller": {"command_type": "pose", "use_relative_mode": True, "ik_method": "dls"},
        "scale": 0.01,
    }
    ends = {"open_command_expr": {".*_grip": 0.035}, "close_command_expr": {".*_grip": 0.0}}
    actions = {
        "arm": acted(
            "DifferentialInverseKinematicsAction", ["pan", "shoulder", "elbow", "wrist_.*"], **by_tool
        ),
        "gripper": acted("BinaryJointPositionAction", [".*_grip"], **ends),
    }
    motors = {"all": {"joint_names_expr": [".*"], "stiffness": 200, "damping": 5}}
    env = isaac_env(terms, actions, motors, {"object": {"init_state": {"pos": [0.25, 0, 0.02]}}})
    env["scene"]["robot"] |= {"spawn": {"rigid_props": {"disable_gravity": True}}}
    env["scene"]["robot"]["init_state"]["joint_pos"] = START
    command = {"class_type": "x:UniformPoseCommand", "body_name": "hand", "resampling_time_range": [1, 1]}
    command["ranges"] = RANGES | {key: [0, 0] for key in ("roll", "pitch", "yaw")}
    return env | {"commands": {"goal": command}}


def imported(folder, env):
    inputs = 17 if "object" in env["observations"]["policy"] else 14
    network = linear_model(folder / "net.onnx", np.zeros((inputs, 7)), [1, 0, -2, 0, 0, 0, -1])
    config = write_yaml(folder / "env.yaml", env)
    return run_import(folder / "out", network, config, ROOT / "worlds/models/picker.sdf", order="isaac")


def test_the_tool_the_gripper_the_object_and_the_goal_are_imported(tmp_path):
    assert imported(tmp_path, task(True)) == 0
    robot, policy = loaded(tmp_path)
    assert robot.settings.arm.compensates_gravity
    assert robot.gripper.joints == ("left_grip", "right_grip")
    seen = state(robot.start_pose, poses={"object": pose(0.25, 0, 0.02), "goal": pose(0.2, 0.1, 0.15)})
    assert policy.observe(seen)[0][:10] == pytest.approx([0.25, 0, 0.02, 0.2, 0.1, 0.15, 1, 0, 0, 0])
    targets = policy.act(seen)[0]
    assert picker_tool(targets) - picker_tool(robot.start_pose) == pytest.approx([0.01, 0, -0.02], abs=1e-4)
    assert targets[5:] == pytest.approx([0, 0])
    scenario = scenario_for(robot)
    assert scenario.objects["object"].position == (0.25, 0, 0.02)
    assert scenario.task.success[0].object == "object"


def test_the_objects_reset_range_and_the_grippers_clip_are_kept(tmp_path):
    env, params = task(True), {"pose_range": {"y": [-0.1, 0.2]}, "asset_cfg": {"name": "object"}}
    env["events"] = {"reset": {"func": "isaaclab.envs.mdp.events:reset_root_state_uniform", "params": params}}
    env["actions"]["gripper"]["clip"] = {".*": [0.01, 0.03]}
    assert imported(tmp_path, env) == 0
    robot = loaded(tmp_path)[0]
    assert scenario_for(robot).objects["object"].position == (0.25, [-0.1, 0.2], 0.02)
    assert [robot.gripper.positions(each)[0] for each in (0, 1)] == pytest.approx([0.01, 0.03])


def test_a_goal_is_for_the_commands_body_and_not_for_the_actions_offset(tmp_path):
    imported(tmp_path, task(False))
    robot = loaded(tmp_path)[0]
    hand = picker_tool(robot.start_pose) + np.array([0, 0, 0.082])
    assert arm_of(robot).aimed(robot.start_pose)[:3, 3] == pytest.approx(hand)


def test_what_the_config_leaves_open_is_asked(tmp_path):
    env = task(False)
    env["commands"]["goal"]["body_name"] = "left_finger"
    env["scene"]["robot"]["init_state"]["rot"] = [0.7071, 0, 0, 0.7071]
    env["actions"]["arm"]["body_offset"]["rot"] = [0, 1, 0, 0]
    imported(tmp_path, env)
    text = " ".join((tmp_path / "out" / "robot.yaml").read_text().split())
    assert "the goals are for `left_finger`" in text
    assert "the roll, pitch and yaw of [0.0, 1.0, 0.0, 0.0]" in text


def test_a_tool_that_the_training_moved_with_only_some_joints_is_refused(tmp_path, capsys):
    env = task(True)
    env["actions"]["arm"]["joint_names"] = ["shoulder", "elbow", "wrist_.*"]
    assert imported(tmp_path, env) == 2
    assert "moves pan, which `joints` lacks" in capsys.readouterr().err
