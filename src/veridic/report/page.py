"""One HTML file that holds its own scripts and data, and asks the network for nothing."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

import jinja2
import vl_convert
from rich.console import Group
from rich.table import Table

from veridic.report.figure import Figure, short, specification, themed
from veridic.result import Result

MOST_ROWS = 200
MOST_CAVEATS = 5
LONGEST_TEXT = 2000
LONGEST_CELL = 160
MOST_LINES = 5


def render(result: Result, caveats: Sequence[str], figures: Sequence[Figure]) -> bytes:
    opening = [_paragraph(text) for text in (result.headline, *caveats[:MOST_CAVEATS])]
    charts = json.dumps([specification(themed(figure.chart)) for figure in figures])
    text = _template().render(
        headline=opening[0]["text"],
        caveats=opening[1:],
        figures=figures,
        blocks=[block for block in islice(_blocks(result), MOST_ROWS) if block not in opening],
        # Packed, no name in the charts can be read as markup, and a name repeated on every row costs little.
        charts=base64.b64encode(gzip.compress(charts.encode(), 6, mtime=0)).decode(),
        vega=_vega(),
    )
    return text.encode()


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader(__package__, ".")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template("page.html")


@cache
def _vega() -> str:
    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


def _blocks(printed: Any) -> Iterator[dict[str, Any]]:
    """What the command prints, as paragraphs and tables."""
    if isinstance(printed, Result):
        yield from _blocks(printed.__rich__())
    elif isinstance(printed, Group):
        for part in printed.renderables:
            yield from _blocks(part)
    elif isinstance(printed, Table):
        columns = [[column.header, *column.cells][: MOST_ROWS + 1] for column in printed.columns]
        header, *rows = ([_cell(cell) for cell in row] for row in zip(*columns, strict=True))
        yield {"header": header, "rows": rows}
        if printed.row_count > MOST_ROWS:
            yield _paragraph(f"{printed.row_count - MOST_ROWS:,} more rows are in --json.")
    elif str(printed).strip():
        yield _paragraph(printed)


def _cell(text: object) -> str:
    return "\n".join(short(line, LONGEST_CELL) for line in str(text).splitlines()[:MOST_LINES])


def _paragraph(text: object) -> dict[str, Any]:
    return {"text": short(text, LONGEST_TEXT)}
