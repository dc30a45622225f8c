"""A site's minimums, failures as evidence, and tools that tell the truth."""

import datetime
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.cli.main import main
from sim2real_ros.files.storage import write_json
from sim2real_ros.policy.bundle import read_bundle
from sim2real_ros.release.admission import AS_INCUMBENT, FALLBACK, admit
from sim2real_ros.release.history import note_running
from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.statements import evidence_folder
from sim2real_ros.release.trust import RefusalError, Trust
from sim2real_ros.robot.description import load_robot
from support.files import rover_file
from support.releases import STAGES, Network, Site

DAY = datetime.timedelta(days=1)
ENOUGH = {"seconds": 60, "travels": True, "distance": 20, "command_range": 0.5, "comparisons": 1}
OWNERS = ("ml_owner", "operations_owner")


def link(delay):
    return {"plant": "gazebo", "scenario": {"perturbations": {"link_delay": delay}}}


def failed(site, name="new", stage="canary", **about):
    events = [{"kind": "rollback", "trigger": "left_envelope"}] if stage != "eval" else []
    return site.result(name, stage, **about) | {"verdict": "fail", "events": events}


def admitted(site, name="new", stage="rollout", robot=None):
    bundle = read_bundle(site.bundle(name))
    return admit(bundle, load_robot(robot or site.robot), Trust(site.trust), stage, True, site.now())


def cli(site, *words, key=None):
    return main([*map(str, words), "--trust", str(site.trust), *["--key", str(site.key(key))] * bool(key)])


def files_of(site):
    return {path: path.read_bytes() for path in site.folder.rglob("*") if path.is_file()}


def stored(site, name, result):
    write_json(path := site.folder / f"{name}.json", result)
    return path


@pytest.mark.parametrize(
    ("stage", "facts", "about", "minimums", "cause"),
    [
        (
            "eval",
            {"distance": 0.2},
            {},
            {},
            "only 0.2 m of travel, and the site's `minimums.sim.distance` is 1",
        ),
        ("hil", {"seconds": 1.5}, {}, {}, "only 1.5 s under the policy"),
        ("hil", {"travels": False, "joint_range": 0.01}, {}, {}, "rad of joint motion"),
        ("hil", {}, link(0), {}, "only a link delay of 0 s"),
        ("hil", {}, link(0.01) | {"robot": {"name": "rover", "link_delay": 0.03}}, {}, "link_delay` is 0.03"),
        ("hil", {}, link(0) | {"side": "robot", "one_computer": True}, {}, "only a link delay of 0 s"),
        ("hil", {}, {}, {"link_delay": 0.01}, "no measured link delay"),
        ("hil", {}, link(0.01) | {"changed_in_the_robot": ["armature"]}, {}, "made it easier: `armature`"),
        ("hil", {"seconds": float("nan")}, {}, {}, "only nan s"),
        ("shadow", {}, {"resumed": {"since": "2001-01-01T00:00:00+00:00"}}, {}, "it is stale"),
        ("shadow", {"seconds": 20}, {}, {}, "`minimums.shadow.seconds` is 30"),
        ("shadow", {}, {}, {"command_range": 1}, "only a range of commands of 0.5"),
        ("shadow", {}, {"use_sim_time": True}, {}, "from a simulated plant"),
        ("shadow", {}, {"altered_by": ["robot"]}, {}, "overridden: `robot`"),
        ("canary", {"comparisons": 0}, {}, {}, "only 0 comparisons decided"),
        ("canary", {}, {}, {"seconds": 3600}, "is 3600"),
    ],
)
def test_a_pass_that_shows_too_little_does_not_promote(site, stage, facts, about, minimums, cause):
    site.tested("next", STAGES[: STAGES.index(stage)])
    site.change(accept_emulated_hil=True, minimums={stage.replace("eval", "sim"): minimums})
    with pytest.raises(RefusalError, match=cause):
        site.sign("next", site.result("next", stage, **about) | {"exercised": ENOUGH | facts})
    site.change(minimums={})
    assert site.sign("next", site.result("next", stage) | {"exercised": ENOUGH})


