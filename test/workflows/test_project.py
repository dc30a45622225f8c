"""init, release, releases and compare. The tutorial's test takes a policy through all the stages."""

import json
import shlex
import shutil
from argparse import Namespace
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from sim2real_ros import pipeline
from sim2real_ros.cli.main import JOBS, _parser, main
from sim2real_ros.cli.project import next_command
from sim2real_ros.cli.project.defaults import parse_in_project
from sim2real_ros.files.times import utc_now
from sim2real_ros.release.trust import Trust
from sim2real_ros.workflows.project import release as releasing
from sim2real_ros.workflows.project import standing
from support.files import ROOT, write_yaml
from support.releases import Site
from support.suites import write_suite


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the exit status, the output, and the commands that are said to be next."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status, (out, error) = main(list(map(str, words))), capsys.readouterr()
        told = error.partition("Next: ")[2].splitlines()
        return status, out + error, [shlex.split(each.partition("sim2real ")[2]) for each in told]

    return run


def files_in(folder):
    return {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}


def shorten(episodes=9):
    suite = yaml.safe_load(Path("suite.yaml").read_text())
    write_yaml(Path("suite.yaml"), suite | {"episodes": episodes, "scenarios": suite["scenarios"][:1]})


@pytest.mark.parametrize(
    ("words", "troubles"),
    [
        ([], {"late", "loaded", "pushed"}),
        (["--policy", "amr/v1"], {"late", "worn"}),
        (
            ["--robot", ROOT / "examples/go2/robot.yaml", "--policy", ROOT / "examples/go2/himloco.yaml"],
            {"late", "loaded", "pushed"},
        ),
    ],
)
def test_init_writes_a_project_whose_verbs_need_no_flag(run, tmp_path, monkeypatch, request, words, troubles):
    if "--robot" in words:
        request.getfixturevalue("data")
    assert run("init", "a project", *words)[0] == 0
    monkeypatch.chdir(shutil.move("a project", "moved"))
    assert {each.stem for each in Path("scenarios").iterdir()} == {"usual", *troubles}
    settings = Trust(Path("trust.yaml")).settings
    assert (settings.accept_emulated_hil, settings.accept_simulated_floor) == (False, False)
    status, said, (more,) = run(
        "eval", "--engine", "mujoco", "--episodes", 1, "--workers", 1, "--set", "sensor_noise=1"
    )
    again = _parsed(more)
    assert (again.engine, again.set, again.episodes > 1) == ("mujoco", ["sensor_noise=1"], True)
    assert (
        status,
        "with --robot robot.yaml --policy policy.yaml --suite suite.yaml --out out/eval" in said,
    ) == (3, True)
    assert pipeline.load_result("out/eval").metrics["success_rate"] == 1


def test_init_changes_nothing_that_is_there(run, tmp_path):
    run("init", ".")
    before = files_in(tmp_path)
    assert run("init", ".")[0] == 0
    for words in (["--policy", "balancer/v1"], ["--robot", "amr", "--policy", "amr/v1"], ["--simulated"]):
        status, said, _ = run("init", ".", *words)
        assert (status, "exists" in said) == (2, True)
    assert files_in(tmp_path) == before


def test_a_projects_files_fill_in_only_what_a_verb_cannot_do_without(run):
    run("init", ".")
    status, said, _ = run(
        "run", "sim", "--plant", "mujoco", "--transport", "direct", "--policy", "balancer/v1"
    )
    assert (status, "with --robot robot.yaml --out out/sim\n" in said) == (0, True)
    assert pipeline.load_result("out/sim").provenance.policy.name == "balancer/v1"
    Path("other.yaml").write_text(Path("robot.yaml").read_text().replace("name: balancer", "name: other"))
    before = files_in(Path())
    for out, robot in (("robot.yaml", "robot.yaml"), ("e.yaml", "other.yaml"), ("e.yaml", "none.yaml")):
        assert (run("calibrate", "out/sim", "--out", out, "--robot", robot)[0], files_in(Path())) == (
            2,
            before,
        )
    assert run("calibrate", "out/sim", "--out", "limits/own.yaml", "--robot", "robot.yaml")[0] == 0
    assert yaml.safe_load(Path("robot.yaml").read_text())["envelope"]["calibration"] == "limits/own.yaml"
    assert "# It takes a second" in Path("robot.yaml").read_text()


