"""Each agent's evidence or belief over time."""

import math
from collections.abc import Iterator

import altair as alt
import numpy as np
import polars as pl

from veridic.report.figure import BLUE, HEIGHT, WIDTH, Figure, short, some_of, steps_axis, table
from veridic.report.run.history import History
from veridic.report.run.panels import panels

_LIARS = " A shaded panel is a liar's: it shows that agent's own readings, not what it told the others."
_RULINGS = (
    " A cross marks the step at which the agent ruled a hypothesis out, and a vertical line its decision."
    " Evidence beyond the top of a panel is drawn along it."
)
# Columns that some rules decide on: the figure's title, the axis's, and the rule's constant that is the threshold.
_STATISTICS = {
    "statistic": ("Each agent's evidence of a change", "statistic (nats)", "level"),
    "votes": ("The votes that each agent holds", "votes", "quorum"),
}


def figures(history: History) -> Iterator[Figure]:
    honest = [history.episode.agents[name].honest for name in history.names]
    notes = "" if all(honest) else _LIARS
    notes += some_of(len(history.names), len(history.episode.agents), "agents")
    if len(history.steps) < history.episode.steps:
        notes += f" Lines are drawn through {len(history.steps)} of the {history.episode.steps:,} steps."
    if "evidence" in history:
        yield from _evidence(history, notes)
        if len(history.lines.others) and any(honest):
            yield _remaining(history)
        return
    setup, decision = history.batch.job.lanes[0].setup, " A vertical line marks its decision."
    if "actual" in history:
        level = {"threshold": math.exp(setup.level)} if hasattr(setup, "level") else {}
        caption = "What each agent believes under the rule." + decision
        yield Figure("belief", "Each agent's belief", caption + notes, panels(history, "actual", level))
    for column, (title, measure, constant) in _STATISTICS.items():
        if column in history and hasattr(setup, constant):
            chart = panels(history, column, {"threshold": float(getattr(setup, constant))}, measure)
            yield Figure(
                column, title, "What each agent holds for each hypothesis." + decision + notes, chart
            )
    caption = "What each agent would believe from its own readings alone."
    yield Figure("local", "Belief from own readings", caption + notes, panels(history, "local", {}))


def _evidence(history: History, notes: str) -> Iterator[Figure]:
    by_lane = [lane.setup.levels for lane in history.batch.job.lanes]
    levels = np.array([(one.witness, one.own, one.team) for one in by_lane])
    witness, own, team = levels.max(axis=0).tolist()
    if (levels != levels[0]).any():
        notes += " Thresholds differ from question to question, and the highest are drawn."
    measure = "evidence" if history.scenario.calibration else "evidence (nats)"
    needed = history.scenario.faults + 1
    marked = {"alone": own, f"{needed} agents": witness} if witness < own else {"threshold": own}
    caption = "The most evidence that each agent's own readings have given against each hypothesis. "
    if needed == 1:
        caption += "One is ruled out once any agent passes the threshold."
    else:
        upper, lower = ("the upper threshold", "the lower") if witness < own else ("the threshold", "it")
        caption += f"An agent rules one out when it passes {upper} itself, or knows that {needed} have passed {lower}."
    chart = panels(history, "evidence", marked, measure)
    yield Figure(
        "evidence", "Each agent's evidence against each hypothesis", caption + _RULINGS + notes, chart
    )
    if math.isfinite(team) and history["team"].max() > 0:
        caption = (
            "The evidence that each agent has gathered from the whole team, after allowing for liars. Passing "
            "this threshold also rules a hypothesis out. A line stops rising once its hypothesis is ruled out."
        )
        chart = panels(history, "team", {"threshold": team}, measure)
        yield Figure("team", "The team's evidence, as each agent knows it", caption + notes, chart)


def _remaining(history: History) -> Figure:
    left = history["remaining"]
    rows = pl.concat(
        pl.DataFrame({"step": history.steps, "left": left[:, place]}).with_columns(
            place=place, agent=pl.lit(short(name))
        )
        for place, name in enumerate(history.names)
        if history.episode.agents[name].honest
    )
    factored = history.scenario.setting.space.questions > 1
    title = "agents of unknown status" if factored else "hypotheses not ruled out"
    extent = alt.Scale(type="symlog" if left.max() > 1000 else "linear", zero=True)
    chart = (
        alt.Chart(table(rows), width=WIDTH, height=HEIGHT * 3 // 4)
        .mark_line(interpolate="step-after", color=BLUE, opacity=0.55, aria=False)
        .encode(
            steps_axis("step", history.episode.steps, history.logarithmic),
            alt.Y("left:Q", title=title, scale=extent, axis=alt.Axis(tickCount=5, tickMinStep=1)),
            detail="place:N",
            tooltip="agent:N",
        )
    )
    return Figure(
        "remaining", "What is still open", "A line for each honest agent of the panels above.", chart
    )
