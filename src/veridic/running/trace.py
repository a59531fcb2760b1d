"""The trace: a row per episode, step, agent and hypothesis."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from veridic.engine.batch import Observer, Steps
from veridic.tables.writing import table_writer


def trace_frame(steps: Steps) -> pl.DataFrame:
    setting, names = steps.batch.job.setting, steps.batch.names
    space = setting.space
    questions, _, count, size, options = steps.columns["local"].shape
    rows, offsets = np.nonzero(np.arange(count) < steps.counts[:, None])
    episodes = pl.Series([names[run] if names else str(run + 1) for run in steps.runs])
    labels = [label for question in range(questions) for label in space.labels(question)]
    cells = size * questions * options
    columns = {
        name: values[:, rows, offsets].transpose(1, 2, 0, 3).ravel() for name, values in steps.columns.items()
    }
    return pl.DataFrame(
        {
            "episode": episodes.gather(rows.repeat(cells)),
            "step": (steps.first + offsets).repeat(cells),
            "agent": pl.Series(setting.agents).gather(
                np.tile(np.arange(size).repeat(len(labels)), len(rows))
            ),
            "hypothesis": pl.Series(labels).gather(np.tile(np.arange(len(labels)), len(rows) * size)),
            "local": columns.pop("local"),
            "actual": columns.pop("actual", pl.repeat(None, len(rows) * cells, dtype=pl.Float64, eager=True)),
            **columns,
        }
    )


@contextmanager
def trace_file(path: Path) -> Iterator[Observer]:
    with table_writer(path) as append:
        yield lambda steps: append(trace_frame(steps))
