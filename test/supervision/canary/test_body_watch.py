"""Height, sag, saturation and oscillation: with default limits, stated ones, and unknown readings."""

import math

import numpy as np
import pytest

from sim2real_ros.metrics.body_watch import BodyWatch
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.sim.leg_finder import legs_of
from sim2real_ros.supervision.canary.briefing import Briefing
from support.bench import ALWAYS, arm_bench, base_bench
from support.foresight import STILT
from support.samples import targets

FALL = {"tilt": 1.0, "height": 0.3}


def on_a_stilt(folder, tracks=False, **robot):
    robot = {"canary": ALWAYS | {"warmup": 1}, "fall": FALL} | robot
    bench = arm_bench(folder, options={"briefing": Briefing(legs=STILT, tracks=tracks)}, **robot)
    assert bench.tick(55) == CANDIDATE
    return bench


def sink(bench, to):
    for position in np.linspace(bench.world["position"][0], to, 100).tolist():
        bench.tick(position=(position, 0.0), velocity=(0.3, 0.0))
    rollback = bench.status["rollback"]
    return rollback and (rollback["trigger"], rollback["detail"], pytest.approx(rollback["limit"]))


@pytest.mark.parametrize(
    ("robot", "to", "broken"),
    [
        ({}, 0.3, None),
        ({}, 0.4, ("sag", 0.35)),
        ({"envelope": {"sag": 0.1}}, 0.15, ("sag", 0.1)),
        ({"envelope": {"sag": 0.9}}, 0.62, ("height", 0.42)),
        ({"envelope": {"height": 0.9}}, 0.15, ("height", 0.9)),
        # The default height leaves room under a robot that stands low already.
        ({"fall": FALL | {"height": 0.8}}, 0.12, ("height", 0.92)),
        ({"tracks": True}, 0.62, None),
        ({"tracks": True, "envelope": {"height": 0.5}}, 0.62, ("height", 0.5)),
    ],
)
def test_a_body_that_sinks_without_tilting_is_rolled_back(tmp_path, robot, to, broken):
    assert sink(on_a_stilt(tmp_path, **robot), to) == (broken and ("left_envelope", *broken))


def test_the_usual_height_is_not_learned_under_the_candidate(tmp_path):
    bench = on_a_stilt(tmp_path)
    assert [sink(bench, to) is None for to in (0.15, 0.3, 0.3, 0.4)] == [True, True, True, False]


def test_feet_that_leave_the_ground_for_a_tick_are_no_sag(tmp_path):
    bench = on_a_stilt(tmp_path, envelope={"sag": 0.1})
    bench.once(position=(0.2, 0.0), velocity=(9.0, 0.0))
    assert (bench.tick(10), bench.trigger()) == (CANDIDATE, None)


@pytest.mark.parametrize(
    ("candidate", "broken"),
    [
        (targets(1.0, 1.0, kp=19), None),
        (targets(1.0, 1.0, kp=40), "saturation"),
        (lambda tick: targets(1.5 * math.sin(0.1 * tick), 0), None),
        (lambda tick: targets(*[1.5 * (-1) ** tick] * 2), "oscillation"),
    ],
)
@pytest.mark.parametrize("velocity", [(0.0, 0.0), (math.nan, math.nan)])
def test_motors_at_their_limit_or_shaking_roll_back_with_no_effort_reported(
    tmp_path, candidate, broken, velocity
):
    bench = arm_bench(tmp_path, {"velocity": velocity}, canary=ALWAYS | {"warmup": 1})
    bench.tick(55)
    bench.tick(60, candidate=candidate)
    assert (bench.status["rollback"] or {}).get("detail") == broken


def test_the_defaults_allow_for_what_the_incumbent_does(tmp_path):
    hard = targets(1.0, 1.0, kp=40)
    bench = arm_bench(tmp_path, {CANDIDATE: hard, INCUMBENT: hard}, canary=ALWAYS | {"warmup": 2})
    assert (bench.tick(200), bench.outcome) == (CANDIDATE, (None, None, None))


def test_a_stated_limit_that_cannot_be_measured_pauses_the_candidate(tmp_path):
    bench = base_bench(tmp_path, envelope={"saturation": 0.5})
    assert (bench.tick(5), bench.outcome) == (INCUMBENT, ("sensor_unknown", None, None))


def test_a_height_that_is_unknown_pauses_the_candidate(tmp_path):
    bench = on_a_stilt(tmp_path, fall={}, envelope={"height": 0.5})
    assert (bench.tick(20, tilt=(math.nan,) * 4), bench.outcome) == (
        INCUMBENT,
        ("sensor_unknown", None, None),
    )
    assert bench.tick(5, tilt=0.0) == CANDIDATE


def test_a_policy_that_drives_alone_is_measured_for_a_calibration(tmp_path):
    shaking = {INCUMBENT: lambda tick: targets(*[(-1) ** tick] * 2)}
    bench = arm_bench(tmp_path, shaking, {"candidate": False, "briefing": Briefing()})
    bench.tick(250)
    record = bench.supervisor.record()
    assert record.peaks["command_rate"] == pytest.approx(1000)
    # Half of the limit, to and fro, through a high-pass filter of 50 ms.
    assert record.peaks_by_second["oscillation"][-1] == pytest.approx(1 / (1 + math.exp(-0.4)), abs=0.01)


def test_a_wheel_without_an_angle_does_not_hide_the_height():
    robot = load_robot("balancer")
    watch, state = BodyWatch(robot, legs_of(robot)), RobotState.unknown(2)
    state.orientation = (0.0, 0.0, 0.0, 1.0)
    watch.add(state, None, 10**7, is_usual=True)
    assert (watch.values["sag"], watch.values["height"] > 0.04) == (0, True)
