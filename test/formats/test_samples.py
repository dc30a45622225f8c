"""A file of each released format, never edited: every later release must open it."""

import json
from pathlib import Path

from sim2real_ros.policy.contract import load_policy
from sim2real_ros.report.pages import stage_page
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.scenario import read_scenario
from support.samples import state

HERE = Path(__file__).parent


def test_robot_and_policy_format_1():
    policy = load_policy(HERE / "policy-1.yaml", load_robot(HERE / "robot-1.yaml"))
    assert policy.act(state(tilt=0.05))[2].min() > 0


def test_scenario_format_1():
    assert read_scenario(HERE / "scenario-1.yaml").commands


def test_result_format_1():
    assert "Rolled back at" in stage_page(json.loads((HERE / "result-1.json").read_text(encoding="utf-8")))
