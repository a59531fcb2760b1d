"""Blocks of trials, spread over threads or a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from threading import Event
from typing import Any

from veridic import limits
from veridic.comparing.tally import BLOCK_BYTES, Experiment, Tally
from veridic.errors import InputError

MOST_WORKERS = 1024
CONNECT_SECONDS = 10


@dataclass
class Workers:
    executor: Executor
    count: int
    cancelled: Event | None
    """Ends the blocks that are running. A cluster's are left to finish."""

    def fill(
        self, tallies: Sequence[tuple[Experiment, Tally]], trials: int, advance: Callable[[int], None]
    ) -> None:
        """Bring each tally up to `trials`. They grow in step, so that an interruption leaves some of each."""
        each = [self._blocks(experiment, tally, tally.trials, trials) for experiment, tally in tallies]
        blocks = filter(None, chain.from_iterable(zip_longest(*each)))
        largest = max((experiment.job.bytes_per_run for experiment, _ in tallies), default=0)
        local = self.cancelled is not None
        window = 2 * self.count
        if local and largest > BLOCK_BYTES:
            window = max(1, min(window, limits.MEMORY // largest))
        running: dict[Future[Tally], Tally] = {}
        while True:
            for experiment, tally, start, stop in islice(blocks, window - len(running)):
                running[self.executor.submit(experiment.tally, start, stop, self.cancelled)] = tally
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                running.pop(future).add(future.result())
                advance(future.result().trials)

    def _blocks(
        self, experiment: Experiment, tally: Tally, first: int, trials: int
    ) -> Iterator[tuple[Experiment, Tally, int, int]]:
        size = max(1, min(experiment.block, -(-(trials - first) // self.count)))
        return ((experiment, tally, start, min(start + size, trials)) for start in range(first, trials, size))


@contextmanager
def threads(count: int | None) -> Iterator[Workers]:
    count = (os.cpu_count() or 1) if count is None else count
    limits.require_count("workers", count, MOST_WORKERS)
    cancelled = Event()
    with ThreadPoolExecutor(count) as executor:
        try:
            yield Workers(executor, count, cancelled)
        finally:
            cancelled.set()


@contextmanager
def cluster(scheduler: Any) -> Iterator[Workers]:
    """`scheduler` is a Dask scheduler's address, or a Dask client. Dask reruns a lost worker's blocks."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "scheduler: this needs Dask; install veridic with its extra, 'veridic[cluster]'"
        ) from None
    address = scheduler.scheduler.address if isinstance(scheduler, Client) else scheduler
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"scheduler: cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        executor = client.get_executor(pure=False)
        try:
            yield Workers(executor, max(sum(client.nthreads().values()), 4), None)
        finally:
            executor.shutdown(wait=False)
