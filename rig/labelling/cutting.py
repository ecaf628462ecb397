"""From examples in recordings to the network's input."""

from collections.abc import Sequence

import numpy as np

from firmware_py.samples import RATE_HZ
from firmware_py.vehicle import CLASSES
from model import passes
from rig.labelling.examples import Example


def cut(examples: Sequence[Example]) -> passes.Passes:
    """The network's input at each example's stations."""
    rows = []
    for example in examples:
        times_s = dict(list(example.station_times_s.items())[: passes.STATIONS])
        start_s = max(int(min(times_s.values()) - passes.BEFORE_S), 0)
        signal = example.recording.signal(start_s, max(times_s.values()) + passes.AFTER_S + 1)
        last_s = signal.shape[1] / RATE_HZ + passes.AFTER_S
        windows = [
            passes.window(signal[station], float(np.clip(at - start_s, -passes.AFTER_S, last_s)))
            for station, at in times_s.items()
        ]
        label = CLASSES.index(example.label) if example.label else passes.UNLABELLED
        rows.append((windows, example.speed_kmh and example.speed_kmh / 3.6, label))
    return passes.Passes.of(rows)