def test_release_stops_where_a_bench_is_needed_and_repeats_nothing(run):
    run("init", ".", "--robot", "balancer")
    assert run("release", "--engine", "mujoco")[::2] == (3, [["release", "--engine", "gazebo"]])
    assert run("history")[0] == 0
    shorten()
    Path("suite.yaml").write_text(Path("suite.yaml").read_text().replace("physics", "fast"))
    status, _, (require, release) = run("release", "--engine", "mujoco", "--workers", 1)
    assert (status, require, run(*require)[0]) == (3, ["require"], 0)
    status, said, (hil, again) = run(*release)
    assert (status, "HIL needs a bench" in said, hil[:2], again) == (0, True, ["run", "hil"], release)
    assert hil[hil.index("--trust") + 1] == "trust.yaml"
    before = files_in(Path("releases"))
    assert (run(*release)[2], files_in(Path("releases"))) == ([hil, again], before)
    assert "sim: pass on balancer/starter" in run("history")[1]


def test_release_signs_a_failure_and_does_not_try_until_it_passes(run):
    run("init", ".", "--policy", "balancer/v2", "--simulated")
    shorten(3)
    Path("scenarios/usual.yaml").write_text("{format: 1, name: usual, perturbations: {actuator_delay: 0.1}}")
    run("require")
    release = "release", "--engine", "mujoco", "--workers", 1
    first, second, third = run(*release), run(*release), run(*release, "--again")
    assert [(e[0], "Running" in e[1]) for e in (first, second, third)] == [(1, True), (1, False), (1, True)]
    (bundle,) = json.loads(run("releases", "--json")[1].splitlines()[0])["bundles"]
    assert (bundle["stage"], {each["verdict"] for each in bundle["statements"]}) == ("sim", {"fail"})


def test_a_first_policy_is_released_beside_the_robots_own_controller_and_is_the_next_ones_incumbent(
    run, tmp_path
):
    site = Site(tmp_path)

    def release(name):
        return run(
            "release", "--robot", site.robot, "--policy", site.bundle(name), "--key", site.key("tester")
        )

    def on_the_robot(name, words):
        (out := Path(words[words.index("--out") + 1])).mkdir(parents=True)
        (out / "result.json").write_text(json.dumps(site.result(name, words[1])))

    site.tested("old", ("eval",))
    (tmp_path / "keys").symlink_to(tmp_path)
    steps = []
    while (commands := release("old")[2])[0][0] != "rollout":
        for words in commands[:-1]:
            steps.append(words[1] if words[0] == "run" else words[3:6:2])
            assert "--incumbent" not in words
            on_the_robot("old", words) if words[0] == "run" else run(*words)
        assert len(steps) < 9
    approvals = [
        [stage, f"keys/{role}_owner.pem"] for stage in ("canary", "rollout") for role in ("ml", "operations")
    ]
    assert steps == ["hil", "shadow", *approvals[:2], "canary", *approvals[2:]]
    site.tested("new", ("eval", "hil", "shadow"))
    for role in ("ml_owner", "operations_owner"):
        site.promoter("new", role).approve("canary")
    assert release("new")[2][0][-2:] == ["--incumbent", "old.s2r"]
    assert _parsed(commands[0]).trust == "trust.yaml"


def _parsed(words):
    return parse_in_project(_parser(words[0], "sim2real"), words)


def _release_of(run, site, name, *more):
    return run(
        "release", "--robot", site.robot, "--policy", site.bundle(name), "--key", site.key("tester"), *more
    )


def test_a_released_bundle_stays_the_incumbent_when_its_evidence_is_too_old(run, tmp_path, monkeypatch):
    site = Site(tmp_path)
    site.approved("old")
    asked = releasing.Release(
        robot=str(site.robot), policy=str(site.bundle("new")), trust=site.trust, key=site.key("tester")
    )
    releaser, later = releasing.Releaser(asked, print), utc_now() + timedelta(days=400)
    monkeypatch.setattr(standing, "utc_now", lambda: later)
    assert {each.stage for each in standing.releases_of(Trust(site.trust)).bundles} == {"sim"}
    assert releaser._incumbent() == str(site.bundle("old"))


@pytest.mark.parametrize("passed", [("eval", "hil"), ("eval", "hil", "shadow")])
def test_a_failure_on_a_robot_is_signed_remembered_and_kept(run, tmp_path, passed):
    site = Site(tmp_path)
    site.tested("new", passed)
    (out := tmp_path / "new.s2r.runs/shadow").mkdir(parents=True)
    failure = site.result("new", "shadow") | {"verdict": "fail", "reasons": ["It diverged."]}
    (out / "result.json").write_text(json.dumps(failure))
    status, said, _ = _release_of(run, site, "new")
    assert (status, "The failure is signed" in said) == (1, True)
    status, said, _ = _release_of(run, site, "new")
    if "shadow" in passed:
        assert "People must decide" in said
        return
    assert (status, "It failed shadow" in said) == (1, True)
    assert _release_of(run, site, "new", "--again")[2][0][:2] == ["run", "shadow"]
    assert json.loads(out.with_name("shadow.1").joinpath("result.json").read_text()) == failure


