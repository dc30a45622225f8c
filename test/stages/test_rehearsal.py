"""The rehearsal in a whole canary: what it lets through, what it refuses, and what users are told."""

import os
import signal

import pytest
import yaml
from std_msgs.msg import Header

from sim2real_ros.metrics.records import to_json
from sim2real_ros.metrics.records.rehearsal import PASSED, Finding, RehearsalRecord
from sim2real_ros.sim import engines
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import Request
from sim2real_ros.supervision.canary.briefing import Briefing
from support.commands import interrupt, node, nodes_of, run_stage, sim2real, stage, until
from support.files import ROOT, balancer_file, write_yaml

GO2 = ROOT / "examples" / "go2"
BESIDE_V1 = ("--incumbent", "balancer/v1", "--plant", "mujoco")


def canary(out, policy, *words, robot="balancer", transport="direct"):
    files = ("--robot", robot, "--policy", f"balancer/{policy}", *BESIDE_V1)
    return run_stage(out, "canary", *files, "--transport", transport, *words)


def go2_canary(folder, *words, **changes):
    contract = yaml.safe_load((GO2 / "robot_lab.yaml").read_text()) | {"operating_limits": None} | changes
    files = ("--robot", GO2 / "robot.yaml", "--policy", write_yaml(folder / "new.yaml", contract))
    beside = ("--incumbent", GO2 / "himloco.yaml", "--plant", "gazebo", "--transport", "direct")
    return run_stage(folder / "out", "canary", *files, *beside, *words)


def assert_refused(status, result, trigger):
    metrics = result["metrics"]
    assert (status, metrics["rollbacks"], metrics["falls"], metrics["candidate_seconds"]) == (1, 1, 0, 0)
    assert [each["trigger"] for each in result["events"] if each["kind"] == "rollback"] == [trigger]


def test_a_brittle_candidate_is_refused_for_a_delay_that_no_node_was_told_of(tmp_path):
    status, result = canary(tmp_path, "v2", "--set", "actuator_delay=0.06", "--duration", "4")
    assert_refused(status, result, "failed_rehearsal")
    delay = result["canary"]["rehearsal"]["measured"]["delay"]
    assert 0.045 < delay["lower"] <= 0.06 <= delay["upper"] < 0.08
    page = (tmp_path / "report.html").read_text()
    assert all(each in page for each in ("never had any authority", "actuator_delay=0.06", "did worse than"))


def test_a_good_candidate_passes_and_the_nodes_agree_with_direct_calls(tmp_path):
    words = ("--set", "actuator_delay=0.06", "--duration", "9")
    direct, topics = (canary(tmp_path / e, "v3", *words, transport=e)[1] for e in ("direct", "topics"))
    assert (direct["canary"]["rehearsal"]["outcome"], direct["metrics"]["rollbacks"]) == ("passed", 0)
    assert 6 < direct["metrics"]["full_authority_after"] < 9
    assert (topics["canary"], topics["peaks"]) == (direct["canary"], direct["peaks"])


def test_a_soft_go2_policy_never_drives(tmp_path, data):
    actions = yaml.safe_load((GO2 / "robot_lab.yaml").read_text())["actions"]
    status, result = go2_canary(tmp_path, "--duration", "3", actions=[actions[0] | {"kp": 5}])
    assert_refused(status, result, "failed_rehearsal")


def test_a_mistake_on_an_axis_that_nobody_has_asked_for_yet_is_found(tmp_path, data):
    terms = yaml.safe_load((GO2 / "robot_lab.yaml").read_text())["observations"]
    terms = [each | {"scale": [1, 57.3, 1]} if each["term"] == "command" else each for each in terms]
    status, result = go2_canary(tmp_path, "--duration", "3", "--command", "0.5,0,0", observations=terms)
    assert_refused(status, result, "failed_rehearsal")
    assert "`canary.probes`" in result["canary"]["rehearsal"]["text"]


def test_a_slope_is_not_taken_for_a_payload(tmp_path, data):
    _, result = go2_canary(tmp_path, "--duration", "3", "--command", "0.5,0,0", "--set", "slope=0.15")
    rehearsal = result["canary"]["rehearsal"]
    assert (rehearsal["outcome"], list(rehearsal["measured"])) == ("passed", ["delay"])


def test_on_two_wheels_a_slope_is_found_along_the_way(tmp_path):
    words = ("--duration", "4", "--command", "0.8,0,0")
    level, uphill = (canary(tmp_path / e, "v3", *words, "--set", f"slope={e}")[1] for e in ("0", "0.12"))
    assert "payload" in level["canary"]["rehearsal"]["measured"]
    assert list(uphill["canary"]["rehearsal"]["measured"]) == ["delay"]


