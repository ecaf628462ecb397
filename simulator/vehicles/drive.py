"""A pass as an episode: its wheels on the road and its sound in the air."""

import numpy as np

from simulator.seeds import Seed, stream
from simulator.site.site import Site
from simulator.sources import Episode, Load, Shake
from simulator.traffic.passes import Pass
from simulator.vehicles.engine import airborne_mps, firing, vibration
from simulator.vehicles.wheels import wheel_load

_CLEARANCE_M = 0.15


def drive(passing: Pass, site: Site, seed: Seed) -> Episode:
    """The episode of one pass."""

    def render() -> list[Load | Shake]:
        rng = stream(seed, f"drive {passing.name}")
        vehicle, along_m = passing.vehicle, passing.sampled_along_m()
        room_m = max((site.lane_width_m - vehicle.track_m) / 2 - _CLEARANCE_M, 0)
        wander_m = float(np.clip(rng.normal(0, 0.2 if vehicle.track_m else 0.5), -room_m, room_m))
        y_m = (site.lane(passing.direction) - 0.5) * site.lane_width_m + wander_m
        engine = firing(len(along_m), rng)
        sound_mps = airborne_mps(
            passing.direction * along_m, y_m, engine, vehicle.sound_db, site, rng
        )
        return [
            wheel_load(passing, along_m, y_m, vibration(engine[0]), site, rng),
            Shake(passing.start, sound_mps),
        ]

    return Episode(passing.start, render, passing.event(site))