def test_a_site_may_lower_a_minimum_and_raising_it_later_never_blocks_a_rollback(site):
    site.tested("next", STAGES[:3])
    site.change(minimums={"canary": {"comparisons": 0}})
    site.sign("next", site.result("next", "canary") | {"exercised": ENOUGH | {"comparisons": 0}})
    for owner in OWNERS:
        site.promoter("next", owner).approve("rollout")
    site.change(minimums={})
    with pytest.raises(RefusalError, match="does not count: it has only 0 comparisons"):
        admitted(site, "next")
    admitted(site, "next", FALLBACK)


def test_a_link_that_was_edited_out_of_the_robot_file_is_known_from_the_gate(site):
    site.change(accept_emulated_hil=True)
    site.sign("next", site.result("next", "eval", robot={"name": "rover", "link_delay": 0.03}))
    with pytest.raises(RefusalError, match=r"link_delay` is 0\.03"):
        site.sign("next", site.result("next", "hil", **link(0.002)))


def test_a_simulated_stage_runs_on_the_gates_twin_and_with_what_the_site_accepts(site):
    site.change(accept_emulated_hil=True, accept_perturbations=["payload"])
    site.sign("next", site.result("next", "eval", twin_sha256="a"))
    about = link(0.01) | {"changed_in_the_robot": ["payload"]}
    with pytest.raises(RefusalError, match="not the one that the gate ran on"):
        site.sign("next", site.result("next", "hil", twin_sha256="b", **about))
    assert site.sign("next", site.result("next", "hil", twin_sha256="a", **about))


@pytest.mark.parametrize("damage", [{"exercised": "abc"}, {"events": [1]}, {"provenance": {}}])
def test_a_damaged_result_is_bad_input(site, capsys, damage):
    path = stored(site, "hil", site.result("new", "hil") | damage)
    assert cli(site, "promote", site.bundle("new"), path, key="tester") == 2
    assert "hil.json is not the whole result" in capsys.readouterr().err


def test_a_result_first_release_facts_is_judged_on_its_metrics(site):
    site.tested("next", ["eval"])
    with pytest.raises(RefusalError, match=r"(?s)only 1\.5 s.*only 0 m"):
        site.sign("next", site.result("next", "hil") | {"metrics": {"driven_seconds": 1.5, "distance": 0.0}})


@pytest.mark.parametrize(
    ("stage", "about"),
    [
        *((stage, {}) for stage in (*STAGES, "sim", "production")),
        ("canary", {"bench": True}),
        ("canary", {"plant": "mujoco", "altered_by": ["robot"]}),
        ("eval", {"suite": {"name": "another", "sha256": "b" * 64}}),
    ],
)
def test_any_signed_failure_suspends_until_both_owners_approve_again(site, stage, about):
    site.sign("new", failed(site, stage=stage, **about))
    for owner in OWNERS:
        for entered in ("canary", "rollout", FALLBACK):
            with pytest.raises(RefusalError, match="It is suspended"):
                admitted(site, stage=entered)
        site.promoter("new", owner).approve("rollout")
    assert len(admitted(site).failures) == 1


def test_a_failure_outlives_its_file_its_age_and_its_signers_key(site):
    site.add_key("night", "the night shift", "tester")
    site.sign("new", failed(site, started="2001-01-01T00:00:00+00:00"), "night")
    keys = site.settings["keys"]
    site.change(keys=[*keys[:-1], keys[-1] | {"expires": "2020-01-01"}])
    for path in evidence_folder(site.bundle("new")).glob("*-failure-*"):
        path.unlink()
    with pytest.raises(RefusalError, match="It is suspended"):
        admitted(site)
    for change in ({"revoked_keys": [site.public("night")]}, {"keys": keys[:-1]}):
        site.change(**change)
        with pytest.raises(RefusalError, match="It is suspended"):
            admitted(site)
    with pytest.raises(RefusalError, match="This key cannot sign"):
        site.sign("new", failed(site), "night")
    for owner in OWNERS:
        site.promoter("new", owner).approve("rollout")
    admitted(site)


def test_a_failure_that_came_with_a_refused_run_is_not_left_unmentioned(site, capsys):
    unfinished = stored(site, "a", site.result("new", "shadow") | {"verdict": "inconclusive"})
    assert cli(site, "promote", site.bundle("new"), unfinished, stored(site, "b", failed(site)), key="tester")
    assert "has suspended nothing yet" in capsys.readouterr().err


