"""The `[site]` and `[stations]` tables of a scenario."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from simulator.settings import Table

MAX_STATIONS = 16
MAX_SPAN_M = 1000


class Layer(Table):
    """One soil layer, from the top down. The last has no thickness: it is the half-space."""

    vs_mps: Annotated[float, Field(ge=80, le=3000)]
    """Shear-wave speed."""
    thickness_m: Annotated[float, Field(ge=0.3, le=200)] | None = None
    """Thickness; leave it out in the last layer only."""
    poisson: Annotated[float, Field(ge=0.05, le=0.49)] = 0.35
    """Poisson's ratio."""
    density_kgm3: Annotated[float, Field(ge=1000, le=3000)] = 1800
    """Density."""
    damping: Annotated[float, Field(ge=0.01, le=0.2)] = 0.03
    """Hysteretic damping ratio, 1/(2Q)."""


class SiteSettings(Table):
    """The ground and the road. A key that is left out is drawn from the seed."""

    seed: Annotated[int, Field(ge=0)] | None = None
    """Pins the site, so that the run's seed changes only traffic and noise."""
    layers: Annotated[tuple[Layer, ...], Field(min_length=1, max_length=8)] | None = None
    """The soil. Drawn: one or two layers on a half-space."""
    roughness_m3: Annotated[float, Field(ge=0, le=2048e-6)] | None = None
    """ISO 8608 Gd at 0.1 cycles/m. Drawn: 2e-6 to 64e-6."""
    defects_per_m: Annotated[float, Field(ge=0, le=1)] | None = None
    """Joints, patches and manholes per metre of each lane. Drawn: 0.01 to 0.15."""
    lane_width_m: Annotated[float, Field(ge=2.2, le=6)] | None = None
    """Width of each of the two lanes. Drawn: 2.75 to 3.5."""
    near_lane_direction: Literal[1, -1] | None = None
    """Direction of travel in the lane beside the stations."""
    offset_m: Annotated[float, Field(ge=0.3, le=40)] | None = None
    """Distance from the road's edge to the stations. Drawn: 0.5 to 3."""
    coupling_hz: Annotated[float, Field(ge=30, le=5000)] | None = None
    """Resonance of a geophone on its spike. Drawn per station: 100 to 500."""
    gain_spread_db: Annotated[float, Field(ge=0, le=12)] = 2
    """Standard deviation of the stations' gains, from their local soil."""
    ambient_um_per_s: Annotated[float, Field(ge=0, le=1000)] | None = None
    """RMS of the steady background. Drawn: 0.3 to 4."""
    sound_um_per_s_per_pa: Annotated[float, Field(ge=0, le=200)] | None = None
    """How much a vehicle's airborne sound shakes the ground. Drawn: 1 to 10."""

    @model_validator(mode="after")
    def _ends_in_a_half_space(self) -> Self:
        *upper, last = self.layers or [None]
        for number, layer in enumerate(upper, 1):
            if layer and layer.thickness_m is None:
                raise ValueError(f"layer {number} needs a thickness_m: another lies under it")
        if last and last.thickness_m is not None:
            raise ValueError("the last layer is the endless half-space: remove its thickness_m")
        return self


class StationSettings(Table):
    """Where the geophones stand."""

    positions_m: Annotated[
        tuple[Annotated[float, Field(ge=-1e6, le=1e6)], ...],
        Field(min_length=1, max_length=MAX_STATIONS),
    ] = (0, 15, 30)
    """Metres along the road, one per station."""
    offsets_m: tuple[Annotated[float, Field(ge=0.3, le=40)], ...] | None = None
    """Each station's distance from its edge of the road, in place of `site.offset_m`."""
    sides: tuple[Literal["near", "far"], ...] | None = None
    """Each station's side of the road. All are on the near side unless this is given."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        count = len(self.positions_m)
        for key, values in (("offsets_m", self.offsets_m), ("sides", self.sides)):
            if values is not None and len(values) != count:
                raise ValueError(f"{key} has {len(values)} values, but positions_m has {count}")
        span_m = max(self.positions_m) - min(self.positions_m)
        if span_m > MAX_SPAN_M:
            raise ValueError(f"positions_m span {span_m:g} m; the limit is {MAX_SPAN_M} m")
        return self
