"""The `[noise]` table of a scenario."""

from typing import Annotated, Literal

from pydantic import Field

from simulator.settings import Table

PerHour = Annotated[float, Field(ge=0, le=3600)]


class ScriptedNoise(Table):
    """One noise event at an exact time."""

    time_s: Annotated[float, Field(ge=0, le=1e7)]
    """When it passes the mean station position, or its middle if it stays put."""
    type: str
    """`walker`, `runner`, `group`, `bicycle`, `breaker`, `rammer`, `roller`, `impact`,
    `earthquake`, `rumble` or `rockfall`."""


class NoiseSettings(Table):
    """Noise on top of the site's steady background."""

    wind_mps: Annotated[float, Field(ge=0, le=40)] = 0
    """Mean wind speed. It shows above about 3."""
    rain_mm_per_h: Annotated[float, Field(ge=0, le=200)] = 0
    """Rainfall; heavy from 8."""
    mains_uv: Annotated[float, Field(ge=0, le=1e5)] = 0
    """Peak mains hum at the worst station."""
    mains_hz: Literal[50, 60] = 50
    """Mains frequency."""
    distant_traffic_um_per_s: Annotated[float, Field(ge=0, le=1000)] = 0
    """RMS of traffic on other roads."""
    walkers_per_hour: PerHour = 0
    """Single walkers."""
    runners_per_hour: PerHour = 0
    """Single runners."""
    groups_per_hour: PerHour = 0
    """Groups of two to six walkers."""
    bicycles_per_hour: PerHour = 0
    """Bicycles, which are not counted as vehicles."""
    breakers_per_hour: PerHour = 0
    """Bursts of a road breaker."""
    rammers_per_hour: PerHour = 0
    """Bursts of a rammer."""
    rollers_per_hour: PerHour = 0
    """Runs of a vibrating roller."""
    impacts_per_hour: PerHour = 0
    """Single blows: a dropped load, a slammed gate."""
    earthquakes_per_hour: PerHour = 0
    """Local earthquakes, which reach all stations at once."""
    rumbles_per_hour: PerHour = 0
    """Distant events that swell and fade: a train, a landslip, an aircraft."""
    rockfalls_per_hour: PerHour = 0
    """Distant series of uneven blows: a rockfall, a load being tipped."""
    events: Annotated[tuple[ScriptedNoise, ...], Field(max_length=10_000)] = ()
    """Scripted noise events."""
