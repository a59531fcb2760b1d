"""Sort more rows than fit in memory."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

CELLS_IN_MEMORY = 1 << 22
_STRIDE = 512
_ROW_GROUP = 8192


def sorted_parts(frames: Iterable[pl.DataFrame], major: str, minor: str) -> Iterator[pl.DataFrame]:
    """The rows of `frames` in order of two columns, in parts that never divide rows with equal keys.

    Rows with equal keys keep their order. Large input goes through sorted runs on disk, and
    each part is then gathered from the runs that reach into its range of keys.
    """
    keys = [major, minor]
    with tempfile.TemporaryDirectory(prefix="veridic-") as folder:
        runs: list[tuple[Path, tuple, tuple]] = []
        samples: list[pl.DataFrame] = []
        part_rows = 0
        for run, is_whole in _runs(frames):
            run = run.sort(keys, maintain_order=True)
            if is_whole:
                yield run
                return
            path = Path(folder, f"{len(runs)}.parquet")
            run.write_parquet(path, compression="lz4", row_group_size=_ROW_GROUP)
            key = run.select(keys)
            runs.append((path, key.row(0), key.row(-1)))
            samples.append(key.gather_every(_STRIDE).rechunk())
            part_rows = CELLS_IN_MEMORY // run.width
        if not runs:
            return

        def from_key(key: tuple) -> pl.Expr:
            return (pl.col(major) > key[0]) | ((pl.col(major) == key[0]) & (pl.col(minor) >= key[1]))

        def before_key(key: tuple) -> pl.Expr:
            return (pl.col(major) < key[0]) | ((pl.col(major) == key[0]) & (pl.col(minor) < key[1]))

        cuts = pl.concat(samples).sort(keys).gather_every(max(1, part_rows // _STRIDE))
        starts = cuts.unique(maintain_order=True).rows()
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            paths = [path for path, low, high in runs if high >= start and (stop is None or low < stop)]
            inside = from_key(start) if stop is None else from_key(start) & before_key(stop)
            yield pl.scan_parquet(paths, glob=False).filter(inside).collect().sort(keys, maintain_order=True)


def _runs(frames: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, bool]]:
    """Frames joined up to the memory limit, each with whether it is the whole input."""
    held: list[pl.DataFrame] = []
    cells, whole = 0, True
    for frame in frames:
        held.append(frame)
        cells += frame.height * frame.width
        if cells >= CELLS_IN_MEMORY:
            yield pl.concat(held), False
            held, cells, whole = [], 0, False
    if cells:
        yield pl.concat(held), whole
