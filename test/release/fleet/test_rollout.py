"""Agents and their coordinator, in injected time."""

import datetime
from collections import Counter
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.metrics.records.result import CheckRecord, StageResult
from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.release.fleet import messages
from sim2real_ros.release.fleet.coverage import FleetCoverage, coverage_of
from sim2real_ros.release.fleet.fleet_file import Fleet, FleetFile, load_fleet
from sim2real_ros.release.keys import read_key
from sim2real_ros.release.trust import RefusalError
from sim2real_ros.ros.managed_stage import state_after
from support.files import ROOT
from support.releases import Network

OLD, NEW, FIRST_WAVE = ["old"] * 3, ["new"] * 3, ["new", "old", "old"]


@pytest.fixture
def network(site):
    return Network(site)


def test_waves_go_by_class_and_each_soaks(network):
    assert network.run(7) == FIRST_WAVE
    assert (network.run(4), network.state) == (NEW, "under_way")
    network.run(8)
    assert (network.state, {agent.report().state for agent in network.agents.values()}) == (
        "complete",
        {"kept"},
    )
    network.boot("r1")
    assert (network.running, network.stages["r1"].standby) == (NEW, None)


risks = st.lists(st.floats(0.1, 2), min_size=1, max_size=12)


@given(
    st.lists(
        st.tuples(st.sampled_from(["lab", "pilot", "production"]), st.floats(2, 6), risks),
        min_size=1,
        max_size=6,
    )
)
def test_every_robot_is_in_one_wave_and_no_wave_exceeds_a_budget(drawn):
    sites = [
        {
            "name": f"s{i}",
            "class": kind,
            "risk_budget": budget,
            "robots": [{"namespace": f"s{i}/r{j}", "risk": r} for j, r in enumerate(each)],
        }
        for i, (kind, budget, each) in enumerate(drawn)
    ]
    fleet = Fleet(msgspec.convert({"format": 1, "name": "f", "sites": sites}, FleetFile), Path("fleet.yaml"))
    assert (len(fleet.waves[0]), sum(map(len, fleet.waves))) == (1, sum(len(each[2]) for each in drawn))
    kinds = [{member.site.kind for member in wave}.pop() for wave in fleet.waves]
    assert kinds == sorted(kinds)
    for wave in fleet.waves:
        risk = Counter()
        for member in wave:
            risk[member.site.name] += member.risk
            assert risk[member.site.name] <= member.site.risk_budget + 1e-6


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"rollback": "left_envelope"}, "r2 rolled back: left_envelope"),
        ({"stops": 1}, "abnormal stop rate is 5.0%"),
    ],
)
def test_trouble_on_one_robot_reverts_all(network, trouble, cause):
    network.run(11)
    network.stages["r2"].trouble = trouble
    assert (network.run(3), network.state) == (OLD, "reverted")
    assert cause in network.rollout.waiting()


def test_interventions_halt_it_by_their_rate(site):
    site.fleet_file(soak=1000)
    network = Network(site)
    network.run(5)
    for minutes, count, state in (
        (1, 1, "under_way"),
        (1.5, 2, "under_way"),
        (50, 3, "under_way"),
        (51, 4, "reverted"),
    ):
        network.stages["r1"].trouble = {"candidate_seconds": 60 * minutes, "interventions": count}
        network.run(1)
        assert network.state == state


def test_a_silent_or_stopped_robot_is_not_healthy(network):
    network.run(4)
    network.stages["r1"].trouble = {"stopped": True}
    assert network.run(30) == FIRST_WAVE
    network.offline, network.stages["r1"].trouble = {"r1"}, {}
    assert (network.run(30), network.rollout.condition("r1", network.now)) == (FIRST_WAVE, "silent")
    network.offline = set()
    assert network.run(10) == NEW


def test_a_soak_does_not_end_on_an_old_report(network):
    network.run(4)
    network.offline = {"r1"}
    assert network.run(30) == FIRST_WAVE


@pytest.mark.parametrize("seconds", [11, 30])
def test_a_robot_that_was_offline_reverts_on_its_return_even_to_a_new_coordinator(network, site, seconds):
    network.run(seconds)
    network.offline = {"r3"}
    network.rollout.revert("an operator reverted it")
    assert network.run(3) == ["old", "old", "new"]
    site.approved("next")
    network.rollout, network.offline = site.coordinator("next"), set()
    assert network.run(1)[2] == "old"


def test_robots_roll_back_without_the_coordinator_which_resumes_after_a_crash(network, site):
    network.run(11)
    network.rollout = None
    network.stages["r2"].trouble = {"rollback": "left_envelope"}
    assert network.run(100) == ["new", "old", "new"]
    site.ahead = datetime.timedelta(days=400)
    network.rollout = site.coordinator("new")
    assert (network.rollout.progress.wave, network.run(2), network.state) == (1, OLD, "reverted")


