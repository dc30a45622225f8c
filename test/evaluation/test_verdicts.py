"""Whole evaluations, as users start them."""

import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import jsonschema
import msgspec
import pytest

from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.workflows.stored_results import read_run
from support.commands import result_in, run_stage, sim2real
from support.files import ROOT
from support.suites import DELAYED, evaluated, write_suite

BALANCER = ("--robot", "balancer", "--policy")


def failed_classes(result):
    return {each["class"] for each in result["scenarios"] if each["verdict"] == "fail"}


@pytest.fixture(scope="module")
def rejected(tmp_path_factory):
    out = tmp_path_factory.mktemp("rejected")
    done = sim2real(
        "eval", *BALANCER, "balancer/v2", "--suite", "balancer/release", "--engine", "tiered", "--out", out
    )
    assert done.returncode == 1, done.stderr
    return out, result_in(out)


def test_tiered_rejects_v2_in_gazebo_and_stops(rejected):
    _, result = rejected
    assert failed_classes(result) == {"chaos"}
    counted = [each for each in result["episodes"] if each["purpose"] == "counted"]
    suspects = {each["seed"] for each in result["episodes"] if each["purpose"] in ("sweep", "confirmation")}
    assert {each["engine"] for each in counted} == {"gazebo"}
    assert suspects.isdisjoint(each["seed"] for each in counted)
    assert result["metrics"]["episodes"] == len(counted) < 20
    assert result["scenarios"][0]["explanation"]["cures"][0]["perturbation"] == "actuator_delay"
    assert result["timing"]["defects_per_cpu_hour"] > 0


def test_the_report_and_the_junit_file_tell_the_same(rejected):
    out, result = rejected
    page, suite = (out / "report.html").read_text(), ElementTree.parse(out / "junit.xml").find("testsuite")
    assert "Without actuator_delay" in page
    assert "<animateTransform" in page
    assert [each.get("message") for each in suite.iter("failure")] == result["reasons"]
    assert int(suite.get("errors")) == 3


def test_results_of_both_releases_fit_the_schema_and_load_whole(rejected):
    out, result = rejected
    schema = json.loads(sim2real("schema", "evaluation").stdout)
    for each in (result, json.loads((ROOT / "test/formats/evaluation-1.json").read_bytes())):
        jsonschema.validate(each, schema)
    assert json.loads(msgspec.json.encode(read_run(out / "result.json", EvaluationResult))) == result


def test_replay_names_the_key_that_a_result_lacks(rejected, tmp_path):
    (tmp_path / "result.json").write_text(json.dumps(rejected[1] | {"episodes": [{"id": "a/1"}]}))
    done = sim2real("replay", tmp_path, "a/1")
    assert (done.returncode, "`scenario` - at `$.episodes[0]`" in done.stderr) == (2, True)


def test_an_episode_replays_from_the_record_alone(rejected, tmp_path):
    out, result = rejected
    for name in ("result.json", "inputs.zip"):
        shutil.copy(out / name, tmp_path)
    worst = result["worst"][0]
    done = sim2real("replay", tmp_path, worst["id"], "--out", tmp_path / "again")
    assert (done.returncode, result_in(tmp_path / "again")["trace_sha256"]) == (0, worst["trace_sha256"])
    assert "Did you mean `bad_link/1`" in sim2real("replay", tmp_path, "badlink/1").stderr


def test_an_episode_is_the_sim_stage_on_its_seed_over_topics_too(tmp_path):
    lossy = {"duration": 1.5, "perturbations": {"packet_loss": 0.2, "payload": [0, 1]}}
    (episode,) = evaluated(write_suite(tmp_path, lossy, episodes=1))["episodes"]
    words = ("--plant", "mujoco", "--scenario", tmp_path / "scenario_0.yaml", "--seed", episode["seed"])
    assert (
        run_stage(tmp_path / "stage", "sim", *BALANCER, "balancer/v3", *words)[1]["trace_sha256"]
        == episode["trace_sha256"]
    )


@pytest.mark.thorough
def test_the_faster_amr_policy_is_rejected_for_the_human_scenario(tmp_path):
    options = {"robot": "amr", "policy": "amr/v2", "workers": 2, "out": tmp_path, "no_cache": True}
    human = {"scenario": "amr/shift_change", "class": "human", "thresholds": {"intervention_rate": 0.2}}
    result = evaluated(write_suite(tmp_path, scenarios=[human], episodes=80), **options)
    assert [check["name"] for check in result["checks"] if check["outcome"] == "fail"] == [
        "shift_change: intervention_rate"
    ]


