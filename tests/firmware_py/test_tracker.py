"""The tracker on a perfect classifier, so that only the joining of stations is on trial."""

import numpy as np
import pytest

from firmware_py import outputs
from firmware_py.frames import STEP_S
from firmware_py.hits import HitFinder
from firmware_py.tracker import Tracker

BUS, CAR, MOTORCYCLE = range(3)


def tracked(positions_m, passes, seconds=40, deaf=(), dead=(), logit=4):
    """`passes` are (time at the mean position, signed m/s, class), or (times, m/s, class)."""
    stations, frames = len(positions_m), np.arange(1, int(seconds / STEP_S))
    moments_s = frames[:, None] * STEP_S - outputs.LAGS_S
    said = np.zeros((stations, len(frames), 2, outputs.PER_MOMENT))
    said[..., 3] = 9
    for time_s, speed_mps, label in passes:
        times_s = time_s + (np.array(positions_m) - np.mean(positions_m)) / speed_mps * np.isscalar(
            time_s
        )
        for station in set(range(stations)) - {*deaf, *dead}:
            near = np.abs(times_s[station] - moments_s) < outputs.NEAR_S
            one = np.zeros(outputs.PER_MOMENT)
            one[[label, outputs.BY_SPEED.start + label]], one[3] = logit, -4
            one[outputs.LOG_SPEED] = np.log(abs(speed_mps) / outputs.TYPICAL_SPEED_MPS)
            said[station][near] = one
            said[station, ..., outputs.OFFSET][near] = (times_s[station] - moments_s)[near]
    fit = np.ones((stations, len(frames)), bool)
    fit[list(dead)] = False
    tracker = Tracker(positions_m, outputs.LAGS_S)
    tracker.history.add(1, fit, said)
    hits = HitFinder(outputs.LAGS_S, stations).push(1, said)
    return sorted(tracker.advance(hits, frames[-1]), key=lambda vehicle: vehicle.time_s)


@pytest.mark.parametrize(
    "positions_m",
    [(0, 15, 30), (30, 0, 15), (0, 25), (100, 125, 153, 160), (0, 0, 20, 20), range(0, 160, 10)],
)
@pytest.mark.parametrize("speed_mps", [9, -22])
def test_a_pass_gives_one_vehicle_with_its_time_speed_and_direction(positions_m, speed_mps):
    (vehicle,) = tracked(list(positions_m), [(20.03, speed_mps, BUS)])
    assert (vehicle.label, vehicle.direction) == ("bus", np.sign(speed_mps))
    assert vehicle.time_s == pytest.approx(20.03)
    assert vehicle.speed_kmh == pytest.approx(3.6 * abs(speed_mps))
    assert vehicle.last_station_s == pytest.approx(max(vehicle.station_times_s))
    assert 1 <= vehicle.decided_s - vehicle.last_station_s <= 1.25


@pytest.mark.parametrize("positions_m", [[7], [7, 7]])
def test_one_place_counts_and_names_without_speed_or_direction(positions_m):
    (vehicle,) = tracked(positions_m, [(20.03, 9, MOTORCYCLE)])
    assert (vehicle.label, vehicle.speed_kmh, vehicle.direction) == ("motorcycle", None, None)
    assert vehicle.time_s == pytest.approx(20.03)


@pytest.mark.parametrize("station", range(3))
@pytest.mark.parametrize("fault", ["deaf", "dead"])
def test_two_stations_of_three_are_enough(station, fault):
    found = tracked([0, 15, 30], [(10.03, 9, CAR), (25.03, -9, CAR)], **{fault: [station]})
    assert [(round(v.time_s, 2), v.direction) for v in found] == [(10.03, 1), (25.03, -1)]


def test_one_station_of_three_counts_only_when_the_others_are_dead():
    assert tracked([0, 15, 30], [(20.03, 9, CAR)], deaf=[0, 2]) == []
    (vehicle,) = tracked([0, 15, 30], [(20.03, 9, CAR)], dead=[0, 2])
    assert (vehicle.time_s, vehicle.direction) == (pytest.approx(20.03), None)


def test_what_all_stations_hear_at_once_is_no_vehicle():
    assert tracked([0, 15, 30], [(np.array([20.03, 20.1, 20.05]), 9, BUS)]) == []


@pytest.mark.parametrize("later_s", [0.1, 1, 1.7, 3.3, 5])
def test_vehicles_that_cross_are_both_found(later_s):
    found = tracked([0, 15, 30], [(20.03, 9, CAR), (20.03 + later_s, -10, BUS)])
    assert sorted(vehicle.direction for vehicle in found) == [-1, 1]


def test_a_platoon_is_counted_vehicle_by_vehicle():
    found = tracked([0, 15, 30], [(10.03 + 1.9 * n, 8, CAR) for n in range(6)])
    assert [vehicle.speed_kmh for vehicle in found] == pytest.approx([28.8] * 6)


def test_a_vehicle_that_cannot_be_named_is_unclassified():
    (vehicle,) = tracked([0, 15, 30], [(20.03, 9, CAR)], logit=0.05)
    assert vehicle.label == "unclassified"
    assert sum(vehicle.scores.values()) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_random_answers_settle_and_no_hit_serves_two_vehicles(seed):
    rng = np.random.default_rng(seed)
    said = rng.normal(0, 1.5, (3, 300, 2, outputs.PER_MOMENT))
    said[..., outputs.OFFSET] = (
        np.sin(np.arange(300) * rng.uniform(0.3, 0.6, (3, 1)))[..., None] / 4
    )
    said[..., 3] += 1.5
    fit = np.repeat(rng.random((3, 10)) > 0.25, 30, axis=1)
    tracker = Tracker([0, 15, 30], outputs.LAGS_S)
    tracker.history.add(1, fit, said)
    found = tracker.advance(HitFinder(outputs.LAGS_S, 3).push(1, said), 10**9)
    hits = [(s, at) for v in found for s, at in enumerate(v.station_times_s) if at is not None]
    assert len(hits) == len(set(hits)) > 0
    assert max(vehicle.decided_s for vehicle in found) < 100