def test_the_node_refuses_a_policy_that_is_not_the_one_that_the_stage_read(capfd):
    briefing = to_json(Briefing(not_rehearsed="", has_twin=True, subject="0" * 64))
    policies = {"policy": "balancer/v3", "incumbent": "balancer/v1"}
    with node("rehearsal", robot="balancer", briefing=briefing, **policies) as process:
        assert process.wait(60) == 2
    assert "has changed since the stage read it" in capfd.readouterr().err


def test_a_robot_that_only_stands_is_not_told_to_run_for_longer(tmp_path):
    robot = balancer_file(tmp_path, site={"rehearsal": "never"}, canary={"compare": [{"cost": "tilt"}]})
    status, _ = canary(tmp_path / "out", "v3", "--command", "0,0,0", "--duration", "5", robot=robot)
    page = (tmp_path / "out" / "report.html").read_text()
    assert (status != 0, "A grade needs a velocity command" in page, "for longer" in page) == (
        True,
        True,
        False,
    )


def test_a_go2_policy_outside_its_limits_never_drives(tmp_path, data):
    words = ("--duration", "3", "--set", "actuator_delay=0.04")
    status, result = go2_canary(tmp_path, *words, operating_limits={"delay": 0.01})
    assert_refused(status, result, "outside_limits")
    assert "40 ms of delay; the candidate tolerates 10 ms" in (tmp_path / "out" / "report.html").read_text()


def test_without_a_rehearsal_a_brittle_candidate_is_caught_in_its_grades(tmp_path):
    robot = balancer_file(tmp_path, site={"rehearsal": "never"})
    _, result = canary(tmp_path / "out", "v2", "--set", "actuator_delay=0.06", robot=robot)
    assert (result["metrics"]["rollbacks"], result["metrics"]["falls"]) == (1, 0)
    assert (result["canary"]["refused"], result["canary"]["rehearsal"]["outcome"]) == (False, "not_rehearsed")
    assert "was not rehearsed" in (tmp_path / "out" / "report.html").read_text()


def test_a_computer_without_mujoco_starts_no_twin(tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "is_installed", lambda name: False)
    files = {"robot": "balancer", "policy": "balancer/v3", "incumbent": "balancer/v1"}
    briefing = plan_for(Request(stage="canary", **files, plant="external", bench=True, out=tmp_path)).briefing
    assert (briefing.has_twin, briefing.not_rehearsed) == (False, "MuJoCo is not installed on this computer")
    assert len(briefing.legs) == 2


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"site": {"rehearsal": "always"}}, "site.rehearsal"),
        ({"site": {"delay": -0.01}}, "site.delay"),
        ({"site": {"payload": float("nan")}}, "site.payload"),
        ({"canary": {"grades": [{"weight": 0, "seconds": 1}]}}, "weight"),
        ({"canary": {"grades": [{"weight": 0.5}]}}, "seconds"),
        ({"envelope": {"sag": 0}}, "envelope.sag"),
        ({"envelope": {"sag": 35}}, "envelope.sag"),
        ({"site": {"delay": 20}}, "site.delay"),
        ({"canary": {"probes": [[0.3, float("nan"), 0]]}}, "canary.probes"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, changes, named):
    files = ("--robot", balancer_file(tmp_path, **changes), "--policy", "balancer/v3", *BESIDE_V1)
    done = sim2real("run", "canary", *files, "--out", tmp_path / "out")
    assert (done.returncode, named in done.stderr, "robot.yaml" in done.stderr) == (2, True, True)


@pytest.mark.real_time
@pytest.mark.parametrize("hangs", [False, True])
def test_in_wall_time_the_incumbent_drives_until_the_rehearsal_has_passed(
    tmp_path, peer, private_domain, hangs
):
    files = ("--robot", "balancer", "--policy", "balancer/v3", *BESIDE_V1, "--namespace", peer.namespace)
    words = ("--clock", "wall", "--duration", "90", "--domain", private_domain)
    with stage(tmp_path, "canary", *files, *words) as process:
        rehearsal = until(lambda: nodes_of(process).get("rehearsal"))
        until(lambda: peer.ask("status")["canary"]["paused"] == "rehearsing")
        if hangs:
            os.kill(rehearsal.pid, signal.SIGSTOP)
            # As from the bag of another run.
            passed = to_json(Finding(rehearsal=RehearsalRecord(PASSED, "elsewhere"), subject="0" * 64))
            peer.repeat(Header, "rehearsal/finding", lambda: Header(frame_id=passed))
            until(lambda: peer.ask("status")["seconds"]["incumbent"] > 8)
            assert peer.ask("status")["seconds"]["candidate"] == 0
            os.kill(rehearsal.pid, signal.SIGCONT)
        until(lambda: peer.ask("status")["seconds"]["candidate"] > 0)
        _, result = interrupt(process, tmp_path)
    assert (result["canary"]["rehearsal"]["outcome"], result["metrics"]["falls"]) == ("passed", 0)
