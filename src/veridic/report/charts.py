"""Kinds of chart that several commands use."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import altair as alt
import polars as pl

from veridic.report.figure import DASHES, HEIGHT, INK, PALETTE, WIDTH, colours, labels, scale, table

MOST_CLASSES = 24
BLUES = ["#F4F9FC", "#8CC0DF", "#00568A"]
REDS = ["#FDF7F2", "#EFB183", "#A84400"]
REST = "(others)"


def share_axis(field: str, title: str, top: float | None = 1) -> alt.Y:
    extent = alt.Scale(domain=[0, top]) if top else alt.Scale(zero=True)
    return alt.Y(
        field, type="quantitative", title=title, scale=extent, axis=alt.Axis(format=".2~%", tickCount=5)
    )


def series(field: str, names: Sequence[str], title: str | None = None) -> dict[str, Any]:
    """Colour by name, and past the palette's end also dashes, under one legend."""
    key = alt.Legend(title=title, symbolType="stroke", symbolStrokeWidth=2.5, symbolSize=300, symbolLimit=40)
    rounds = (dash for dash in cycle(DASHES) for _ in PALETTE)
    return {
        "color": alt.Color(field, type="nominal", scale=scale(colours(names)), legend=key),
        "strokeDash": alt.StrokeDash(
            field, type="nominal", scale=scale(dict(zip(names, rounds, strict=False))), legend=key
        ),
    }


def banded_lines(
    rows: pl.DataFrame | None,
    x: alt.X,
    y: alt.Y,
    names: Sequence[str],
    width: int = WIDTH,
    height: int = HEIGHT,
    **line: Any,
) -> alt.LayerChart:
    """A line of `value` for each `name`, in a band from `low` to `high`. Without rows, a facet supplies them."""
    base, looks = alt.Chart(width=width, height=height).encode(x), series("name", names)
    shape = {"interpolate": line.get("interpolate", "linear"), "clip": True}
    band = base.mark_area(opacity=0.16, aria=False, **shape).encode(
        alt.Y(**{**y.to_dict(validate=False), "field": "low"}),
        y2="high:Q",
        fill=alt.Fill("name:N", scale=scale(colours(names)), legend=None),
    )
    lines = base.mark_line(**{**shape, **line}).encode(y, tooltip=["name:N"], **looks)
    return alt.layer(band, lines, data=alt.Undefined if rows is None else table(rows))


def threshold(value: float, text: str, channel: str = "y") -> list[alt.Chart]:
    """A dashed line across the chart, with its name."""
    base = alt.Chart(table({"at": [float(value)], "text": [text]})).encode(**{channel: alt.datum(value)})
    place: dict[str, Any] = {"x": 4, "dy": -7, "align": "left"} if channel == "y" else {"y": -8}
    return [
        base.mark_rule(color="#555555", strokeDash=[4, 3]),
        base.mark_text(color="#555555", fontSize=10, **place).encode(text="text:N"),
    ]


def grid(
    cells: Sequence[Mapping[str, Any]],
    rows: tuple[str, Sequence[str]],
    columns: tuple[str, Sequence[str]],
    shades: Sequence[str] = BLUES,
    cell: tuple[int, int] = (56, 26),
    font_size: int = 11,
) -> alt.LayerChart:
    """A table of `text` by `row` and `column`, darker as `shade` goes from 0 to 1; a null shade is grey.

    `rows` and `columns` are each a title and the names in order. `detail` is shown under the pointer.
    """
    fits = max(map(len, columns[1])) * 6 <= cell[0]
    across = alt.Axis(
        orient="top",
        labelAngle=0 if fits else -40,
        labelAlign="center" if fits else "left",
        domain=False,
        ticks=False,
        labelPadding=5,
    )
    base = alt.Chart(table(cells), width=cell[0] * len(columns[1]), height=cell[1] * len(rows[1])).encode(
        alt.X("column:N", title=columns[0] or None, scale=alt.Scale(domain=list(columns[1])), axis=across),
        alt.Y(
            "row:N",
            title=rows[0] or None,
            scale=alt.Scale(domain=list(rows[1])),
            axis=alt.Axis(domain=False, ticks=False, labelPadding=5),
        ),
        tooltip="detail:N",
    )
    shade = alt.Fill(
        "shade:Q", scale=alt.Scale(domain=[0, 0.5, 1], range=list(shades), clamp=True), legend=None
    )
    ink = alt.when(alt.datum.shade > 0.7).then(alt.value("white")).otherwise(alt.value(INK))
    return alt.layer(
        base.mark_rect(fill="#EEEEEE", stroke="white", strokeWidth=1.5, aria=False),
        base.mark_rect(stroke="white", strokeWidth=1.5, aria=False)
        .transform_filter("isValid(datum.shade)")
        .encode(fill=shade),
        base.mark_text(fontSize=font_size, lineBreak="\n")
        .transform_filter("datum.text")
        .encode(text="text:N", color=ink),
    )


def confusion(counts: Mapping[tuple[str, str], int], guessed: str) -> alt.LayerChart:
    """Counts by truth and guess, as shares of each truth. Past MOST_CLASSES, the rarest names are pooled."""
    totals = Counter[str]()
    for (truth, guess), count in counts.items():
        totals.update({truth: count})
        totals.update({guess: count})
    common = {name for name, _ in totals.most_common(MOST_CLASSES)}
    truths = [truth for truth, _ in counts]
    shown = labels((name for name in [*truths, *totals] if name in common), [REST])
    pooled, by_truth = Counter[tuple[str, str]](), Counter[str]()
    for (truth, guess), count in counts.items():
        pooled[shown.get(truth, REST), shown.get(guess, REST)] += count
        by_truth[shown.get(truth, REST)] += count
    columns = [*shown.values(), *[REST] * (len(totals) > len(shown))]
    rows = [name for name in columns if by_truth[name]]
    cells = []
    for row in rows:
        for column in columns:
            count, share = pooled[row, column], pooled[row, column] / by_truth[row]
            text = "" if not count else "<1" if share < 0.005 else f"{100 * share:.0f}"
            detail = f"{count:,} of {by_truth[row]:,}"
            cells.append({"row": row, "column": column, "shade": share, "text": text, "detail": detail})
    side = max(24, min(64, 480 // len(columns)))
    return grid(cells, ("truth", rows), (guessed, columns), cell=(side, min(side, 40)))


def bars(
    values: Mapping[str, float], title: str, number: str, colour: str = PALETTE[0], width: int = 420
) -> alt.LayerChart:
    """A bar per name, with its value in the d3 format `number`."""
    names = list(labels(values).values())
    base = alt.Chart(
        table({"name": names, "value": [float(value) for value in values.values()]}),
        width=width,
        height=20 * len(names),
    ).encode(
        alt.X("value:Q", title=title, axis=alt.Axis(format=number.replace("%", "~%"), tickCount=5)),
        alt.Y(
            "name:N", title=None, scale=alt.Scale(domain=names), axis=alt.Axis(ticks=False, labelPadding=5)
        ),
    )
    return alt.layer(
        base.mark_bar(color=colour, height=13),
        base.transform_calculate(end="max(datum.value, 0)")
        .mark_text(align="left", dx=4)
        .encode(x="end:Q", text=alt.Text("value:Q", format=number)),
    )
