import pytest

from firmware_py.expectation import SURE, Expectation, Passed

EVERY_15_S = range(800, 990, 15)


def allowed(times_s, track):
    expectation = Expectation()
    for time_s in times_s:
        expectation.add(Passed(time_s, 12, 9))
    return expectation.allows(track)


@pytest.mark.parametrize("times_s", [(), EVERY_15_S, [999]])
def test_a_sure_track_counts_whatever_the_traffic(times_s):
    assert allowed(times_s, Passed(1000, SURE, 30))


def test_a_faint_track_counts_on_a_road_in_use_and_not_on_an_empty_one():
    faint = Passed(1000, 2.5, 9)
    assert allowed(EVERY_15_S, faint)
    assert not allowed((), faint)
    assert not allowed(range(100, 700, 15), faint)


def test_a_faint_track_at_an_odd_speed_does_not_count():
    assert not allowed(EVERY_15_S, Passed(1000, 2.5, 4))


def test_a_faint_track_beside_a_louder_vehicle_counts_only_where_vehicles_come_close():
    faint = Passed(1000, 3, 9)
    assert not allowed([*EVERY_15_S, 997], faint)
    assert allowed([*range(900, 998, 4)], faint)


def test_a_faint_track_in_the_very_place_of_a_counted_vehicle_is_that_vehicle():
    expectation = Expectation()
    for time_s in range(900, 1001, 4):
        expectation.add(Passed(time_s, 12, 9, 1))
    assert not expectation.allows(Passed(1000.5, 4, 9, 1))
    assert expectation.allows(Passed(1000.5, 4, 9, -1))
