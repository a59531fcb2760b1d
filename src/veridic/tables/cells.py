"""Turn raw cells into numbers and symbols, however they are spelled."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veridic.errors import InputError
from veridic.tables.batch import Batch, Text
from veridic.tables.sheet import Chunk
from veridic.tables.symbols import COMMA_IN_DOUBT

# "null" and "none" are likely names of a hypothesis or a symbol, so they are missing only among numbers.
MISSING_TEXT = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", r"\N"})
_MISSING_NUMBER = sorted({word.lower() for word in MISSING_TEXT} | {"none", "-", "--", "–", "—"})

_POINT_IN_DOUBT = COMMA_IN_DOUBT.replace(",[", r"\.[")
_GROUPED_BY_COMMAS = r"[-+]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?"
_GROUPED_BY_POINTS = r"[-+]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?"
_GROUPED_BY_SPACES = "[-+]?[1-9][0-9]{0,2}(?:[ '’\u00a0\u202f][0-9]{3})+(?:[.,][0-9]*)?"
_SAMPLE = 10_000


def _is(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.str.contains(f"^(?:{pattern})$").fill_null(False)


def decimal_marks(cells: pl.Series) -> str:
    """Which of "," and "." some of these text cells use as a decimal mark beyond doubt."""
    cells, marks = cells.str.strip_chars(), ""
    for mark, grouped, doubt in (
        (",", _GROUPED_BY_POINTS, COMMA_IN_DOUBT),
        (".", _GROUPED_BY_COMMAS, _POINT_IN_DOUBT),
    ):
        marked = cells.filter(cells.str.contains(mark, literal=True))
        decimal = rf"[-+−]?[0-9]*{re.escape(mark)}[0-9]+(?:[eE][-+]?[0-9]+)?|{grouped}"
        if (_is(marked, decimal) & ~_is(marked, doubt)).any():
            marks += mark
    return marks


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any type as stripped text."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    text = cells.cast(pl.String).str.strip_chars()
    return text.str.replace(r"\.0+$", "") if cells.dtype.is_temporal() else text


def _respell(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Numbers in any spelling, with a lone comma or point as the decimal mark; and which are missing."""
    text = text.str.to_lowercase()
    missing = text.is_in(_MISSING_NUMBER).fill_null(True)
    text = text.str.replace("−", "-", literal=True)
    for grouped, separator, doubt in (
        (_GROUPED_BY_SPACES, "[^-+0-9.,]", ""),
        (_GROUPED_BY_COMMAS, ",", COMMA_IN_DOUBT),
        (_GROUPED_BY_POINTS, r"\.", _POINT_IN_DOUBT),
    ):
        if (mask := _is(text, grouped) & ~_is(text, doubt)).any():
            text = text.str.replace_all(separator, "").zip_with(mask, text)
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False), missing


def parse_numbers(chunk: Chunk, column: str) -> NDArray[np.float64]:
    """A column as floats, NaN where missing. A bad or ambiguous cell is an error."""
    cells = chunk.frame[column]
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64).to_numpy(writable=True)
    marks = chunk.marks(column)
    if cells.dtype == pl.String and marks != ",":
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain.to_numpy(writable=True)

    text = as_text(cells)
    values, missing = _respell(text)
    truth = text.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
    values = values.fill_null(truth)
    if (bad := values.is_null() & ~missing).any():
        row = bad.arg_true()[0]
        raise InputError(
            f"{chunk.locate(row, column)}: {text[row][:60]!r} is not a number; "
            "correct it, or leave the cell empty for a missing reading"
        )
    commas = (decimal_marks(text) or marks) == "," or (marks == "," and not _is(text, r".*\..*").any())
    if (doubt := _is(text, _POINT_IN_DOUBT if commas else COMMA_IN_DOUBT)).any():
        row = doubt.arg_true()[0]
        whole, decimal = re.sub("[.,]", "", text[row]), re.sub("[.,]", "," if commas else ".", text[row])
        raise InputError(
            f"{chunk.locate(row, column)}: {text[row]!r} may mean {whole} or {decimal}; "
            "write one of those, or save the table without thousands separators"
        )
    return values.to_numpy(writable=True)


def parse_text(cells: pl.Series, keep: Collection[str] = ()) -> Text:
    """A column as codes into its labels, which are in order of first appearance."""
    text = as_text(cells)
    seen = text.drop_nulls().unique(maintain_order=True)
    labels = [label for label in seen.to_list() if label not in MISSING_TEXT or label in keep]
    codes = text.cast(pl.Enum(labels), strict=False).to_physical().cast(pl.Int64).fill_null(-1)
    return Text(codes.to_numpy(writable=True), labels)


def to_batch(
    chunk: Chunk,
    numbers: Sequence[str],
    texts: Sequence[str],
    actual: Mapping[str, str],
    keep: Collection[str] = (),
) -> Batch:
    """Parse a chunk. `actual` gives the chunk's column for each name."""
    return Batch(
        {name: parse_numbers(chunk, actual[name]) for name in numbers},
        {name: parse_text(chunk.frame[actual[name]], keep) for name in texts},
        len(chunk),
        lambda row, name: chunk.locate(row, actual.get(name, name) if name else None),
    )


def _count_numbers(cells: pl.Series) -> tuple[int, int]:
    """How many cells hold a number, and how many hold anything."""
    cells = cells.drop_nulls().head(_SAMPLE)
    if cells.dtype.is_numeric() or (
        cells.dtype == pl.String and cells.cast(pl.Float64, strict=False).is_finite().sum() == len(cells)
    ):
        return len(cells), len(cells)
    values, missing = _respell(as_text(cells))
    return int((values.is_not_null() & ~missing).sum()), int((~missing).sum())


def numeric_columns(chunks: Iterable[Chunk], columns: Sequence[str]) -> dict[str, bool]:
    """For each column, whether most of its first readings are numbers. One with none counts as numeric."""
    counts = {column: np.zeros(2, dtype=int) for column in columns}
    for chunk in chunks:
        for column, count in counts.items():
            if count[1] < _SAMPLE:
                count += _count_numbers(chunk.frame[column])
        if all(filled >= _SAMPLE for _, filled in counts.values()):
            break
    return {column: bool(2 * found > filled or not filled) for column, (found, filled) in counts.items()}
