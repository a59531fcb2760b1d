"""Stream a text file, compressed or not, in blocks of whole lines."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import polars as pl

from veridic.errors import InputError
from veridic.tables.sheet import ROW, numbered

BLOCK = 1 << 21
LONGEST_LINE = 1 << 24
LINE = "line"


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a failure to read the file `name` into an InputError."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{name}: not UTF-8 text; save it as UTF-8 (in a spreadsheet, CSV UTF-8)") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{name}: the gzip file is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"{name}: cannot read it: {error.strerror or error}") from None


def signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


@contextmanager
def open_text(path: Path, name: str) -> Iterator[TextIO]:
    with reading(name):
        opener = gzip.open if signature(path).startswith(b"\x1f\x8b") else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file


def read_line(file: TextIO, name: str) -> str:
    line = file.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        raise InputError(f"{name}: a line is longer than the limit of {LONGEST_LINE:,} characters")
    return line


def first_lines(path: Path, name: str, count: int = 200) -> list[str]:
    """Up to `count` lines from the top, without their ends."""
    lines: list[str] = []
    size = 0
    with open_text(path, name) as file:
        while len(lines) < count and size < LONGEST_LINE and (line := read_line(file, name)):
            lines.append(line.removesuffix("\n"))
            size += len(line)
    return lines


def line_blocks(path: Path, name: str, skip: int = 0) -> Iterator[pl.DataFrame]:
    """Frames of `LINE` and `ROW`, after the first `skip` lines."""
    with open_text(path, name) as file:
        for _ in range(skip):
            read_line(file, name)
        first = skip + 1
        while block := file.read(BLOCK):
            block = (block + read_line(file, name)).removesuffix("\n")
            lines = pl.Series(LINE, block.split("\n"), dtype=pl.String)
            yield numbered(lines.to_frame(), first, len(lines)).select(LINE, ROW)
            first += len(lines)
