"""How episodes ended, over all of them."""

from collections import Counter
from collections.abc import Iterator

import altair as alt
import numpy as np
import polars as pl

from veridic.report import charts
from veridic.report.figure import (
    BLUE,
    HEIGHT,
    VERMILION,
    WIDTH,
    Figure,
    is_early,
    legend,
    scale,
    some_of,
    steps_axis,
    table,
)
from veridic.running.result import Episode

MOST_POINTS = 400
MOST_BARS = 20


def figures(episodes: list[Episode]) -> Iterator[Figure]:
    yield progress(episodes)
    labelled = sorted((one for one in episodes if one.truth is not None), key=lambda one: str(one.truth))
    if labelled:
        counts = Counter((str(one.truth), agent.best) for one in labelled for agent in one.honest.values())
        caption = f"Honest agents' best guesses, as a percentage of each truth, in {len(labelled):,} labelled episodes."
        yield Figure(
            "confusion", "Best guess against the truth", caption, charts.confusion(counts, "best guess")
        )
    suspected = Counter(name for one in episodes for name in one.suspects)
    if suspected:
        agents = episodes[0].agents
        shares = {
            name if agents[name].honest else f"{name} (liar)": count / len(episodes)
            for name, count in suspected.most_common(MOST_BARS)
        }
        caption = "The share of episodes in which some honest agent suspected each agent."
        caption += some_of(len(shares), len(suspected), "agents that were ever suspected")
        yield Figure("suspects", "Suspects", caption, charts.bars(shares, "episodes", ".1%", VERMILION))


def progress(episodes: list[Episode]) -> Figure:
    honest = [(one.truth, agent) for one in episodes for agent in one.honest.values()]
    moments = np.array([agent.decided_at or np.inf for _, agent in honest])
    wrong = np.array([truth is not None and agent.decision != truth for truth, agent in honest])
    last, reached = max(one.steps for one in episodes), np.unique(moments[moments < np.inf])
    steps = np.unique(np.r_[1, reached[:: len(reached) // MOST_POINTS + 1], reached[-1:], last])
    groups = {"decided": moments} | (
        {"decided wrongly": moments[wrong]} if any(one.truth for one in episodes) else {}
    )
    rows = pl.concat(
        pl.DataFrame(
            {"step": steps, "share": np.searchsorted(np.sort(group), steps, "right") / len(honest)}
        ).with_columns(name=pl.lit(name))
        for name, group in groups.items()
    )
    looks = scale(dict(zip(groups, (BLUE, VERMILION), strict=False)))
    chart = (
        alt.Chart(table(rows), width=WIDTH, height=HEIGHT * 3 // 4)
        .mark_line(interpolate="step-after")
        .encode(
            steps_axis("step", last, is_early(reached.max(initial=0), last)),
            charts.share_axis("share", "honest agents"),
            alt.Color("name:N", scale=looks, legend=legend(groups)),
        )
    )
    over = f", over {len(episodes):,} episodes" if len(episodes) > 1 else ""
    return Figure(
        "decided",
        "Decisions over time",
        f"The share of honest agents that have decided by each step{over}.",
        chart,
    )
