"""A column of the trace as a panel per agent, with thresholds, rulings, decisions and liars marked."""

import math
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from veridic.arrays import Floats
from veridic.report.charts import THRESHOLD, PanelSize, side_by_side
from veridic.report.figure import GREY, INK, WIDTH, legend, scale, short, steps_axis
from veridic.report.run.focus import OTHERS
from veridic.report.run.history import History

PANEL_HEIGHT = 110
# Evidence is drawn up to this many times its highest threshold, and stays at the top beyond that.
HEADROOM = 1.8


def panels(
    history: History,
    column: str,
    levels: dict[str, float],
    measure: str | None = None,
) -> alt.FacetChart:
    """`measure` is the axis title of a column that holds something other than beliefs."""
    levels = {name: level for name, level in levels.items() if math.isfinite(level)}
    top = HEADROOM * max([*levels.values(), 1]) if measure else 1
    size = PanelSize.of(len(history.names), WIDTH + 60)
    width = size.width
    x = steps_axis("step", history.episode.steps, history.logarithmic, ticks=width // 50)
    ticks = (
        alt.Axis(tickCount=3, grid=False)
        if measure
        else alt.Axis(values=[0, 0.5, 1], format=".1~f", grid=False)
    )
    extent = alt.Scale(domain=[-0.07 * top, 1.07 * top], nice=False)
    y = alt.Y("value:Q", title=measure or "belief", scale=extent, axis=ticks)
    key = legend(history.lines.colours, symbolType="stroke", symbolStrokeWidth=3, symbolSize=200)
    colour = alt.Color("hypothesis:N", scale=scale(history.lines.colours), legend=key)
    thickness = 1.8 if measure or len(history.steps) < 100 else 1.1
    beside = alt.expr(f"{thickness} * datum.shift")
    course: dict[str, Any] = {"interpolate": "step-after" if measure else "linear", "aria": False}

    def part(name: str) -> alt.Chart:
        # The layers of a facet share one table.
        return alt.Chart(width=width, height=max(PANEL_HEIGHT, width * 2 // 5)).transform_filter(
            alt.datum.part == name
        )

    layers = [
        part("misfit").mark_rect(color="#E4DDF0", aria=False).encode(x, x2=alt.value(width)),
        part("misfit")
        .mark_text(align="right", x=width - 3, y=8, fontSize=10, color="#555555")
        .encode(text="note:N"),
        part("liar").mark_rect(color="#FBEBDD", aria=False),
        part("others").mark_area(color=GREY, opacity=0.2, **course).encode(x, y, y2="high:Q"),
        part("level").mark_rule(**THRESHOLD).encode(y=y),
        part("change").mark_rule(color=GREY, strokeDash=[1, 2]).encode(x=x),
        part("change")
        .mark_text(align="right", dx=-3, y=6, fontSize=10, color="#555555")
        .encode(x=x, text=alt.value("change")),
        part("decision").mark_rule(color=INK, strokeWidth=1).encode(x=x),
        part("line")
        .mark_line(strokeWidth=thickness, yOffset=beside, **course)
        .encode(x, y, color=colour, tooltip=["hypothesis:N"]),
        part("ruling")
        .mark_point(
            shape="cross",
            angle=45,
            size=110,
            filled=True,
            opacity=1,
            stroke="white",
            strokeWidth=0.8,
            yOffset=alt.expr("4 * datum.shift"),
        )
        .encode(
            x,
            y,
            color=colour,
            tooltip=["hypothesis:N", alt.Tooltip("step:Q", title="ruled out at step")],
        ),
        part("level")
        .transform_filter(alt.datum.panel == 0)
        .mark_text(align="left", x=3, fontSize=10, color="#555555", dy=alt.expr("7 * datum.shift"))
        .encode(y=y, text="note:N"),
    ]
    values = history[column].clip(0, top)
    shifts = _shifts(values[..., : len(history.lines.cells)].round(6))
    rows = pl.concat(
        [*_curves(history, values, shifts), _marks(history, values, shifts, levels, top)],
        how="diagonal_relaxed",
    )
    return side_by_side(alt.layer(*layers), rows, _headings(history), size)


def _headings(history: History) -> list[str]:
    cast, headings = history.batch.cast, []
    for name, slot in zip(history.names, cast.liar_slot[history.run, history.agents], strict=True):
        outcome = history.episode.agents[name]
        if slot >= 0:
            kind, target = (
                cast.kinds[slot],
                history.scenario.setting.space.name(cast.targets[history.run, slot]),
            )
            status = f"liar ({kind.name}{f':{short(target, 12)}' * kind.needs_target})"
        elif outcome.decision is None:
            status = "decision withheld" if outcome.withheld else "undecided"
        else:
            status = f"{short(outcome.decision, 16)} at step {outcome.decided_at:,}"
        headings.append(f"{short(name, 16)}: {status}" + ", suspected" * (name in history.episode.suspects))
    return headings


def _shifts(values: Floats) -> Floats:
    """[agents, lines]: how many line widths to move each, so that lines that are equal throughout lie side by side."""
    equal = (values[..., None] == values[..., None, :]).all(axis=0)
    return np.tril(equal, -1).sum(axis=-1) - (equal.sum(axis=-1) - 1) / 2


def _curves(history: History, values: Floats, shifts: Floats) -> list[pl.DataFrame]:
    lines, frames = history.lines, []
    names = list(lines.colours)
    for panel in range(len(history.names)):
        shared = pl.DataFrame({"step": history.steps}).with_columns(panel=panel)
        own = values[:, panel].round(3)
        if len(lines.others):
            frames.append(shared.with_columns(part=pl.lit("others"), value=own[:, -2], high=own[:, -1]))
        # The truth comes last, and so lies on top.
        for line in np.argsort(lines.true, kind="stable"):
            curve = shared.with_columns(
                part=pl.lit("line"), hypothesis=pl.lit(names[line]), value=own[:, line]
            )
            frames.append(curve.with_columns(shift=shifts[panel, line]))
    return frames


def _marks(
    history: History, values: Floats, shifts: Floats, levels: dict[str, float], top: float
) -> pl.DataFrame:
    marks: list[dict[str, Any]] = []
    # Only recorded episodes have names, and they ignore the scenario's simulation.
    change = None if history.batch.names else history.scenario.simulation.change
    for panel, name in enumerate(history.names):
        outcome = history.episode.agents[name]
        for index, (note, level) in enumerate(levels.items()):
            side = 1 if index or level > 0.9 * top else -1
            marks.append({"panel": panel, "part": "level", "value": level, "note": note, "shift": side})
        if change and change <= history.episode.steps:
            marks.append({"panel": panel, "part": "change", "step": change})
        for misfit in (one for one in history.episode.misfits if one.agent == name):
            marks.append(
                {
                    "panel": panel,
                    "part": "misfit",
                    "step": max(misfit.since, 1),
                    "note": f"misfit: {misfit.cause}",
                }
            )
        if not outcome.honest:
            marks.append({"panel": panel, "part": "liar"})
            continue
        marks.append(
            {"panel": panel, "part": "decision" if outcome.decided_at else "none", "step": outcome.decided_at}
        )
        for line, label in enumerate(history.lines.colours):
            if step := int(history.ruled_out_at[panel, line]):
                place = {"value": values[np.searchsorted(history.steps, step), panel, line], "step": step}
                shift = 0 if label == OTHERS else shifts[panel, line]
                marks.append({"panel": panel, "part": "ruling", "hypothesis": label, "shift": shift, **place})
    return pl.DataFrame(marks, infer_schema_length=None)
