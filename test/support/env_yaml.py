"""Training configs for the robot of `two_legs`, laid out as Isaac Lab and mjlab write theirs."""

import numpy as np
import yaml

from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from support.files import linear_model
from support.models import two_legs
from support.published import run_import

ISAAC = ["l_hip", "r_hip", "l_wheel", "r_wheel"]
LISTED = ["r_hip", "r_wheel", "l_hip", "l_wheel"]
RANGES = {"lin_vel_x": [0, 0.3], "lin_vel_y": [0, 0], "ang_vel_z": [-1, 1], "heading": None}


def observed(name, module="isaaclab.envs.mdp.observations", **keys):
    return {"func": f"{module}:{name}", "params": {}, "clip": None, "scale": None, "history_length": 0} | keys


def acted(name="JointPositionAction", joints=(".*",), **keys):
    module = "isaaclab.envs.mdp.actions.joint_actions"
    stock = {
        "class_type": f"{module}:{name}",
        "asset_name": "robot",
        "joint_names": list(joints),
        "scale": 0.5,
    }
    return stock | {"offset": 0.0, "preserve_order": False, "use_default_offset": True} | keys


def isaac_env(terms, actions=None, actuators=None, scene=None, **group):
    legs = {
        "joint_names_expr": [".*"],
        "stiffness": {"l_.*": 30, "r_.*": 40},
        "damping": 1.0,
        "armature": 0.02,
    }
    robot = {
        "init_state": {"rot": [1, 0, 0, 0], "joint_pos": {"l_hip": 0.1, "r_h.*": 0.2}},
        "actuators": actuators or {"legs": legs | {"effort_limit_sim": 15, "effort_limit": None}},
    }
    return {
        "sim": {"dt": 0.005},
        "decimation": 2,
        "scene": {"num_envs": 4096, "robot": robot, "height_scanner": None} | (scene or {}),
        "observations": {"policy": {"concatenate_terms": True, "unused": None} | group | terms},
        "actions": actions or {"joints": acted(), "gripper": None},
        "commands": {"base_velocity": {"class_type": "x:UniformVelocityCommand", "ranges": RANGES}},
    }


def imported(folder, width, *configs, order="isaac", wheels=False, outputs=4):
    """A network that answers 1 for every joint. Returns the exit status."""
    model = linear_model(folder / "net.onnx", np.zeros((width, outputs)), 1.0)
    files = [folder / f"config{index}.yaml" for index in range(len(configs))]
    for path, config in zip(files, configs, strict=True):
        path.write_text(config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False))
    return run_import(folder / "out", model, *files, two_legs(folder, wheels), order=order)


def loaded(folder):
    robot = load_robot(folder / "out" / "robot.yaml")
    return robot, load_policy(folder / "out" / "policy.yaml", robot)
