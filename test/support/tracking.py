"""A clip for two joints in each stored form, and a tracker that sends the clip's angles as its targets."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from scipy.spatial.transform import Rotation

from sim2real_ros.policy.contract import load_policy
from support.files import write_policy

JOINTS = ["shoulder", "elbow"]
# The anchor is two turned joints and a bracket away from the base.
CHAIN = [
    {"joint": "shoulder", "xyz": [0.0, 0.1, 0.2], "rpy": [0.1, 0.0, 0.3], "axis": [0, 0, 1]},
    {"joint": "elbow", "xyz": [0.3, 0.0, 0.0], "axis": [0, 2, 0]},
    {"xyz": [0.0, 0.0, 0.1], "rpy": [0.0, -0.2, 0.0]},
]


def angles_at(time, joints=2):
    return 0.5 * np.sin(np.multiply.outer(time, np.pi * np.arange(1, joints + 1) / 2))


def base_at(time):
    """It starts away from the origin, turns through 180 degrees of yaw, and leans."""
    time = np.asarray(time)
    turn = Rotation.from_euler("ZYX", np.stack([2.5 + time, 0.2 * time, 0 * time], -1))
    return np.stack([3 + 0.5 * time, -1 + 0 * time, 0.8 - 0.1 * time], -1), turn


def table(rate=25, seconds=2, joints=2):
    time = np.arange(round(rate * seconds) + 1) / rate
    position, turn = base_at(time)
    return np.hstack([position, turn.as_quat(canonical=True), angles_at(time, joints)])


def write_csv(path, rows=None):
    np.savetxt(path, table() if rows is None else rows, delimiter=",", fmt="%.7f")
    return path


def arrays_of(rows, rate=50):
    return {
        "joint_pos": rows[:, 7:],
        "joint_vel": np.gradient(rows[:, 7:], 1 / rate, axis=0),
        "body_pos_w": rows[:, None, :3],
        "body_quat_w": rows[:, None, [6, 3, 4, 5]],
    }


def write_export(path, weights, rows, **metadata):
    """As BeyondMimic and mjlab export a tracker, with the clip inside."""
    arrays = {f"all_{name}": each.astype(np.float32) for name, each in arrays_of(rows).items()}
    constants = arrays | {
        "weights": np.float32(weights),
        "last": np.int64(len(rows) - 1),
        "axis": np.array([1]),
    }
    nodes = [
        helper.make_node("MatMul", ["obs", "weights"], ["actions"]),
        helper.make_node("Cast", ["time_step"], ["step"], to=TensorProto.INT64),
        helper.make_node("Squeeze", ["step", "axis"], ["steps"]),
        helper.make_node("Min", ["steps", "last"], ["frame"]),
        *(helper.make_node("Gather", [name, "frame"], [name[4:]]) for name in arrays),
    ]
    shapes = {"obs": [1, len(weights)], "time_step": [1, 1]}
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, e) for name, e in shapes.items()]
    names = ["actions", *(name[4:] for name in arrays)]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
    tensors = [numpy_helper.from_array(np.asarray(each), name) for name, each in constants.items()]
    graph = helper.make_graph(nodes, "tracker", inputs, outputs, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def tracker(folder, robot, terms=(), width=0, name="tracker", **motion):
    """`terms` have `width` values, which the network ignores."""
    if not (folder / "clip.csv").exists():
        write_csv(folder / "clip.csv")
    usual = {"file": "clip.csv", "rate": 25, "joints": JOINTS, "quaternion_order": "xyzw"}
    contract = {
        "joints": JOINTS,
        "observations": [{"term": each} for each in ("motion_command", *terms)],
        "actions": [{"type": "position", "kp": 10, "kd": 1}],
        "motion": {key: value for key, value in (usual | motion).items() if value is not None},
    }
    return load_policy(write_policy(folder, name, np.eye(4 + width, 2), **contract), robot)
