"""When each station was listening, so that its silence counts against a vehicle only then."""

from bisect import bisect

import numpy as np

from firmware_py.frames import Flags


class Coverage:
    """The frames at which each station began and stopped giving fit frames."""

    def __init__(self, stations: int) -> None:
        self._changes: list[list[int]] = [[] for _ in range(stations)]

    def add(self, first_frame: int, fit: Flags) -> None:
        """Note which of the next frames are fit: (stations, frames)."""
        before = np.array([[len(changes) % 2 == 1] for changes in self._changes])
        for station, frame in np.argwhere(np.diff(fit, axis=1, prepend=before)).tolist():
            self._changes[station].append(first_frame + frame)

    def listening(self, station: int, frame: int) -> bool:
        """Whether that frame was fit."""
        return bisect(self._changes[station], frame) % 2 == 1

    def forget(self, before_frame: int) -> None:
        """Drop what no question will reach back to."""
        for changes in self._changes:
            del changes[: bisect(changes, before_frame) // 2 * 2]
