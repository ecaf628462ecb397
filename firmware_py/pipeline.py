"""From blocks of samples to vehicles: the listener, then the tracker."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace

from firmware_py.bundle import Model
from firmware_py.judge import shipped_judge
from firmware_py.line import Line
from firmware_py.listener import Heard, Listener
from firmware_py.samples import RATE_HZ, Samples
from firmware_py.tracker import Tracker
from firmware_py.vehicle import Vehicle

_FOR_EVER = 10**9


class Pipeline:
    """The same samples give the same vehicles, however they are cut into blocks."""

    def __init__(self, model: Model, positions_m: Sequence[float]) -> None:
        self._stations = len(positions_m)
        self._line = Line(positions_m)
        self._listener = Listener(model, len(self._line.used))
        self._tracker = Tracker(self._line, self._listener.lags_s, shipped_judge())

    @property
    def saturated(self) -> int:
        """How many feature values lay outside the range of the network's input."""
        return self._listener.network.saturated

    @property
    def hits_heard_and_unused(self) -> tuple[int, int]:
        """Clear passes at single stations, and those that fit no vehicle. Many of the latter mean
        that the stations do not stand where the pipeline was told."""
        return self._tracker.tracks.tally()

    def push(self, samples: Samples) -> list[Vehicle]:
        """The vehicles that this block settles."""
        return self.track(self.listen(samples))

    def listen(self, samples: Samples) -> list[Heard]:
        """The first half of `push`. It shares nothing with the second, so it may run ahead."""
        if samples.start < self._listener.stop or len(samples.values) != self._stations:
            raise ValueError(
                f"Expected {self._stations} stations from sample {self._listener.stop} on, "
                f"got {len(samples.values)} from {samples.start}."
            )
        used = self._line.used
        return self._listener.push(
            Samples(samples.start, samples.values[used], samples.valid[used])
        )

    def track(self, heard: Iterable[Heard]) -> list[Vehicle]:
        """The second half of `push`."""
        return [each for frames in heard for each in self._tracker.push(frames) if each.time_s >= 0]

    def finish(self) -> list[Vehicle]:
        """The vehicles that were still open at the end of the signal."""
        return self.track_to_the_end(*self.listen_to_the_end())

    def listen_to_the_end(self) -> tuple[list[Heard], float]:
        """The first half of `finish`: the last frames, and when the signal ended."""
        stop = self._listener.stop
        return self._listener.skip_to(stop + _FOR_EVER), stop / RATE_HZ

    def track_to_the_end(self, heard: Iterable[Heard], end_s: float) -> list[Vehicle]:
        """The second half of `finish`."""
        vehicles = self.track(heard) + self._tracker.settle(sys.maxsize)
        return [
            replace(vehicle, decided_s=end_s) for vehicle in vehicles if 0 <= vehicle.time_s < end_s
        ]
