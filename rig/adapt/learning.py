"""Adapt a model to examples, and test the result on examples that it did not learn from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from firmware_py.bundle import Model
from firmware_py.samples import RATE_HZ
from firmware_py.vehicle import CLASSES
from model import passes
from model.adapt import NOISE, Adapter, named
from model.export import exported
from model.imported import imported
from rig.adapt.examples import Example

FOLDS = 4


@dataclass(frozen=True)
class Learnt:
    """A candidate model file, and how many held-out vehicles were named rightly."""

    content: bytes
    held_out: int
    right_before: int
    right_after: int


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


def learn(
    model: Model,
    labelled: Sequence[Example],
    unlabelled: Sequence[Example],
    background: Sequence[Example],
    seed: int,
    provenance: Mapping[str, Any],
    progress: Callable[[str, float], None],
) -> Learnt:
    """Every labelled pass is held out once. The model file then learns from them all."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    original, known = imported(model), cut(labelled)
    others, anything = cut(unlabelled), cut(background)
    adapter = Adapter(original, others, anything)
    progress("Learning", 0)
    adapter.continue_contrastive()

    shuffled = torch.randperm(len(known))
    fold = torch.empty_like(shuffled)
    fold[shuffled[known.label[shuffled].argsort(stable=True)]] = torch.arange(len(known)) % FOLDS
    right_after = 0
    for number in range(FOLDS):
        progress("Learning", (number + 1) / (FOLDS + 2))
        held = known[fold == number]
        network = adapter.fine_tuned(known[fold != number])
        right_after += int((named(network, held) == held.label).sum())
    right_before = int((named(original, known) == known.label).sum())

    network = adapter.fine_tuned(known)
    typical = [each.sample(100) for each in (known, others, anything)]
    calibration = torch.cat([each.features[each.heard] for each in typical])
    content = exported(network, calibration, provenance)
    return Learnt(content, int((known.label != NOISE).sum()), right_before, right_after)
