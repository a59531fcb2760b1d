"""Small files whose header is optional: edge lists and contact lists."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from veridic.errors import InputError
from veridic.tables.batch import Batch
from veridic.tables.cells import decimal_marks, to_batch
from veridic.tables.header import NONE, SEPARATORS, is_comment, split, uncomment
from veridic.tables.sheet import Chunk, place
from veridic.tables.symbols import as_number, find_name, match_symbol
from veridic.tables.text import line_blocks

_TOP = 50
_SYNONYMS = {"t": ("time",), "i": ("source", "from", "src", "u"), "j": ("target", "to", "dst", "v")}
_ENDPOINTS = {"i", "j", *_SYNONYMS["i"], *_SYNONYMS["j"]}


def read_list(path: Path, numbers: Sequence[str], texts: Sequence[str], known: Collection[str]) -> Batch:
    """See `veridic.tables.read_rows`."""
    name, names, symbols = str(path), [*numbers, *texts], list(known)
    lines = [pair for block in line_blocks(path, name) for pair in block.iter_rows() if pair[0].strip()]
    data = [(line, row) for line, row in lines if not _is_remark(line, symbols)]
    separator = _separator([line for line, _ in data[: 4 * _TOP]], len(names))
    records = [(cells, row) for line, row in data if any(cells := split(line, separator))]

    def is_data(cells: list[str]) -> bool:
        if len(cells) < len(names):
            return any(match_symbol(cell, symbols) is not None for cell in cells)
        if any(match_symbol(cell, symbols) is not None for cell in cells[len(numbers) : len(names)]):
            return True
        if numbers:
            return as_number(cells[0]) is not None
        return not symbols and not {cell.lower() for cell in cells[: len(names)]} <= _ENDPOINTS

    positions = list(range(len(names)))
    # If no row looks like data, all are read, so that the first bad one is reported.
    start = next((row for cells, row in records[:_TOP] if is_data(cells)), 0)
    # Of the rows as wide as the data, only one can be a header; any other is a bad row.
    width = next((len(cells) for cells, row in records[:_TOP] if row == start), None)
    above = [row for cells, row in records[:_TOP] if row < start and len(cells) == width and all(cells)]
    if len(above) > 1 and above[-2] + 1 == above[-1]:
        start = above[-1]
    for line, row in lines[:_TOP]:
        cells = split(uncomment(line), separator)
        found = [_find_column(column, cells) for column in names]
        if all(found) and (numbers or not 0 < start <= row):
            positions, start = [cells.index(cell) for cell in found if cell], row + 1
            break
    records = [(cells, row) for cells, row in records if row >= start]

    for cells, row in records:
        if len(cells) <= max(positions):
            raise InputError(
                f"{place(name, row)}: expected {' '.join(names)}, found {' '.join(cells)[:60]!r}"
            )
    columns = {
        column: [cells[index] for cells, _ in records] for column, index in zip(names, positions, strict=True)
    }
    frame = pl.DataFrame(columns, dict.fromkeys(names, pl.String))
    rows = [row for _, row in records]
    chunk = Chunk(
        frame, lambda row, column: place(name, rows[row], column), lambda c: decimal_marks(frame[c])
    )
    batch = to_batch(chunk, numbers, texts, {column: column for column in names}, symbols)
    for column in names:
        gaps = ~np.isfinite(batch.numbers[column]) if column in numbers else batch.texts[column].codes < 0
        if gaps.any():
            raise InputError(f"{batch.place(int(gaps.argmax()), column)}: the value is missing or not finite")
    return batch


def _find_column(column: str, cells: Sequence[str]) -> str | None:
    return next(filter(None, (find_name(name, cells) for name in (column, *_SYNONYMS.get(column, ())))), None)


def _is_remark(line: str, symbols: Sequence[str]) -> bool:
    return is_comment(line) and not line.lstrip().startswith(tuple(filter(is_comment, symbols)))


def _separator(lines: Sequence[str], width: int) -> str:
    """The first separator that gives most lines `width` cells or more."""
    wide = Counter({mark: sum(len(split(line, mark)) >= width for line in lines) for mark in SEPARATORS})
    del wide[NONE]
    return next((mark for mark, count in wide.items() if 2 * count > len(lines)), wide.most_common(1)[0][0])
