import numpy as np
import pytest

from simulator.geophone import GeophoneSettings


def test_sm24_with_1_kilohm_has_the_data_sheets_damping_and_sensitivity():
    element = GeophoneSettings().element()
    assert element.damping == pytest.approx(0.686, abs=0.002)
    assert element.v_per_mps == pytest.approx(20.9, abs=0.05)


def test_without_a_shunt_the_open_constants_hold():
    element = GeophoneSettings(shunt_ohm=1e12).element()
    assert (element.damping, element.v_per_mps) == pytest.approx((0.25, 28.8))


@pytest.mark.parametrize(
    ("settings", "natural_hz"), [({"preset": "4.5hz"}, 4.5), ({"natural_hz": 14}, 14)]
)
def test_the_response_leads_by_a_quarter_turn_at_the_natural_frequency(settings, natural_hz):
    element = GeophoneSettings(**settings).element()
    at_corner, far_above, far_below = element.response(natural_hz * np.array([1, 1e3, 1e-2]))
    assert at_corner == pytest.approx(1j * element.v_per_mps / (2 * element.damping))
    assert abs(far_above) == pytest.approx(element.v_per_mps, rel=1e-4)
    assert abs(far_below) == pytest.approx(element.v_per_mps * 1e-4, rel=1e-3)
