"""Short force pulses: footfalls and hammer blows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.settings import RATE_HZ
from simulator.sources import Load


def blows(
    start: int,
    at_s: NDArray[np.float64],
    peak_n: NDArray[np.float64],
    width_s: float,
    x_m: ArrayLike,
    y_m: ArrayLike,
) -> Load:
    """Gaussian pulses at these times after `start`, each at its own place or all at one.

    `width_s` is at half height. A pulse too short for the sample rate is widened with its
    impulse kept, as an anti-alias filter would leave it.
    """
    sigma = width_s / 2.355 * RATE_HZ
    wide = max(sigma, 0.9)
    centre = at_s[:, None] * RATE_HZ
    half = int(4 * wide) + 1
    sample = np.round(centre).astype(np.int32) + np.arange(-half, half + 1, dtype=np.int32)
    force_n = peak_n[:, None] * (sigma / wide) * np.exp(-0.5 * ((sample - centre) / wide) ** 2)
    order = np.argsort(sample, axis=None, kind="stable")
    order = order[sample.flat[order] >= 0]
    values = (
        np.broadcast_to(each, sample.shape).flat[order].astype(np.float32)
        for each in (force_n, np.reshape(x_m, (-1, 1)), np.reshape(y_m, (-1, 1)))
    )
    return Load((start + sample.flat[order]).astype(np.int32), *values)
