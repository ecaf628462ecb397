"""Time and memory of reading and classifying recordings, and a check on other people's files.

python benchmarks/recordings.py            # generated files: a day, a week, an hour of CSV
python benchmarks/recordings.py FOLDER...  # each file under FOLDER, against ObsPy's reading of it
"""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import obspy
import pandas as pd
import soundfile
from numpy.typing import NDArray
from scipy.signal import resample_poly

import rig
from firmware_py.samples import RATE_HZ, Samples
from rig.runs.signals import SignalWriter

START = datetime(2025, 1, 1, tzinfo=UTC)
READ = "import sys, rig; sum(1 for _ in rig.open_recording(sys.argv[1]).blocks())"
# A child's peak memory starts at its parent's, so a small process in between does the measuring.
MEASURE = """import os, subprocess, sys
usage = os.wait4((child := subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)).pid, 0)
print(usage[1], usage[2].ru_utime + usage[2].ru_stime, usage[2].ru_maxrss / 1024)"""


def cost(*arguments: str | Path) -> str:
    """Processor time and peak memory of one Python process."""
    words = [sys.executable, "-c", MEASURE, sys.executable, *arguments]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    status, cpu_s, peak_mb = subprocess.check_output(words, env=environment).split()
    return f"{float(cpu_s):5.1f} s {float(peak_mb):4.0f} MB" if status == b"0" else "FAILED"


def write_miniseed(path: Path, hour: NDArray[np.int32], hours: int, pieces: int = 1) -> Path:
    """The hour over and over. Each piece but the last ends in a gap of one second."""
    writer = SignalWriter(path, ["A", "B", "C"], START)
    length = hour.shape[1]
    for start in range(0, hours * length, length):
        index = np.arange(start, start + length)
        whole = (index % (hours * length // pieces) >= RATE_HZ) | (index < RATE_HZ)
        writer.push(Samples(start, hour, np.broadcast_to(whole, hour.shape)))
    writer.close()
    return path


def generated(folder: Path) -> Iterator[tuple[str, Path]]:
    run = rig.synth(out=folder / "hour")
    hour = rig.open_recording(run.folder / "signals.mseed").signal().astype(np.int32)
    yield "miniSEED, an hour", run.folder / "signals.mseed"
    yield "miniSEED, a day", write_miniseed(folder / "day.mseed", hour, 24)
    yield "miniSEED, a day in 5000 pieces", write_miniseed(folder / "cut.mseed", hour, 24, 5000)
    yield "miniSEED, a week", write_miniseed(folder / "week.mseed", hour, 7 * 24)
    fast = resample_poly(hour, 4, 1, axis=1).T / 2**24
    soundfile.write(folder / "hour.wav", fast, 1000, "PCM_24")
    yield "WAV at 1000 Hz, an hour", folder / "hour.wav"
    table = pd.DataFrame(hour.T, columns=list("ABC"))
    table.set_index(np.arange(len(table)) / RATE_HZ).to_csv(folder / "s.csv", index_label="time_s")
    yield "CSV with seconds, an hour", folder / "s.csv"
    stamps = pd.date_range(START, periods=len(table), freq="4ms")
    table.set_index(stamps).to_csv(folder / "iso.csv", index_label="time")
    yield "CSV with ISO stamps, an hour", folder / "iso.csv"


def time_generated_files() -> None:
    print(f"{'Three stations':32}{'read only':18}rig classify")
    with TemporaryDirectory() as scratch:
        options = ("--positions", "0,15,30", "--force", "--out", f"{scratch}/out")
        for name, path in generated(Path(scratch)):
            read, whole = cost("-c", READ, path), cost("-m", "rig", "classify", path, *options)
            print(f"{name:32}{read:18}{whole}", flush=True)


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
    if not sys.argv[1:]:
        time_generated_files()
