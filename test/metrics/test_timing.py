import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.series import MAX_POINTS, Series
from sim2real_ros.metrics.timing.histogram import Histogram
from sim2real_ros.metrics.timing.loop_timing import LoopTiming
from sim2real_ros.metrics.timing.topic_timing import TopicTiming
from support.samples import MS, PERIOD

EPOCH = 1_790_000_000 * 10**9


def timed(stamps, age=3 * MS):
    timing = TopicTiming()
    for stamp in stamps:
        timing.add(stamp + age, EPOCH + stamp + age, EPOCH + stamp)
    return timing


@given(st.lists(st.integers(1000, 10**11), min_size=1, max_size=300))
def test_percentiles_are_within_one_percent_of_exact(durations):
    histogram = Histogram()
    for duration in durations:
        histogram.add(duration)
    exact = np.quantile(durations, [0.5, 0.95, 0.99, 1], method="inverted_cdf") / 1e9
    assert list(plain(histogram.summary()).values()) == pytest.approx(exact, rel=0.0101)


def test_memory_is_bounded_and_a_spike_stays_in_the_curve():
    histogram, series = Histogram(), Series("value")
    for n in range(50_000):
        histogram.add(n * 10**6)
        series.add(n, 99.0 if n == 12_345 else 1.0)
    assert len(list(histogram.bins())) < 600
    assert len(series.record()["value"]) <= MAX_POINTS
    assert max(series.record()["value"]) == 99


def test_rate_age_and_loss_of_a_lossy_topic():
    figures = plain(timed(n * PERIOD for n in range(1001) if n % 10 != 5).figures())
    assert figures["rate"] == pytest.approx(45)
    assert figures["loss"] == pytest.approx(0.1, abs=0.001)
    assert figures["age"]["p99"] == pytest.approx(0.003)
    assert figures["jitter"]["max"] == 0


def test_zero_stamps_mean_unstamped():
    timing = TopicTiming()
    for n in range(1, 52):
        timing.add(n * PERIOD, EPOCH + n * PERIOD, 0)
    figures = plain(timing.figures())
    assert (figures["rate"], figures["age"], figures["unmeasured"]["age"]) == (50, None, "unstamped")


def test_sim_stamps_and_wall_arrivals_are_two_clocks():
    timing = TopicTiming()
    for n in range(1, 52):
        timing.add(n * PERIOD, EPOCH + n * PERIOD, n * PERIOD)
    assert timing.figures().age is None
    assert plain(timing.figures())["unmeasured"]["age"].startswith("two clocks")


def test_statistics_start_afresh_when_the_clock_jumps_back():
    timing = TopicTiming()
    for n in range(1, 100):
        timing.add(n * PERIOD, EPOCH + n * PERIOD + 50 * MS, EPOCH + n * PERIOD)
    for n in range(1, 100):
        timing.add((100 + n) * PERIOD, EPOCH + n * PERIOD + MS, EPOCH + n * PERIOD)
    figures = plain(timing.figures())
    assert (figures["clock_jumps"], figures["loss"], figures["age"]["max"]) == (1, 0, 0.001)


def test_a_frozen_stamp_counts_as_stopped():
    timing = TopicTiming(timeout=100 * MS)
    for n in range(10):
        timing.add(n * PERIOD, EPOCH + n * PERIOD, EPOCH)
    assert timing.stopped(10 * PERIOD)


def test_no_messages_give_no_figures_rather_than_zeros():
    figures = plain(TopicTiming().figures())
    assert [figures[name] for name in ("rate", "jitter", "age", "loss")] == [None] * 4


def test_the_loop_is_timed_whatever_the_order_of_reports():
    loop = LoopTiming(deadline=16 * MS)
    for stamp, took in ((PERIOD, 5 * MS), (2 * PERIOD, 5 * MS), (3 * PERIOD, 18 * MS)):
        loop.applied("candidate", stamp, stamp + took, sent=True)
        loop.proposal("candidate", stamp, stamp + took - MS)
        loop.observation(stamp, stamp)
    loop.applied("incumbent", 4 * PERIOD, 5 * PERIOD, sent=False)
    loop.settle(10**12)
    figures = plain(loop.record())
    assert (figures["ticks"], figures["missed"], figures["queue_delay"]["max"]) == (4, 2, 0.001)
    assert figures["latency"]["p50"] == pytest.approx(0.005, rel=0.01)
