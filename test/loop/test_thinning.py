"""A sensor that is much faster than the ticks: what is decoded, and when a node may sleep."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.loop.thinning import Thinning
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.robot.description import load_robot
from sim2real_ros.wire import cdr
from support.samples import MS, PERIOD

ROBOT = load_robot("balancer")
START = 1000 * PERIOD


def message(stamp, names=ROBOT.joints):
    return cdr.JointStateWriter(names)(stamp, *np.zeros((3, len(names))))


def kept(stamps, numbers=None, follows=False, period=PERIOD):
    batch = zip(map(message, stamps), numbers or range(len(stamps)), strict=True)
    return [stamps[index] for index in sorted(Thinning(period, follows)(list(batch)))]


def new_ticker():
    return Ticker(hub := SensorHub(ROBOT, {"joint_states"}), "joint_states", PERIOD), hub


@given(
    st.integers(MS // 4, 30 * MS), st.integers(0, 999), st.lists(st.integers(1, 60), min_size=1, max_size=5)
)
def test_a_node_that_thins_ticks_on_the_same_stamps_as_one_that_does_not(gap, seed, sizes):
    stamps = START + np.cumsum(np.random.default_rng(seed).integers(gap * 0.97, gap * 1.03, 300))
    messages, read, ticks = [(message(int(e)), n) for n, e in enumerate(stamps)], cdr.JointStateReader(), []
    for thin in (lambda batch: dict.fromkeys(range(len(batch)), 1), Thinning(PERIOD, False, read.part)):
        (ticker, hub), waiting, seen = new_ticker(), iter(messages), []
        for size in itertools.cycle(sizes):
            if not (batch := list(itertools.islice(waiting, size))):
                break
            counts = thin(batch)
            assert (max(counts), sum(counts.values())) == (len(batch) - 1, len(batch))
            for index, hub.stands_for in sorted(counts.items()):
                sample = read(batch[index][0])
                ticker.add("joint_states", sample, sample.stamp)
                seen.append(ticker.due(sample.stamp + PERIOD))
        ticks.append(list(filter(None, seen)))
    assert ticks[0] == ticks[1] != []


def test_of_a_kilohertz_only_the_first_of_each_tick_and_the_newest_are_kept():
    stamps = [START + n * MS for n in range(45)]
    assert [(each - START) // MS for each in kept(stamps)] == [0, 20, 40, 44]
    assert [(each - START) // MS for each in kept(stamps, follows=True)] == [0, 19, 20, 39, 40, 44]
    assert [(each - START) // MS for each in kept(stamps, period=10 * PERIOD)] == [0, 20, 40, 44]


def test_what_is_unstamped_out_of_order_or_from_two_publishers_is_all_kept():
    stamps = [START + n * MS for n in range(6)]
    assert kept([0] * 6) == [0] * 6
    assert kept(stamps[::-1]) == stamps[::-1]
    assert kept(stamps, [1, 101, 2, 102, 3, 103]) == stamps


def test_publishers_that_share_the_joints_each_keep_their_newest():
    names = [("left_1",), ("left_2",)] * 5
    batch = [(message(START + n * MS, each), n) for n, each in enumerate(names)]
    assert Thinning(PERIOD, False, cdr.JointStateReader().part)(batch) == {0: 1, 1: 1, 8: 4, 9: 4}


def test_a_damaged_message_hides_no_other():
    batch = [(message(START), 0), (b"\0\1\0\0", 1), (message(START + MS), 2)]
    assert list(Thinning(PERIOD, False)(batch)) == [0, 1, 2]


def lateness_of_waking(gap, arrival_of, stamped=True):
    """For each tick, how long after its sample a node that slept would have woken. Negative: before."""
    (ticker, _), read, late = new_ticker(), cdr.JointStateReader(), []
    for stamp in range(START, START + 60 * PERIOD, gap):
        quiet_until, arrival = ticker.quiet_until, arrival_of(stamp)
        ticker._hub._clock = lambda stamp=stamp: stamp
        ticker.add("joint_states", read(message(stamp * stamped)), arrival)
        if ticker.due(arrival + PERIOD) and quiet_until:
            late.append(quiet_until - arrival)
    return late


def test_a_node_sleeps_through_a_fast_sensor_and_is_awake_for_each_tick():
    random = np.random.default_rng(0)
    late = lateness_of_waking(MS, lambda stamp: stamp + 5 * PERIOD + int(random.integers(MS)))
    assert (len(late) > 50, min(late) > -3 * MS, max(late) < 0) == (True, True, True)


def test_it_does_not_sleep_through_a_slow_or_unstamped_sensor_or_on_a_fast_clock():
    assert lateness_of_waking(PERIOD, int) == lateness_of_waking(MS, int, stamped=False) == []
    assert len(lateness_of_waking(MS, lambda stamp: stamp // 2)) <= 1
