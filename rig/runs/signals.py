"""`signals.mseed`: ADC counts as miniSEED 2, with a gap wherever a sample was lost."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pymseed import DataEncoding, MS3Record, nslc2sourceid

from firmware_py.samples import RATE_HZ, Samples
from rig.spans import true_spans

NETWORK, LOCATION, CHANNEL = "XX", "00", "DPZ"
_RECORD_BYTES = 512
_HELD_SAMPLES = 2**16


def station_codes(count: int) -> list[str]:
    return [f"ST{number:02}" for number in range(1, count + 1)]


class SignalWriter:
    """Holds a few minutes of each station, so that records are full."""

    def __init__(self, path: Path, stations: Sequence[str], start_utc: datetime) -> None:
        self._file = path.open("xb")
        self._stations = stations
        self._start_ns = round(start_utc.timestamp() * 1e6) * 1000
        self._held: list[list[NDArray[np.int32]]] = [[] for _ in stations]
        self._spans = [(0, 0) for _ in stations]

    def push(self, samples: Samples) -> None:
        for station, (counts, valid) in enumerate(zip(samples.values, samples.valid, strict=True)):
            for low, high in true_spans(valid):
                first, stop = self._spans[station]
                if samples.start + low != stop or stop - first >= _HELD_SAMPLES:
                    self._write(station)
                    first = samples.start + low
                self._held[station].append(counts[low:high].astype(np.int32))
                self._spans[station] = first, samples.start + high

    def flush(self) -> None:
        """Write all that is held."""
        for station in range(len(self._stations)):
            self._write(station)
        self._file.flush()

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                self.flush()

    def _write(self, station: int) -> None:
        held, self._held[station] = self._held[station], []
        first, stop = self._spans[station]
        self._spans[station] = stop, stop
        if held:
            record = MS3Record(reclen=_RECORD_BYTES, encoding=DataEncoding.STEIM2)
            record.formatversion = 2
            record.sourceid = nslc2sourceid(NETWORK, self._stations[station], LOCATION, CHANNEL)
            record.samprate = RATE_HZ
            record.starttime = self._start_ns + first * 10**9 // RATE_HZ
            self._file.writelines(record.generate(np.concatenate(held), "i"))