def test_a_golden_regression_fails_and_margins_are_measured(tmp_path):
    margins = [{"perturbation": "actuator_delay", "up_to": 0.16, "resolution": 0.04, "seeds": 1}]
    suite = write_suite(
        tmp_path, DELAYED | {"name": "<b>&"}, margins=margins, thresholds={"success_rate": 0.01}
    )
    result = evaluated(suite, policy="balancer/v2", incumbent="balancer/v3")
    assert "A regression: it fails" in result["reasons"][0]
    assert result["metrics"]["delay_margin"] < result["metrics"]["incumbent_delay_margin"]
    page = (tmp_path / "out" / "report.html").read_text()
    assert ("actuator delay margin" in page, "<b>&" in page) == (True, False)


def test_a_lower_fidelity_cannot_pass(tmp_path):
    result = evaluated(write_suite(tmp_path, fidelity="physics"))
    assert (result["verdict"], result["metrics"]["success_rate"]) == ("inconclusive", 1)


def test_scenarios_run_by_cost_and_recurrence_until_the_budget_is_spent(tmp_path):
    entry = {"rare": {"incident_cost": 10}, "daily": {"incident_cost": 2, "recurrence": 6}}
    suite = write_suite(tmp_path, {"name": "rare"}, {"name": "daily"}, entry=entry, episodes=50)

    def spend_it(campaign):
        campaign.on_episode = lambda *_: setattr(campaign.dispatcher, "_deadline", 0)

    result = evaluated(suite, spend_it, budget=1000)
    assert (result["verdict"], [each["id"] for each in result["episodes"]]) == ("inconclusive", ["daily/1"])
    assert "the time budget was spent" in result["reasons"][-1]


@pytest.mark.parametrize(
    ("keys", "words", "named"),
    [
        ({"thresholds": {"success_rate": 1}}, (), "no number of episodes"),
        ({"scenarios": []}, (), "List 1 to"),
        ({"scenarios": [{"scenario": "balancer/errand"}]}, (), "class` is missing"),
        ({"scenarios": [{"scenario": "balancer/errand", "class": "golden"}] * 2}, (), "a second scenario"),
        ({"margins": [{"perturbation": "delay", "up_to": 1, "resolution": 1}]}, (), "margins[0]"),
        ({}, ("--set", "layout_shift=1"), "does not support"),
        ({}, ("--workers", "0"), "--workers"),
    ],
)
def test_bad_input_is_refused_and_the_last_result_is_kept(tmp_path, keys, words, named):
    (tmp_path / "result.json").write_text("{}")
    done = sim2real(
        "eval", *BALANCER, "balancer/v3", "--suite", write_suite(tmp_path, **keys), "--out", tmp_path, *words
    )
    assert (done.returncode, named in done.stderr, "Traceback" in done.stderr) == (2, True, False), (
        done.stderr
    )
    assert json.loads((tmp_path / "result.json").read_text()) == {}


@pytest.mark.skipif(shutil.which("colcon") is None, reason="colcon is not installed")
def test_a_downstream_package_gates_its_own_policy(tmp_path):
    package = shutil.copytree(ROOT / "examples" / "gated_package", tmp_path / "src" / "gated_package")
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "COLCON"))
    }

    def colcon(*words):
        return subprocess.run(["colcon", *words], cwd=tmp_path, env=environment, check=False).returncode

    assert colcon("build") == colcon("test", "--return-code-on-test-failure") == 0
    shutil.copy(ROOT / "config/policies/balancer/v2.onnx", package / "config" / "policy.onnx")
    assert colcon("test", "--return-code-on-test-failure") != 0
    assert "The success rate is" in (tmp_path / "build" / "gated_package" / "pytest.xml").read_text()


@pytest.mark.parametrize(("options", "status"), [("engine='mujoco', episodes=1", 3), ("engine='gazebo'", 2)])
def test_the_fixture_fails_on_an_inconclusive_verdict_and_on_a_missing_simulator(tmp_path, options, status):
    suite = str(write_suite(tmp_path))
    (tmp_path / "gz.py").write_text("__path__ = []\n")
    (tmp_path / "test_it.py").write_text(
        f"def test(sim2real_gate): sim2real_gate('balancer', 'balancer/v3', {suite!r}, {options})"
    )
    without_gazebo = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    command = [sys.executable, "-m", "pytest", "-p", "sim2real_ros.testing"]
    done = subprocess.run(
        command, cwd=tmp_path, env=without_gazebo, capture_output=True, text=True, check=False
    )
    assert (done.returncode, f"exited with status {status}" in done.stdout) == (1, True), done.stdout
