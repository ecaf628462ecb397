"""From a site's examples to an adapted model."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from firmware_py.bundle import Model
from firmware_py.vehicle import Vehicle
from model.held_out import Learnt, learn
from rig.jobs.sources import Source
from rig.labelling.cutting import cut
from rig.labelling.examples import Example, background_examples, example_of

_MOST_UNLABELLED = 600


def learnt_from(
    original: Model,
    source: Source,
    labelled: Sequence[Example],
    others: Sequence[Vehicle],
    seed: int,
    progress: Callable[[str, float], None],
) -> Learnt:
    """`others` are the vehicles that have no label."""
    rng = np.random.default_rng(seed)
    chosen = rng.permutation(len(others))[:_MOST_UNLABELLED]
    unlabelled = [example_of(source, others[index]) for index in chosen]
    background = background_examples(source.recording, rng)
    provenance = {
        "trained_on": "simulation, then a site's recordings",
        "command": "rig adapt",
        "seed": seed,
        "labels": dict(Counter(each.label for each in labelled)),
        "unlabelled_passes": len(unlabelled),
        "adapted_from": original.sha256,
    }
    known, unknown, anything = map(cut, (labelled, unlabelled, background))
    return learn(original, known, unknown, anything, seed, provenance, progress)
