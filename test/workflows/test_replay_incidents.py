"""From the floor back to the gate."""

import shutil

import pytest
import yaml

from sim2real_ros.cli.main import main
from sim2real_ros.incidents.archive import incidents_in
from sim2real_ros.release.trust import Trust
from sim2real_ros.release.trust_changes import begin
from sim2real_ros.workflows.required_suites import require
from support.files import write_yaml
from support.recordings import shipped_robot, stage_result
from support.suites import evaluated, write_suite


def incidents(*words):
    return main(["incidents", *map(str, words)])


@pytest.mark.thorough
def test_an_incident_becomes_a_scenario_that_the_same_policy_fails(tmp_path):
    suite, trust, inbox = write_suite(tmp_path), tmp_path / "trust.yaml", tmp_path / "inbox"
    begin(trust, "ours")
    require(trust, "balancer", suite)
    before = Trust(trust).suites
    assert evaluated(suite, policy="balancer/v2")["verdict"] == "pass"

    floor = {"incumbent": "balancer/v1", "plant": "gazebo", "set": ["actuator_delay=0.068"], "duration": 6.0}
    result = stage_result(tmp_path / "floor", "canary", "balancer", "balancer/v2", **floor)
    assert result["metrics"]["rollbacks"] == 1
    for name in ("first", "second"):
        shutil.copytree(result["incidents"][0], inbox / name)
    shutil.rmtree(tmp_path / "floor")
    assert incidents(inbox) == 1

    policies = ("--policy", "balancer/v2", "--policy", "balancer/v1")
    assert incidents(inbox, "--robot", "balancer", *policies, "--suite", suite, "--trust", trust) == 0
    assert abs(incidents_in(inbox)[0][0].replay.causes["actuator_delay"] - 0.068) < 0.007
    assert [each.get("recurrence") for each in yaml.safe_load(suite.read_text())["scenarios"]] == [None, 2]
    assert Trust(trust).suites != before
    assert [evaluated(suite, policy=f"balancer/{each}")["verdict"] for each in ("v2", "v3")] == [
        "fail",
        "pass",
    ]


@pytest.mark.thorough
def test_a_push_that_no_policy_survives_explains_nothing(tmp_path, capsys):
    shove = {"format": 1, "name": "shove", "duration": 4, "pushes": [{"time": 2, "force": [250, 0, 0]}]}
    scenario = write_yaml(tmp_path / "shove.yaml", shove)
    stage_result(
        tmp_path / "floor",
        "sim",
        "balancer",
        "balancer/v2",
        scenario=str(scenario),
        incidents=tmp_path / "inbox",
    )
    words = (tmp_path / "inbox", "--robot", "balancer", "--suite", tmp_path / "suite.yaml")
    assert incidents(*words, "--policy", "balancer/v2", "--coping", "balancer/v3") == 1
    assert ("NOT reproduced" in capsys.readouterr().out, (tmp_path / "suite.yaml").exists()) == (True, False)
    assert incidents(*words, "--scenario", scenario) == 2
    assert (
        incidents(next(words[0].glob("2*")), *words[1:], "--scenario", scenario) == incidents(words[0]) == 0
    )


@pytest.mark.thorough
def test_a_bases_incident_brings_its_obstacles_from_the_scans(tmp_path):
    robot = shipped_robot(tmp_path, "amr", clearance={"radius": 0.3, "deceleration": 1.0, "reaction": 0.4})
    # On some seeds v1 breaks the rule too from the same start, and the incident gets no replay.
    floor = {"incumbent": "amr/v1", "seed": 0, "incidents": tmp_path / "inbox"}
    assert stage_result(tmp_path / "floor", "canary", robot, "amr/v2", **floor)["metrics"]["rollbacks"] == 1
    incidents(
        tmp_path / "inbox",
        "--robot",
        robot,
        "--policy",
        "amr/v2",
        "--policy",
        "amr/v1",
        "--suite",
        tmp_path / "suite.yaml",
    )
    assert (replay := incidents_in(tmp_path / "inbox")[0][0].replay).reproduced, replay
    assert list((tmp_path / "suite_incidents").glob("no_clearance_*.sdf"))
