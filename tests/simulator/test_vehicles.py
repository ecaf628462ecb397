from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from simulator.settings import ScenarioError
from simulator.site.settings import SiteSettings, StationSettings
from simulator.site.site import draw_site
from simulator.traffic.passes import Pass, Way
from simulator.vehicles.catalogue import Catalogue, draw_vehicle
from simulator.vehicles.engine import airborne_mps
from simulator.vehicles.wheels import dynamic_stiffness, wheel_load

CATALOGUE = Catalogue()
SITE = draw_site(SiteSettings(roughness_m3=16e-6), StationSettings(), 3)


def drawn(name, seed=0):
    return draw_vehicle(CATALOGUE.named(name), np.random.default_rng(seed))


def wheel_forces(vehicle, speed_mps=10, acceleration_mps2=0):
    passing = Pass(vehicle, 20, 1, Way.past(SITE, speed_mps, acceleration_mps2), "test")
    along_m = passing.sampled_along_m()
    load = wheel_load(passing, along_m, 1.5, 0 * along_m, SITE, np.random.default_rng(0))
    return along_m, load.force_n.reshape(len(along_m), -1).T


def test_quarter_car_matches_its_equations_of_motion():
    vehicle, load_kg = drawn("car"), 400
    wheel, body = vehicle.unsprung_kg, load_kg - vehicle.unsprung_kg
    spring = body * (2 * np.pi * vehicle.bounce_hz) ** 2
    damper = 2 * vehicle.damping * np.sqrt(spring * body)
    tyre = wheel * (2 * np.pi * vehicle.hop_hz) ** 2 - spring
    for frequency_hz in (0.5, 1.3, 5, 12, 40):
        s = 2j * np.pi * frequency_hz
        link, contact = spring + damper * s, tyre * (1 + 0.0003 * s)
        motion = [[body * s**2 + link, -link], [-link, wheel * s**2 + link + contact]]
        expected = contact * (1 - np.linalg.solve(motion, [0, contact])[1])
        found = dynamic_stiffness(vehicle, np.float32([load_kg]), np.float32([frequency_hz]))
        assert found.item() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "wheels"), [("scooter", 2), ("car", 4), ("truck", 6), ("semi_trailer", 10)]
)
def test_the_wheels_carry_the_weight_and_never_pull(name, wheels):
    vehicle = drawn(name)
    _, force_n = wheel_forces(vehicle)
    assert len(force_n) == wheels
    assert force_n.min() >= 0
    assert force_n[:, 300:-300].sum(axis=0).mean() == pytest.approx(
        vehicle.mass_kg * 9.81, rel=0.01
    )


def test_the_rear_axle_meets_the_same_bumps_one_wheelbase_later():
    vehicle = drawn("bus")
    front, rear = np.diff(wheel_forces(vehicle)[1][:2, 300:-300])
    lag = signal.correlate(rear, front).argmax() - (len(front) - 1)
    assert lag == pytest.approx(vehicle.wheelbase_m / 10 * 250, abs=1)


def test_braking_moves_weight_to_the_front():
    vehicle = drawn("car")
    along_m, force_n = wheel_forces(vehicle, 14, -2)
    front_n = force_n[::2, np.abs(along_m) < 20].sum(axis=0).mean()
    moved_n = front_n - vehicle.front_share * vehicle.mass_kg * 9.81
    assert moved_n == pytest.approx(0.22 * 2 * vehicle.mass_kg, rel=0.15)


def test_sound_has_its_level_and_a_doppler_shift():
    site = replace(SITE, x_m=np.zeros(1), y_m=np.zeros(1), sound_um_per_s_per_pa=5)
    time_s = np.arange(2500, dtype=np.float32) / 250
    tone = 2 * np.pi * 50 * time_s, np.full_like(time_s, 50)
    rng = np.random.default_rng(4)
    standing = airborne_mps(0 * time_s, 7.48, tone, 74, site, rng)[0, 250:-250]
    assert standing.std() == pytest.approx(0.1 * 5e-6, rel=0.1)
    nearing = airborne_mps(6.86 * time_s - 70, 0, tone, 74, site, rng)[0, :2250]
    frequency_hz, power = signal.periodogram(nearing, 250)
    first_order = frequency_hz < 60
    assert frequency_hz[power[first_order].argmax()] == pytest.approx(51, abs=0.2)


@pytest.mark.parametrize(
    ("one", "other", "key"),
    [
        ("van", "small_truck", "mass_kg"),
        ("van", "small_truck", "wheelbase_m"),
        ("motorcycle", "small_car", "unsprung_kg"),
        ("motorcycle", "small_car", "hop_hz"),
    ],
)
def test_neighbouring_classes_overlap(one, other, key):
    first, second = ([getattr(drawn(name, n), key) for n in range(200)] for name in (one, other))
    assert max(first) > min(second)
    assert min(first) < max(second)


def test_a_mix_takes_classes_and_types():
    shares = {kind.name: share for kind, share in CATALOGUE.shares({"car": 3, "truck": 1}).items()}
    assert shares == pytest.approx(
        {"small_car": 0.225, "car": 0.4125, "van": 0.1125, "truck": 0.25}
    )


def test_an_unknown_type_is_refused_with_the_near_one():
    with pytest.raises(ScenarioError, match="Did you mean 'scooter'"):
        CATALOGUE.shares({"scoter": 1})


def test_an_impossible_own_type_is_refused():
    with pytest.raises(ScenarioError, match="mass_kg"):
        replace(CATALOGUE.named("car"), mass_kg=(900, 0))
