import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.metrics.checks.stage import checks_of
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.figures import Figures
from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.records.nodes import Records
from sim2real_ros.metrics.records.shadow import ComparatorRecord
from sim2real_ros.metrics.verdict import Check, verdict_of
from sim2real_ros.robot.description import load_robot
from support.samples import PERIOD

ROBOT = load_robot("balancer")
FALL = {"stamp": 2 * 10**9, "quantity": "tilt", "value": 0.9, "limit": 0.8}
ARMED = {"stamp": 1, "kind": "arm", "trigger": "arm"}


def summary(seconds):
    return dict.fromkeys(("p50", "p95", "p99", "max"), seconds)


def judge(stage="hil", motion=None, plant=None, loop=None, supervisor=None, comparator=None):
    walked = {"origin": 1, "driven_seconds": 10, "falls": [], "max_tilt": 0.1, "tracking_error": 0.1} | (
        motion or {}
    )
    records = {
        "hil_bridge": {"motion": walked, "finished": True, "simulator": "any"} | (plant or {}),
        "canary_supervisor": {"events": [ARMED], "seconds": {"incumbent": 10}} | (supervisor or {}),
        "latency_monitor": {"loop": {"ticks": 500, "missed": 0, "latency": summary(0.002)} | (loop or {})},
        "shadow_comparator": plain(ComparatorRecord.empty()) | (comparator or {}),
    }
    return verdict_of(
        checks_of(Evidence(stage, ROBOT, PERIOD, False, True, msgspec.convert(records, Records)))
    )


@pytest.mark.parametrize(
    ("change", "verdict", "reason"),
    [
        ({}, "pass", "No fall"),
        ({"motion": {"falls": [FALL]}}, "fail", "fell at 2.00 s"),
        ({"motion": {"tracking_error": 0.5}}, "fail", "0.500 m/s"),
        ({"motion": {"tracking_error": None}}, "inconclusive", "no speed was measured"),
        ({"motion": {"driven_seconds": 0.2}}, "inconclusive", "Only 0.20 s"),
        ({"loop": {"latency": summary(0.1)}}, "fail", "100.0 ms at p99"),
        ({"loop": {"latency": None}}, "inconclusive", "No latency"),
        ({"loop": {"missed": 100}}, "fail", "20.0% of 500"),
        ({"plant": {"slipped_seconds": 2}, "motion": {"falls": [FALL]}}, "inconclusive", "too busy"),
        ({"plant": {"diverged": True}}, "inconclusive", "diverged"),
        ({"plant": {"finished": False}}, "inconclusive", "before its scenario was over"),
        ({"supervisor": {"events": []}}, "inconclusive", "never armed"),
        ({"stage": "shadow"}, "inconclusive", "no command to compare"),
        ({"stage": "shadow", "motion": {"falls": [FALL]}}, "inconclusive", "no command to compare"),
        ({"stage": "shadow", "comparator": {"before_joining": 400}}, "fail", "none of 400"),
        ({"stage": "canary"}, "inconclusive", "never proposed"),
        ({"stage": "canary", "motion": {"falls": [FALL]}}, "inconclusive", "2.00 s, before the candidate"),
    ],
)
def test_the_verdict_and_its_first_reason(change, verdict, reason):
    found, reasons = judge(**change)
    assert found == verdict
    assert reason in reasons[0]


@pytest.mark.parametrize("stage", ["sim", "hil", "shadow", "canary"])
@pytest.mark.parametrize("lockstep", [True, False])
def test_no_data_never_passes_and_every_null_has_a_reason(stage, lockstep):
    evidence = Evidence(stage, ROBOT, PERIOD, lockstep, True, Records())
    figures = Figures(evidence)
    assert verdict_of(checks_of(evidence))[0] == "inconclusive"
    assert {name for name, value in figures.values.items() if value is None} == set(figures.unmeasured)
    assert figures.values["falls"] is None


@given(st.lists(st.sampled_from(["pass", "fail", "inconclusive"])))
def test_a_pass_needs_checks_and_all_of_them(outcomes):
    verdict, reasons = verdict_of(Check("check", outcome, "why") for outcome in outcomes)
    assert (verdict == "pass") == (set(outcomes) == {"pass"})
    assert (verdict == "fail") == ("fail" in outcomes)
    assert reasons
