"""Write output files whole or not at all."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from veridic.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_FORMULA = r"^(\s*[-=+@]|[\t\r])"


@contextmanager
def _writing(path: str | Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: cannot write it: the folder {Path(path).parent} does not exist") from None
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror or error}") from None


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, with the same suffix, and rename it on success.

    A path that cannot be written is an InputError on entry, before any work is done.
    """
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".{target.stem[:40]}.{secrets.token_hex(4)}{target.suffix}"
    with _writing(path):
        if target.exists() and not target.is_file():
            raise InputError(
                f"{path}: cannot write it: it is a {'folder' if target.is_dir() else 'device or pipe'}"
            )
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"{path}: cannot write it: the file is read-only")
        temporary.touch(exist_ok=False)
    try:
        yield temporary
        with _writing(path):
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise InputError(f"{path}: cannot write it: the disk is full") from None
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def table_writer(path: str | Path) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Yield a function that appends a frame to the CSV file `path`, which is written atomically.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    import polars as pl

    def inert(cells: pl.Expr) -> pl.Expr:
        return cells.cast(pl.String).str.replace(_FORMULA, "'${1}")

    with atomic(path) as temporary, temporary.open("wb") as file:
        columns: list[str] = []

        def append(frame: pl.DataFrame) -> None:
            first = not columns
            if first:
                columns.extend(frame.columns)
            text = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
            frame = frame.select(pl.selectors.by_name(columns)).with_columns(inert(text.as_expr()))
            frame.columns = pl.select(inert(pl.lit(pl.Series(columns)))).to_series().to_list()
            with _writing(path):
                frame.write_csv(file, include_header=first)

        yield append
