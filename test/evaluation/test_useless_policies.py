"""A pass is earned: by the gate and by the canary, in closed loop."""

import pytest

from sim2real_ros.evaluation.suite import load_suite, suite_sha256
from sim2real_ros.evaluation.sweep import is_at_the_end, margin
from sim2real_ros.metrics.records import plain
from sim2real_ros.robot.description import load_robot
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import Request
from sim2real_ros.stages.running import run_stage
from support.files import ROOT, rover_policy
from support.suites import evaluated, write_suite
from support.useless import USELESS, useless

GO2 = ROOT / "examples" / "go2"


def go(*speeds, seconds=3):
    commands = [{"time": index * seconds, "velocity": [each, 0, 0]} for index, each in enumerate(speeds)]
    return {"duration": seconds * len(speeds), "commands": commands}


def canary(folder, robot, policy, incumbent, **options):
    given = {"robot": str(robot), "policy": str(policy), "incumbent": str(incumbent), "out": folder / "out"}
    request = Request(stage="canary", plant="mujoco", transport="direct", **given, **options)
    return plain(run_stage(plan_for(request)).result)


@pytest.mark.parametrize("kind", [None, *USELESS])
@pytest.mark.parametrize(("robot", "good"), [("balancer", "balancer/v3"), ("amr", "amr/v1")])
def test_only_the_good_one_passes_a_canary(tmp_path, robot, good, kind):
    result = canary(tmp_path, robot, useless(good, kind, tmp_path) if kind else good, f"{robot}/v1", seed=3)
    assert result["verdict"] == ("fail" if kind else "pass"), result["reasons"]
    assert kind or (result["exercised"]["comparisons"], result["exercised"]["distance"] > 1) == (1, True)


def test_a_walker_with_the_lower_error_is_not_rolled_back(tmp_path, data):
    result = canary(tmp_path, GO2 / "robot.yaml", GO2 / "robot_lab.yaml", GO2 / "himloco.yaml")
    assert (result["verdict"], result["canary"]["comparison"][0]["ratio"] < 1) == ("pass", True)


@pytest.mark.parametrize("kind", [None, "half speed", "reversed"])
def test_only_the_good_one_passes_a_gate_whose_error_limit_it_meets(tmp_path, kind):
    policy = useless("balancer/v3", kind, tmp_path) if kind else "balancer/v3"
    result = evaluated(write_suite(tmp_path, go(0.1, seconds=5)), policy=str(policy))
    assert (result["verdict"], result["metrics"]["success_rate"]) == ("fail" if kind else "pass", 1)
    assert result["exercised"]["commands"]["vx"] == [0.1, 0.1]


@pytest.mark.parametrize(
    ("speed", "commands", "verdict"),
    [(0.0, [0.8], "fail"), (0.4, [0.8], "fail"), (0.8, [0.8], "pass"), (0.3, [0.4, 0.0, 0.4], "fail")],
)
def test_a_base_must_follow_although_its_robot_file_has_no_limit(tmp_path, speed, commands, verdict):
    policy = str(rover_policy(tmp_path, "steady", speed))
    assert evaluated(write_suite(tmp_path, go(*commands)), robot="amr", policy=policy)["verdict"] == verdict


def test_a_suite_may_stand_in_one_scenario_but_not_in_all(tmp_path):
    stand = go(0.0) | {"name": "stand"}
    result = evaluated(write_suite(tmp_path, stand))
    assert (result["verdict"], "whether the robot follows" in result["reasons"][0]) == ("inconclusive", True)
    assert evaluated(write_suite(tmp_path, stand, go(0.3)))["verdict"] == "pass"


@pytest.mark.parametrize("name", ["seconds", "distance", "command_range"])
def test_a_suites_minimums_are_judged_and_hashed(tmp_path, name):
    robot = load_robot("balancer")
    before = suite_sha256(load_suite(write_suite(tmp_path, go(0.3)), robot), robot)
    result = evaluated(write_suite(tmp_path, go(0.3), minimums={name: 100}))
    assert (result["verdict"], len(result["reasons"])) == ("inconclusive", 1)
    assert f"the suite's `minimums.{name}` is 100" in result["reasons"][0]
    assert result["provenance"]["suite"]["sha256"] != before


@pytest.mark.parametrize(
    ("true", "up_to", "found", "at_least"),
    [(1, 0.3, 0.3, True), (1, 0.28, 0.2, True), (0.25, 0.3, 0.2, False), (-1, 0.3, None, False)],
)
def test_a_margin_at_the_end_of_its_sweep_is_a_lower_bound(true, up_to, found, at_least):
    assert margin(lambda value: value <= true, up_to, 0.1) == found
    assert is_at_the_end(found, up_to, 0.1) == at_least


def test_the_report_says_so(tmp_path):
    margins = [{"perturbation": "actuator_delay", "up_to": 0.008, "resolution": 0.004, "seeds": 1}]
    result = evaluated(write_suite(tmp_path, go(0.3), margins=margins))
    page = (tmp_path / "out" / "report.html").read_text()
    assert (result["margins"][0]["at_least"], "at least 8 ms" in page) == (["candidate"], True)
    assert "Exercised: 15 s under the policy" in page
