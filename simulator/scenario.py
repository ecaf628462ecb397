"""A scenario: everything that the simulator needs besides the seed."""

from typing import Annotated, Literal

from pydantic import Field

from simulator.geophone import GeophoneSettings
from simulator.noise.settings import NoiseSettings
from simulator.settings import MAX_DURATION_S, Table
from simulator.site.settings import SiteSettings, StationSettings
from simulator.traffic.settings import TrafficSettings


class Scenario(Table):
    """A road, its traffic and noise, and the geophones beside it."""

    format_version: Literal[1] = 1
    """Version of this file format."""
    description: Annotated[str, Field(max_length=2000)] = ""
    """Free text, shown in the report."""
    duration_s: Annotated[float, Field(ge=1, le=MAX_DURATION_S)] = 3600
    """Length of the run."""
    site: SiteSettings = SiteSettings()
    stations: StationSettings = StationSettings()
    geophone: GeophoneSettings = GeophoneSettings()
    traffic: TrafficSettings = TrafficSettings()
    noise: NoiseSettings = NoiseSettings()
