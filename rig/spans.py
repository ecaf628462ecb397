"""Unbroken runs in a mask."""

import numpy as np
from numpy.typing import NDArray


def true_spans(mask: NDArray[np.bool_], shortest: int = 1) -> list[list[int]]:
    """`[first, stop]` of each run of True that is at least `shortest` long."""
    if not mask.any():
        return []
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    spans: list[list[int]] = edges[edges[:, 1] - edges[:, 0] >= shortest].tolist()
    return spans
