"""Small robots and policies, written as users would write them."""

from pathlib import Path

import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper

from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot

ROOT = Path(__file__).resolve().parents[2]
BALANCER = ROOT / "config" / "robots" / "balancer.yaml"
ARM = {
    "format": 1,
    "name": "arm",
    "joints": {name: {"position": [-2, 2], "velocity": 10, "effort": 20} for name in ("shoulder", "elbow")},
    "command": {"timeout": 0.25},
    "start": {"pose": [0.0, 0.0], "kp": 10, "kd": 1},
    "safe_command": {"kd": 2},
    "fall": {"tilt": 1.0},
    "envelope": {"tilt": 0.3},
    "handover": {"blend": 0},
    "shadow": {"idle_speed": 0},
}
# Patient in everything that is timed, so that a busy computer changes no outcome.
ROVER = {
    "format": 1,
    "name": "rover",
    "command": {"type": "twist", "timeout": 0.5},
    "topics": {"command": "base/cmd_vel"},
    "limits": {"base_velocity": [1, 0, 2]},
    "timing": {
        "deadline": 1,
        "missed_deadlines": 20,
        "incumbent_missed_deadlines": 20,
        "slow_sensor_timeout": 2,
        "operator_timeout": 1,
    },
    "budgets": {"latency_p99": 5, "queue_delay_p99": 5, "missed_deadlines": 0.5, "loss": 0.9},
    "shadow": {"velocity": 0.2},
    "handover": {"blend": 0},
    "canary": {
        "warmup": 0.3,
        "compare": [],
        "block": 0.4,
        "steps": [{"share": 0.5, "seconds": 0.8}, {"share": 1, "seconds": 0.4}],
    },
}


def write_yaml(path, tree):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        yaml.safe_dump({key: value for key, value in tree.items() if value is not None}, sort_keys=False)
    )
    return path


def write_model(path, nodes, inputs, outputs, **constants):
    def described(shapes):
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()
        ]

    values = [
        numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()
    ]
    graph = helper.make_graph(nodes, "test", described(inputs), described(outputs), values)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def linear_model(path, weights, bias=0.0):
    """action = observation @ weights + bias"""
    rows, columns = np.shape(weights)
    nodes = [helper.make_node("Gemm", ["obs", "weights", "bias"], ["action"])]
    bias = np.broadcast_to(bias, columns)
    return write_model(path, nodes, {"obs": [1, rows]}, {"action": [1, columns]}, weights=weights, bias=bias)


def write_policy(folder, name, weights, bias=0.0, **contract):
    linear_model(folder / f"{name}.onnx", weights, bias)
    return write_yaml(
        folder / f"{name}.yaml", {"format": 1, "name": name, "model": f"{name}.onnx", "rate": 50} | contract
    )


def arm(folder, **changes):
    return load_robot(write_yaml(folder / "arm.yaml", ARM | changes))


def arm_policy(folder, robot, weights=((1, 0), (0, 1)), bias=0.0, name="policy", **changes):
    contract = {
        "joints": ["shoulder", "elbow"],
        "observations": [{"term": "joint_position"}],
        "actions": [{"type": "position", "kp": 10, "kd": 1}],
    }
    return load_policy(write_policy(folder, name, weights, bias, **(contract | changes)), robot)


def rover_file(folder, **changes):
    return write_yaml(folder / "rover.yaml", ROVER | changes)


def balancer_file(folder, **changes):
    robot = yaml.safe_load(BALANCER.read_text())
    robot["model"] = str(BALANCER.parent / robot["model"])
    robot["simulation"]["scenario"] = str(BALANCER.parent / robot["simulation"]["scenario"])
    return write_yaml(folder / "robot.yaml", robot | changes)


def rover_policy(folder, name, speed):
    """It asks for one forward speed, whatever it sees."""
    contract = {
        "observations": [{"term": "linear_velocity"}],
        "actions": [{"type": "base_velocity"}],
        "rate": 20,
    }
    return write_policy(folder, name, np.zeros((3, 3)), [speed, 0, 0], **contract)


def wild_balancer_policy(folder, bias=(1.0, -1.0)):
    contract = {"joints": ["left_wheel", "right_wheel"], "actions": [{"type": "effort", "scale": 3.0}]}
    return write_policy(
        folder, "wild", np.zeros((3, 2)), bias, observations=[{"term": "gravity"}], **contract
    )
