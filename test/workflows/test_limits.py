"""Operating limits: from the gate's margins into the result, the contract and the bundle."""

import json
import shutil

import pytest
import yaml

from sim2real_ros.cli.main import main
from sim2real_ros.evaluation.limits import limits_from
from sim2real_ros.evaluation.result import MarginRecord
from sim2real_ros.evaluation.sweep import is_at_the_end, margin
from sim2real_ros.policy.bundle import read_bundle
from sim2real_ros.policy.settings import OperatingLimits
from sim2real_ros.release.export_archive import unpack
from sim2real_ros.report import suite_wording
from sim2real_ros.robot.description import load_robot, with_fitted
from sim2real_ros.sim.model.loads import mass_of
from sim2real_ros.sim.scenario.scenario_file import read_scenario_file
from sim2real_ros.workflows.promote import make_bundle
from support.commands import result_in
from support.files import ROOT, write_yaml
from support.releases import Site
from support.suites import WALK, evaluated, write_suite

FORMATS = ROOT / "test/formats"
MARGINS = [
    {"perturbation": "actuator_delay", "up_to": 0.32, "resolution": 0.04, "seeds": 1},
    {"perturbation": "payload", "up_to": 0.2, "resolution": 0.2, "seeds": 1},
    {"perturbation": "floor_friction", "up_to": 0.8, "resolution": 0.2, "seeds": 1},
]
LINKED = {"perturbations": {"link_delay": [0.004, 0.006]}}


def own_contract(folder, name="v3"):
    for suffix in (".onnx", ".yaml"):
        path = shutil.copy(ROOT / f"config/policies/balancer/{name}{suffix}", folder / f"{name}{suffix}")
    return path


def limits_in(contract):
    return yaml.safe_load(contract.read_text()).get("operating_limits")