def test_a_robot_that_keeps_a_suspended_bundle_says_so(site):
    network = Network(site)
    site.sign("old", failed(site, "old"))
    network.boot("r1")
    assert (network.running[0], "suspended" in network.agents["r1"].report().note) == ("old", True)


def test_a_failure_travels_with_the_bundle_and_is_shown(site, tmp_path, capsys):
    path, other = stored(site, "failed", failed(site)), Site(tmp_path / "other", "plant_a")
    assert cli(site, "promote", site.bundle("new"), path, key="tester") == 0
    assert cli(site, "export", site.bundle("new"), "--out", tmp_path / "new.zip") == 0
    other.change(keys=site.settings["keys"])
    assert cli(other, "receive", tmp_path / "new.zip", "--out", other.folder / "new.s2r") == 0
    capsys.readouterr()
    assert cli(other, "verify", other.folder / "new.s2r", "--json") == 1
    assert json.loads(capsys.readouterr().out)["suspended"]
    assert cli(site, "approve", site.bundle("new"), "--stage", "rollout", key="ml_owner") == 0
    shown = capsys.readouterr().out
    assert ("having seen 1 failed run" in shown, "canary: fail (left_envelope)" in shown) == (True, True)


@given(st.lists(st.sampled_from(["fail", "again", *OWNERS]), max_size=6))
def test_a_bundle_is_cleared_only_if_both_owners_have_approved_since_its_last_failure(site, tmp_path, steps):
    shutil.rmtree(tmp_path / "copy", ignore_errors=True)
    site, approved, last = Site(shutil.copytree(site.folder, tmp_path / "copy")), set(OWNERS), None
    for number, step in enumerate(steps):
        if step == "fail":
            site.sign("new", last := failed(site, seed=number))
            approved.clear()
        elif step == "again":
            assert not (last and site.sign("new", last, "ml_owner"))
        elif step not in approved:
            site.promoter("new", step).approve("rollout")
            approved.add(step)
    assert (not site.status("new").missing("rollout")) == (approved == set(OWNERS))


def test_a_rollout_waits_while_its_bundle_is_suspended(site):
    network = Network(site)
    assert network.run(3) == ["new", "old", "old"]
    site.sign("new", failed(site))
    network.rollout.verify()
    assert (network.run(30), "suspended" in network.rollout.waiting()) == (["new", "old", "old"], True)
    for owner in OWNERS:
        site.promoter("new", owner).approve("rollout")
    network.rollout.verify()
    assert (network.run(30), network.state) == (["new"] * 3, "complete")


def test_a_robot_whose_canary_exercised_too_little_is_not_healthy_and_says_why(site):
    network = Network(site)
    network.stages["r1"].trouble = {"completed": False, "lacks": "Too little was exercised."}
    assert network.run(30) == ["new", "old", "old"]
    assert network.agents["r1"].report().note == "Too little was exercised."


def test_production_checks_the_robot_file_and_an_incumbent_may_differ_in_what_judges_a_trial(site, tmp_path):
    recalibrated = rover_file(tmp_path / "a", envelope={"speed": 0.9})
    admitted(site, "old", AS_INCUMBENT, recalibrated)
    with pytest.raises(RefusalError, match=r"`envelope\.speed` differs"):
        admitted(site, "old", FALLBACK, recalibrated)
    faster = rover_file(tmp_path / "b", limits={"base_velocity": [2, 0, 2]}, fall={"tilt": 2})
    for stage in (FALLBACK, AS_INCUMBENT):
        with pytest.raises(RefusalError, match=r"limits\.base_velocity` differs.*and so does `fall\.tilt`"):
            admitted(site, "old", stage, faster)


def test_an_agent_keeps_its_fallback_through_a_recalibration_but_not_onto_another_robot(site, tmp_path):
    network = Network(site)
    kept = read_bundle(site.folder / "r1" / "bundles" / f"{site.digest('old')}.s2r")
    recalibrated = load_robot(rover_file(tmp_path / "a", envelope={"speed": 0.9}))
    admit(kept, recalibrated, Trust(site.trust), FALLBACK, True, site.now())
    rover_file(site.folder, limits={"base_velocity": [2, 0, 2]})
    with pytest.raises(RefusalError, match="another robot"):
        admit(kept, load_robot(site.robot), Trust(site.trust), FALLBACK, True, site.now())
    network.boot("r1")
    assert "another robot" in network.agents["r1"].report().note


