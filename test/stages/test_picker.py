"""The picker through the stages. benchmarks/arms.py does the same on many seeds."""

import pytest
import yaml

from sim2real_ros import pipeline
from sim2real_ros.api import InputError
from sim2real_ros.cli.main import main
from sim2real_ros.files.locations import locate
from sim2real_ros.incidents.archive import incidents_in
from support.cell import picker_file
from support.commands import run_stage
from support.files import write_policy, write_yaml
from support.suites import evaluated
from support.training_runs import trained

FAST = {"plant": "mujoco", "transport": "direct"}


def miswired(folder, change):
    contract = yaml.safe_load((source := locate("picker/v1", "policies")).read_text())
    contract["model"] = str(source.parent / contract["model"])
    change(contract)
    return write_yaml(folder / "miswired.yaml", contract)


@pytest.mark.parametrize("engine", ["gazebo", "mujoco"])
def test_both_policies_pick_the_nominal_block_and_only_v1_an_oily_one(tmp_path, engine):
    def run(policy, **perturbations):
        options = FAST | {"plant": engine, "scenario": "picker/nominal", "perturbations": perturbations}
        return pipeline.run_stage("sim", "picker", f"picker/{policy}", out=tmp_path, **options)

    oily = {"object_mass_scale": 3, "object_friction_scale": 0.4}
    assert [each.verdict for each in (run("v2"), run("v2", **oily), run("v1", **oily))] == [
        "pass",
        "fail",
        "pass",
    ]
    metrics = pipeline.load_result(tmp_path).metrics
    assert (metrics["drops"], metrics["collisions"], 2 < metrics["cycle_time"] < 5) == (0, 0, True)
    # The block weighs 2.9 N.
    assert 2.9 < metrics["peak_force"] < 25


def test_a_canary_by_episode_is_the_same_over_topics_and_directly(tmp_path):
    words = "canary", "--robot", "picker", "--policy", "picker/v2", "--incumbent", "picker/v1"
    words += "--plant", "mujoco", "--duration", 11
    (status, topics), (_, direct) = (
        run_stage(tmp_path / each, *words, "--transport", each) for each in ("topics", "direct")
    )
    assert (status, topics["trace_sha256"]) == (3, direct["trace_sha256"])
    outcomes = {each["role"]: each["outcome"] for each in topics["episodes"][:2]}
    assert outcomes == {"incumbent": "success", "candidate": "failure"}


def test_shadow_compares_in_the_tools_space(tmp_path):
    def shadow(policy):
        return pipeline.run_stage(
            "shadow", "picker", policy, incumbent="picker/v1", out=tmp_path, duration=6, **FAST
        )

    assert shadow("picker/v1").verdict == "pass"
    result = shadow(miswired(tmp_path, lambda it: it["actions"][1].update(scale=-0.5)))
    assert (result.verdict, result.shadow.worst[0].joint) == ("fail", "gripper opening")
    assert {each.joint for each in result.shadow.joints} >= {"tool x", "tool turn"}
    assert "pan" not in {each.joint for each in result.shadow.joints}


@pytest.mark.parametrize(("step", "hazard"), [([0, 0.3, -1], "table"), ([1, 0, -0.3], "keep_out")])
def test_a_candidate_that_steers_into_harm_never_gets_there(tmp_path, step, hazard):
    keys = yaml.safe_load(locate("picker/v1", "policies").read_text())
    keys = {key: keys[key] for key in ("rate", "joints", "default_pose", "actions")}
    policy = write_policy(
        tmp_path, "wild", [[0] * 5], [*step, 0, 1], observations=[{"term": "gripper"}], **keys
    )
    robot = picker_file(tmp_path, canary={"steps": [{"share": 1, "seconds": 60}]})
    options = FAST | {"incumbent": "picker/v1", "duration": 8, "incidents": tmp_path / "inbox"}
    result = pipeline.run_stage("canary", robot, policy, out=tmp_path, **options)
    # `incidents` needs the incumbent too, as the policy that copes.
    assert (tmp_path / "report.html").read_text().count("--policy") == 2
    assert [(each.kind, each.trigger) for each in result.events[1:]] == [("rollback", hazard)]
    assert [(e.role, e.outcome) for e in result.episodes[:2]] == [
        ("candidate", "failure"),
        ("incumbent", "success"),
    ]


@pytest.mark.thorough
def test_check_names_a_miswired_gripper(tmp_path, capsys):
    policy = miswired(tmp_path, lambda it: it["actions"][1].update(scale=-0.5))
    assert main(["check", "--robot", "picker", "--policy", str(policy)]) == 1
    assert "Found it: the gripper opens where it should close" in "".join(capsys.readouterr())


def test_init_writes_a_suite_of_the_task_which_asks_for_no_walking_speed(tmp_path):
    assert main(["init", str(tmp_path), "--robot", "picker"]) == 0
    result = evaluated(tmp_path / "suite.yaml", robot="picker", policy="picker/v1", episodes=2)
    assert (result["metrics"]["success_rate"], result["metrics"]["drops"]) == (1, 0)
    assert "mean_speed" not in "".join(each.read_text() for each in tmp_path.rglob("*.yaml"))


@pytest.mark.thorough
def test_compare_gives_an_arms_metrics_and_no_walkers(tmp_path):
    scenarios = [{"scenario": "picker/parts", "class": "shift"}]
    suite = write_yaml(tmp_path / "suite.yaml", {"format": 1, "name": "parts", "scenarios": scenarios})
    for name in ("v1", "v2"):
        evaluated(suite, robot="picker", policy=f"picker/{name}", episodes=4, out=tmp_path / name)
    pipeline.run_stage("sim", "picker", "picker/v1", out=tmp_path / "sim", scenario="picker/nominal", **FAST)
    for sides in (("v1", "v2"), ("v2", "v1"), ("sim", "sim")):
        comparison = pipeline.compare(*(tmp_path / each for each in sides))
        shown = {each.metric for each in comparison.groups[0].differences}
        assert {"success_rate", "completion_time", "peak_force"} <= shown
        assert not shown & {"mean_speed", "tracking_error", "max_tilt", "time_per_metre"}


