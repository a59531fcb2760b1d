"""Kinds of chart that several commands use."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import altair as alt
import polars as pl

from veridic.report.figure import (
    BLUE,
    DASHES,
    INK,
    VERMILION,
    WIDTH,
    colours,
    labels,
    legend,
    round_numbers,
    scale,
    table,
)

MOST_CLASSES = 24
BLUES = ["#F4F9FC", "#8CC0DF", "#00568A"]
REDS = ["#FDF9F6", "#EFB183", "#A84400"]
BANDS = " Bands are 95% confidence intervals."
REST = "(others)"
THRESHOLD: dict[str, Any] = {"color": "#555555", "strokeDash": [4, 3]}
# What `alt.layer` returns.
Layers = alt.LayerChart | alt.FacetChart


class PanelSize(NamedTuple):
    width: int
    height: int
    across: int = 1

    @classmethod
    def of(cls, count: int, total_width: int = WIDTH) -> "PanelSize":
        """For this many panels that fill the width."""
        across = count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4
        width = min(total_width // across - 20, 460)
        return cls(width, min(int(0.8 * width), 260), across)


def side_by_side(
    layers: Layers, rows: pl.DataFrame, headings: Sequence[str], size: PanelSize
) -> alt.FacetChart:
    """The layers once for each `panel` of the rows, which is a place in `headings`."""
    # Vega-Lite rewrites each "datum.value" in the expression, even inside a string.
    names = json.dumps(list(headings)).replace(".", r"\u002e") + "[datum.value]"
    header = alt.Header(labelExpr=names, labelAnchor="start", labelPadding=4, labelLimit=size.width + 15)
    return (
        layers.properties(data=table(rows))
        .facet(
            alt.Facet("panel:O", title=None, header=header),
            columns=size.across,
            spacing={"row": 12, "column": 20},
        )
        # A shared axis would stand under the gap in an unfilled last row.
        .resolve_axis(x="independent" if rows["panel"].n_unique() % size.across else "shared")
    )


def percent(share: float) -> str:
    """Two figures, though never rounded to all."""
    return f"{100 * share:.2g}%" if share < 0.995 else "100%" if share == 1 else ">99%"


def share_axis(field: str, title: str, top: float | None = 1) -> alt.Y:
    extent = alt.Scale(domain=[0, top], nice=False) if top else alt.Scale(zero=True)
    return alt.Y(
        field, type="quantitative", title=title, scale=extent, axis=alt.Axis(format=".2~%", tickCount=5)
    )


def rare_share_axis(field: str, title: str, least: float) -> alt.Y:
    """Logarithmic down to about `least`, and linear from there to 0."""
    decades = min(max(math.ceil(-math.log10(least)), 1), 6)
    extent = alt.Scale(type="symlog", constant=10**-decades / 2, domain=[0, 1])
    ticks = alt.Axis(format=".4~%", values=[0, *(10.0**-power for power in range(decades + 1))])
    return alt.Y(field, type="quantitative", title=title, scale=extent, axis=ticks)


def amounts(low: float, high: float, room: float = 0.05) -> dict[str, Any]:
    """The scale and axis for positive amounts: from 0 if they are alike, and otherwise logarithmic.

    `room` is the part of the axis that is added above the highest.
    """
    number = "~s" if high >= 10_000 else ",~r"
    if not 0 < 20 * low < high:
        return {
            "scale": alt.Scale(domain=[0, (1 + room) * high], nice=False),
            "axis": alt.Axis(format=number, tickCount=4),
        }
    ends = [low / (high / low) ** 0.05, high * (high / low) ** room]
    ticks = alt.Axis(
        labelExpr=f"format(datum.value, '{number}')", values=round_numbers(*ends), labelOverlap=True
    )
    return {"scale": alt.Scale(type="log", domain=ends, nice=False), "axis": ticks}


def banded_lines(
    x: alt.X,
    y: alt.Y,
    names: Sequence[str],
    size: PanelSize,
    dots: bool = False,
    listed: Collection[str] = (),
) -> Layers:
    """A line for each `name`, in a band from `low` to `high`. Dashes keep lines apart in grey print.

    A name's look comes from its place in `names`. The legend has all of them, or those `listed`.
    """
    base = alt.Chart(width=size.width, height=size.height).encode(x)
    key = legend(
        names,
        values=[name for name in names if name in (listed or names)],
        symbolType="stroke",
        symbolStrokeWidth=2,
        symbolSize=600,
    )
    colour = alt.Color("name:N", scale=scale(colours(names)), legend=key)
    dashes = alt.StrokeDash("name:N", scale=scale(dict(zip(names, cycle(DASHES)))), legend=key)
    low = y.copy()
    low["shorthand"] = "low"
    layers = [
        base.mark_area(opacity=0.16, clip=True, aria=False).encode(low, y2="high:Q", color=colour),
        base.mark_line(aria=False).encode(y, color=colour, strokeDash=dashes, tooltip="name:N"),
    ]
    if dots:
        layers.append(base.mark_rule(aria=False).encode(low, y2="high:Q", color=colour))
        layers.append(
            base.mark_point(size=36, opacity=1, filled=True, aria=False).encode(
                y, color=colour, tooltip=["name:N", "value:Q"]
            )
        )
    return alt.layer(*layers)


def threshold(value: float, text: str, channel: str = "y") -> list[alt.Chart]:
    """A dashed line across the chart, with its name."""
    base = alt.Chart(table({"text": [text]})).encode(**{channel: alt.datum(value)})
    place: dict[str, Any] = {"x": 4, "dy": -7, "align": "left"} if channel == "y" else {"y": -8}
    return [
        base.mark_rule(**THRESHOLD),
        base.mark_text(color="#555555", fontSize=10, **place).encode(text="text:N"),
    ]


def grid(
    cells: Sequence[Mapping[str, Any]],
    rows: tuple[str, Sequence[str]],
    columns: tuple[str, Sequence[str]],
    shades: Sequence[str] = BLUES,
    cell: tuple[int, int] = (56, 26),
    font_size: float = 11,
) -> Layers:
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
    centred = alt.expr(r"6 - 6 * length(split(datum.text, '\n'))")
    ink = alt.when(alt.datum.shade > 0.72).then(alt.value("white")).otherwise(alt.value(INK))
    return alt.layer(
        base.mark_rect(fill="#EEEEEE", stroke="white", strokeWidth=1.5, aria=False),
        base.mark_rect(stroke="white", strokeWidth=1.5, aria=False)
        .transform_filter("isValid(datum.shade)")
        .encode(fill=shade),
        base.mark_text(fontSize=font_size, lineBreak="\n", lineHeight=12, dy=centred)
        .transform_filter("datum.text")
        .encode(text="text:N", color=ink),
    )


def confusion(counts: Mapping[tuple[str, str], float], guessed: str) -> Layers:
    """Counts by truth and guess, as shares of each truth. Past MOST_CLASSES, the rarest names are pooled."""
    totals = dict.fromkeys([*(truth for truth, _ in counts), *(guess for _, guess in counts)], 0.0)
    for (truth, guess), count in counts.items():
        totals[truth] += count
        totals[guess] += count
    common = set(sorted(totals, key=lambda name: -totals[name])[:MOST_CLASSES])
    shown = labels((name for name in totals if name in common), [REST])
    pooled, by_truth = defaultdict[tuple[str, str], float](float), defaultdict[str, float](float)
    for (truth, guess), count in counts.items():
        pooled[shown.get(truth, REST), shown.get(guess, REST)] += count
        by_truth[shown.get(truth, REST)] += count
    columns = [*shown.values(), *[REST] * (len(totals) > len(shown))]
    rows = [name for name in columns if by_truth[name]]
    cells = []
    for row in rows:
        for column in columns:
            count, share = pooled[row, column], pooled[row, column] / by_truth[row]
            text = "" if not count else "<1" if share < 0.01 else f"{100 * share:.0f}"
            detail = f"{round(count, 1):,.12g} of {by_truth[row]:,.0f}"
            cells.append({"row": row, "column": column, "shade": share, "text": text, "detail": detail})
    side = max(24, min(64, 480 // len(columns)))
    return grid(cells, ("truth", rows), (guessed, columns), cell=(side, min(side, 40)))


def bars(
    values: Mapping[str, float],
    title: str,
    number: str,
    colour: str = BLUE,
    width: int = 420,
    marked: str | None = None,
) -> Layers:
    """A bar per name, with its value in the d3 format `number`. The `marked` one stands out."""
    names = list(labels(values).values())
    rows = {
        "name": names,
        "value": list(map(float, values.values())),
        "marked": [name == marked for name in values],
    }
    base = alt.Chart(table(rows), width=width, height=20 * len(names)).encode(
        alt.X("value:Q", title=title, axis=alt.Axis(format=".2~%" if "%" in number else ",~f", tickCount=5)),
        alt.Y(
            "name:N", title=None, scale=alt.Scale(domain=names), axis=alt.Axis(ticks=False, labelPadding=5)
        ),
    )
    tint = alt.when("datum.marked").then(alt.value(VERMILION)).otherwise(alt.value(colour))
    figures = base.transform_calculate(end="max(datum.value, 0)").mark_text(align="left", dx=4)
    return alt.layer(
        base.mark_bar(height=13).encode(color=tint),
        figures.encode(x="end:Q", text=alt.Text("value:Q", format=number)),
    )
