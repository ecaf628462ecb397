from itertools import combinations, takewhile

import numpy as np
import pytest

from simulator.scenario import Scenario
from simulator.settings import ScenarioError
from simulator.site.site import draw_site
from simulator.traffic.schedule import Schedule
from simulator.vehicles.catalogue import Catalogue
from simulator.world import World


def passes(hours, seed=0, positions_m=(0, 15, 30), **traffic):
    scenario = Scenario(traffic=traffic, stations={"positions_m": positions_m})
    site = draw_site(scenario.site, scenario.stations, seed)
    every = Schedule(scenario.traffic, site, Catalogue(), seed).passes()
    return list(takewhile(lambda each: each.time_s < hours * 3600, every))


def vehicles(seconds, **traffic):
    events = World(Scenario(duration_s=seconds, traffic=traffic), 0).events()
    return [event for event in events if event.label != "noise"]


@pytest.mark.parametrize("per_hour", [240, 900, 2200])
def test_the_flow_is_what_was_asked_for(per_hour):
    hours = 1500 / per_hour
    assert len(passes(hours, vehicles_per_hour=per_hour)) == pytest.approx(1500, rel=0.06)


def test_single_passes_keep_their_distance_speeds_and_shares():
    found = vehicles(4 * 3600, forward_share=0.7, mix={"car": 3, "bus": 1})
    assert np.diff([each.time_s for each in found]).min() >= 6
    assert all(25 <= each.speed_kmh <= 45 for each in found)
    assert np.mean([each.direction == 1 for each in found]) == pytest.approx(0.7, abs=0.05)
    assert np.mean([each.label == "car" for each in found]) == pytest.approx(0.75, abs=0.05)
    assert min(min(each.station_times_s) for each in found) > 0
    halves = np.array([np.abs(np.diff(each.station_times_s)) for each in found])
    changing = np.abs(halves[:, 0] / halves[:, 1] - 1) > 1e-3
    assert changing.mean() == pytest.approx(0.2, abs=0.05)


def test_busy_lanes_form_platoons_and_cross():
    found = vehicles(3600, vehicles_per_hour=900)
    forward, backward = (np.array([e.time_s for e in found if e.direction == d]) for d in (1, -1))
    assert 0.1 < np.mean(np.diff(forward) < 2.8) < 0.5
    assert np.sum(np.abs(forward[:, None] - backward) < 0.5) > 20


@pytest.mark.parametrize(
    "traffic",
    [
        {"vehicles_per_hour": 2000, "accelerating_share": 1},
        {"vehicles_per_hour": 390, "speed_min_kmh": 10, "speed_max_kmh": 120},
        {"vehicles_per_hour": 900, "positions_m": (0, 500)},
        {"vehicles_per_hour": 1500, "vehicles": [{"time_s": 200, "speed_kmh": 8, "type": "bus"}]},
    ],
)
def test_no_vehicle_drives_through_another(traffic):
    found = passes(0.1, **traffic)
    assert len(found) > 15
    assert [each.start for each in found] == sorted(each.start for each in found)
    for one, other in combinations(found, 2):
        first_s = max(each.time_s + each.way.after_s[0] for each in (one, other))
        last_s = min(each.time_s + each.way.after_s[-1] for each in (one, other))
        if one.direction == other.direction and first_s < last_s:
            time_s = np.linspace(first_s, last_s, 300)
            here, there = (
                np.interp(time_s - each.time_s, each.way.after_s, each.way.along_m)
                for each in (one, other)
            )
            assert np.abs(here - there).min() > (one.vehicle.length_m + other.vehicle.length_m) / 2


@pytest.mark.parametrize("pattern", ["single", "platoons"])
def test_the_flow_follows_the_hours_of_the_day(pattern):
    factors = [0.0] * 24
    factors[23], factors[1] = 2, 0.5
    found = vehicles(3 * 3600, hourly_factors=factors, start_hour=23, pattern=pattern)
    counts = np.histogram([each.time_s for each in found], np.arange(4) * 3600)[0]
    assert counts == pytest.approx([480, 0, 120], rel=0.2)


def test_a_scripted_vehicle_passes_exactly_as_told():
    script = {
        "time_s": 12.5,
        "type": "van",
        "speed_kmh": 36,
        "direction": -1,
        "acceleration_mps2": 1,
    }
    (van,) = vehicles(30, vehicles_per_hour=0, vehicles=[script])
    assert (van.time_s, van.kind, van.label, van.direction) == (12.5, "van", "car", -1)
    assert van.speed_kmh == pytest.approx(36, abs=0.01)
    expected_s = [12.5 + np.sqrt(100 + 2 * along_m) - 10 for along_m in (15, 0, -15)]
    assert van.station_times_s == pytest.approx(expected_s, abs=1e-3)


@pytest.mark.parametrize(
    ("traffic", "message"),
    [
        ({"vehicles_per_hour": 5000}, "lanes cannot carry 5000"),
        ({"vehicles_per_hour": 2000, "forward_share": 1}, "lanes cannot carry"),
        ({"vehicles_per_hour": 600, "pattern": "single"}, "6 s between passes"),
        ({"hourly_factors": [1] * 23 + [30]}, "lanes cannot carry 7200"),
        ({"vehicles": [{"time_s": 10}, {"time_s": 12, "speed_kmh": 90}]}, "would drive through"),
        ({"vehicles": [{"time_s": 10, "acceleration_mps2": -3}]}, "would stand still"),
        ({"vehicles": [{"time_s": 10, "type": "tank"}]}, "Unknown vehicle type 'tank'"),
    ],
)
def test_impossible_traffic_is_refused_by_name(traffic, message):
    with pytest.raises(ScenarioError, match=message):
        World(Scenario(traffic=traffic), 0)


def test_a_flow_too_thin_for_any_run_gives_an_empty_road_and_no_endless_wait():
    assert vehicles(60, vehicles_per_hour=1e-12) == []
