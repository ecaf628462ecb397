"""From a classifier's frames to hits: moments at which one station may have heard a vehicle."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firmware_py import outputs
from firmware_py.frames import STEP_S

_WEAKEST = 0.06


@dataclass(frozen=True, slots=True)
class Hit:
    """One station's word on one pass."""

    frame: int
    """The frame at whose end it became known."""
    station: int
    late: bool
    time_s: float
    spread_s: float
    probability: float
    speed_mps: float
    """The station's own rough guess; NaN if the network makes none."""
    logits: tuple[float, ...]
    """Of the vehicle classes."""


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
        shares = np.exp(
            mean[:, outputs.LOGITS] - mean[:, outputs.LOGITS].max(axis=1, keepdims=True)
        )
        probability = 1 - shares[:, -1] / shares.sum(axis=1)
        heard = probability >= _WEAKEST
        columns = (frame + first_frame, station, moment, probability, mean)
        return [
            Hit(
                frame=at,
                station=where,
                late=bool(which),
                time_s=(at - 0.5) * STEP_S - self._lags_s[which] + values[outputs.OFFSET],
                spread_s=outputs.TYPICAL_SPREAD_S * math.exp(values[outputs.LOG_SPREAD]),
                probability=chance,
                speed_mps=outputs.TYPICAL_SPEED_MPS * math.exp(values[outputs.LOG_SPEED]),
                logits=tuple(values[outputs.LOGITS][:-1]),
            )
            for at, where, which, chance, values in zip(
                *(column[heard].tolist() for column in columns), strict=True
            )
        ]
