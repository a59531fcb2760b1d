"""Users' tables, in whatever format and layout, as batches with one row per step.

Polars is imported only once a table is opened.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from veridic.tables.batch import Batch, Text
from veridic.tables.symbols import match_symbol
from veridic.tables.table import Table

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import polars as pl

__all__ = ["Batch", "Source", "Table", "Text", "match_symbol", "open_table", "read_rows"]

Source: TypeAlias = Union[
    str, Path, Sequence[str | Path], Mapping[str, Any], "pl.DataFrame", "pd.DataFrame", "np.ndarray"
]


def open_table(
    source: Source,
    *,
    needed: Sequence[str] = (),
    time: str | None = None,
    agent: str | None = None,
    value: str | None = None,
    episode: str | None = None,
    where: Mapping[str, Sequence[str]] | None = None,
) -> Table:
    """Open `source` as a wide table with one row per step.

    Args:
        source: A path ("-" is standard input), a glob, a folder or a list of paths; a Polars or
            pandas frame; a mapping of column name to values; or an array whose columns are `needed`.
        needed: Columns that will be read. They help to find the header and to recognise the layout.
        time: The time column of a long table, or the one that aligns one file per agent.
        agent: The column of a long table that names the agent.
        value: The column that holds the reading in either of those layouts.
        episode: The episode column. With one file per episode it holds the file's stem.
        where: For each column, the values of the rows to keep.
    """
    from veridic.tables.layouts import Roles, arrange
    from veridic.tables.sources import open_sheets
    from veridic.tables.where import Condition

    roles = Roles(list(needed), time, agent, value, episode)
    conditions = [Condition(column, values) for column, values in (where or {}).items()]
    name, sheets, several = open_sheets(source, roles.needed, roles.header_words(where or {}))
    return Table(name, arrange(name, sheets, several, roles, conditions), conditions)


def read_rows(
    path: str | Path, numbers: Sequence[str] = (), texts: Sequence[str] = (), known: Collection[str] = ()
) -> Batch:
    """Read the whole of a small file whose header is optional, such as an edge list.

    Columns are taken by name if a header has these names, else by position: `numbers`, then `texts`.
    `known` holds values that the text columns may have, which tells a header from data.
    No cell is missing in the result, and it may have no rows.
    """
    from veridic.tables.lists import read_list

    return read_list(Path(path), numbers, texts, known)
