"""Run cells on this machine's cores or on a Dask cluster. They come back in any order."""

from collections.abc import Generator, Sequence

from joblib import Parallel, cpu_count, delayed
from joblib.externals.loky.process_executor import TerminatedWorkerError

from rig.errors import BenchError, InputError
from rig.sweeps.cell import Cell, Task, run_cell

_PATIENCE_S = 20
_KILLED = "Its worker died, perhaps for lack of memory."


def on_cores(tasks: Sequence[Task], jobs: int | None) -> Generator[Cell, None, None]:
    """A worker's death takes the pool down, so the cells that were running are retried singly."""
    jobs = jobs or cpu_count()
    pending = {(task.index, task.seed): task for task in tasks}
    suspects = 0
    while pending:
        batch = list(pending.values())[: 1 if suspects else None]
        pool = Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        try:
            for cell in pool(map(delayed(run_cell), batch)):
                del pending[cell.point, cell.seed]
                yield cell
        except TerminatedWorkerError:
            if not suspects:
                suspects = jobs
                continue
            yield pending.pop((batch[0].index, batch[0].seed)).failed(_KILLED)
        suspects = max(suspects - 1, 0)


def on_cluster(tasks: Sequence[Task], address: str) -> Generator[Cell, None, None]:
    """The scheduler gives a dead worker's cells to the others."""
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(address, timeout=_PATIENCE_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InputError(f"'{address}' is not an address like tcp://host:8786 ({error}).") from None
    except OSError as error:
        raise BenchError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_S)
        except TimeoutError:
            raise BenchError(f"The Dask scheduler at {address} has no worker.") from None
        futures = {client.submit(run_cell, task, pure=False): task for task in tasks}
        for future in as_completed(futures, loop=client.loop):  # type: ignore[no-untyped-call]
            if future.cancelled():
                raise BenchError(f"The Dask scheduler at {address} went away.")
            try:
                cell = future.result()
            except KilledWorker:
                cell = futures[future].failed(_KILLED)
            yield cell
