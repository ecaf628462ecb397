"""What the firmware reports."""

from dataclasses import dataclass

CLASSES = ("bus", "car", "motorcycle", "noise")
UNCLASSIFIED = "unclassified"


@dataclass(frozen=True)
class Vehicle:
    """One counted vehicle. Times are seconds after the first sample."""

    time_s: float
    """When its centre passed the mean station position."""
    label: str
    """`bus`, `car`, `motorcycle`, or `unclassified` for one that cannot be named."""
    confidence: float
    """The probability that the likeliest class is right."""
    speed_kmh: float | None
    direction: int | None
    """1 towards higher positions, else -1. Like the speed, it needs two stations."""
    scores: dict[str, float]
    """The probability of each vehicle class."""
    station_times_s: tuple[float | None, ...]
    """When each station heard it pass, or None where it did not."""
    last_station_s: float
    """When it passed the last station on its way, as the firmware estimates it."""
    decided_s: float
    """Time of the newest sample that the decision needed, whatever the block size."""
