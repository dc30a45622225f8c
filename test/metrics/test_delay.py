"""The delay, read from efforts as drivers report them."""

import math

import numpy as np
import pytest

from sim2real_ros.metrics.delay import DelayMeter
from sim2real_ros.robot.commands import implied_effort
from support.files import arm
from support.samples import PERIOD, state, targets

DRIVERS = {
    "exact": lambda effort, random: effort,
    "noisy": lambda effort, random: effort + random.normal(0, 0.3, 2),
    "with an offset": lambda effort, random: effort + 4,
    "in amperes": lambda effort, random: effort / 0.64,
    "rounded": lambda effort, random: np.round(effort * 4) / 4,
    "one joint unknown": lambda effort, random: effort * [1, math.nan],
}
USELESS = {
    "zero": lambda effort, random: 0 * effort,
    "nan": lambda effort, random: math.nan * effort,
    "noise alone": lambda effort, random: random.normal(0, 3, 2),
    "negated": lambda effort, random: -effort,
}


def readings(folder, lates, report, seed=0, lost=()):
    """`lates` are how many whole ticks each tick's command in force was under way."""
    meter, random, commands = (
        DelayMeter(arm(folder), PERIOD),
        np.random.default_rng(seed),
        [targets(0, 0)] * 9,
    )
    elapsed = 0
    for tick, late in enumerate(lates):
        elapsed, now = elapsed + PERIOD, state(random.normal(0, 0.05, 2))
        now.joint_effort = report(implied_effort(commands[-1 - late], now.joint_position, 0.0), random)
        commands.append(commands[-1] if tick in lost else targets(*random.normal(0, 0.3, 2)))
        if tick not in lost:
            meter.add(now, commands[-1], elapsed)
            elapsed = 0
        yield meter.delay


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("late", [0, 1, 2, 7])
def test_the_delay_is_read_within_a_second_and_is_never_wrong(tmp_path, driver, late):
    found = list(readings(tmp_path, [late] * 150, DRIVERS[driver], seed=late))
    assert math.isnan(found[10])
    assert {each for each in found if not math.isnan(each)} == set(found[50:]) == {late * 0.02}


@pytest.mark.parametrize("driver", USELESS)
def test_efforts_that_say_nothing_give_no_reading(tmp_path, driver):
    assert all(map(math.isnan, readings(tmp_path, [2] * 500, USELESS[driver])))


def test_a_rise_shows_within_half_a_second(tmp_path):
    found = list(readings(tmp_path, [0] * 100 + [3] * 25, DRIVERS["noisy"]))
    assert (found[99], found[-1]) == (0, 0.06)


def test_lost_ticks_do_not_shorten_it(tmp_path):
    assert list(readings(tmp_path, [3] * 100, DRIVERS["exact"], lost=range(3, 100, 7)))[-1] == 0.06
