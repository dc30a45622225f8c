import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sim2real_ros.metrics.intervals import Confidence, percentile

FIXED, ANYTIME = Confidence(0.05), Confidence(0.05, anytime=True)
counts = st.integers(1, 300).flatmap(lambda total: st.tuples(st.integers(0, total), st.just(total)))
samples = st.lists(st.floats(0, 100), min_size=1, max_size=120)


@given(counts)
def test_bounds_are_scipys_exact_ones(count):
    exact = stats.binomtest(*count).proportion_ci(0.9, "exact")
    assert (FIXED.lower(*count), FIXED.upper(*count)) == pytest.approx(tuple(exact), abs=1e-9)
    assert ANYTIME.lower(*count) <= exact.low + 1e-9


@pytest.mark.skipif(not hasattr(stats, "quantile_test"), reason="SciPy is older than 1.12")
@given(samples, st.sampled_from([0.25, 0.5, 0.75, 0.9]))
def test_percentiles_and_their_bounds_are_scipys(values, share):
    assert percentile(values, share) == np.quantile(values, share, method="inverted_cdf")
    exact = stats.quantile_test(values, p=share).confidence_interval(0.9)
    expected = np.nan_to_num(exact.low, nan=-np.inf), np.nan_to_num(exact.high, nan=np.inf)
    assert FIXED.quantile(values, share) == expected


@pytest.mark.parametrize("confidence", [FIXED, ANYTIME])
def test_the_episodes_needed_are_the_fewest_that_do(confidence):
    needed = confidence.episodes_to_settle(1.0, 0.9)
    assert confidence.shows_above(needed, needed, 0.9)
    assert not confidence.shows_above(needed - 1, needed - 1, 0.9)
    assert confidence.episodes_to_settle(0.9, 0.9) is None
