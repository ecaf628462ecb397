"""Passes from SUMO's floating-car data. SUMO gives the ways; the vehicles are drawn here."""

import gzip
import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import ParseError, iterparse

import numpy as np

from simulator.seeds import Seed, stream
from simulator.settings import ScenarioError
from simulator.site.site import Site
from simulator.traffic.passes import Pass, Way
from simulator.traffic.settings import SumoSettings
from simulator.vehicles.catalogue import CLASSES, Catalogue, draw_vehicle, pick

_HALF_ROAD_M = 12
_LONGEST_STEP_S = 10
_SMOOTH_STEP_S = 0.04
_SUMO_WORDS = {
    "passenger": "car",
    "taxi": "car",
    "vehtype": "car",
    "taxitype": "car",
    "delivery": "van",
    "coach": "bus",
    "trailer": "semi_trailer",
    "moped": "scooter",
}


@dataclass
class _Track:
    """One stay of a SUMO vehicle on the simulated stretch."""

    id: str
    type: str
    time_s: "array[float]" = field(default_factory=lambda: array("d"))
    nose_m: "array[float]" = field(default_factory=lambda: array("d"))


def imported_passes(
    settings: SumoSettings, site: Site, catalogue: Catalogue, seed: Seed
) -> list[Pass]:
    """The vehicles that drive past the stations, in the order in which they come within reach."""
    try:
        found = [_pass(track, settings, catalogue, seed) for track in _tracks(settings, site)]
    except OSError as error:
        raise ScenarioError(f"Cannot read the SUMO file {settings.file}: {error}") from None
    except (ParseError, EOFError, KeyError, ValueError) as error:
        if isinstance(error, ScenarioError):
            raise
        cause = f"a record lacks {error}" if isinstance(error, KeyError) else error
        raise ScenarioError(
            f"{settings.file} is not whole SUMO floating-car data (--fcd-output): {cause}"
        ) from None
    passes = [each for each in found if each and each.time_s >= 0]
    if not passes:
        raise ScenarioError(
            f"No vehicle in {settings.file} passes the stations after {settings.start_s:g} s. "
            f"They stand on a line from x, y = {settings.origin_m} towards "
            f"{settings.heading_deg:g}°: check traffic.sumo.origin_m, heading_deg and start_s, "
            "and that the file is SUMO's --fcd-output in metres."
        )
    return sorted(passes, key=lambda each: each.start)


def _tracks(settings: SumoSettings, site: Site) -> Iterator[_Track]:
    east, north = (f(math.radians(settings.heading_deg)) for f in (math.sin, math.cos))
    reach_m = site.half_stretch_m
    staying: dict[str, _Track] = {}
    with (gzip.open if settings.file.suffix.lower() == ".gz" else open)(
        settings.file, "rb"
    ) as file:
        for _, step in iterparse(file):
            if step.tag != "timestep":
                continue
            time_s = _seconds(step.attrib["time"]) - settings.start_s
            before, staying = staying, {}
            for record in (vehicle.attrib for vehicle in step.iter("vehicle")):
                x, y = (
                    float(record[key]) - at for key, at in zip("xy", settings.origin_m, strict=True)
                )
                along_m = x * east + y * north - site.mean_position_m
                if abs(along_m) <= reach_m and abs(y * east - x * north) <= _HALF_ROAD_M:
                    name = record["id"]
                    track = before.pop(name) if name in before else _Track(name, record["type"])
                    staying[name] = track
                    track.time_s.append(time_s)
                    track.nose_m.append(along_m)
            yield from before.values()
            step.clear()
    yield from staying.values()


def _seconds(text: str) -> float:
    """SUMO writes seconds, or [days:]hours:minutes:seconds with --human-readable-time."""
    parts = reversed(text.split(":"))
    return sum(float(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86_400), strict=False))


def _pass(track: _Track, settings: SumoSettings, catalogue: Catalogue, seed: Seed) -> Pass | None:
    if track.nose_m[0] * track.nose_m[-1] >= 0:
        return None
    # Imported late: it takes longer to load than a short run takes to simulate.
    from scipy.interpolate import PchipInterpolator

    if not 0 < np.diff(track.time_s).min() <= np.diff(track.time_s).max() <= _LONGEST_STEP_S:
        raise ValueError(f"its time steps must rise by at most {_LONGEST_STEP_S} s")
    direction = 1 if track.nose_m[-1] > 0 else -1
    name = f"sumo {track.id} {track.time_s[0] + settings.start_s:.3f}"
    rng = stream(seed, name)
    kind = pick(catalogue.shares({_our_name(track.type, settings, catalogue): 1}), rng)
    vehicle = draw_vehicle(kind, rng)
    # SUMO's position is the front bumper's, and its speed changes in steps.
    centre_m = np.maximum.accumulate(direction * np.array(track.nose_m)) - vehicle.length_m / 2
    if centre_m[-1] < 1:
        return None
    times_s = np.arange(track.time_s[0], track.time_s[-1], _SMOOTH_STEP_S)
    along_m = PchipInterpolator(track.time_s, centre_m)(times_s)
    time_s = float(np.interp(0, along_m, times_s))
    return Pass(vehicle, time_s, direction, Way(times_s - time_s, along_m), name)


def _our_name(sumo_type: str, settings: SumoSettings, catalogue: Catalogue) -> str:
    """SUMO appends @id to a type that one vehicle has changed."""
    base = sumo_type.partition("@")[0]
    if base in settings.types:
        return settings.types[base]
    known = {**_SUMO_WORDS, **{name: name for name in (*catalogue.types, *CLASSES)}}
    if base.lower() in known:
        return known[base.lower()]
    names = {known[word] for word in re.findall("[a-z]+", base.lower()) if word in known}
    if len(names) != 1:
        raise ScenarioError(
            f"{settings.file} has the vehicle type {base!r}, whose name does not say what it is. "
            f'Add it to [traffic.sumo.types], as in "{base}" = "car".'
        )
    return names.pop()
