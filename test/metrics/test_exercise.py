"""Following, and what a stretch of driving exercised."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.metrics.checks.exercise import minimum_checks
from sim2real_ros.metrics.exercise import Minimum, in_words, shortfalls, summarise, together
from sim2real_ros.metrics.following import findings
from sim2real_ros.metrics.motion import Motion
from sim2real_ros.metrics.records.motion import ExerciseSummary, Purpose
from sim2real_ros.metrics.timing.stamp_pace import StampPace
from sim2real_ros.robot.settings import Fall
from support.samples import PERIOD, state


def errand(time):
    return (0.0, 0.0, 0.0) if time < 1 else (0.8, 0.0, 0.0) if time < 6 else (0.3, 0.0, 0.6)


def driven(response, command=errand, seconds=12):
    """`response` gives the forward speed and the turn rate at each time."""
    motion = Motion(Fall(), 0)
    for tick in range(1, 50 * seconds + 1):
        speed, turn = response(tick / 50)
        moving = {"linear_velocity": (speed, 0.0, 0.0), "angular_velocity": (0.0, 0.0, turn)}
        motion.add(tick * PERIOD, state(operator=command(tick / 50), **moving), driven=True)
    return motion.record()


@pytest.mark.parametrize(
    ("response", "fault"),
    [
        (lambda t: errand(t)[::2], None),
        (lambda t: errand(t - 0.9)[::2], None),
        (lambda t: (errand(t)[0] + math.sin(4 * math.pi * t), errand(t)[2]), None),
        (lambda t: (0.0, 0.0), "0% of the commanded speed"),
        (lambda t: (errand(t)[0] / 2, errand(t)[2]), "50% of the commanded speed"),
        (lambda t: (errand(t)[0] * 2, errand(t)[2]), "200% of the commanded speed"),
        (lambda t: (-errand(t)[0], errand(t)[2]), "% of the commanded speed"),
        (lambda t: (0.6, errand(t)[2]), "changes of speed"),
        (lambda t: (errand(t)[0], 0.0), "commanded turns"),
        (lambda t: (errand(t)[0], -errand(t)[2]), "commanded turns"),
        (lambda t: (errand(t)[0], errand(t)[2] + 0.5), "0.50 rad/s that nobody commanded"),
        (lambda t: (errand(t)[0], errand(t)[2] + 2 * (3 < t < 3.3)), None),
    ],
    ids=[
        "exact",
        "late",
        "swaying",
        "still",
        "half",
        "double",
        "reversed",
        "constant",
        "straight",
        "mirrored",
        "circling",
        "spun by a shove",
    ],
)
def test_what_counts_as_following(response, fault):
    faults = [text for holds, text in findings(driven(response), 0.6) if not holds]
    assert (fault in faults[0]) if fault else not faults


@given(st.floats(0.05, 2), st.floats(-2, 2))
def test_the_speed_ratio_is_the_share_of_a_steady_command(asked, share):
    record = driven(lambda t: (share * asked, 0.0), lambda t: (asked, 0.0, 0.0), 3)
    assert record.speed_ratio == pytest.approx(share, abs=1e-9)
    assert record.tracking_error == pytest.approx(abs(1 - share) * asked, abs=1e-9)


def test_the_drift_of_a_robot_that_was_told_to_stand_is_no_distance():
    record = driven(lambda t: (0.2, 0.0), lambda t: (0.0, 0.0, 0.0))
    assert summarise(record, 12, Purpose(travels=True, reads_commands=True)).distance == 0
    assert summarise(record, 12, Purpose(travels=True)).distance == pytest.approx(2.3)
    assert not list(findings(record, 0.6))


def test_runs_add_up():
    one, other = driven(lambda t: errand(t)[::2]), driven(lambda t: (-0.1, 0.0), lambda t: (-0.4, 0.0, 0.0))
    both = together([one, other])
    assert both.travel == pytest.approx(one.travel + other.travel)
    assert both.commands == {"vx": [-0.4, 0.8], "vy": [0, 0], "wz": [0, 0.6]}
    assert other.speed_ratio < both.speed_ratio < one.speed_ratio
    assert in_words(summarise(both, 24, Purpose(travels=True))).startswith("24 s under the policy; 6.")


@pytest.mark.parametrize(
    ("facts", "given", "lacks"),
    [
        ({"travels": True, "distance": 0.5, "joint_range": 9}, {}, ["only 0.5 m of travel, and d is 1"]),
        ({"travels": True, "distance": 2, "joint_range": 0}, {}, []),
        (
            {"travels": False, "distance": 0, "joint_range": 0.5},
            {},
            ["only 0.5 rad of joint motion, and j is 1"],
        ),
        ({"travels": True, "distance": 0.5}, {"distance": 0}, []),
        ({"travels": True}, {"distance": 3}, ["no measured distance, and d is 3"]),
    ],
)
def test_a_minimum_that_was_set_is_never_met_by_an_unknown(facts, given, lacks):
    minimums = {name: Minimum(given.get(name), 1.0, name[0]) for name in ("distance", "joint_range")}
    assert list(shortfalls(ExerciseSummary(**facts), minimums)) == lacks


@pytest.mark.parametrize(("given", "outcome"), [(None, "inconclusive"), (0, "pass")])
def test_a_robot_that_was_never_seen_to_move_has_not_moved(given, outcome):
    minimums = {"distance": Minimum(given, 1.0, "d"), "joint_range": Minimum(None, 1.0, "j")}
    assert [each.outcome for each in minimum_checks(ExerciseSummary(60, travels=True), minimums)] == [outcome]


@pytest.mark.parametrize(
    ("stamp", "arrival", "simulated"),
    [
        (lambda n: n, lambda n: n, False),
        (lambda n: n + 10**6 * (n > 500), lambda n: n, False),
        (lambda n: n, lambda n: max(n, 400) if n > 100 else n, False),
        (lambda n: n, lambda n: n // 2, True),
        (lambda n: 8 * n, lambda n: n, True),
    ],
    ids=["real", "the clock is set", "a stall and a burst", "twice as fast", "eight times"],
)
def test_stamps_that_outrun_the_steady_clock_are_a_simulators(stamp, arrival, simulated):
    pace = StampPace()
    assert any(pace.outruns(stamp(n) * PERIOD, arrival(n) * PERIOD) for n in range(1000)) == simulated


def test_a_long_run_is_given_in_plain_figures():
    facts = ExerciseSummary(3600.2, travels=True, distance=999.7)
    assert in_words(facts) == "3600 s under the policy; 1000 m of travel"
