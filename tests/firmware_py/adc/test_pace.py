import numpy as np
import pytest

from firmware_py.adc.pace import Pace

PERIOD_S = 0.004002


def test_the_line_rests_on_the_earliest_edges_however_late_the_others_are_seen():
    rng, numbers = np.random.default_rng(0), np.arange(1000, 1400)
    late_s = rng.uniform(2e-4, 1.5e-3, len(numbers)) * (numbers % 16 != 5)
    pace = Pace(0, 0, 0.004)
    pace.observe(numbers, 7 + numbers * PERIOD_S + late_s)
    assert pace.period_s == pytest.approx(PERIOD_S, rel=1e-9)
    assert pace.edge_s(2000) == pytest.approx(7 + 2000 * PERIOD_S)
    assert pace.position(7 + 1500.5 * PERIOD_S) == pytest.approx(1500.5)


@pytest.mark.parametrize(("edges", "period_s"), [(63, 0.004), (64, PERIOD_S)])
def test_few_edges_do_not_change_the_period(edges, period_s):
    pace = Pace(0, 0, 0.004)
    pace.observe(np.arange(edges), np.arange(edges) * PERIOD_S)
    assert pace.period_s == pytest.approx(period_s, rel=1e-9)


def test_the_phase_follows_the_newest_edges():
    numbers, pace = np.arange(1000), Pace(0, 0, 0.004)
    edges_s = numbers * 0.004 + 1e-3 * (numbers > 900)
    pace.observe(numbers, edges_s)
    assert pace.edge_s(999) == pytest.approx(edges_s[-1], abs=1e-9)
