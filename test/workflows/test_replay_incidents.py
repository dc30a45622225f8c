"""From the floor back to the gate."""

import shutil

import pytest
import yaml

from sim2real_ros.cli.main import main
from sim2real_ros.files.locations import locate
from sim2real_ros.incidents.archive import incidents_in
from sim2real_ros.incidents.blending import was_blended
from sim2real_ros.release.trust import Trust
from sim2real_ros.release.trust_changes import begin
from sim2real_ros.robot.description import load_robot
from sim2real_ros.twin.replay import reproduction
from sim2real_ros.workflows.required_suites import require
from support.files import write_yaml
from support.recordings import shipped_robot, stage_result
from support.suites import evaluated, write_suite

V1_AND_V2 = ("--policy", "balancer/v2", "--policy", "balancer/v1")
NO_REHEARSAL = {"site": {"rehearsal": "never"}}
AT_ONCE = NO_REHEARSAL | {"canary": {"grades": [], "compare": [{"cost": "tracking_error", "floor": 0.5}]}}


def incidents(*words):
    return main(["incidents", *map(str, words)])


def changed(folder, policy, change):
    contract = yaml.safe_load((source := locate(policy, "policies")).read_text())
    contract["model"] = str(source.parent / contract["model"])
    change(contract)
    return str(write_yaml(folder / "candidate.yaml", contract))


def canary(folder, robot="balancer", policy="balancer/v2", delay=0.06, **options):
    """Its rollback, and its result."""
    floor = {"incumbent": "balancer/v1", "set": [f"actuator_delay={delay}"], "incidents": folder / "inbox"}
    result = stage_result(folder / "floor", "canary", robot, policy, **floor, **options)
    return next(each for each in result["events"] if each["kind"] == "rollback"), result


def replayed(folder, *more, robot="balancer", policy="balancer/v2"):
    """The replay of each incident in the inbox, into a suite that every policy passed before."""
    policies = ("--policy", policy, "--policy", "balancer/v1")
    incidents(folder / "inbox", "--robot", robot, *policies, "--suite", write_suite(folder), *more)
    return [each.replay for each in incidents_in(folder / "inbox")[0]]


def verdicts(folder, *policies, robot="balancer"):
    return [evaluated(folder / "suite.yaml", robot=str(robot), policy=each)["verdict"] for each in policies]


@pytest.mark.thorough
def test_an_incident_becomes_a_scenario_that_the_same_policy_fails(tmp_path):
    suite, trust, inbox = write_suite(tmp_path), tmp_path / "trust.yaml", tmp_path / "inbox"
    robot = shipped_robot(tmp_path, "balancer", **AT_ONCE)
    begin(trust, "ours")
    require(trust, "balancer", suite)
    before = Trust(trust).suites
    assert evaluated(suite, policy="balancer/v2")["verdict"] == "pass"

    floor = {"incumbent": "balancer/v1", "plant": "gazebo", "set": ["actuator_delay=0.068"], "duration": 6.0}
    result = stage_result(tmp_path / "floor", "canary", robot, "balancer/v2", **floor)
    assert result["metrics"]["rollbacks"] == 1
    assert result["metrics"]["candidate_seconds"] > 0
    for name in ("first", "second"):
        shutil.copytree(result["incidents"][0], inbox / name)
    shutil.rmtree(tmp_path / "floor")
    assert incidents(inbox) == 1

    assert incidents(inbox, "--robot", "balancer", *V1_AND_V2, "--suite", suite, "--trust", trust) == 0
    assert abs(incidents_in(inbox)[0][0].replay.causes["actuator_delay"] - 0.068) < 0.007
    assert [each.get("recurrence") for each in yaml.safe_load(suite.read_text())["scenarios"]] == [None, 2]
    assert Trust(trust).suites != before
    assert [evaluated(suite, policy=f"balancer/{each}")["verdict"] for each in ("v2", "v3")] == [
        "fail",
        "pass",
    ]


def test_a_refusal_becomes_a_scenario_that_the_refused_policy_fails(tmp_path):
    rollback, result = canary(tmp_path, duration=4.0)
    assert (rollback["trigger"], result["metrics"]["candidate_seconds"]) == ("failed_rehearsal", 0)
    (replay,) = replayed(tmp_path)
    assert (replay.reproduced, replay.lateness) == (True, None), replay.why
    assert abs(replay.causes["actuator_delay"] - 0.06) < 0.007
    assert incidents(tmp_path / "inbox") == 0
    assert verdicts(tmp_path, "balancer/v2", "balancer/v1", "balancer/v3") == ["fail", "pass", "pass"]


