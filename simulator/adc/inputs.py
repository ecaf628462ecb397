"""The voltages on a chip's input pins at any instant, with the faults of their cables."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from simulator.adc.faults import CHANNEL_KINDS, Fault

SOURCE_HZ = 250
_TAPS = 32
_PHASES = 1024
_RAIL_V = 5.0


class Inputs(Protocol):
    """What is wired to a chip's differential inputs."""

    ahead_s: float
    """How far past the present a chip may ask, to work out many conversions at once."""

    def volts(
        self, channels: Sequence[int], times_s: NDArray[np.float64], means_s: tuple[float, ...]
    ) -> NDArray[np.floating[Any]]:
        """(channels, times), volts, after centred moving means of the lengths `means_s`."""

    def release(self, before_s: float) -> None:
        """No earlier time will be asked for again."""


@cache
def _interpolator(means_s: tuple[float, ...]) -> NDArray[np.float32]:
    """(phases, taps): band-limited interpolation and the chip's filter in one kernel."""
    steps = _TAPS * _PHASES
    frequency_hz = np.fft.rfftfreq(8 * steps, 1 / (SOURCE_HZ * _PHASES))
    gain = np.clip((SOURCE_HZ / 2 - frequency_hz) / frequency_hz[1] + 0.5, 0, 1)
    for length_s in means_s:
        gain *= np.sinc(frequency_hz * length_s)
    lag = (np.arange(_TAPS) - _TAPS // 2 + 1) * _PHASES - np.arange(_PHASES)[:, None]
    taper = np.i0(6 * np.sqrt(1 - (2 * lag / steps) ** 2))
    kernel = np.fft.irfft(gain)[lag] * taper
    return np.asarray(kernel / kernel.sum(axis=1, keepdims=True), np.float32)


class Cables:
    """Geophone cables that carry a stream of 250 Hz voltages. Before it starts they carry 0 V."""

    def __init__(
        self,
        blocks: Iterator[NDArray[Any]],
        stations: Sequence[int],
        start_s: float,
        faults: Sequence[Fault] = (),
        ahead_s: float = 16,
    ) -> None:
        """`blocks` are (stations, samples); input `i` is wired to their row `stations[i]`.

        `start_s` is the clock time of the first sample, from which the faults' times count.
        """
        self.ahead_s = ahead_s
        self._blocks = blocks
        self._stations = stations
        self._start_s = start_s
        self._faults = [fault for fault in faults if fault.kind in CHANNEL_KINDS]
        self._held = np.pad(next(blocks).astype(np.float32), ((0, 0), (_TAPS, 0)))
        self._first = -_TAPS

    def volts(
        self, channels: Sequence[int], times_s: NDArray[np.float64], means_s: tuple[float, ...]
    ) -> NDArray[np.float32]:
        """(channels, times), volts. Times ascend. An input with no cable reads 0."""
        times_s = times_s - self._start_s
        steps = np.rint(times_s * (SOURCE_HZ * _PHASES)).astype(np.int64)
        first_taps = np.maximum(steps // _PHASES - (_TAPS // 2 - 1), -_TAPS)
        self._hold_up_to(int(first_taps[-1]) + _TAPS)
        windows = sliding_window_view(self._held, _TAPS, axis=1)
        kernels = _interpolator(means_s).take(steps & (_PHASES - 1), axis=0)
        first_taps -= self._first

        def carried(station: int, faults: Sequence[Fault]) -> NDArray[np.float32]:
            if not faults:
                return np.asarray(np.einsum("ij,ij->i", windows[station][first_taps], kernels))
            # A swap reads the other cable as the earlier faults left it, so go through all rows.
            rows = np.stack([carried(row, ()) for row in range(len(windows))])
            for fault in faults:
                damage(
                    rows[:, slice(*np.searchsorted(times_s, (fault.time_s, fault.end_s)))], fault
                )
            return np.asarray(rows[station])

        active = [f for f in self._faults if f.time_s <= times_s[-1] and times_s[0] < f.end_s]
        volts = np.zeros((len(channels), len(times_s)), np.float32)
        for row, channel in enumerate(channels):
            if channel < len(self._stations):
                station = self._stations[channel]
                struck = any(station + 1 in (f.station, f.other_station) for f in active)
                volts[row] = carried(station, active if struck else ())
        return volts

    def release(self, before_s: float) -> None:
        """Forget the signal before this clock time."""
        keep = int((before_s - self._start_s) * SOURCE_HZ) - _TAPS
        while keep > self._first:
            self._hold_up_to(self._first + 2 * _TAPS)
            spent = min(keep - self._first, self._held.shape[1] - _TAPS)
            self._held = self._held[:, spent:]
            self._first += spent

    def _hold_up_to(self, stop: int) -> None:
        parts = [self._held]
        missing = stop - self._first - self._held.shape[1]
        while missing > 0:
            parts.append(next(self._blocks))
            missing -= parts[-1].shape[1]
        if len(parts) > 1:
            self._held = np.concatenate(parts, axis=1, dtype=np.float32)


def damage(volts: NDArray[np.float32], fault: Fault) -> None:
    """Change (stations, samples) in place."""
    assert fault.station is not None
    row = fault.station - 1
    if fault.kind == "dead":
        volts[row] = 0
    elif fault.kind == "reversed":
        volts[row] *= -1
    elif fault.other_station is not None:
        pair = [row, fault.other_station - 1]
        volts[pair] = volts[pair[::-1]]
    elif fault.limit_mv is None:
        volts[row] = _RAIL_V
    else:
        volts[row] = volts[row].clip(-fault.limit_mv / 1000, fault.limit_mv / 1000)
