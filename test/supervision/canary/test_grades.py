"""The candidate's first turns: short, slow and blended."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, implied_effort
from sim2real_ros.supervision.canary.briefing import Briefing
from sim2real_ros.supervision.canary.schedule import planned_seconds
from sim2real_ros.supervision.events import Event
from support.bench import ALWAYS, NEW, SIGNALS, arm_bench, base_bench, forward
from support.foresight import STILT
from support.samples import targets

USUAL = {key: each for key, each in ALWAYS.items() if key != "grades"}
HALF = ALWAYS | {"grades": [{"weight": 0.5, "seconds": 1, "speed": 0.4}]}
# In ticks: that turn, with the rest after it.
TURN = 65


def grades(bench):
    canary = bench.status["canary"]
    return canary["grades_passed"], canary["grades_repeated"]


def test_by_default_a_robot_that_can_fall_is_handed_over_in_four_growing_turns(tmp_path):
    bench = arm_bench(tmp_path, {CANDIDATE: targets(1, 0), INCUMBENT: targets(0, 0)}, canary=USUAL)
    bench.tick(300)
    sent = [each for each in bench.sent if each.command is not None]
    turns = [list(turn) for who, turn in itertools.groupby(sent, lambda e: e.source) if who == CANDIDATE]
    assert [max(each.command[0, 0] for each in turn) for turn in turns] == pytest.approx(
        [0.25, 0.5, 0.75, 1, 1]
    )
    assert [len(turn) * 0.02 for turn in turns[:4]] == pytest.approx([0.6, 0.8, 1.0, 1.2], abs=0.03)
    assert [turn[0].speed for turn in turns] == [0.5, 0.5, 0.75, 0.75, 1]
    assert bench.status["canary"]["full_authority_after"] == pytest.approx(4.8, abs=0.05)


def test_a_mobile_base_has_grades_only_if_its_file_asks(tmp_path):
    assert base_bench(tmp_path, canary=USUAL).status["canary"]["grades"] == 0
    bench = base_bench(tmp_path, {CANDIDATE: forward(1.0), INCUMBENT: forward(-1.0)}, canary=HALF)
    bench.tick(50)
    assert max(each[0] for each in bench.commands) == pytest.approx(-0.5)


def test_the_planned_length_includes_the_grades(tmp_path):
    lengths = [planned_seconds(arm_bench(tmp_path, canary=e).robot.settings) for e in (HALF, ALWAYS)]
    assert lengths[0] - lengths[1] == pytest.approx(1.3)


@settings(max_examples=25)
@given(st.floats(-1.9, 1.9), st.floats(0, 100), st.floats(-1, 1), st.floats(0.05, 0.95))
def test_a_graded_turn_moves_the_torque_by_no_more_than_its_share_of_the_limit(
    tmp_path, target, kp, position, weight
):
    old = targets(0.1, 0.1)
    world = {CANDIDATE: targets(target, -target, kp=kp), INCUMBENT: old, "position": (position, 0.0)}
    canary = ALWAYS | {"grades": [{"weight": weight, "seconds": 0.3}]}
    bench = arm_bench(tmp_path, world, canary=canary, start={"pose": [position, 0.0], "kp": 10, "kd": 1})
    bench.tick(15)
    at = np.array([position, 0.0]), np.zeros(2)
    sent = [each.command for each in bench.sent if each.source == CANDIDATE]
    apart = [np.abs(implied_effort(each, *at) - implied_effort(old, *at)).max() for each in sent]
    assert max(apart) <= weight * 20 + 1e-6


def test_without_the_incumbents_answer_a_graded_turn_gives_the_candidate_nothing(tmp_path):
    bench = arm_bench(tmp_path, canary=HALF)
    assert bench.tick(20) == CANDIDATE
    before = len(bench.commands)
    assert (bench.once(incumbent=None), len(bench.commands)) == (INCUMBENT, before)


def test_a_turn_that_comes_near_a_limit_is_repeated(tmp_path):
    bench = arm_bench(tmp_path, canary=HALF, envelope={"tilt_rate": 1})
    bench.tick(TURN, spin=(0.0, 0.9, 0.0), tilt=lambda tick: 0.018 * (tick % 2))
    assert (grades(bench), bench.trigger()) == ((0, 1), None)
    bench.tick(TURN, spin=(0.0, 0.0, 0.0), tilt=0.0)
    assert grades(bench) == (1, 1)


def test_what_the_incumbent_does_too_is_not_held_against_the_candidate(tmp_path):
    bench = arm_bench(tmp_path, {"tilt": 0.26}, canary=HALF | {"warmup": 0.2})
    bench.tick(TURN + 12)
    assert grades(bench) == (1, 0)


def test_standing_still_passes_no_grade(tmp_path):
    options = {"candidate_sensors": ["operator"]}
    bench = arm_bench(tmp_path, options=options, canary=HALF | {"compare": None}, gate={"tracking_error": 1})
    bench.tick(2 * TURN)
    assert grades(bench) == (0, 2)
    bench.tick(TURN, operator=(0.5, 0.0, 0.0))
    assert grades(bench) == (1, 2)


def test_a_lean_cuts_the_turn_short_and_the_third_cut_rolls_back(tmp_path):
    bench = arm_bench(tmp_path, canary=HALF)
    for cut in range(3):
        assert (bench.tick(10), bench.trigger(), grades(bench)) == (CANDIDATE, None, (0, cut))
        bench.once(tilt=0.21)
        assert {bench.tick() for _ in range(45)} == {INCUMBENT}
    rollback = bench.status["rollback"]
    assert (rollback["trigger"], bench.status["canary"]["refused"]) == ("unsteady_turns", False)
    assert rollback["detail"] == "3 times in grade 1, last by a tilt of 0.21 rad"


def test_legs_that_stretch_cut_the_turn_short(tmp_path):
    options = {"briefing": Briefing(legs=STILT)}
    bench = arm_bench(tmp_path, options=options, canary=HALF | {"warmup": 1})
    assert bench.tick(55) == CANDIDATE
    for position in np.linspace(0, -0.6, 15).tolist():
        bench.tick(position=(position, 0.0), velocity=(-2.0, 0.0))
    assert (bench.status["authority"], bench.outcome) == (INCUMBENT, (None, None, None))


@pytest.mark.parametrize("how", ["pause", "stop"])
def test_an_interrupted_turn_begins_again(tmp_path, how):
    bench = arm_bench(tmp_path, canary=HALF, topics={"permit": SIGNALS["permit"]})
    bench.tick(45)
    if how == "pause":
        bench.tick(5, permit=0)
    else:
        bench.guard.stop(Event("operator_stop"), bench.now)
        bench.tick(5)
        assert bench.arm() is None
    bench.tick(TURN - 5, permit=1)
    assert grades(bench) == (0, 0)
    bench.tick(30)
    assert (grades(bench), bench.last is NEW) == ((1, 0), True)


def test_a_clip_has_no_grades_and_gets_its_whole_step_again_after_a_pause(tmp_path):
    canary = USUAL | {"block": 0.2, "steps": [{"share": 1, "seconds": 1}]}
    options, topics = {"briefing": Briefing(tracks=True)}, {"permit": "permit"}
    bench = arm_bench(tmp_path, options=options, canary=canary, topics=topics)
    assert (bench.tick(40), bench.status["canary"]["grades"]) == (CANDIDATE, 0)
    bench.tick(2, permit=0)
    completed = [bench.tick(ticks, permit=1) and bench.status["canary"]["completed"] for ticks in (40, 15)]
    assert completed == [False, True]


def test_a_nan_in_a_graded_turn_rolls_back_like_any_other(tmp_path):
    bench = arm_bench(tmp_path, canary=HALF)
    bench.tick(10)
    assert (bench.tick(candidate=targets(math.nan, 0)), bench.trigger()) == (
        INCUMBENT,
        "candidate_non_finite",
    )
    assert bench.sent[-1].speed == 1
