"""A bench error that knows its place in the chain."""

from rig.errors import BenchError


class StageError(BenchError):
    """`stage` is one of those that `rig doctor` lists."""

    def __init__(self, stage: str, message: str) -> None:
        super().__init__(message)
        self.stage = stage
