"""Independent random streams from one seed, so that no source disturbs another's draws."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class TrainingSeed:
    """The seed of one training site. No plain integer gives its streams."""

    run: int
    site: int


Seed = int | TrainingSeed


def stream(seed: Seed, name: str, *numbers: int) -> np.random.Generator:
    """The generator that belongs to this name and these numbers under `seed`."""
    root = f"training {seed.run} {seed.site}" if isinstance(seed, TrainingSeed) else f"{seed:d}"
    key = "/".join([root, name, *(f"{number:d}" for number in numbers)])
    return np.random.default_rng(int.from_bytes(hashlib.sha256(key.encode()).digest()))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A number whose logarithm is uniform from `low` to `high`."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))
