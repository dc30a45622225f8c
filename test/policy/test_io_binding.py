"""A model gives the same with preallocated buffers as without, or runs without them."""

import numpy as np
import pytest
from onnx import helper

from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from support.files import rover_file, rover_policy, write_model


@pytest.mark.parametrize(
    ("takes", "gives", "is_bound"),
    [
        ([1, 3], {"action": [1, 3]}, True),
        (["batch", 3], {"action": ["batch", 3]}, True),
        (["batch", 3], {"action": [4096, 3]}, False),
        (["batch", "width"], {"action": [1, 12]}, False),
        ([1, 3], {"obs": [1, 3]}, False),
    ],
)
def test_each_run_gives_its_own_result(tmp_path, takes, gives, is_bound):
    contract = rover_policy(tmp_path, "policy", 0.1)
    nodes = [helper.make_node("Relu", ["obs"], ["action"])] * ("action" in gives)
    write_model(tmp_path / "policy.onnx", nodes, {"obs": takes}, gives)
    model = load_policy(contract, load_robot(rover_file(tmp_path))).network.model
    outputs = [model.run([np.array(each, np.float32)]) for each in ([1, 2, 3], [4, 5, 6])]
    model.warm_cache()
    assert (np.array(outputs).tolist(), bool(model._bound)) == ([[1, 2, 3], [4, 5, 6]], is_bound)
