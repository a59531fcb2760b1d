"""The claims and figures of Wu et al."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from msgspec.structs import replace

from veridic.report import charts, compare
from veridic.report.figure import Figure, steps_axis
from veridic.studies.uav_result import UavStudy

SHADES = {"holds": 0.0, "tie": 0.35, "does not hold": 0.9}


def figures(result: UavStudy) -> Iterator[Figure]:
    yield Figure("claims", "The claims", "Each claim of the slides, on each example.", _claims(result))
    entries = [
        replace(one.entry, liars=f"{one.example}, {one.noise} noise", set={}) for one in result.measurements
    ]
    cases = compare.Cases(entries)
    yield compare.means(cases, "steps")
    chart = _histories(result, cases.drawn, [one.actual for one in result.histories], "actual belief")
    yield Figure(
        "belief", "Belief in the true set", "The mean over runs and honest UAVs, at each step.", chart
    )
    so_far = [np.cumsum(one.shared) / np.arange(1, len(one.shared) + 1) for one in result.histories]
    caption = "The share of all updates up to each step that used shared beliefs, over runs and honest UAVs."
    yield Figure(
        "shared", "Use of shared beliefs", caption, _histories(result, cases.drawn, so_far, "updates shared")
    )


def _claims(result: UavStudy) -> charts.Layers:
    cells = [
        {
            "row": one.claim,
            "column": one.example,
            "shade": SHADES[one.verdict],
            "text": one.verdict,
            "detail": one.unit,
        }
        for one in result.claims
    ]
    claims = list(dict.fromkeys(one.claim for one in result.claims))
    examples = list(dict.fromkeys(one.example for one in result.claims))
    return charts.grid(cells, ("", claims), ("", examples), charts.REDS, cell=(96, 26))


def _histories(result: UavStudy, rules: list[str], values: list[Any], title: str) -> alt.FacetChart:
    cases = [f"{one.example}, {one.noise} noise" for one in result.histories]
    headings = list(dict.fromkeys(cases))
    rows = pl.concat(
        pl.DataFrame({"step": np.arange(len(own)) + 1, "value": own, "low": own, "high": own}).with_columns(
            panel=headings.index(case), name=pl.lit(one.rule)
        )
        for one, case, own in zip(result.histories, cases, values, strict=True)
    )
    size = charts.PanelSize.of(len(headings))._replace(height=150)
    x = steps_axis("step", max(rows["step"]), ticks=5)
    lines = charts.banded_lines(x, charts.share_axis("value", title), rules, size, listed=set(rows["name"]))
    return charts.side_by_side(lines, rows, headings, size)
