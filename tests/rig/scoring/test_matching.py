import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from rig.scoring.matching import match

times = st.lists(st.integers(0, 150).map(lambda tenths: tenths / 10), max_size=12)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(times, times)
def test_pairs_as_many_and_as_closely_as_the_hungarian_method(first, second):
    apart = np.abs(np.subtract.outer(first, second)).round(6)
    best = apart[linear_sum_assignment(np.where(apart <= 1.5, apart, 1e6))]
    pairs = match(first, second)
    assert len({i for i, _ in pairs}) == len({j for _, j in pairs}) == len(pairs)
    assert len(pairs) == (best <= 1.5).sum()
    assert sum(apart[pair] for pair in pairs) == pytest.approx(best[best <= 1.5].sum())


def test_does_not_give_a_detection_to_the_nearest_vehicle_at_another_ones_cost():
    assert match([10, 11.2], [11, 12.5]) == [(0, 0), (1, 1)]


@pytest.mark.parametrize(("time_s", "pairs"), [(8.6, 1), (11.6, 1), (8.599, 0), (11.601, 0)])
def test_the_tolerance_is_one_and_a_half_seconds(time_s, pairs):
    assert len(match([10.1], [time_s])) == pairs
