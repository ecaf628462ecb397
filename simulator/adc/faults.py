"""A fault to inject, as the virtual board and its inputs take it."""

import math
from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "bit_errors",
    "stall",
    "drift",
    "brownout",
    "stuck_miso",
    "stuck_drdy",
    "dead",
    "reversed",
    "swapped",
    "clipping",
]
CHANNEL_KINDS = ("dead", "reversed", "swapped", "clipping")


@dataclass(frozen=True)
class Fault:
    """`simulator.adc.settings.FaultSettings` describes each field."""

    kind: Kind
    time_s: float = 0
    duration_s: float | None = None
    station: int | None = None
    other_station: int | None = None
    count: int = 1
    ppm: float = 0
    level: int = 0
    limit_mv: float | None = None

    @property
    def end_s(self) -> float:
        """Without a duration, bit errors and a brown-out are instant and the others stay."""
        if self.duration_s is not None:
            return self.time_s + self.duration_s
        return self.time_s if self.kind in ("bit_errors", "brownout") else math.inf
