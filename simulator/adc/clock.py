"""The host's clock, as a virtual board needs it."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Clock(Protocol):
    """A monotonic clock, real or virtual."""

    def now(self) -> float:
        """Seconds since an arbitrary moment."""

    def sleep_until(self, time_s: float) -> None:
        """Return at that time or later."""


class VirtualClock:
    """Time passes only while the host sleeps, and the host always wakes a little late."""

    def __init__(self, rng: np.random.Generator, jitter_s: float = 0) -> None:
        self._now_s = 0.0
        self._wakes = 0
        self._delays_s = rng.uniform(0, math.sqrt(12) * jitter_s, 65_521)

    def now(self) -> float:
        """Seconds since the clock was made."""
        return self._now_s

    def sleep_until(self, time_s: float) -> None:
        """A time in the past costs nothing."""
        if time_s > self._now_s:
            self._now_s = time_s + float(self._delays_s[self._wakes % len(self._delays_s)])
        self._wakes += 1

    def coming_delays_s(self, sleeps: int) -> NDArray[np.float64]:
        """How late the next sleeps will end."""
        first = self._wakes % len(self._delays_s)
        return self._delays_s.take(np.arange(first, first + sleeps), mode="wrap")

    def skip(self, sleeps: int, time_s: float) -> None:
        """Move on as if by that many sleeps."""
        self._wakes += sleeps
        self._now_s = time_s
