import numpy as np
import pytest
import scipy

from sim2real_ros.metrics.paired import mean_difference, share_difference


@pytest.mark.parametrize("pairs", [10, 30, 200])
@pytest.mark.parametrize(("gains", "losses"), [(0, 0), (0.02, 0), (0.1, 0.1), (0.3, 0.05), (0.05, 0.6)])
def test_the_interval_of_a_share_covers_the_truth(pairs, gains, losses):
    draws = np.random.default_rng(1).multinomial(pairs, [gains, losses, 1 - gains - losses], 2000)
    low, high = np.array([share_difference(gained, lost, pairs, 0.05) for gained, lost, _ in draws]).T
    assert ((low <= gains - losses) & (gains - losses <= high)).mean() > 0.925


def test_the_interval_of_a_mean_is_that_of_the_paired_t_test():
    first, second = np.random.default_rng(2).normal(size=(2, 12))
    expected = scipy.stats.ttest_rel(second, first).confidence_interval(0.95)
    assert mean_difference((second - first).tolist(), 0.05) == pytest.approx(tuple(expected))
    assert mean_difference([1.0], 0.05) is None
