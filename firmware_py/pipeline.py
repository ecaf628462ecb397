"""From blocks of samples to vehicles: frames, classifier, hits, tracker."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from firmware_py.bundle import Model
from firmware_py.frames import HOP, Flags, Floats, framed
from firmware_py.hits import HitFinder
from firmware_py.samples import RATE_HZ, Samples
from firmware_py.tracker import Tracker
from firmware_py.vehicle import Vehicle

_LINE_M, _FEWEST_STATIONS = 80, 3
"""Only stations this near the mean position are heard, or else the nearest few. Over a longer way
the vehicles of a platoon cannot be told apart."""
_FOR_EVER = 10**9
_FRAMES_AT_ONCE = 900
"""Over all stations: enough to hide Python's overhead, and few enough to stay in the cache."""


class Pipeline:
    """The same samples give the same vehicles, however they are cut into blocks.

    Frame `k` ends just before sample `k * HOP`.
    """

    def __init__(self, model: Model, positions_m: Sequence[float]) -> None:
        stations = len(positions_m)
        self._network = model.interpreter()
        self._classifier = model.classifier(self._network, stations)
        self._hits = HitFinder(self._classifier.lags_s, stations)
        self._tracker = Tracker(positions_m, self._classifier.lags_s)
        self._values: Floats = np.zeros((stations, self._classifier.window - HOP))
        self._valid: Flags = np.zeros(self._values.shape, bool)
        from_mean_m = np.abs(np.subtract(positions_m, np.mean(positions_m)))
        self._near = from_mean_m <= max(_LINE_M, np.sort(from_mean_m)[:_FEWEST_STATIONS].max())
        self._frame = 1
        self._stop = 0
        self._piece = HOP * max(_FRAMES_AT_ONCE // stations, 100)

    @property
    def saturated(self) -> int:
        """How many feature values lay outside the range of the network's input."""
        return self._network.saturated

    @property
    def hits_heard_and_unused(self) -> tuple[int, int]:
        """Clear passes at single stations, and those that fit no vehicle. Many of the latter mean
        that the stations do not stand where the pipeline was told."""
        return self._tracker.tracks.tally()

    def push(self, samples: Samples) -> list[Vehicle]:
        """The vehicles that this block settles."""
        if samples.start < self._stop or len(samples.values) != len(self._values):
            raise ValueError(
                f"Expected {len(self._values)} stations from sample {self._stop} on, "
                f"got {len(samples.values)} from {samples.start}."
            )
        vehicles = self._skip_to(samples.start)
        valid = samples.valid
        if samples.values.dtype.kind == "f":
            valid = valid & np.isfinite(samples.values)
        for first in range(0, valid.shape[1], self._piece):
            piece = np.s_[:, first : first + self._piece]
            vehicles += self._take(samples.values[piece], valid[piece])
        return [vehicle for vehicle in vehicles if vehicle.time_s >= 0]

    def finish(self) -> list[Vehicle]:
        """The vehicles that were still open at the end of the signal."""
        end_s = self._stop / RATE_HZ
        vehicles = self._skip_to(self._stop + _FOR_EVER)
        return [
            replace(vehicle, decided_s=end_s) for vehicle in vehicles if 0 <= vehicle.time_s < end_s
        ]

    @property
    def _forgotten(self) -> int:
        """After a gap of this many samples, a longer one would change nothing."""
        return self._classifier.window + HOP * (self._classifier.memory + 2)

    def _skip_to(self, start: int) -> list[Vehicle]:
        if start == self._stop:
            return []
        skipped = max(start - self._stop - self._forgotten, 0) // HOP
        nothing = np.zeros((len(self._values), start - self._stop - skipped * HOP))
        vehicles = self._take(nothing, nothing.astype(bool))
        self._frame += skipped
        self._stop = start
        vehicles += self._tracker.advance((), self._frame - 1)
        if skipped:
            self._tracker.expectation.resume(start / RATE_HZ)
        return vehicles

    def _take(self, values: Floats, valid: Flags) -> list[Vehicle]:
        self._stop += values.shape[1]
        self._values = np.concatenate([self._values, values], axis=1, dtype=np.float64)
        self._valid = np.concatenate([self._valid, valid], axis=1)
        if self._values.shape[1] < self._classifier.window:
            return []
        frames, fit = framed(self._values, self._valid, self._classifier.window)
        fit &= self._near[:, None]
        used = HOP * fit.shape[1]
        self._values, self._valid = self._values[:, used:], self._valid[:, used:]
        said = self._classifier.push(frames, fit)
        hits = self._hits.push(self._frame, said)
        self._tracker.history.add(self._frame, fit, said)
        self._frame += fit.shape[1]
        return self._tracker.advance(hits, self._frame - 1)
