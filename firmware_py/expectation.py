"""How much support a vehicle needs, given the traffic of the last few minutes.

A faint track is likely to be real on a road in use, at the speed of its traffic, and unlikely on
an empty one. Just beside a louder vehicle it is more often that vehicle's echo from a distant
bump, unless vehicles here do come close together. Supports are log likelihood ratios.
"""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

SURE = 6.0
"""From this support on, a track is a vehicle whatever the traffic."""
LEAST_NEEDED = 0.2
MEMORY_S = 240.0

_ON_AN_EMPTY_ROAD = 5.5
_SAME_VEHICLE_S, _ECHO_S = 1.2, 5.5
_BESIDE_ANOTHER, _BESIDE_ANOTHER_IN_A_CROWD = 4.5, 0.5
_UNHEARD_VEHICLES = 4
"""What a whole memory of time that was not recorded is taken to hold."""
_LEAST_SPEED_SPREAD = 0.18
_ODD_SPEED = 0.4


class Passed(NamedTuple):
    """A track as far as the expectation cares."""

    time_s: float
    support: float
    speed_mps: float
    direction: int | None = None


class Expectation:
    """The vehicles of the last `MEMORY_S`."""

    def __init__(self) -> None:
        self._vehicles: deque[Passed] = deque()
        self._since_s = 0.0

    def resume(self, time_s: float) -> None:
        """The signal goes on after a long gap."""
        self._since_s = time_s

    def add(self, vehicle: Passed) -> None:
        """Note a vehicle that was counted."""
        self._vehicles.append(vehicle)
        while self._vehicles[0].time_s < vehicle.time_s - MEMORY_S:
            self._vehicles.popleft()

    def allows(self, track: Passed) -> bool:
        """Whether the track has the support that it needs."""
        if not LEAST_NEEDED <= track.support < SURE:
            return track.support >= SURE
        recent = [each for each in self._vehicles if each.time_s > track.time_s - MEMORY_S]
        if track.direction and any(
            each.direction == track.direction and abs(each.time_s - track.time_s) < _SAME_VEHICLE_S
            for each in recent
        ):
            return False
        sure = sorted((each for each in recent if each.support >= SURE), key=lambda v: v.time_s)
        unheard = max(1 - max(track.time_s - self._since_s, 0) / MEMORY_S, 0)
        needed = LEAST_NEEDED + _ON_AN_EMPTY_ROAD / (1 + len(sure) + _UNHEARD_VEHICLES * unheard)
        if any(
            abs(v.time_s - track.time_s) < _ECHO_S and v.support > track.support for v in recent
        ):
            close = sum(b.time_s - a.time_s < _ECHO_S for a, b in pairwise(sure))
            crowded = close >= max(2, len(sure) / 4)
            needed = max(needed, _BESIDE_ANOTHER_IN_A_CROWD if crowded else _BESIDE_ANOTHER)
        return track.support >= needed + _oddness(track, sure)


def _oddness(track: Passed, others: list[Passed]) -> float:
    """What it costs to lie more than one standard deviation from the others' speeds."""
    if len(others) < 3:
        return 0
    ratios = [math.log(each.speed_mps / track.speed_mps) for each in others]
    mean = sum(ratios) / len(ratios)
    variance = sum(ratio**2 for ratio in ratios) / len(ratios) - mean**2
    return _ODD_SPEED * max(mean**2 / max(variance, _LEAST_SPEED_SPREAD**2) - 1, 0)