@pytest.mark.thorough
def test_a_rollback_becomes_a_scenario_that_v2_fails_and_v1_passes(tmp_path):
    options = FAST | {"incumbent": "picker/v1", "incidents": tmp_path / "inbox"}
    assert (
        pipeline.run_stage("canary", "picker", "picker/v2", out=tmp_path, **options).metrics["rollbacks"] == 1
    )
    assert main(["init", str(tmp_path / "project"), "--robot", "picker"]) == 0
    words = "--robot", "picker", "--policy", "picker/v2", "--policy", "picker/v1"
    main(
        [
            "incidents",
            str(tmp_path / "inbox"),
            *words,
            "--suite",
            str(suite := tmp_path / "project/suite.yaml"),
        ]
    )
    assert len(incidents_in(tmp_path / "inbox")[0]) == 1
    added = suite.parent / yaml.safe_load(suite.read_text())["scenarios"][-1]["scenario"]
    runs = (
        pipeline.run_stage("sim", "picker", f"picker/v{n}", scenario=added, out=tmp_path, **FAST)
        for n in (1, 2)
    )
    assert [each.verdict for each in runs] == ["pass", "fail"]


@pytest.mark.thorough
def test_a_correction_is_trained_on_the_task(tmp_path):
    brief = {"optimizer": {"steps": 300, "population": 4, "episodes": 1}, "validation": {"episodes": 1}}
    config = write_yaml(tmp_path / "training.yaml", {"format": 1, "name": "firm"} | brief)
    trained(tmp_path / "out", config, robot="picker", base="picker/v2")
    options = FAST | {"scenario": "picker/nominal"}
    assert (
        pipeline.run_stage("sim", "picker", tmp_path / "out/policy.yaml", out=tmp_path, **options).verdict
        == "pass"
    )


@pytest.mark.parametrize("transport", ["direct", "topics"])
def test_a_policy_that_is_slowed_to_the_tool_speed_matches_itself_in_shadow_and_in_its_bag(
    tmp_path, transport
):
    keys = yaml.safe_load(locate("picker/v1", "policies").read_text())
    keys = {key: keys[key] for key in ("rate", "joints", "default_pose", "actions")}
    keys["actions"][0] = keys["actions"][0] | {"relative_to": "zero", "scale": 1}
    leap = write_policy(
        tmp_path, "leap", [[0] * 5], [0.2, 0.2, 0.2, 0, 1], observations=[{"term": "gripper"}], **keys
    )
    robot, options = picker_file(tmp_path, arm={"tool_speed": 0.05}), FAST | {"transport": transport}
    live = pipeline.run_stage(
        "shadow", robot, leap, incumbent=leap, out=tmp_path, duration=4, record=True, **options
    )
    again = pipeline.run_stage("shadow", robot, leap, bag=live.incidents[0], out=tmp_path / "bag")
    assert max(live.metrics["divergence"], again.metrics["divergence"]) < 0.01


@pytest.mark.parametrize("between", ["start_pose", "incumbent"])
def test_a_first_policy_passes_a_canary_with_no_incumbent(tmp_path, between):
    robot = picker_file(tmp_path, episodes={"min_success": 0.3, "between": between})
    result = pipeline.run_stage("canary", robot, "picker/v1", incumbent="none", out=tmp_path, **FAST)
    assert (result.verdict, {each.role for each in result.episodes}) == ("pass", {"candidate"})
    assert (result.provenance.incumbent, "`episodes.min_success`" in "".join(result.reasons)) == (
        "none",
        True,
    )
    with pytest.raises(InputError, match="is for the canary of a robot with `episodes`"):
        pipeline.run_stage("canary", "balancer", "balancer/v3", incumbent="none", out=tmp_path, **FAST)


def test_a_first_policys_rollback_ends_the_run_and_its_bag_can_be_shadowed(tmp_path):
    keys = yaml.safe_load(locate("picker/v1", "policies").read_text())
    keys = {key: keys[key] for key in ("rate", "joints", "default_pose", "actions")}
    diver = write_policy(
        tmp_path, "diver", [[0] * 5], [0, 0, -0.3, 0, 1], observations=[{"term": "gripper"}], **keys
    )
    result = pipeline.run_stage("canary", "picker", diver, incumbent="none", out=tmp_path, plant="mujoco")
    assert ([each.kind for each in result.events[1:]], result.metrics["driven_seconds"] < 21) == (
        ["rollback"],
        True,
    )
    assert "--coping" in (tmp_path / "report.html").read_text()
    again = pipeline.run_stage("shadow", "picker", diver, bag=result.incidents[0], out=tmp_path / "bag")
    assert again.shadow.compared_seconds > 0.1


def test_shadow_leaves_out_the_ticks_on_which_the_incumbent_waits_for_a_chunk(tmp_path):
    contract = yaml.safe_load((source := locate("picker/vision", "policies")).read_text())
    contract |= {"model": str(source.parent / contract["model"]), "watch": None}
    contract["chunk"]["wait"] = True
    waiting = write_yaml(tmp_path / "waiting.yaml", contract)
    options = FAST | {"scenario": "picker/nominal", "perturbations": {"inference_time": 0.2}}
    result = pipeline.run_stage("shadow", "picker", "picker/v1", incumbent=waiting, out=tmp_path, **options)
    assert result.shadow.left_out_seconds > 0.2 * result.shadow.compared_seconds > 0
