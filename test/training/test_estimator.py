"""An estimator, as an observation, a diagnostic and a witness of drift."""

import numpy as np
import pytest

from sim2real_ros.api import InputError
from sim2real_ros.cli.main import main
from sim2real_ros.files.archives import archive_of, files_in
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from sim2real_ros.training.episode import TrainingEpisode
from sim2real_ros.twin.estimate_drift import estimated_drift
from support.commands import node, until
from support.recordings import recorded, shipped_robot, stage_result
from support.training_runs import SHIPPED, recipe, trained, training_file

pytest.importorskip("sklearn", reason="scikit-learn is an extra")


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("estimator")
    config = training_file(
        folder,
        duration=2,
        randomization={"ranges": {"actuator_delay": [0, 0.08]}},
        estimator={"estimates": ["actuator_delay"], "steps": 8000, "smoothing": 0.4},
    )
    result = trained(folder / "out", config, base="balancer/v3", learn="estimator")
    assert result.verdict == "pass", result.reasons
    return folder / "out/policy.yaml"


@pytest.mark.parametrize(("delay", "drifted"), [(0.0, False), (0.06, True)])
@pytest.mark.thorough
def test_a_delay_is_estimated_live_and_from_the_bag(policy, tmp_path, delay, drifted):
    robot = shipped_robot(tmp_path, "balancer")
    options = {"set": [f"actuator_delay={delay}"], "duration": 6, "record": True}
    result = stage_result(tmp_path / "run", "sim", robot, str(policy), **options)
    assert result["metrics"]["estimated_actuator_delay"] == pytest.approx(delay, abs=0.02)
    body = load_robot(robot)
    findings = estimated_drift(tmp_path / result["incidents"][0], body, load_policy(policy, body), "")
    assert [each.value for each in findings] == [pytest.approx(delay, abs=0.02)] * drifted


@pytest.mark.thorough
def test_drift_reports_what_the_estimator_finds(policy, tmp_path, capsys):
    robot = shipped_robot(tmp_path, "balancer")
    bag = recorded(tmp_path / "run", robot, str(policy), set=["actuator_delay=0.06"], duration=6)
    words = ["--robot", robot, "--policy", policy, "--logs", bag, "--out", tmp_path / "drift"]
    assert main(["drift", *map(str, words)]) == 1
    assert "actuator_delay is estimated at 0.0" in capsys.readouterr().out


def test_it_changes_nothing_about_how_the_policy_drives(policy, tmp_path):
    runs = (
        stage_result(tmp_path, "sim", "balancer", each, duration=1) for each in (str(policy), "balancer/v3")
    )
    assert len({each["trace_sha256"] for each in runs}) == 1


def test_a_new_policy_can_observe_the_estimates(policy, tmp_path):
    seeing = SHIPPED["policy"] | {"observations": [{"term": "estimates", "scale": 10}]}
    made = recipe(tmp_path, {"policy": seeing}, base=str(policy), learn="policy")
    seen = TrainingEpisode(made.robot, made.policy, [], "mujoco").start(made.curriculum.setup(0, 0, {}))
    np.testing.assert_allclose(seen, 10 * made.policy.memory.estimates, rtol=1e-6)
    assert seen.any()


def test_its_weights_are_part_of_the_bundle(policy, tmp_path):
    path = tmp_path / "a.s2r"
    assert main(["bundle", "--robot", "balancer", "--policy", str(policy), "--out", str(path)]) == 0
    files = files_in(path.read_bytes(), "", 2**24)
    (changed := tmp_path / "b.s2r").write_bytes(archive_of(files | {"estimator/model.onnx": b"other"}))
    assert load_policy(path, load_robot("balancer")).estimated == ("actuator_delay",)
    with pytest.raises(InputError, match=r"estimator/model\.onnx was changed"):
        load_policy(changed, load_robot("balancer"))


def test_the_runner_shows_the_estimates_on_diagnostics(policy, peer):
    diagnostics = peer.diagnostics()
    with node("policy_runner", "-r", f"__ns:={peer.namespace}", robot="balancer", policy=str(policy)):
        status = until(lambda: diagnostics.get("policy_runner"))
    assert "estimated_actuator_delay" in [each.key for each in status.values]