def test_a_refused_promote_lists_every_cause_and_writes_nothing(tmp_path, capsys):
    site = Site(tmp_path)
    good = stored(site, "eval", site.result("new", "eval"))
    bad = site.result("new", "hil", bench=True, plant="gazebo") | {"verdict": "inconclusive"}
    runs, before = [good, stored(site, "hil", bad), stored(site, "f", failed(site, "old"))], files_of(site)
    assert cli(site, "promote", site.bundle("new"), *runs, key="coordinator") == 1
    said = capsys.readouterr().err
    for cause in ("has not the role", "is inconclusive", "--bench", "an emulator", "another bundle"):
        assert cause in said
    assert cli(site, "approve", site.bundle("new"), "--stage", "canary", key="tester") == 1
    assert capsys.readouterr().err.count("It lacks") == 3
    assert files_of(site) == before


def test_runs_are_signed_in_any_order_and_only_once(site, capsys):
    runs = [stored(site, stage, site.result("next", stage)) for stage in reversed(STAGES)]
    assert cli(site, "promote", site.bundle("next"), *runs, runs[0], key="tester") == 0
    before = files_of(site)
    assert cli(site, "promote", site.bundle("next"), *runs, key="tester") == 0
    assert (files_of(site), "Nothing was added" in capsys.readouterr().out) == (before, True)
    assert len(site.status("next").authentic) == 4


@pytest.mark.parametrize(
    ("flag", "value", "hint"),
    [
        ("--key", lambda site: site.digest("new"), "use --bundle"),
        ("--key", lambda site: "1" * 64, "Copy the key"),
        ("--bundle", lambda site: site.public("tester"), "use --key"),
        ("--bundle", lambda site: "1" * 64, "Give the bundle's file"),
        ("--bundle", lambda site: site.folder / "absent.s2r", "does not exist"),
        ("--bundle", lambda site: site.folder / "new.yaml", "new.yaml"),
    ],
)
def test_revoke_refuses_what_names_nothing(site, capsys, flag, value, hint):
    before = files_of(site)
    assert cli(site, "revoke", flag, value(site)) == 2
    assert (hint in capsys.readouterr().err, files_of(site)) == (True, before)


def test_revoke_knows_a_hash_from_the_ledger_and_adds_nothing_twice(site):
    digest = site.digest("new")
    site.bundle("new").unlink()
    for words in [("--bundle", digest.upper()), ("--key", site.public("tester"))] * 2:
        assert cli(site, "revoke", *words) == 0
    assert (site.settings["revoked_bundles"], len(site.settings["revoked_keys"])) == ([digest], 1)


@pytest.mark.parametrize("days", [1, 3650])
def test_entries_from_a_clock_that_was_ahead_do_not_lock_the_ledger(site, days):
    with Ledger(site.folder / "ledger.db", clock=lambda: site.now() + days * DAY) as ledger:
        for why in ("began", "ended"):
            note_running(ledger, "r1", None, None, why)
    assert site.sign("next", "eval")
    assert Network(site).run(30) == ["new"] * 3


def test_nor_do_one_keys_signatures_and_those_of_two_leave_a_way_out(site):
    site.add_key("night", "the night shift", "tester")
    for key, locked in (("tester", False), ("night", True)):
        site.ahead = DAY
        site.sign("next", "eval", key), site.sign("next", "hil", key)
        site.ahead = 0 * DAY
        assert locked or site.sign("next", "eval")
    with pytest.raises(RefusalError, match="revoke those keys"):
        site.sign("next", "eval")
    assert site.sign("new", failed(site))
    site.change(revoked_keys=[site.public("night")])
    assert site.sign("next", "eval")


def test_keygen_refuses_an_expiry_in_the_past(site, capsys):
    before, words = files_of(site), ("keygen", "--person", "a", "--role", "tester", "--out", site.key("a"))
    assert cli(site, *words, "--expires", "2020-01-01") == 2
    assert ("is past" in capsys.readouterr().err, files_of(site)) == (True, before)
