import shutil

import onnx
import pytest

from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.policy.behaviour import behaviour_sha256
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from sim2real_ros.supervision.latch import Latch
from sim2real_ros.workflows.promote import make_bundle
from support.files import arm, arm_policy, rover_file, rover_policy


def test_the_latch_stands_unless_a_run_ended_cleanly(tmp_path):
    latch = Latch(tmp_path / "latch.json")
    assert latch.claim() is None
    assert "did not end cleanly" in latch.claim().detail
    latch.explain(EventRecord("left_envelope"))
    latch.explain(EventRecord("latched"))
    assert "left_envelope" in latch.claim().detail
    (tmp_path / "latch.json").write_text("{cut off")
    assert "did not end cleanly" in latch.claim().detail
    latch.release()
    assert latch.claim() is None


def test_either_file_keeps_the_candidate_out_and_brings_the_other_back(tmp_path):
    ours, robots = tmp_path / "out" / "latch.json", tmp_path / "state" / "latch.json"
    Latch(ours).explain(EventRecord("left_envelope"))
    assert f"delete {ours} and {robots}" in Latch(ours, robots).claim().detail
    assert "left_envelope" in Latch(tmp_path / "elsewhere.json", robots).claim().detail


def test_a_latch_that_cannot_be_written_keeps_the_candidate_out_of_this_run_alone(tmp_path):
    (tmp_path / "file").touch()
    ours, blocked = tmp_path / "latch.json", tmp_path / "file" / "latch.json"
    assert "could not be kept" in Latch(ours, blocked).claim().detail
    assert Latch(ours).claim() is None
    assert "did not end cleanly" in Latch(ours, blocked).claim().detail


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("format: 1", "format: 1  # rolled back on Monday", True),
        ("name: p", "name: fixed", True),
        ("rate: 20", "history: 1\r\nrate: 2e1", True),
        ("p.onnx", "copy.onnx", True),
        ("- type: base_velocity", "- {type: base_velocity, scale: [1, 1, 1]}", True),
        ("- term: linear_velocity", "- {term: linear_velocity, scale: [1, 1, 1]}", True),
        ("- type: base_velocity", "- {type: base_velocity, scale: 0.5}", False),
        ("- term: linear_velocity", "- {term: linear_velocity, offset: 0.5}", False),
        ("linear_velocity", "command", False),
        ("rate: 20", "rate: 25", False),
        ("p.onnx", "other.onnx", False),
    ],
)
def test_a_policy_is_known_by_its_weights_and_its_contract(tmp_path, old, new, same):
    robot, path = load_robot(rover_file(tmp_path)), rover_policy(tmp_path, "p", 0.5)
    (folder := tmp_path / "elsewhere").mkdir()
    rover_policy(folder, "other", 0.6)
    shutil.copy(tmp_path / "p.onnx", folder)
    model = onnx.load(tmp_path / "p.onnx")
    model.doc_string = "exported again"
    model.metadata_props.add(key="run", value="Tuesday")
    onnx.save(model, folder / "copy.onnx")
    (folder / "p.yaml").write_text(path.read_text().replace(old, new))
    make_bundle(robot.path, path, tmp_path / "p.s2r")
    first, bundled, second = (
        behaviour_sha256(load_policy(each, robot)) for each in (path, tmp_path / "p.s2r", folder / "p.yaml")
    )
    assert (first == bundled, first == second) == (True, same)


def test_gains_count_by_their_values(tmp_path):
    robot = arm(tmp_path)
    first, same, other = (
        behaviour_sha256(arm_policy(tmp_path, robot, actions=[{"type": "position", "kp": kp, "kd": 1}]))
        for kp in (10, {"*": 10}, [10, 11])
    )
    assert first == same != other
