"""What every chart shares: its look, the way it carries data, and the way it shows users' names."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import altair as alt
import polars as pl
from altair.utils.schemapi import debug_mode

# The colours of Okabe and Ito, which readers with any common colour blindness can tell apart.
BLUE, VERMILION, GREEN, PINK, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY, PALE = "#222222", "#8C8C8C", "#E6E6E6"
PALETTE = (BLUE, VERMILION, GREEN, PINK, ORANGE, SKY, INK)
DASHES = ([1, 0], [7, 2], [2, 2], [8, 2, 2, 2], [4, 3])
WIDTH, HEIGHT = 640, 240
LONGEST_NAME = 40
# Vega keeps groups in JavaScript objects, where these keys already mean something.
_RESERVED = re.compile(
    r"constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(Locale)?String|valueOf|__\w+__"
)

_TEXT = {
    "labelFontSize": 11,
    "titleFontSize": 12,
    "titleFontWeight": "normal",
    "labelColor": INK,
    "titleColor": INK,
}
_THEME = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "background": "white",
    "padding": 10,
    "view": {"stroke": None},
    "concat": {"spacing": 32},
    "title": {"anchor": "start", "fontSize": 14, "color": INK, "offset": 10, "subtitleColor": "#555555"},
    "axis": {**_TEXT, "gridColor": "#EFEFEF", "domainColor": GREY, "tickColor": GREY, "labelLimit": 360},
    "axisX": {"grid": False},
    "legend": {**_TEXT, "labelLimit": 260, "symbolOpacity": 1},
    "header": {**_TEXT, "labelFontSize": 12},
    "line": {"strokeWidth": 1.8, "strokeJoin": "round"},
    "text": {"fontSize": 11, "color": INK},
}


class Figure(NamedTuple):
    name: str
    """What `plot(chart=...)` calls it."""
    title: str
    caption: str
    chart: Any


def themed(chart: Any) -> Any:
    return chart.properties(config=_THEME)


def stacked(figures: Sequence[Figure]) -> Any:
    """The figures as one chart, each under its title."""
    with debug_mode(False):
        charts = [figure.chart.properties(title=figure.title) for figure in figures]
        return themed(charts[0] if len(charts) == 1 else apart(alt.vconcat(*charts)))


def apart(concatenated: Any) -> Any:
    """Give each part scales and legends of its own."""
    channels = ("color", "fill", "stroke", "shape", "size", "opacity", "strokeDash")
    return concatenated.resolve_scale(**dict.fromkeys(channels, "independent"))


def specification(chart: Any) -> dict[str, Any]:
    with debug_mode(False):
        return chart.to_dict(validate=False)


def table(rows: pl.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> alt.InlineData:
    """Rows as a chart's data. CSV is a third of the size of JSON, and has no limit on rows in Altair."""
    frame = (
        rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, infer_schema_length=None, strict=False)
    )
    floats = pl.selectors.float().as_expr()
    frame = frame.with_columns(pl.when(floats.is_finite()).then(floats.round_sig_figs(5)))
    kinds = {
        name: "boolean" if kind == pl.Boolean else "number"
        for name, kind in frame.schema.items()
        if kind != pl.String
    }
    return alt.InlineData(values=frame.write_csv(), format=alt.DataFormat(type="csv", parse=kinds))


def short(name: object, most: int = LONGEST_NAME) -> str:
    """A name that fits a label. Characters that cannot be printed would also be illegal in SVG."""
    text = str(name)
    text = text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return "".join(letter if letter.isprintable() else " " for letter in text)


def labels(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """A short label for each name, distinct from the others and from those `taken`."""
    found: dict[str, str] = {}
    used = set(taken)
    for name in dict.fromkeys(names):
        label, copy = short(name), 1
        label += " " * bool(_RESERVED.fullmatch(label))
        while label in used:
            copy += 1
            label = f"{short(name)} ({copy})"
        used.add(label)
        found[name] = label
    return found


def colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(names), cycle(PALETTE)))


def scale(mapping: Mapping[str, Any]) -> alt.Scale:
    return alt.Scale(domain=list(mapping), range=list(mapping.values()))


def legend(names: Collection[str], **options: Any) -> alt.Legend:
    """Above the chart, in as many columns as fit."""
    columns = max(WIDTH // (6 * max(map(len, names)) + 48), 1)
    return alt.Legend(**{"orient": "top", "title": None, "offset": 8, "columns": columns, **options})


def is_early(step: float, last: float) -> bool:
    """Whether all that happens up to `step` would be lost at the left edge of a linear axis."""
    return 0 < 20 * step < last


def round_numbers(low: float, high: float) -> list[float]:
    """Ticks for a logarithmic axis."""
    leads = (1,) if high > 300 * low else (1, 3) if high > 10 * low else (1, 2, 5)
    ticks = (
        lead * 10.0**power
        for power in range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for lead in leads
    )
    return [tick for tick in ticks if low <= tick <= high]


def steps_axis(field: str, last: float, logarithmic: bool = False, ticks: int = 8, first: float = 1) -> alt.X:
    """A logarithmic axis starts at `first`, and a linear one at 0."""
    start, end = float(first) * logarithmic, 1.02 * max(last, 2)
    extent = alt.Scale(type="log" if logarithmic else "linear", domain=[start, end], nice=False)
    marks: dict[str, Any] = (
        {"values": round_numbers(start, end)}
        if logarithmic
        else {"tickCount": min(ticks, int(end)), "tickMinStep": 1}
    )
    axis = alt.Axis(
        labelExpr=f"format(datum.value, '{'~s' if last >= 10_000 else ',d'}')",
        labelOverlap=True,
        labelFlush=False,
        **marks,
    )
    return alt.X(field, type="quantitative", title="step", scale=extent, axis=axis)


def some_of(shown: int, total: int, things: str) -> str:
    """A sentence for a caption, if the chart leaves something out."""
    return f" It shows {shown:,} of the {total:,} {things}." if shown < total else ""
