"""Read other people's files, and compare the samples with ObsPy's.

python benchmarks/recordings.py FOLDER...
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import obspy
from scipy.signal import resample_poly

import rig
from firmware_py.samples import RATE_HZ


def against_obspy(path: Path) -> str:
    """The first station's first unbroken stretch, against ObsPy's samples and SciPy's filter."""
    try:
        recording = rig.open_recording(path)
    except rig.InputError as error:
        return f"refused: {str(error).replace(str(path), 'it')}"
    found = (
        f"{len(recording.stations)} x {recording.duration_s:g} s at {recording.rates_hz[0]:g} Hz"
    )
    try:
        stream = obspy.read(path)
    except TypeError:
        return f"read: {found}; ObsPy does not read it"
    own = stream.select(station=recording.stations[0]) or stream
    trace = (own.select(channel="?[HP]Z") or own)[0]
    expected = trace.data.astype(float)
    expected = resample_poly(expected, RATE_HZ, round(trace.stats.sampling_rate), padtype="mean")
    got = recording.signal()[0, : len(expected)]
    known = np.flatnonzero(np.isfinite(got))
    return f"read: {found}; correlation {np.corrcoef(got[known], expected[known])[0, 1]:.4f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for file in sorted(
        f for folder in sys.argv[1:] for f in Path(folder).rglob("*") if f.is_file()
    ):
        print(f"{file.name}: {against_obspy(file)}")
