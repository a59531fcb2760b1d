"""The sheets other than delimited text: frames, Parquet, JSON Lines and workbooks."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from veridic.errors import InputError
from veridic.tables.cells import as_text, decimal_marks
from veridic.tables.header import find_header, is_comment, is_units, refuse_totals, uncomment
from veridic.tables.sheet import ROW, Sheet, numbered, place
from veridic.tables.text import LINE, line_blocks

_CELLS_PER_CHUNK = 1 << 21


def _chunk_rows(columns: int) -> int:
    return max(1024, _CELLS_PER_CHUNK // max(columns, 8))


@contextmanager
def _damaged(name: str, kind: str, *errors: type[BaseException]) -> Iterator[None]:
    errors += (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
    try:
        yield
    except errors as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name}: not a readable {kind}: {cause}") from None


class InMemory(Sheet):
    """Columns of equal length. `rows` numbers them, from 1 by default."""

    def __init__(
        self, name: str, header: list[str], cells: list[pl.Series], rows: pl.Series | None = None
    ) -> None:
        texts = [column.head(200) for column in cells if column.dtype == pl.String]
        super().__init__(name, header, decimal_marks(pl.concat(texts)) if texts else "")
        self._cells = cells
        self._rows = pl.int_range(1, len(cells[0]) + 1, eager=True) if rows is None else rows

    def frames(self, positions: dict[str, int]) -> Iterator[pl.DataFrame]:
        columns = {name: self._cells[index] for name, index in positions.items()}
        return pl.DataFrame(columns | {ROW: self._rows}).iter_slices(_chunk_rows(len(positions)))


class Parquet(Sheet):
    def __init__(self, path: Path, name: str) -> None:
        with _damaged(name, "Parquet file"):
            self._scan = pl.scan_parquet(path.absolute(), glob=False)
            super().__init__(name, self._scan.collect_schema().names())
            self._height = self._scan.select(pl.len()).collect().item()

    def frames(self, positions: dict[str, int]) -> Iterator[pl.DataFrame]:
        scan = self._scan.select(pl.nth(index).alias(name) for name, index in positions.items())
        size = _chunk_rows(len(positions))
        # Slices are read on demand, so a slow consumer never lets rows pile up.
        for start in range(0, self._height, size):
            with _damaged(self.name, "Parquet file"):
                frame = scan.slice(start, size).collect()
            yield numbered(frame, start + 1, min(size, self._height - start))


class JsonLines(Sheet):
    """One object per line. A key that a line lacks is a missing reading."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self.name = path, name
        keys: dict[str, Any] = {}
        for block in self._blocks():
            try:
                keys |= pl.scan_ndjson(self._bytes(block), infer_schema_length=None).collect_schema()
            except pl.exceptions.PolarsError:
                keys |= {key: None for record in self._records(block) for key in record}
        self._keys = list(keys)
        super().__init__(name, self._keys)

    def frames(self, positions: dict[str, int]) -> Iterator[pl.DataFrame]:
        keys = {name: self._keys[index] for name, index in positions.items()}
        schema = dict.fromkeys(keys.values(), pl.String)
        for block in self._blocks():
            try:
                cells = pl.read_ndjson(self._bytes(block), schema=schema)
            except pl.exceptions.PolarsError:
                cells = pl.DataFrame()
            if cells.height != block.height:
                records = self._records(block)
                cells = pl.DataFrame(
                    {key: [spell(row.get(key)) for row in records] for key in schema}, schema
                )
            yield pl.DataFrame({name: cells[key] for name, key in keys.items()} | {ROW: block[ROW]})

    def _blocks(self) -> Iterator[pl.DataFrame]:
        for block in line_blocks(self._path, self.name):
            block = block.filter(~pl.col(LINE).str.contains(r"^\s*($|#|//)"))
            if block.height:
                self._records(block.filter(~pl.col(LINE).str.contains(r"^\s*\{")))
                yield block

    @staticmethod
    def _bytes(block: pl.DataFrame) -> bytes:
        return block[LINE].str.join("\n").item().encode()

    def _records(self, block: pl.DataFrame) -> list[dict[str, Any]]:
        """The slow path: it accepts the NaN that Python writes, and names a bad line."""
        records = []
        for line, row in block.iter_rows():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{place(self.name, row)}: not a JSON object; write one whole object per line"
                )
            records.append(record)
        return records


def spell(value: object) -> str | None:
    """A Python value as the text of a cell."""
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)


def open_workbook(path: Path, name: str, words: Collection[str]) -> Sheet:
    """The worksheet whose header holds the most of `words`, the first among equals."""
    import fastexcel

    found = []
    with _damaged(name, "workbook", fastexcel.FastExcelError):
        book = fastexcel.read_excel(path.read_bytes())

        def load(title: str, kind: Any, rows: int | None = None) -> pl.DataFrame:
            return book.load_sheet(title, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind).to_polars()

        for title in book.sheet_names:
            rows = [[(cell or "").strip() for cell in row] for row in load(title, "string", 200).iter_rows()]
            comments = {index for index, row in enumerate(rows) if is_comment(row[0])}
            if header := find_header([[uncomment(row[0]), *row[1:]] for row in rows], words, comments):
                found.append((title, header))
        if not found:
            raise InputError(f"{name}: the table is empty")
        title, header = max(found, key=lambda pair: pair[1].score[:3])
        texts, floats = load(title, "string"), load(title, "float")

    # The text of a numeric cell is rounded, so its digits come from the float.
    exact = []
    for text, number in zip(texts, floats, strict=True):
        rounded = number.is_not_null() & text.str.contains(r"^-?(0|[0-9]+\.[0-9]*[1-9])$").fill_null(False)
        exact.append(as_text(number).zip_with(rounded, text).alias(text.name))
    frame = numbered(pl.DataFrame(exact), 1, texts.height).slice(header.index + 1)
    # As in the CSV that the sheet would be saved as, an empty row between others is a step with no readings.
    used = frame.select(pl.any_horizontal(pl.exclude(ROW).is_not_null())).to_series().arg_true()
    frame = frame[used[0] : used[-1] + 1] if len(used) else frame.clear()
    label = name if len(book.sheet_names) == 1 else f"{name}, sheet {title}"
    if is_units([[cell or "" for cell in row] for row in frame.drop(ROW).head(200).iter_rows()]):
        frame = frame.slice(1)
    if frame.height and len(header.cells) > 1:
        first = frame.to_series(next(index for index, cell in enumerate(header.cells) if cell))
        refuse_totals(first.tail(200).fill_null("").to_list(), place(label, frame[ROW][-1]))
    return InMemory(label, header.cells, frame.drop(ROW).get_columns(), frame[ROW])
