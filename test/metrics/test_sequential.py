import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.metrics.sequential import Comparison
from sim2real_ros.metrics.timing.clock_sync import ClockSync
from support.samples import MS

costs = st.floats(0.01, 100)


@given(st.lists(st.tuples(costs, costs), min_size=1, max_size=5))
def test_whatever_the_slots_cost_the_coin_makes_both_bets_fair(blocks):
    """One at the margin, and one at a quarter of it, below which nothing is rolled back."""
    worse, within = [], []
    for coins in itertools.product((0, 1), repeat=len(blocks)):
        equal, at_margin = Comparison(0.2), Comparison(0.2)
        for slots, coin in zip(blocks, coins, strict=True):
            equal.add(1.2**0.25 * slots[coin], slots[1 - coin])
            at_margin.add(1.2 * slots[coin], slots[1 - coin])
        worse.append(equal.worse.value)
        within.append(at_margin.within_margin.value)
    assert (np.mean(worse), np.mean(within)) == pytest.approx((1, 1))


@pytest.mark.parametrize("offset", [0, -7200 * 10**9])
def test_a_clocks_offset_and_drift_are_found_through_queues_and_after_it_is_set(offset):
    random, sync = np.random.default_rng(0), ClockSync()
    for jump in (10**9, 0):
        for asked in range(0, 30_000 * MS, 100 * MS):
            asked += 10**18 - 30 * jump  # noqa: PLW2901
            there, back = (MS + round(each) for each in random.exponential(2 * MS, 2))
            heard = asked + there + offset + jump + round(200e-6 * (asked - 10**18))
            sync.add(asked, heard, heard + 5 * MS, asked + there + 5 * MS + back)
    assert sync.record().drift == pytest.approx(200e-6, rel=0.1)
    assert sync.offset_at(10**18) == pytest.approx(offset, abs=MS / 2)


def test_a_few_very_bad_blocks_hold_back_a_candidate_whose_typical_block_is_fine():
    test = Comparison(0.2)
    for block in range(100):
        test.add(10.0 if block % 10 == 0 else 1.0, 1.0)
    assert (test.within_margin.value > 20, test.advances(0.05)) == (True, False)
