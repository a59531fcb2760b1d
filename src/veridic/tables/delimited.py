"""CSV and its kin. Lines are split here so that every row keeps its true line number."""

import csv
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from veridic.errors import InputError
from veridic.tables.cells import decimal_marks
from veridic.tables.header import NONE, SPACES, is_units, refuse_totals, sniff, split
from veridic.tables.sheet import ROW, Sheet, place
from veridic.tables.text import LINE, first_lines, line_blocks


class Delimited(Sheet):
    def __init__(self, path: Path, name: str, words: Collection[str]) -> None:
        lines = first_lines(path, name)
        found = sniff(lines, words)
        if found is None:
            raise InputError(f"{name}: the table is empty")
        self._path = path
        self._separator, header = found
        self._skip = header.index + 1
        self._header_line = lines[header.index]
        self._width = max(index for index, cell in enumerate(header.cells) if cell) + 1
        self._blank_is_ambiguous = len(header.cells) == 1
        rows = [split(line, self._separator) for line in lines[self._skip :]]
        self._header_row = self._skip
        self._skip += is_units(rows)
        sample = pl.Series([cell for row in rows for cell in row], dtype=pl.String)
        super().__init__(name, header.cells, decimal_marks(sample))

    def frames(self, positions: dict[str, int]) -> Iterator[pl.DataFrame]:
        blocks = line_blocks(self._path, self.name, self._skip)
        if self._blank_is_ambiguous:
            blocks = self._refuse_inner_blanks(blocks)
        last = None
        for block in blocks:
            block = self._separate(block, blocks)
            if block.height:
                self._check_widths(block)
                yield self._columns(block, positions)
                last = block.tail(200)
        if last is not None and self._width > 1:
            refuse_totals([line.partition(NONE)[0] for line in last[LINE]], place(self.name, last[ROW][-1]))

    def _refuse_inner_blanks(self, blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        last = None
        for block in blocks:
            rows = block.filter(pl.col(LINE).str.strip_chars() != "")[ROW]
            if len(rows):
                before = rows.shift(fill_value=rows[0] - 1 if last is None else last)
                if len(gaps := before.filter(rows - before > 1)):
                    raise InputError(
                        f"{place(self.name, gaps[0] + 1)}: a blank line in a one-column table is ambiguous; "
                        "write NA for a missing reading, or delete the line"
                    )
                last = rows[-1]
            yield block

    def _separate(self, block: pl.DataFrame, rest: Iterator[pl.DataFrame]) -> pl.DataFrame:
        """The data rows of a block, unquoted, with `NONE` between their cells."""
        block = self._data_rows(block)
        line, separator = pl.col(LINE), self._separator
        if separator == SPACES:
            block = block.with_columns(line.str.strip_chars().str.replace_all(r"[ \t]+", " "))
        if block[LINE].str.contains('"', literal=True).any():
            mark = re.escape(separator)
            cell = f'(?: *"[^"{mark}]*" *|[^"{mark}]*)'
            if not block[LINE].str.contains(f"^{cell}(?:{mark}{cell})*$").all():
                return self._unquote(block, rest)
            block = block.with_columns(line.str.replace_all('"', "", literal=True))
        return block.with_columns(line.str.replace_all(separator, NONE, literal=True))

    def _data_rows(self, block: pl.DataFrame) -> pl.DataFrame:
        """Without blank lines, comments, and the header that joined files repeat."""
        line = pl.col(LINE)
        lines = block[LINE]
        if not (lines.str.contains(r"^(?:[\s#%/`\x{feff}]|$)").any() or (lines == self._header_line).any()):
            return block
        bare = line.str.strip_chars(" " if self._separator == "\t" else None)
        # "#N/A" and "#3" can begin a row of data.
        short = line.str.count_matches(self._separator, literal=True) < self._width - 1
        comment = bare.str.contains(r"^((#+|%+|//)( |$)|```)") | (bare.str.starts_with("#") & short)
        repeated = (line.str.strip_prefix("\ufeff") == self._header_line) & (not self._blank_is_ambiguous)
        skipped = (bare == "") | comment | repeated
        # A line that closes a quoted cell is never a comment.
        return block.filter(~skipped | (line.str.count_matches('"', literal=True) % 2 == 1) & ~comment)

    def _unquote(self, block: pl.DataFrame, rest: Iterator[pl.DataFrame]) -> pl.DataFrame:
        """The slow path, for quoted cells that hold separators, quotes or line ends."""
        lines, rows = block[LINE].to_list(), block[ROW].to_list()
        records, starts = [], []
        done = 0

        def feed() -> Iterator[str]:
            index = 0
            while True:
                if index == len(lines):
                    more = next(rest, None)
                    if more is None:
                        raise csv.Error
                    more = self._data_rows(more)
                    lines.extend(more[LINE])
                    rows.extend(more[ROW])
                    continue
                yield lines[index] + "\n"
                index += 1

        reader = csv.reader(feed(), delimiter=self._separator, skipinitialspace=True)
        try:
            while done < len(lines):
                records.append(NONE.join(next(reader)))
                starts.append(rows[done])
                done = reader.line_num
        except csv.Error:
            raise InputError(
                f"{place(self.name, rows[done])}: a quote is never closed, "
                f"or a cell is longer than {csv.field_size_limit():,} characters"
            ) from None
        return pl.DataFrame({LINE: records, ROW: starts})

    def _check_widths(self, block: pl.DataFrame) -> None:
        """Refuse a row with too few or too many cells, since its readings may have shifted."""
        cells = pl.col(LINE).str.count_matches(NONE, literal=True) + 1
        filled = pl.col(LINE).str.strip_chars_end(NONE + " ").str.count_matches(NONE, literal=True) + 1
        odd = block.filter(cells != self._width)
        odd = odd.filter((cells < self._width) | (filled > self._width))
        odd = odd.filter(pl.col(LINE).str.strip_chars(NONE + " ") != "").select(ROW, cells)
        if odd.height:
            row, count = odd.row(0)
            fix = "keep the separators of empty cells"
            if count > self._width:
                fix = "name every column, and quote any cell that holds the separator"
            raise InputError(
                f"{place(self.name, row)}: the row has {count} cell{'s' * (count > 1)} "
                f"but the header (row {self._header_row}) has {self._width}; {fix}"
            )

    def _columns(self, block: pl.DataFrame, positions: dict[str, int]) -> pl.DataFrame:
        if not positions:
            return block.select(ROW)
        # A first line of the full width keeps Polars from judging the width by a row of data.
        text = NONE.join(map(str, range(self._width))) + "\r" + block[LINE].str.join("\r").item() + "\r"
        cells = pl.read_csv(
            text.encode(),
            columns=sorted(positions.values()),
            separator=NONE,
            eol_char="\r",
            quote_char=None,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
        return pl.DataFrame(
            {name: cells[str(index)] for name, index in positions.items()} | {ROW: block[ROW]}
        )
