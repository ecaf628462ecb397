"""The whole recipe of the default model: simulate, pre-train, fine-tune, export."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from model.batches import Batch, Sampler
from model.dataset import simulated_records
from model.export import exported
from model.fitting import VIEWS, fine_tune, pretrain
from model.network import Network
from simulator.seeds import TrainingSeed, stream

_PRETRAINING_SHARE = 0.03
_TIDY_SHARE = 0.3
"""Of the fine-tuning, before backgrounds get their clutter."""
_CALIBRATION_VIEWS = 96


def train(
    work: Path,
    *,
    seed: int,
    sites: int,
    steps: int,
    jobs: int,
    provenance: Mapping[str, Any],
    progress: Callable[[str, float], None],
) -> bytes:
    """The content of a new model file. Whatever `work` already holds is not done again."""
    torch.set_num_threads(1)  # the matrices are too small to share
    torch.manual_seed(seed)
    records = simulated_records(
        work / "sites", seed, sites, jobs, lambda done: progress("Simulating sites", done)
    )
    sampler, network = Sampler(records), Network()

    def batches(stage: str, views: int = VIEWS) -> Callable[[int], Batch]:
        def batch(step: int) -> Batch:
            rng = stream(TrainingSeed(seed, step), stage)
            first = stage == "pre-training"
            torch.manual_seed(int(rng.integers(2**62)))
            return sampler.batch(
                rng, views, paired=first, cluttered=not first and step >= steps * _TIDY_SHARE
            )

        return batch

    first_steps = max(round(steps * _PRETRAINING_SHARE), 1)
    pretrain(
        network,
        batches("pre-training"),
        first_steps,
        lambda done, _: progress("Pre-training", done),
        work / "pre-training.pt",
    )
    fine_tune(
        network,
        batches("fine-tuning"),
        steps,
        lambda done, _: progress("Fine-tuning", done),
        work / "fine-tuning.pt",
    )
    made = {
        "trained_on": "simulation",
        "seed": seed,
        "sites": sites,
        "vehicles": sum(len(record.passes) for record in records),
        "pretraining_steps": first_steps,
        "steps": steps,
        "torch": str(torch.__version__),
    }
    calibration = batches("calibration", _CALIBRATION_VIEWS)(steps).features
    return exported(network, calibration, {**provenance, **made})