def test_a_reverted_rollout_stays_so_until_it_is_begun_again(network, site):
    network.run(4)
    site.approved("next")
    with pytest.raises(RefusalError, match="has not ended"):
        site.coordinator("next")
    network.rollout.revert("a doubt")
    network.rollout = site.coordinator("new")
    assert network.run(20) == OLD
    network.rollout = site.coordinator("new", again=True)
    assert network.run(25) == NEW


def test_a_trial_does_not_outlive_a_reboot(network):
    network.run(4)
    network.boot("r1")
    assert network.running == OLD
    assert network.run(25) == NEW


def test_a_replayed_or_unauthorized_order(network, site):
    network.run(4)
    agent, (_, instruction), (_, chunk) = network.agents["r1"], *network.sent[:2]
    network.rollout = None
    network.boot("r1")
    for robot, cause in (("r1", "replayed or outdated"), ("r2", "replayed instruction, meant for r1")):
        agent = network.agents[robot]
        for message in (instruction, chunk):
            agent.receive(message, network.now)
        assert cause in agent.report().note
    about = {
        "to": "r2",
        "challenge": agent.report().challenge,
        "rollout": "0" * 16,
        "bundle": site.digest("new"),
    }
    agent.receive(
        messages.signed_instruction(
            messages.Instruction(action="install", **about), read_key(site.key("tester"))
        ),
        0,
    )
    assert ("has not the role coordinator" in agent.report().note, network.run(1)) == (True, OLD)


def test_each_robot_verifies_for_itself(network, site):
    site.change(required_suites=[{"name": "ours", "sha256": "e" * 64}])
    assert network.run(10) == OLD
    report = network.agents["r1"].report()
    assert (report.state, "outdated" in report.note) == ("refused", True)


def test_anyone_may_pause_and_only_an_owner_may_resume_once(network, site):
    network.run(4)
    rollout = network.rollout
    rollout.pause("lunch")
    assert network.run(30) == FIRST_WAVE
    about = {
        "to": "ours",
        "challenge": rollout.challenge,
        "rollout": rollout.progress.rollout,
        "bundle": site.digest("new"),
    }
    instruction = messages.Instruction(action="resume", **about)
    with pytest.raises(RefusalError, match="has not the role"):
        rollout.resume(messages.signed_instruction(instruction, read_key(site.key("tester"))))
    rollout.resume(signed := messages.signed_instruction(instruction, read_key(site.key("operations_owner"))))
    rollout.pause("dinner")
    with pytest.raises(RefusalError, match="replayed"):
        rollout.resume(signed)


def test_it_slows_and_then_pauses_as_replays_fall_behind(network):
    network.rollout.coverage = FleetCoverage(0.5)
    assert network.run(30) == OLD
    network.rollout.coverage = FleetCoverage(0.8)
    assert network.run(17) == FIRST_WAVE
    assert network.run(4) == NEW


def test_a_sites_count_that_is_missing_is_no_full_coverage(site):
    fleet = load_fleet(
        site.fleet_file(
            sites=[{"name": "s", "class": "lab", "coverage": "c.json", "robots": [{"namespace": "r"}]}]
        )
    )
    assert "is not a file" in coverage_of(fleet).problem
    (site.folder / "c.json").write_text('{"format": 1, "incidents": 4, "replayed": 3, "overdue": 1}')
    assert coverage_of(fleet) == (0.75, 1, "")


def test_the_fallback_survives_time_and_lost_keys_but_not_revocation(network, site):
    network.run(30)
    site.ahead = datetime.timedelta(days=4000)
    site.change(keys=[])
    network.rollout = None
    network.boot("r1")
    assert network.agents["r1"].revert("a doubt")
    assert not network.agents["r1"].revert("another")
    assert network.running == ["old", "new", "new"]
    site.change(revoked_bundles=[site.digest("old")])
    assert network.run(1) == [None, "new", "new"]
    network.agents["r2"].revert("a doubt")
    assert network.running == [None, None, "new"]


@given(
    st.text()
    | st.builds('{{"type": "{}", "bundle": "../x", "why": ""}}'.format, st.sampled_from(["revert", "chunk"]))
)
def test_noise_is_no_message(text):
    assert messages.decoded(text) is None


@pytest.mark.parametrize(
    ("verdict", "pause", "stop", "rollback", "stops"),
    [
        ("inconclusive", "site", None, "", 0),
        ("inconclusive", None, "site", "", 0),
        ("inconclusive", "candidate", None, "why", 0),
        ("fail", None, "candidate", "why", 1),
    ],
)
def test_a_simulated_canary_that_the_site_held_up_is_no_rollback(verdict, pause, stop, rollback, stops):
    result = msgspec.json.decode((ROOT / "test/formats/result-1.json").read_bytes(), type=StageResult)
    result.verdict, result.reasons, result.checks = verdict, ["why"], [CheckRecord("canary", verdict, "")]
    result.metrics["interventions"] = 0
    result.canary.pause = pause and EventRecord("no_permit", blame=pause)
    result.events = [EventRecord("fallen", kind="stop", blame=stop)]
    seen = state_after(result)
    assert (seen.completed, seen.rollback, seen.stops) == (False, rollback, stops)
