"""From what the user passed (paths, standard input, frames, arrays) to sheets."""

import glob
import gzip
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from veridic.errors import InputError, listing
from veridic.tables.delimited import Delimited
from veridic.tables.formats import InMemory, JsonLines, Parquet, open_workbook, spell
from veridic.tables.header import is_comment
from veridic.tables.sheet import Sheet
from veridic.tables.text import first_lines, reading, signature

_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".log", ".parquet", ".jsonl", ".ndjson", ".xlsx")
_IN_MEMORY = "data"


def open_sheets(source: Any, needed: Sequence[str], words: Collection[str]) -> tuple[str, list[Sheet], bool]:
    """A name for messages, the sheets, and whether more than a plain file was asked for.

    `words` may stand in a header.
    """
    if isinstance(source, str | os.PathLike):
        source = [source]
    if isinstance(source, list | tuple) and all(isinstance(item, str | os.PathLike) for item in source):
        if not source:
            raise InputError("the list of data files is empty")
        paths = dict.fromkeys(path for item in source for path in _expand(os.fspath(item)))
        sheets = [_open_file(path, words) for path in paths]
        several = len(source) > 1 or list(paths) != [Path(os.path.expanduser(source[0]))]  # noqa: PTH111
        return listing(source, 3) if several else sheets[0].name, sheets, several
    return _IN_MEMORY, [_open_object(source, needed)], False


def _natural(path: Path) -> list[str | int]:
    """Sorts run2 before run10."""
    parts = re.split("([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _expand(text: str) -> list[Path]:
    path = Path(os.path.expanduser(text))  # noqa: PTH111  (Path's own raises on an unknown user)
    with reading(text):
        if not text:
            raise InputError("the path of the data file is empty")
        if path.is_dir():
            found = [
                child
                for child in path.iterdir()
                if child.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
                and not child.name.lower().startswith((".", "~$", "readme", "license"))
            ]
            problem = f"the folder holds no table ({', '.join(_SUFFIXES)})"
        elif text == "-" or path.exists():
            return [path]
        else:
            found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
            problem = "no file matches" if re.search(r"[*?]", text) else "no such file"
        found = [child for child in found if child.is_file()]
    if not found:
        raise InputError(f"{text}: {problem}")
    return sorted(found, key=_natural)


def includes(source: Any, path: Path) -> bool:
    """Whether `path` is one of the files that `source` names."""
    given = source if isinstance(source, list | tuple) else [source]
    named = [os.fspath(one) for one in given if isinstance(one, str | os.PathLike) and one != "-"]
    return path.is_file() and any(
        file.exists() and path.samefile(file) for one in named for file in _expand(one)
    )


def scratch_folder(owner: object) -> Path:
    """A temporary folder that goes when `owner` does, or at exit."""
    folder = tempfile.mkdtemp(prefix="veridic-")
    weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _spool(stream: IO[bytes] | gzip.GzipFile, owner: object) -> Path:
    """Copy a stream to disk, so that it can be read more than once in flat memory."""
    path = scratch_folder(owner) / "input"
    with path.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return path


@cache
def _standard_input(stdin: Any) -> Path:
    if stdin is None or stdin.isatty():
        raise InputError("standard input: nothing is piped in; pipe a table in, or name a file")
    return _spool(stdin.buffer, stdin)


class _Spools:
    """Keeps a pipe's copy alive for as long as its sheet."""


def _open_file(given: Path, words: Collection[str]) -> Sheet:
    name, path, spools = str(given), given, _Spools()
    if name == "-":
        name = "standard input"
    with reading(name):
        if str(given) == "-":
            path = _standard_input(sys.stdin)
        elif given.is_fifo():
            with given.open("rb") as pipe:
                path = _spool(pipe, spools)
        start = signature(path)
    sheet: Sheet
    if start == b"PAR1":
        sheet = Parquet(path, name)
    elif start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        sheet = open_workbook(path, name, words)
    elif _is_json(path, name):
        sheet = JsonLines(path, name)
    else:
        sheet = Delimited(path, name, words)
    sheet.stem = Path(re.sub(r"(?i)\.gz$", "", given.name)).stem
    weakref.finalize(sheet, id, spools)
    return sheet


def _is_json(path: Path, name: str) -> bool:
    first = next((line for line in first_lines(path, name) if line.strip() and not is_comment(line)), "")
    return re.match(r'\s*(\[\s*)?(\{\s*("|\}|$)|$(?<=\[))', first) is not None


def _open_object(source: Any, needed: Sequence[str]) -> Sheet:
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    pairs: list[tuple[Any, Any]]
    if isinstance(source, pl.DataFrame):
        pairs = list(source.to_dict().items())
    elif isinstance(source, Mapping):
        pairs = list(source.items())
    elif isinstance(source, np.ndarray):
        pairs = _array_columns(source, needed)
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        # A named pandas index, often the time, is a column like any other.
        levels = [level for level in source.index.names if level is not None and level not in source.columns]
        pairs = [(level, source.index.get_level_values(level)) for level in levels] + list(source.items())
    else:
        raise InputError(
            f"cannot read a table from {type(source).__name__}; "
            "pass a path, a data frame, a mapping of column name to values, or an array"
        )
    if not pairs:
        raise InputError(f"{_IN_MEMORY}: the table is empty")
    header, cells = [str(key) for key, _ in pairs], [_series(str(key), values) for key, values in pairs]
    for key, column in zip(header, cells, strict=True):
        if len(column) != len(cells[0]):
            raise InputError(
                f"{_IN_MEMORY}: column {key!r} has {len(column)} rows but {header[0]!r} has {len(cells[0])}"
            )
    return InMemory(_IN_MEMORY, header, cells)


def _array_columns(array: np.ndarray, needed: Sequence[str]) -> list[tuple[str, np.ndarray]]:
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names]
    matrix = array[:, None] if array.ndim == 1 else array
    if not needed:
        raise InputError(f"{_IN_MEMORY}: an array has no column names; pass a mapping or a data frame")
    if matrix.ndim != 2 or matrix.shape[1] != len(needed):
        raise InputError(
            f"{_IN_MEMORY}: the array has shape {array.shape}, but needs one row per step "
            f"and {len(needed)} columns: {listing(needed)}"
        )
    return list(zip(needed, matrix.T, strict=True))


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{_IN_MEMORY}: column {name!r} must be a sequence with one value per step")
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufU":
        return pl.Series(np.asarray(values))
    if isinstance(dtype, np.dtype) and dtype.kind in "Mm":
        return pl.Series(np.asarray(values).astype(f"{dtype.kind}8[us]"))
    if hasattr(values, "isna"):
        values = values.to_numpy(dtype=object, na_value=None)
    return pl.Series([spell(value) for value in values], dtype=pl.String)
