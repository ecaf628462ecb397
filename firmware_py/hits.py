"""From a classifier's frames to hits: moments at which one station may have heard a vehicle."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firmware_py import outputs
from firmware_py.evidence import evidence
from firmware_py.frames import STEP_S

_WEAKEST = -0.7


@dataclass(frozen=True, slots=True)
class Hit:
    """One station's word on one pass."""

    frame: int
    """The frame at whose end it became known."""
    station: int
    late: bool
    time_s: float
    spread_s: float
    evidence: float
    speed_mps: float
    """The station's own rough guess; NaN if the network makes none."""
    log_shares: tuple[float, ...]
    """Of the vehicle classes, if it is a vehicle."""
    by_speed: tuple[float, ...]

    def logits_at(self, speed_mps: float) -> list[float]:
        """The vehicle classes' logits, now that the speed is known."""
        if math.isnan(self.speed_mps):
            return list(self.log_shares)
        u = 2 * min(max(math.log(speed_mps / self.speed_mps) / outputs.SPEED_SURPRISE, -1), 1)
        terms = self.by_speed
        return [terms[i] + u * (terms[i + 3] + u * terms[i + 6]) for i in range(3)]


class HitFinder:
    """A hit lies where the predicted closest approach changes from ahead to behind."""

    def __init__(self, lags_s: tuple[float, float], stations: int) -> None:
        self._lags_s = lags_s
        self._last = np.zeros((stations, 1, len(lags_s), outputs.PER_MOMENT))

    def push(self, first_frame: int, said: NDArray[np.float64]) -> list[Hit]:
        """The hits of these frames, in the order in which they became known."""
        said = np.concatenate([self._last, said], axis=1)
        self._last = said[:, -1:]
        ahead = said[..., outputs.OFFSET] > 0
        frame, station, moment = np.nonzero((ahead[:, :-1] & ~ahead[:, 1:]).swapaxes(0, 1))
        mean = (said[station, frame, moment] + said[station, frame + 1, moment]) / 2
        weight = evidence(mean)
        heard = weight >= _WEAKEST
        classes = mean[:, outputs.VEHICLE_LOGITS]
        classes -= np.logaddexp.reduce(classes, axis=1, keepdims=True)
        columns = (frame + first_frame, station, moment, weight, mean)
        return [
            Hit(
                frame=at,
                station=where,
                late=bool(which),
                time_s=(at - 0.5) * STEP_S - self._lags_s[which] + values[outputs.OFFSET],
                spread_s=outputs.TYPICAL_SPREAD_S * math.exp(values[outputs.LOG_SPREAD]),
                evidence=strength,
                speed_mps=outputs.TYPICAL_SPEED_MPS * math.exp(values[outputs.LOG_SPEED]),
                log_shares=tuple(values[outputs.VEHICLE_LOGITS]),
                by_speed=tuple(values[outputs.BY_SPEED]),
            )
            for at, where, which, strength, values in zip(
                *(column[heard].tolist() for column in columns), strict=True
            )
        ]
