"""A file of each released format, never edited: every later release must open it."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from sim2real_ros import pipeline
from sim2real_ros.evaluation.comparison import Comparison
from sim2real_ros.evaluation.episodes import evidence_of
from sim2real_ros.evaluation.replay import job_in, unpack_inputs
from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.evaluation.suite import load_suite, suite_sha256
from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.times import read_moment
from sim2real_ros.incidents.archive import read_incident
from sim2real_ros.loop.checkpoint import resume
from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.policy.bundle import Lineage
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.policy.settings import Watch
from sim2real_ros.policy.vision.watch import read_calibration
from sim2real_ros.release.claims import Run, Signable, claim_in
from sim2real_ros.release.export_archive import unpack
from sim2real_ros.release.fleet.coverage import read_coverage
from sim2real_ros.release.fleet.fleet_file import load_fleet
from sim2real_ros.release.fleet.progress import rollouts_of
from sim2real_ros.release.fleet.store import Store
from sim2real_ros.release.history import what_ran
from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.status import ReleaseStatus
from sim2real_ros.release.trust import Trust
from sim2real_ros.report.pages import render
from sim2real_ros.robot.description import load_robot, with_overlay
from sim2real_ros.sim.scenario.scenario_file import drawn, read_scenario_file, with_perturbations
from sim2real_ros.sim.world.world_contract import WorldContract
from sim2real_ros.supervision.latch import Latch
from sim2real_ros.training.checkpoint import read_checkpoint
from sim2real_ros.training.trainer import Trainer
from sim2real_ros.workflows.stored_results import read_results, read_run
from sim2real_ros.workflows.train import Training, recipe_for
from support.files import arm
from support.samples import PERIOD, state
from support.servers import Server

HERE = Path(__file__).parent


def test_robot_and_policy_format_1():
    policy = load_policy(HERE / "policy-1.yaml", load_robot(HERE / "robot-1.yaml"))
    assert policy.act(state(tilt=0.05))[2].min() > 0


def test_operating_limits_format_1():
    policy = load_policy(HERE / "policy-1-with-limits.yaml", load_robot(HERE / "robot-1.yaml"))
    limits = policy.contract.operating_limits
    assert (limits.delay, limits.payload, limits.floor_friction) == (0.085, 2.4, 0.25)


def test_a_tracker_of_format_1():
    policy = load_policy(HERE / "policy-1-with-motion.yaml", load_robot(HERE / "robot-1.yaml"))
    assert policy.tracker.playback.clip.angles[25].tolist() == [0.5, -0.25]


def test_an_arm_its_policy_and_its_task_of_format_1(tmp_path):
    files, options = (
        ("robot-1-with-arm.yaml", "policy-1-with-tool.yaml"),
        {"transport": "direct", "duration": 5},
    )
    result = pipeline.run_stage(
        "sim", *(HERE / each for each in files), out=tmp_path, plant="mujoco", **options
    )
    assert [each.outcome for each in result.episodes] == ["success"]


def test_the_pins_of_format_1_still_fit_their_server(tmp_path):
    with closing(
        Server("openpi", lambda seen: {"actions": [2 * seen["observation"]["joints"]] * 2})
    ) as server:
        text = (HERE / "policy-1-with-server.yaml").read_text().replace(":8000", f":{server.port}")
        (tmp_path / "policy.yaml").write_text(text)
        assert load_policy(tmp_path / "policy.yaml", arm(tmp_path)).act(state((1, 2)))[2].tolist() == [2, 4]


def test_a_watchs_calibration_of_format_1():
    calibration = read_calibration(Watch(calibration="calibration-1.json"), HERE / "policy-1.yaml", None)
    assert (calibration.false_alarms, [len(each.mean) for each in calibration.normals]) == (
        0.05,
        [192, 192, 8],
    )


def test_scenario_format_1():
    assert read_scenario_file(HERE / "scenario-1.yaml").commands
    assert read_scenario_file(HERE / "scenario-1-with-site.yaml").site[1].silent == ["battery"]


def test_result_format_1():
    (result,) = read_results([HERE / "result-1.json"]).values()
    assert "Rolled back at" in render("stage", result=result)


def test_stored_results_of_format_1_are_read():
    (result,) = read_results([HERE / "result-1.json"]).values()
    assert result.metrics["rollbacks"] == 1


def test_envelope_format_1(tmp_path):
    assert (
        arm(tmp_path, envelope={"calibration": str(HERE / "envelope-1.yaml")}).envelope["tilt_rate"] == 3.52
    )


def test_envelope_format_1_with_a_rate(tmp_path):
    envelope = arm(tmp_path, envelope={"calibration": str(HERE / "envelope-1-with-rate.yaml")}).envelope
    assert (envelope["tilt_rate"], envelope["oscillation"]) == (1.24, 0.56)


def test_perturbations_format_1():
    scenario = with_perturbations(
        drawn(read_scenario_file(HERE / "scenario-1.yaml"), 0), HERE / "perturbations-1.yaml"
    )
    assert 0.03 < scenario.perturbations.link_delay < 0.04


def test_checkpoint_format_1():
    comparator = Comparator(load_robot(HERE / "robot-1.yaml"), PERIOD)
    resume(comparator, HERE / "checkpoint-1.json")
    assert comparator.record().compared_seconds > 1


def test_latch_format_1():
    assert "tilt_rate 5.3" in Latch(HERE / "latch-1.json").claim().detail


def test_suite_and_world_contract_format_1():
    (case,) = load_suite(HERE / "suite-1.yaml", load_robot("amr")).cases
    assert 1 <= drawn(case.scenario, 0).perturbations.people <= 3
    assert schema.load(HERE / "world-1.contract.yaml", WorldContract).movable == ["pallet_*"]
    scanned = schema.load(HERE / "world-1-with-unseen.contract.yaml", WorldContract)
    assert (scanned.unseen_is_blocked, scanned.start[:2]) == (True, scanned.goals[-1])


def test_run_record_format_1(tmp_path):
    record = read_run(HERE / "evaluation-1.json", EvaluationResult)
    job, episode, _ = job_in(record, "nudge/1", HERE)
    unpack_inputs(HERE / "inputs-1.zip", job, tmp_path)
    assert evidence_of(job, tmp_path).motion.max_tilt == pytest.approx(episode.metrics["max_tilt"], rel=0.1)
    assert "nudge" in render("suite", result=record)


def test_comparison_format_1():
    comparison = msgspec.json.decode((HERE / "comparison-1.json").read_bytes(), type=Comparison)
    assert (comparison.pairs > 0, "success_rate" in {e.metric for e in comparison.groups[0].differences}) == (
        True,
        True,
    )


def test_parcel_bundle_statement_lineage_and_trust_format_1():
    bundle, envelopes = unpack((HERE / "parcel-1.zip").read_bytes(), HERE)
    status = ReleaseStatus(bundle, envelopes, Trust(HERE / "trust-1.yaml"), read_moment("2026-12-26", ""))
    assert (status.missing("rollout"), bundle.differences(load_robot(HERE / "rover-1.yaml"))) == ([], [])
    assert bundle.lineage["base_model"] == schema.load(HERE / "lineage-1.yaml", Lineage).base_model
    assert Policy(bundle.contract, bundle.path, load_robot(HERE / "rover-1.yaml"), bundle).name == "new"


def status_of(archive, trust):
    bundle, envelopes = unpack((HERE / archive).read_bytes(), HERE)
    return ReleaseStatus(bundle, envelopes, Trust(HERE / trust), read_moment("2026-12-28", ""))


def test_what_the_first_demo_signed_still_clears_the_shipped_balancer():
    status, robot = status_of("demo-1/parcel.zip", "demo-1/trust.yaml"), load_robot("balancer")
    assert (status.missing("rollout"), status.rejected, status.bundle.differences(robot)) == ([], {}, [])
    signed = {each.claim.suite_sha256 for each in status.results.values()}
    assert signed == {None, suite_sha256(load_suite(HERE / "demo-1/suite.yaml", robot), robot)}


@pytest.mark.parametrize(("name", "stage"), [("evaluation-1.json", "sim"), ("result-1.json", "canary")])
def test_a_result_of_the_first_release_can_still_be_signed(name, stage):
    bundle, _ = unpack((HERE / "demo-1/parcel.zip").read_bytes(), HERE)
    run = Run(read_run(HERE / name, Signable), "", HERE / name)
    claim = claim_in(run, bundle, "ours", read_moment("2026-12-28", ""), 0.0)
    assert (claim.stage, claim.robot, claim.simulated) == (stage, "balancer", True)


def test_a_signed_failure_and_minimums_format_1():
    status = status_of("parcel-1-with-failure.zip", "trust-1-with-minimums.yaml")
    (failure,) = status.failures
    assert (list(failure.claim.triggers), status.rejected) == (["left_envelope"], {})
    assert failure.claim.exercised.seconds == pytest.approx(14.2, abs=0.1)
    assert (status.missing_evidence("rollout"), status.is_suspended("rollout")) == ([], True)


def test_fleet_ledger_and_store_format_1(tmp_path):
    assert len(load_fleet(HERE / "fleet-1.yaml").waves) == 2
    with Ledger(HERE / "ledger-1.db", create=False) as ledger:
        assert (ledger.fault(), rollouts_of(ledger, "ours")[0].state) == (None, "complete")
        assert len(what_ran(ledger, "r1", read_moment("2027-01-01", "")).bundle.approvals) == 2
    shutil.copy(HERE / "store-1.db", tmp_path / "ledger.db")
    assert Store(tmp_path).state.previous


def test_incident_coverage_and_overlay_format_1():
    incident = read_incident(HERE / "incident-1")
    assert (incident.note.event.trigger, incident.needs_replay) == ("left_envelope", False)
    assert read_coverage(HERE / "coverage-1.json").ratio == 1
    assert (
        with_overlay(load_robot("balancer"), HERE / "overlay-1.yaml").settings.simulation.fitted["mass_scale"]
        > 1
    )


def test_a_policy_with_an_estimator_and_a_correction_format_1():
    policy = load_policy(HERE / "trained-1/policy.yaml", load_robot(HERE / "robot-1.yaml"))
    assert policy.act(state(tilt=0.05))[2].min() > 0
    assert 0 < abs(policy.memory.last_action - policy.memory.base_action).max() <= 0.05
    assert 0 < policy.memory.estimates[0] < 0.1
    assert schema.load(HERE / "trained-1/lineage.yaml", Lineage).training_config["steps"] == 800


def test_training_file_and_checkpoint_format_1():
    files = {"robot": "robot-1.yaml", "config": "training-1.yaml", "base": "trained-1/base.yaml"}
    recipe = recipe_for(Training(**{key: str(HERE / name) for key, name in files.items()}))
    trainer = Trainer(recipe, None, 0, read_checkpoint(HERE / "trained-1/checkpoint.zip"))
    stored = load_policy(HERE / "trained-1/policy.yaml", recipe.robot)
    files = recipe.files | {recipe.model_name: trainer.learner.model()}
    resumed = Policy(recipe.contract, recipe.path, recipe.robot, files=files)
    assert trainer.steps == 800
    assert resumed.act(state(tilt=0.05))[2] == pytest.approx(stored.act(state(tilt=0.05))[2], abs=1e-5)


def test_promotion_requires_only_the_keys_that_it_signs(tmp_path):
    about = {"started": "2026-01-01T00:00:00+00:00", "robot": {"name": "rover"}, "policy": {"bundle": "abc"}}
    result = {"format": 1, "stage": "eval", "verdict": "pass", "metrics": {}, "provenance": about}
    (tmp_path / "result.json").write_text(json.dumps(result))
    assert read_run(tmp_path / "result.json", Signable).provenance.policy.bundle == "abc"
    (tmp_path / "result.json").write_text(json.dumps(result | {"provenance": about | {"robot": {}}}))
    with pytest.raises(InputError, match="`name`"):
        read_run(tmp_path / "result.json", Signable)