@pytest.fixture
def limits(capsys, monkeypatch, tmp_path):
    """Runs the verb, and returns its exit status and all that it printed."""
    monkeypatch.setenv("SIM2REAL_EPISODE_CACHE", str(tmp_path / "cache"))

    def run(policy, *words):
        return main(["limits", "--policy", str(policy), *map(str, words)]), "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    """The folder of an evaluation of a bundle of balancer/v3."""
    folder = tmp_path_factory.mktemp("gate")
    make_bundle("balancer", "balancer/v3", folder / "v3.s2r")
    suite = write_suite(folder, LINKED | {"duration": 3}, margins=MARGINS)
    evaluated(suite, policy=str(folder / "v3.s2r"))
    return folder / "out"


def record(perturbation, value):
    keys = {"up_to": 1.0, "resolution": 0.3, "seeds": 1, "engine": "mujoco"}
    return MarginRecord(perturbation=perturbation, candidate=value, **keys)


@pytest.mark.parametrize(
    ("needs", "found", "words"),
    [
        (0.35, 0.4, "down to 0.4"),
        (0.9, 1.0, "down to 1"),
        (0.0, 0.1, "down to 0.1, the least that was tried"),
        (1.1, None, "it fails even at 1"),
    ],
)
def test_friction_is_searched_downward(needs, found, words):
    assert margin(lambda friction: friction >= needs, 1.0, 0.3, downward=True) == found
    assert is_at_the_end(found, 1.0, 0.3, downward=True) == (needs == 0)
    assert suite_wording.margin(record("floor_friction", found), "candidate") == words


@pytest.mark.parametrize(
    ("link", "delay"),
    [
        (None, 0.05),
        (0.004, 0.058),
        ([0.002, 0.01], 0.054),
        ({"samples": [0.02, 0.003]}, 0.056),
        ({"mean": 0.01, "deviation": 0.005}, 0.05),
    ],
)
def test_limits_include_the_twin_and_the_least_that_the_scenario_adds(tmp_path, link, delay):
    # A margin replaces the scenario's own value of its perturbation.
    spreads = {"link_delay": link, "mass_scale": [1.1, 1.3], "actuator_delay": 0.5, "payload": 9}
    scenario = read_scenario_file(write_yaml(tmp_path / "s.yaml", WALK | {"perturbations": spreads}))
    robot = with_fitted(
        load_robot("balancer"), {"actuator_delay": 0.01, "payload": 0.5, "floor_friction": 0.7}
    )
    margins = {"actuator_delay": 0.04, "payload": 1.0, "floor_friction": 0.4, "push_force": 1.0}
    found = limits_from([record(*each) for each in margins.items()], scenario, robot)
    assert (found.delay, found.floor_friction) == (delay, 0.4)
    assert found.payload == pytest.approx(1.5 + 0.1 * mass_of(robot))
    assert limits_from([record("actuator_delay", None)], scenario, robot) == OperatingLimits()


def test_an_evaluation_has_its_limits(gate):
    result = result_in(gate)
    delay, payload, friction = result["margins"]
    assert 0 < delay["candidate"] < 0.32
    assert (payload["at_least"], friction["at_least"], friction["candidate"]) == (["candidate"], [], 0.2)
    expected = {"delay": delay["candidate"] + 0.008, "payload": 0.2, "floor_friction": 0.2}
    assert result["operating_limits"] == pytest.approx(expected)
    assert "payload up to 0.2 kg, floor friction down to 0.2." in (gate / "report.html").read_text()


def test_promoting_that_evaluation_signs_them(gate, tmp_path):
    site, result = Site(tmp_path), result_in(gate)
    site.change(required_suites=[{key: result["provenance"]["suite"][key] for key in ("name", "sha256")}])
    shutil.copy(gate.parent / "v3.s2r", tmp_path)
    words = ["promote", site.bundle("v3"), gate, "--key", site.key("tester"), "--trust", site.trust]
    assert main(list(map(str, words))) == 0
    assert site.status("v3").operating_limits == OperatingLimits(**result["operating_limits"])


def test_they_are_copied_into_the_contract_and_its_bundle(gate, limits, tmp_path):
    contract, expected = own_contract(tmp_path), result_in(gate)["operating_limits"]
    before = contract.read_text()
    status, said = limits(contract, "--from", gate, "--dry-run")
    assert (status, "Operating limits: delay up to" in said, contract.read_text()) == (0, True, before)
    assert limits(contract, "--from", gate)[0] == 0
    assert (limits_in(contract), contract.read_text().startswith(before)) == (expected, True)
    assert limits(contract, "--from", gate)[0] == 0
    make_bundle("balancer", contract, tmp_path / "v3.s2r")
    assert read_bundle(tmp_path / "v3.s2r").contract.operating_limits == OperatingLimits(**expected)
    for policy in (contract, tmp_path / "v3.s2r"):
        again = evaluated(gate.parent / "suite.yaml", policy=str(policy), out=tmp_path / "again")
        assert (again["timing"]["computed_episodes"], again["operating_limits"]) == (0, expected)


def test_a_bundle_without_limits_has_the_bytes_that_the_first_release_gave_it(tmp_path):
    first, _ = unpack((FORMATS / "demo-1/parcel.zip").read_bytes(), FORMATS)
    assert make_bundle("balancer", "balancer/v3", tmp_path / "v3.s2r").data == first.data


def measuring(folder, **changes):
    scenario = write_yaml(folder / "walk.yaml", WALK | changes)
    return "--robot", "balancer", "--scenario", scenario, "--engine", "mujoco", "--seeds", 1, "--workers", 1


def test_they_are_measured_and_the_others_are_kept(limits, tmp_path):
    contract = own_contract(tmp_path)
    contract.write_text(f"{contract.read_text()}operating_limits:\n  delay: 1.9  # a guess\n  payload: 1.5\n")
    status, said = limits(contract, *measuring(tmp_path), "--only", "delay,floor_friction")
    found = limits_in(contract)
    assert (status, found["payload"], "# a guess" in contract.read_text()) == (0, 1.5, True), said
    assert (0.04 < found["delay"] < 0.3, 0 < found["floor_friction"] < 0.5) == (True, True)


def test_a_policy_that_always_fails_gets_no_limit(limits, tmp_path):
    contract = own_contract(tmp_path)
    status, said = limits(contract, *measuring(tmp_path, perturbations={"motor_strength": 0}))
    assert (status, limits_in(contract)) == (1, None)
    assert "No `payload` limit was found: the policy fails even with payload at 0." in said
    assert "fails even with floor_friction at 1." in said


def test_a_bundle_and_a_shipped_policy_are_not_edited(gate, limits):
    for policy, fix in ((gate.parent / "v3.s2r", "build a new bundle"), ("balancer/v3", "Copy it")):
        status, said = limits(policy, "--from", gate)
        assert (status, fix in said) == (2, True)
        assert (
            yaml.safe_load(said.splitlines()[-1])["operating_limits"] == result_in(gate)["operating_limits"]
        )
        assert limits(policy, "--from", gate, "--dry-run")[0] == 0


def test_an_evaluation_of_another_policy_is_refused(gate, limits, tmp_path):
    other, changed = own_contract(tmp_path, "v2"), own_contract(tmp_path)
    changed.write_text(changed.read_text().replace("scale: 3.0", "scale: 2.0"))
    for contract in (other, changed):
        status, said = limits(contract, "--from", gate)
        assert (status, limits_in(contract)) == (2, None)
        assert f"{contract} has another model or other settings. Run `sim2real eval`" in said


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"stage": "canary"}, "has `stage: canary`. Give the folder"),
        ({"margins": []}, "Add them to `margins` in"),
        ({"operating_limits": {}}, "has no `operating_limits`. Evaluate again"),
        ({"operating_limits": {"delay": -1}}, "operating_limits.delay"),
        ({}, "inputs.zip"),
    ],
)
def test_a_result_that_cannot_give_limits_is_refused(gate, limits, tmp_path, changes, named):
    (tmp_path / "result.json").write_text(json.dumps(result_in(gate) | changes))
    status, said = limits("balancer/v3", "--from", tmp_path)
    assert (status, named in said, str(tmp_path) in said) == (2, True, True), said


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ((), "Give --robot"),
        (("--from", "nowhere"), "nowhere"),
        (("--from", ".", "--seeds", 2), "--seeds has no effect"),
        (("--robot", "balancer", "--only", "delay,mass"), "`mass`. Choose from delay,payload"),
        (("--robot", "balancer", "--seeds", 0), "--seeds is `0`"),
        (("--robot", "balancer", "--engine", "mujoco", "--scenario", "none.yaml"), "none.yaml"),
    ],
)
def test_bad_options_are_refused(limits, words, named):
    status, said = limits("balancer/v3", *words)
    assert (status, named in said) == (2, True), said


@pytest.mark.parametrize("text", ["{delay: -0.01}", "{delay: 30 ms}", "{dealy: 0.01}", "{delay: }"])
def test_a_bad_limit_in_a_contract_is_refused(gate, limits, tmp_path, text):
    contract = own_contract(tmp_path)
    contract.write_text(f"{contract.read_text()}operating_limits: {text}\n")
    status, said = limits(contract, "--from", gate)
    assert (status, str(contract) in said, "delay" in said) == (2, True, True), said
