"""The firmware's pipeline on this machine, on the virtual clock."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from firmware_py.bundle import Model, load_model
from firmware_py.pipeline import Pipeline
from firmware_py.samples import RATE_HZ, Samples
from rig.runs.record import ModelInfo
from rig.scoring.passes import Detection

_BATCH_SAMPLES = 60 * RATE_HZ
_FEWEST_UNUSED, _USUAL_UNUSED_SHARE = 4, 0.2

Progress = Callable[[float, float], None]
"""Called with the seconds of signal that are done, and with their total."""
ModelSource = str | os.PathLike[str] | None


def open_model(source: ModelSource) -> tuple[Model, ModelInfo]:
    """The model in a file, or the one that ships, and its entry in a run's record."""
    model = load_model(None if source is None else Path(source))
    info = ModelInfo(
        file=None if source is None else os.fspath(source),
        sha256=model.sha256,
        runtime=model.runtime,
        provenance=dict(model.provenance),
    )
    return model, info


class VirtualTarget:
    """Feeds the pipeline a minute at a time, which is fastest and changes no result."""

    def __init__(self, model: Model, positions_m: Sequence[float]) -> None:
        self._pipeline = Pipeline(model, positions_m)
        self._held: list[Samples] = []
        self._detections: list[Detection] = []
        self.compute_s = 0.0
        """Processor time spent in the pipeline."""

    def push(self, samples: Samples) -> None:
        if self._held and samples.start != self._held[-1].stop:
            self._run()
        self._held.append(samples)
        if samples.stop - self._held[0].start >= _BATCH_SAMPLES:
            self._run()

    def finish(self) -> list[Detection]:
        """Every detection of the run."""
        self._run()
        return self._detections + [Detection.of(vehicle) for vehicle in self._pipeline.finish()]

    @property
    def notes(self) -> list[str]:
        """What the user should know about the finished run."""
        heard, unused = self._pipeline.hits_heard_and_unused
        if unused < max(_FEWEST_UNUSED, _USUAL_UNUSED_SHARE * heard):
            return []
        return [
            f"{unused} of the {heard} clear passes at single stations fit no vehicle, so the count "
            "may be low and the speeds wrong. Check the order of --stations and their --positions."
        ]

    def _run(self) -> None:
        held, self._held = self._held, []
        if len(held) > 1:
            values = np.concatenate([samples.values for samples in held], axis=1)
            valid = np.concatenate([samples.valid for samples in held], axis=1)
            held = [Samples(held[0].start, values, valid)]
        for samples in held:
            began_s = time.process_time()
            vehicles = self._pipeline.push(samples)
            self.compute_s += time.process_time() - began_s
            self._detections += map(Detection.of, vehicles)
