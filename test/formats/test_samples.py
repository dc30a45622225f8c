"""A file of each released format, never edited: every later release must open it."""

import json
from pathlib import Path

from sim2real_ros.loop.checkpoint import resume
from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.report.pages import stage_page
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.scenario import read_scenario, with_perturbations
from sim2real_ros.stages.stored_results import read_results
from sim2real_ros.supervision.latch import Latch
from support.files import arm
from support.samples import PERIOD, state

HERE = Path(__file__).parent


def test_robot_and_policy_format_1():
    policy = load_policy(HERE / "policy-1.yaml", load_robot(HERE / "robot-1.yaml"))
    assert policy.act(state(tilt=0.05))[2].min() > 0


def test_scenario_format_1():
    assert read_scenario(HERE / "scenario-1.yaml").commands


def test_result_format_1():
    assert "Rolled back at" in stage_page(json.loads((HERE / "result-1.json").read_text(encoding="utf-8")))


def test_stored_results_of_format_1_are_read():
    (result,) = read_results([HERE / "result-1.json"]).values()
    assert result["metrics"]["rollbacks"] == 1


def test_envelope_format_1(tmp_path):
    assert (
        arm(tmp_path, envelope={"calibration": str(HERE / "envelope-1.yaml")}).envelope["tilt_rate"] == 3.52
    )


def test_perturbations_format_1():
    scenario = with_perturbations(read_scenario(HERE / "scenario-1.yaml"), HERE / "perturbations-1.yaml")
    assert 0.03 < scenario.perturbations.link_delay < 0.04


def test_checkpoint_format_1():
    comparator = Comparator(load_robot(HERE / "robot-1.yaml"), PERIOD)
    resume(comparator, HERE / "checkpoint-1.json")
    assert comparator.record()["compared_seconds"] > 1


def test_latch_format_1():
    assert "tilt_rate 5.3" in Latch(HERE / "latch-1.json").claim().detail
