"""The `[traffic]` table of a scenario."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from simulator.settings import Table

Speed = Annotated[float, Field(ge=5, le=150)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1e6)]


class ScriptedVehicle(Table):
    """One exact pass, added to the random traffic."""

    time_s: Annotated[float, Field(ge=0, le=1e7)]
    """When its centre passes the mean station position."""
    type: str = "car"
    """A vehicle type, such as `van` or `truck`."""
    speed_kmh: Speed = 30
    """Speed at that moment."""
    direction: Literal[1, -1] = 1
    """1 towards higher positions."""
    acceleration_mps2: Annotated[float, Field(ge=-6, le=4)] = 0
    """Acceleration while it passes the stations; negative brakes."""


class SumoSettings(Table):
    """Floating-car data from SUMO (`--fcd-output`), in place of the random traffic."""

    file: Path
    """The XML file, plain or gzipped, relative to the scenario file."""
    origin_m: tuple[float, float] = (0, 0)
    """SUMO's x and y of the road's centre line at station position 0."""
    heading_deg: Annotated[float, Field(ge=-360, le=360)] = 90
    """Compass direction of higher positions, as SUMO's `angle`: 90 is along +x."""
    start_s: Annotated[float, Field(ge=0)] = 0
    """SUMO's time at the run's first sample."""
    types: dict[str, str] = Field(default_factory=dict)
    """Our vehicle type or class for each SUMO `type` whose name does not say."""


class TrafficSettings(Table):
    """Random traffic on two lanes, one in each direction."""

    vehicles_per_hour: Annotated[float, Field(ge=0, le=20_000)] = 240
    """Both directions together."""
    pattern: Literal["auto", "single", "platoons"] = "auto"
    """`single` keeps 6 s between any two passes; `platoons` has independent lanes with
    followers. `auto` is `single` up to 400 vehicles an hour, else `platoons`."""
    forward_share: Share = 0.5
    """Share of the vehicles that drive towards higher positions."""
    speed_min_kmh: Speed = 25
    """Lowest speed at the stations."""
    speed_mode_kmh: Speed | None = None
    """Commonest speed of the triangular distribution. Default: a quarter of the way up."""
    speed_max_kmh: Speed = 45
    """Highest speed at the stations."""
    accelerating_share: Share = 0.2
    """Share of the free vehicles that brake or accelerate while they pass."""
    mix: dict[str, Weight] = Field(
        default_factory=lambda: {"bus": 1.0, "car": 1.0, "motorcycle": 1.0}
    )
    """Relative weight of each class or vehicle type."""
    hourly_factors: Annotated[tuple[Weight, ...], Field(min_length=24, max_length=24)] | None = None
    """The flow's factor in each hour of the day, from midnight."""
    start_hour: Annotated[float, Field(ge=0, lt=24)] = 0
    """Time of day at the first sample, for `hourly_factors`."""
    vehicles: Annotated[tuple[ScriptedVehicle, ...], Field(max_length=10_000)] = ()
    """Scripted passes."""
    sumo: SumoSettings | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        low, high = self.speed_min_kmh, self.speed_max_kmh
        if low > high:
            raise ValueError(f"speed_min_kmh ({low:g}) is above speed_max_kmh ({high:g})")
        if self.speed_mode_kmh is not None and not low <= self.speed_mode_kmh <= high:
            raise ValueError(f"speed_mode_kmh must lie from {low:g} to {high:g}")
        if not any(self.mix.values()):
            raise ValueError("mix needs at least one weight above 0")
        return self
