"""All of a scenario's passes: scripted ones, and random or imported traffic around them."""

import heapq
from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

from simulator.seeds import Seed, stream
from simulator.settings import ScenarioError
from simulator.site.site import Site
from simulator.traffic.flow import CLOSEST_S, Flow
from simulator.traffic.passes import SLOWEST_MPS, Pass, Way, changing_zone_m
from simulator.traffic.settings import ScriptedVehicle, TrafficSettings
from simulator.traffic.sumo import imported_passes
from simulator.vehicles.catalogue import Catalogue, draw_vehicle

_TIME, _START = attrgetter("time_s"), attrgetter("start")


class Schedule:
    """Checks the traffic once, and then tells it as often as asked."""

    def __init__(self, settings: TrafficSettings, site: Site, catalogue: Catalogue, seed: Seed):
        self._scripted = [
            _scripted(number, script, site, catalogue, seed)
            for number, script in enumerate(settings.vehicles, 1)
        ]
        self._lanes = {
            direction: sorted((p for p in self._scripted if p.direction == direction), key=_TIME)
            for direction in (1, -1)
        }
        for lane in self._lanes.values():
            for leader, follower in pairwise(lane):
                if follower.headway_s(leader) <= 0:
                    raise ScenarioError(
                        f"The scripted vehicle at {follower.time_s:g} s would drive through the "
                        f"one at {leader.time_s:g} s. Move them apart, or match their speeds."
                    )
        self._traffic = (
            imported_passes(settings.sumo, site, catalogue, seed).__iter__
            if settings.sumo
            else Flow(settings, site, catalogue, seed).passes
        )

    def passes(self) -> Iterator[Pass]:
        """Every pass, in the order in which they come within reach."""
        others = filter(self._clear_of_script, self._traffic())
        return heapq.merge(sorted(self._scripted, key=_START), others, key=_START)

    def _clear_of_script(self, other: Pass) -> bool:
        lane = self._lanes[other.direction]
        place = bisect(lane, other.time_s, key=_TIME)
        row = [*lane[:place][-1:], other, *lane[place : place + 1]]
        return all(follower.headway_s(leader) >= CLOSEST_S for leader, follower in pairwise(row))


def _scripted(
    number: int, script: ScriptedVehicle, site: Site, catalogue: Catalogue, seed: Seed
) -> Pass:
    speed_mps = script.speed_kmh / 3.6
    most = (speed_mps**2 - SLOWEST_MPS**2) / (2 * changing_zone_m(site))
    if abs(script.acceleration_mps2) > most:
        raise ScenarioError(
            f"The scripted vehicle at {script.time_s:g} s would stand still beside the stations. "
            f"At {script.speed_kmh:g} km/h, keep its acceleration_mps2 within ±{most:.2f}."
        )
    name = f"script {number}"
    vehicle = draw_vehicle(catalogue.named(script.type), stream(seed, name))
    way = Way.past(site, speed_mps, script.acceleration_mps2)
    return Pass(vehicle, script.time_s, script.direction, way, name)
