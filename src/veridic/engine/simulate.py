"""Simulated runs."""

from threading import Event

import numpy as np

from veridic.engine.batch import Batch, Observer
from veridic.engine.cast import Cast
from veridic.engine.evidence import ChangingSimulator, Simulator
from veridic.engine.job import Job

FIRST_CHUNK = 32


def simulate(
    job: Job,
    cast: Cast,
    horizon: int,
    stops: bool = True,
    observer: Observer | None = None,
    cancelled: Event | None = None,
) -> Batch:
    """Run to `horizon` or, with `stops`, until every honest agent has decided."""
    simulator = (ChangingSimulator if job.setting.change > 1 else Simulator)(
        job.setting, cast, job.rule.pooled
    )
    batch, runs, first = Batch(job, cast, observer), np.arange(len(cast.keys)), 1
    while len(runs) and first <= horizon and not (cancelled and cancelled.is_set()):
        # What is drawn past a run's end is wasted, so chunks grow only with the steps already taken.
        count = min(
            batch.chunk_length(len(runs)),
            horizon - first + 1,
            max(FIRST_CHUNK, first // 4) if stops else horizon,
        )
        batch.advance(
            runs, first, np.full(len(runs), count), simulator.log_likelihood(runs, first, count), stops
        )
        first += count
        if stops:
            runs = np.flatnonzero(batch.waiting)
    return batch
