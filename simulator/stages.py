"""Let the stages of a stream work side by side. Their results do not change."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

import numpy as np

T = TypeVar("T")

_AHEAD = 4
_BLOCK_BYTES = 16_000_000


class Stages(ExitStack):
    """A context. NumPy, SciPy and the network release Python's lock, so threads fill two cores."""

    def __init__(self, *, threads: bool) -> None:
        super().__init__()
        self._threads = threads
        # Once glibc has freed a block this large, it reuses smaller ones in place of mapping new
        # pages for each. That saves a fifth of the time.
        np.empty(_BLOCK_BYTES, np.uint8)

    def ahead(self, items: Iterable[T]) -> Iterator[T]:
        """The same items, made a few ahead in a thread. An error comes in its turn too."""
        if not self._threads:
            return iter(items)
        thread = ThreadPoolExecutor(1)
        self.callback(thread.shutdown, cancel_futures=True)
        return _fetched(thread, ([item] for item in items))


def _fetched(thread: ThreadPoolExecutor, boxes: Iterator[list[T]]) -> Iterator[T]:
    def fetch() -> list[T]:
        return next(boxes, [])

    pending = deque(thread.submit(fetch) for _ in range(_AHEAD))
    while box := pending.popleft().result():
        pending.append(thread.submit(fetch))
        yield box[0]