def test_releases_knows_a_bundle_by_its_file_or_by_the_ledger(run, tmp_path):
    site = Site(tmp_path)
    site.approved("old").unlink()
    site.tested("new", ("eval", "hil"))
    site.change(revoked_bundles=[site.digest("bad")])
    (tmp_path / "torn.s2r").write_bytes(b"PK")
    found = json.loads(run("releases", "--json")[1].splitlines()[0])
    standing = [(e["name"], e["stage"], bool(e["file"]), e["lacks"][:1]) for e in found["bundles"]]
    lacks = ["a passing, signed shadow result"]
    assert standing == [
        ("new", "shadow", True, lacks),
        ("old", "rollout", False, []),
        ("bad", None, True, []),
    ]
    assert [Path(each).name for each in found["unreadable"]] == ["torn.s2r"]
    assert "REVOKED" in run("releases")[1]


def test_compare_pairs_by_seed_and_says_what_it_cannot_pair(run, tmp_path):
    suite = write_suite(tmp_path, {"duration": 4, "perturbations": {"actuator_delay": 0.08}}, episodes=6)
    for name, policy, seed in (("good", "v3", 0), ("bad", "v2", 0), ("other", "v3", 1)):
        pipeline.evaluate(
            "balancer", f"balancer/{policy}", suite, out=name, engine="mujoco", seed=seed, workers=1
        )
    status, said, (replay,) = run("compare", "good", "bad/result.json", "--out", "both")
    assert (status, "On 6 paired episodes, the second is worse in success_rate" in said) == (0, True)
    assert (run(*replay)[0], "worse" in Path("both/report.html").read_text()) == (0, True)
    same = pipeline.compare("good", "good", out="both").groups[0].differences
    assert [(each.difference, each.is_clear) for each in same] == [(0, False)] * len(same)
    apart = pipeline.compare("good", "other")
    assert (apart.pairs, {each.interval for each in apart.groups[0].differences}) == (0, {None})
    before = files_in(tmp_path / "good")
    for words in (["bad", "--out", "good"], ["out/replay"], ["both"], ["missing"]):
        assert run("compare", "good", *words)[0] == 2
    assert files_in(tmp_path / "good") == before


def test_results_of_the_first_release_are_compared_too(run):
    for name in ("result-1.json", "evaluation-1.json"):
        assert run("compare", *[ROOT / "test/formats" / name] * 2, "--out", "out")[0] == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: pipeline.run_stage("sim", "balancer", "balancer/v1", out="out", plan="mujoco"),
        lambda: pipeline.run_stage("sim", "balancer", "balancer/v1", out="out", seed=-1),
        lambda: pipeline.run_stage("simulation", "balancer", "balancer/v1", out="out"),
        lambda: pipeline.evaluate("balancer", "balancer/v1", "balancer/smoke", out="out", episodes=0),
        lambda: pipeline.evaluate("balancer", "balancer/v1", "balancer/smoke", out="out", engine="mujco"),
        lambda: pipeline.evaluate("balancer", "balancer/v1", "balancer/smoke", out="out", seed=None),
        lambda: pipeline.evaluate("balancer", "balancer/v1", "balancer/smoke", out="out", episodes=True),
        lambda: pipeline.load_result("~nobody_here/run"),
    ],
)
def test_the_python_api_refuses_what_the_verbs_refuse(run, call):
    with pytest.raises(pipeline.InputError):
        call()


def test_outside_a_project_the_next_command_makes_one(run):
    words = "--robot", "balancer", "--policy", "balancer/v3", "--plant", "mujoco", "--transport", "direct"
    (following,) = run("run", "sim", *words, "--out", "out")[2]
    assert (following[0], run(*following)[0], run("history", "my_project/ledger.db")[0]) == ("init", 0, 2)


def test_every_verb_has_a_next_command_that_exists():
    own = {"init", "import", "run", "eval", "train", "release", "releases", "compare"}
    verbs = {verb for job in JOBS.values() for verb in job}
    # Two print a file for a program, and two run until they are ended.
    assert verbs - own - next_command._AFTER.keys() == {"schema", "ranges", "console", "serve"}
    for verb, after in next_command._AFTER.items():
        parser = _parser(verb, "sim2real")._subparsers._group_actions[0].choices[verb]
        given = Namespace(**{each.dest: Path("x") for each in parser._actions}, words=[verb])
        assert {after(given, passed)[0] for passed in (True, False)} <= verbs
