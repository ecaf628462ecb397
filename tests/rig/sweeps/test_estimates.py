import numpy as np
import pytest
from scipy import stats

from rig.scoring.bounds import share_bounds
from rig.sweeps.estimates import averaged, pooled


def test_bounds_hold_where_sites_differ_and_counting_vehicles_would_not():
    rng, ours, naive = np.random.default_rng(0), [], []
    for _ in range(400):
        hits = rng.binomial(240, rng.beta(18, 2, 20))
        estimate = pooled([(each, 240) for each in hits], share=True)
        low, high = share_bounds(hits.sum(), 20 * 240)
        ours.append(estimate.low < 0.9 < estimate.high)
        naive.append(low < 0.9 < high)
    assert np.mean(ours) == pytest.approx(0.9, abs=0.04)
    assert np.mean(naive) < 0.5


def test_bounds_on_a_rate_hold_too():
    rng = np.random.default_rng(0)
    draws = (rng.poisson(2 * rng.gamma(3, 2, 20)) for _ in range(400))
    estimates = [pooled([(count, 2) for count in counts], share=False) for counts in draws]
    assert np.mean([e.low < 6 < e.high for e in estimates]) == pytest.approx(0.9, abs=0.04)


def test_perfect_sites_still_leave_doubt_and_one_site_gives_no_bounds():
    assert pooled([(40, 40)] * 5, share=True).low < share_bounds(200, 200)[0]
    assert pooled([(40, 40), (0, 0)], share=True).low is None
    assert pooled([(0, 0)], share=True) is None


def test_a_mean_has_students_bounds():
    estimate = averaged([1, 2, 6])
    expected = stats.ttest_1samp([1, 2, 6], 0).confidence_interval(0.9)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected))
