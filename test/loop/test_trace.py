import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.loop.trace import AFTER, BEFORE, MOST_FRAMES, MOST_MOMENTS, Trace
from sim2real_ros.robot.commands import KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.state import RobotState

PERIOD = 20_000_000


def state_of(position=(0.0, 0.0), velocity=(0.0, 0.0)):
    return RobotState(np.array(position), np.array(velocity), np.zeros(2))


@pytest.fixture
def trace():
    return Trace(load_robot("balancer"))


def test_a_long_run_keeps_every_tick_around_its_weightiest_moments_and_at_its_end(trace):
    state, marks = state_of(), {1000 * n: n % 7 for n in range(1, 20)}
    for tick in range(1, 20_001):
        trace.add(tick * PERIOD, state, None, {})
        if tick in marks:
            trace.mark(tick * PERIOD, marks[tick])
    ticks = {each // PERIOD for each in trace.record().stamps}
    whole = [
        e for e in (*marks, 20_000 - AFTER // PERIOD) if ticks >= set(range(e - 100, e + AFTER // PERIOD))
    ]
    assert whole == [5000, 6000, 12_000, 13_000, 19_900]
    assert (min(ticks), max(np.diff(sorted(ticks)))) == (1, 16)


@given(st.lists(st.tuples(st.integers(-(10**11), 10**10), st.booleans()), max_size=300))
def test_any_clock_gives_rising_stamps_in_bounded_memory(steps):
    trace, stamp = Trace(load_robot("balancer")), 10**14
    for step, marked in steps:
        trace.add(stamp := stamp + step, state_of(), None, {})
        if marked:
            trace.mark(stamp)
    stamps = trace.record().stamps if steps else []
    assert stamps == sorted(set(stamps))
    assert len(stamps) <= MOST_FRAMES + (MOST_MOMENTS + 1) * (BEFORE + AFTER) * 80 // 10**9


def test_each_joint_shows_what_its_policy_commands_and_the_unknown_is_none(trace):
    command = np.zeros((5, 2))
    command[POSITION, 0], command[KP, 0], command[VELOCITY, 1], command[KD] = 0.5, 10, 3.0, 1
    trace.add(PERIOD, state_of(), command, {})
    trace.add(2 * PERIOD, state_of((0.4, 9), (7, 2.5)), command, {"incumbent": command}, [("tilt", 0.1, 0.3)])
    trace.add(3 * PERIOD, state_of((np.nan, 9)), None, {"incumbent": command * np.nan})
    (first, second), (tilt,) = trace.record().channels, trace.record().quantities
    assert (first.quantity, first.measured, first.sent) == ("position", [0, 0.4, None], [0.5, 0.5, None])
    assert (second.unit, second.measured, second.incumbent) == ("rad/s", [None, 2.5, 0], [None, 3, None])
    assert (first.candidate, tilt.values, tilt.limits) == ([], [None, 0.1, None], [None, 0.3, None])
