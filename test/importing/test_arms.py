"""A lifting task, laid out as Isaac Lab writes one with differential inverse kinematics."""

import numpy as np
import pytest

from sim2real_ros.sim.scenario.scenario_file import scenario_for
from support.cell import picker_tool, pose
from support.env_yaml import acted, isaac_env, loaded, observed
from support.files import ROOT, linear_model, write_yaml
from support.published import run_import
from support.samples import state

START = {"shoulder": 0.1, "elbow": 0.35, "wrist_pitch": -0.45, ".*_grip": 0.035}
RANGES = {"pos_x": [0.2, 0.3], "pos_y": [-0.1, 0.1], "pos_z": [0.1, 0.2]}


def test_the_tool_the_gripper_the_object_and_the_goal_are_imported(tmp_path):
    terms = {
        "object": observed("object_position_in_robot_root_frame"),
        "target": observed("generated_commands", params={"command_name": "object_pose"}),
        "actions": observed("last_action"),
    }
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
    config = write_yaml(tmp_path / "env.yaml", env | {"commands": {"object_pose": command}})
    network = linear_model(tmp_path / "net.onnx", np.zeros((17, 7)), [1, 0, -2, 0, 0, 0, -1])

    assert (
        run_import(tmp_path / "out", network, config, ROOT / "worlds/models/picker.sdf", order="isaac") == 0
    )
    robot, policy = loaded(tmp_path)
    assert (robot.settings.arm.compensates_gravity, robot.gripper.joints) == (
        True,
        ("left_grip", "right_grip"),
    )
    seen = state(robot.start_pose, poses={"object": pose(0.25, 0, 0.02), "goal": pose(0.2, 0.1, 0.15)})
    assert policy.observe(seen)[0][:10] == pytest.approx([0.25, 0, 0.02, 0.2, 0.1, 0.15, 1, 0, 0, 0])
    targets = policy.act(seen)[0]
    assert picker_tool(targets) - picker_tool(robot.start_pose) == pytest.approx([0.01, 0, -0.02], abs=1e-4)
    assert targets[5:] == pytest.approx([0, 0])
    scenario = scenario_for(robot)
    assert (scenario.objects["object"].position, scenario.task.success[0].object) == (
        (0.25, 0, 0.02),
        "object",
    )