@pytest.mark.thorough
def test_two_refusals_for_one_cause_share_a_scenario(tmp_path):
    for seed in (1, 2):
        canary(tmp_path, duration=4.0, seed=seed)
    first, second = replayed(tmp_path)
    assert first.scenario == second.scenario is not None


@pytest.mark.thorough
def test_the_refusal_of_a_miswired_candidate_needs_no_cause_on_the_robot(tmp_path):
    policy = changed(tmp_path, "balancer/v2", lambda contract: contract["actions"][0].update(scale=-3.0))
    assert canary(tmp_path, policy=policy, delay=0, duration=4.0)[0]["trigger"] == "failed_rehearsal"
    (replay,) = replayed(tmp_path, policy=policy)
    assert replay.reproduced, replay.why
    assert replay.causes == {"actuator_delay": pytest.approx(0, abs=0.004)}
    assert verdicts(tmp_path, policy, "balancer/v2") == ["fail", "pass"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "delay", "fails"), [("balancer/v2", 0.06, True), ("balancer/v3", 0.02, False)]
)
def test_a_refusal_outside_the_limits_is_reproduced_only_if_the_candidate_fails(tmp_path, name, delay, fails):
    policy = changed(tmp_path, name, lambda contract: contract.update(operating_limits={"delay": 0.005}))
    assert canary(tmp_path, policy=policy, delay=delay, duration=4.0)[0]["trigger"] == "outside_limits"
    (replay,) = replayed(tmp_path, policy=policy)
    assert (replay.reproduced, "limits may be narrower" in replay.why) == (fails, not fails), replay.why
    assert (tmp_path / "suite_incidents").exists() == fails


@pytest.mark.thorough
def test_a_refusal_explains_nothing_if_the_good_policy_fails_too(tmp_path):
    canary(tmp_path, delay=0.08, duration=4.0)
    (replay,) = replayed(tmp_path, "--coping", "balancer/v2")
    assert (replay.reproduced, "fails too" in replay.why) == (False, True), replay.why


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "limit"), [("oscillation", 0.15), ("saturation", 0.05), ("command_rate", 100.0)]
)
def test_a_rollback_on_the_torque_becomes_a_rule(tmp_path, name, limit):
    robot = shipped_robot(tmp_path, "balancer", envelope={"oscillation": 9.0, name: limit}, **AT_ONCE)
    rollback, _ = canary(tmp_path, robot, duration=8.0)
    assert (rollback["trigger"], rollback["detail"]) == ("left_envelope", name)
    (replay,) = replayed(tmp_path, robot=robot)
    assert (replay.reproduced, f"breaks `envelope.{name}`" in replay.why) == (True, True), replay.why
    assert verdicts(tmp_path, "balancer/v2", "balancer/v1", robot=robot) == ["fail", "pass"]


@pytest.mark.thorough
@pytest.mark.parametrize("time_can_match", [True, False])
def test_a_rollback_in_a_graded_turn_is_reproduced(tmp_path, monkeypatch, time_can_match):
    if not time_can_match:
        monkeypatch.setattr(reproduction, "TOLERANCE", -1.0)
        monkeypatch.setattr(reproduction, "EPISODES", 3)
    envelope = {"tilt_rate": 0.9, "oscillation": 9.0, "saturation": 9.0}
    robot = shipped_robot(tmp_path, "balancer", envelope=envelope, **NO_REHEARSAL)
    rollback, result = canary(tmp_path, robot, delay=0.08, duration=8.0)
    assert rollback["detail"] == "tilt_rate"
    assert result["metrics"]["candidate_seconds"] > 0
    assert result["canary"]["grades_passed"] < result["canary"]["grades"] - 1
    assert was_blended(incidents_in(tmp_path / "inbox")[0][0], load_robot(str(robot)))
    (replay,) = replayed(tmp_path, robot=robot)
    assert (replay.reproduced, replay.lateness is not None) == (True, time_can_match), replay.why
    assert verdicts(tmp_path, "balancer/v2", "balancer/v1", robot=robot) == ["fail", "pass"]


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
