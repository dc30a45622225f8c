"""The gate's arithmetic, on made-up outcomes."""

import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sim2real_ros.evaluation.episodes import FAILURE, LOST, SUCCESS, Outcome
from sim2real_ros.evaluation.gate import calibration_finding, findings_of, rate_finding
from sim2real_ros.evaluation.pairing import pair_up, regression_finding
from sim2real_ros.evaluation.suite import CompletionTime, Thresholds
from sim2real_ros.evaluation.workers.quiet_hours import QuietHours
from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.intervals import Confidence

FIXED, ANYTIME = Confidence(0.05), Confidence(0.05, anytime=True)


def good(time=10.0, **metrics):
    return Outcome(SUCCESS, "", {"completion_time": time} | metrics)


BAD, GONE = Outcome(FAILURE, "fell", {"completion_time": None}), Outcome(LOST, "crashed")


def finding(outcomes, **threshold):
    (found,) = findings_of(outcomes, Thresholds(**threshold), FIXED)
    return found


@pytest.mark.parametrize("threshold", [0.5, 0.8, 0.9, 0.95])
def test_a_policy_just_below_the_threshold_passes_within_the_error_rate(threshold):
    """Exactly, over every order of successes and failures."""
    rate = threshold - 1e-9

    def passes(hits, total, confidence):
        return rate_finding("success_rate", hits, 0, total, threshold, confidence).outcome == "pass"

    for total in (20, 40, 100):
        chances = stats.binom.pmf(range(total + 1), total, rate)
        assert sum(chances[hits] for hits in range(total + 1) if passes(hits, total, FIXED)) <= 0.05

    going, passed = np.ones(1), 0.0
    for total in range(1, 1001):
        going = np.convolve(going, [1 - rate, rate])
        hits = total
        while ANYTIME.shows_above(hits, total, threshold):
            passed, going[hits], hits = passed + going[hits], 0.0, hits - 1
        assert total % 200 or (passes(hits + 1, total, ANYTIME) and not passes(hits, total, ANYTIME))
    assert 0.01 < passed <= 0.05


def test_too_few_episodes_say_how_many_are_needed():
    found = finding([good()] * 10, success_rate=0.9)
    assert (found.outcome, found.episodes_needed) == ("inconclusive", 29)
    assert finding([good()] * 29, success_rate=0.9).outcome == "pass"
    assert finding([], success_rate=0.9).outcome == "inconclusive"


@given(st.lists(st.sampled_from([good(), good(), BAD]), max_size=40), st.integers(1, 30))
def test_a_lost_episode_helps_neither_a_pass_nor_a_fail(outcomes, lost):
    for threshold in ({"success_rate": 0.6}, {"completion_time": CompletionTime(seconds=11, percentile=60)}):
        assert finding(outcomes + [GONE] * lost, **threshold).outcome in (
            "inconclusive",
            finding(outcomes, **threshold).outcome,
        )


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("intervention_rate", "interventions"),
        ("collision_rate", "collisions"),
        ("abnormal_stop_rate", "stops"),
    ],
)
def test_rates_that_must_stay_low(name, metric):
    assert finding([good(**{metric: 0})] * 40, **{name: 0.1}).outcome == "pass"
    assert finding([good(**{metric: 2}), good(**{metric: 0})] * 20, **{name: 0.1}).outcome == "fail"


def test_a_failed_episode_never_completes():
    limit = CompletionTime(seconds=12, percentile=75)
    assert finding([good()] * 40, completion_time=limit).outcome == "pass"
    assert finding([good(13)] * 40, completion_time=limit).outcome == "fail"
    assert finding([good(), BAD] * 20, completion_time=limit).outcome == "fail"


def test_instability_is_the_spread_over_seeds():
    assert finding([good(time) for time in np.linspace(10, 11, 40)], instability=0.2).outcome == "pass"
    assert finding([good(time) for time in np.linspace(1, 20, 200)], instability=0.2).outcome == "fail"
    assert finding([good()] * 5, instability=0.2).episodes_needed == 15


def test_calibration_holds_confidence_against_success():
    def judged(stated):
        failed = Outcome(FAILURE, "", {"confidence": stated})
        return calibration_finding([good(confidence=stated), failed] * 100, 0.15, FIXED).outcome

    assert (judged(0.5), judged(0.95)) == ("pass", "fail")


def test_a_golden_scenario_regresses_by_one_seed_or_by_its_cost():
    def judged(ours, theirs):
        return regression_finding(pair_up(ours, theirs), len(ours), 0.1, FIXED).outcome

    assert judged([BAD] + [good(5)] * 19, [good()] + [BAD] * 19) == "fail"
    assert judged([good(12)] * 20, [good()] * 20) == "fail"
    assert judged([BAD] + [good(10.5)] * 19, [BAD] + [good()] * 19) == "pass"
    assert judged([good()] * 20, [GONE] + [good()] * 19) == "inconclusive"


def test_quiet_hours_cross_midnight_and_the_weekend():
    quiet, friday = (
        QuietHours("mon–fri 6:00-22:00; Fri 22:00-02:00"),
        datetime.datetime.fromisoformat("2027-01-01"),
    )
    hours = [datetime.timedelta(hours=each) for each in (5.9, 6, 25.9, 26, 36)]
    assert [quiet.end(friday + each) for each in hours] == [None, *[friday + hours[3]] * 2, None, None]
    for text in ("6-22", "Mon 25:00-26:00", "00:00-24:00"):
        with pytest.raises(InputError, match="--quiet-hours"):
            QuietHours(text)
