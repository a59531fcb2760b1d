"""With `--follow`: a strip per agent that shows its decision at each step, under a strip of the label."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import polars as pl

from veridic.report.figure import (
    GREY,
    INK,
    PALE,
    WIDTH,
    Figure,
    colours,
    labels,
    legend,
    scale,
    short,
    some_of,
    table,
)
from veridic.report.run.focus import MOST_LINES
from veridic.running.result import Episode
from veridic.running.tracking import Change

# A strip with more changes than this is sampled, at twice as many steps as it has pixels.
MOST_STRETCHES = 2 * WIDTH
LABEL, NOTHING, ANOTHER = "label", "no decision", "another"


def figure(episode: Episode, names: list[str]) -> Figure:
    titles = labels((_title(episode, name) for name in names), [LABEL])
    logs = {LABEL: episode.changes} if episode.changes else {}
    for name in names:
        agent = episode.agents[name]
        logs[titles[_title(episode, name)]] = (agent.changes or []) if agent.honest else []
    rows = pl.concat(
        stretches(log, episode.steps).with_columns(strip=pl.lit(name)) for name, log in logs.items()
    )
    length = pl.col("stop") - pl.col("start")
    held = (
        rows.drop_nulls("decision")
        .group_by("decision")
        .agg(time=length.sum())
        .sort("time", "decision", descending=True)
    )
    named = labels(sorted(held["decision"].head(MOST_LINES)), [NOTHING, ANOTHER])
    tints = colours(named.values()) | ({ANOTHER: GREY} if len(held) > MOST_LINES else {}) | {NOTHING: PALE}
    rows = rows.with_columns(
        state=pl.col("decision").replace_strict(
            {**named, None: NOTHING}, default=ANOTHER, return_dtype=pl.String
        ),
        decision=pl.col("decision")
        .replace({name: short(name) for name in held["decision"]})
        .fill_null(NOTHING),
        pixels=length * WIDTH // episode.steps,
    )
    extent = alt.Scale(domain=[1, episode.steps + 1], nice=False)
    base = alt.Chart(table(rows), width=WIDTH, height=24 * len(logs)).encode(
        alt.X("start:Q", title="step", scale=extent, axis=alt.Axis(format=",d", tickMinStep=1, tickCount=8)),
        alt.Y(
            "strip:N",
            title=None,
            scale=alt.Scale(domain=list(logs), paddingInner=0.2),
            axis=alt.Axis(domain=False, ticks=False, labelPadding=6),
        ),
    )
    strips = base.mark_rect(aria=False).encode(
        x2="stop:Q",
        color=alt.Color("state:N", scale=scale(tints), legend=legend(tints)),
        tooltip=["decision:N", alt.Tooltip("start:Q", title="from step")],
    )
    unnamed = base.transform_filter(f"datum.state == '{ANOTHER}' && datum.pixels > 24")
    words = unnamed.mark_text(align="left", dx=3, color=INK, fontSize=10, limit=alt.expr("datum.pixels - 5"))
    caption = "What each agent holds to be true at each step" + (
        ", under the recorded label." if episode.changes else "."
    )
    if any(len(log) > MOST_STRETCHES for log in logs.values()):
        caption += f" Strips with many changes are sampled at {MOST_STRETCHES:,} steps."
    caption += some_of(len(names), len(episode.agents), "agents")
    return Figure(
        "follow", "Decisions as the truth changes", caption, strips + words.encode(text="decision:N")
    )


def _title(episode: Episode, name: str) -> str:
    if not episode.agents[name].honest:
        return f"{name} (liar)"
    return f"{name} (misfit)" if any(misfit.agent == name for misfit in episode.misfits) else name


def stretches(changes: Sequence[Change], steps: int) -> pl.DataFrame:
    """The `decision` held from each `start` to just before its `stop`."""
    moments = np.array([1, *(change.step for change in changes)])
    starts = (
        moments if len(changes) <= MOST_STRETCHES else np.linspace(1, steps, MOST_STRETCHES).astype(np.int64)
    )
    decisions = pl.Series([None, *(change.decision for change in changes)], dtype=pl.String)
    starts = np.unique(starts)
    return (
        pl.DataFrame(
            {"start": starts, "decision": decisions.gather(np.searchsorted(moments, starts, "right") - 1)}
        )
        .filter(pl.col("decision").rle_id().is_first_distinct())
        .with_columns(stop=pl.col("start").shift(-1, fill_value=steps + 1))
    )
