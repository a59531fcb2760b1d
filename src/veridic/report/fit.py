"""The charts of `fit`."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from veridic.fitting.result import FitResult
from veridic.report import charts
from veridic.report.figure import BLUE, GREEN, VERMILION, Figure, apart, some_of, table

MOST_BARS = 30
SIDE = 250


def figures(result: FitResult) -> Iterator[Figure]:
    unseen = f"{'groups' if result.group else 'episodes'} that the models and levels had not seen"
    if result.curve:
        caption = (
            f"What came of asking for each error, in {unseen}. On or below the diagonal, the error holds. "
        )
        caption += "The vertical line is the error that this scenario asks for."
        yield Figure("calibration", "Calibration", caption, _calibration(result))
    counts = {
        (truth, guess): count
        for truth, row in zip(result.hypotheses, result.confusion, strict=True)
        for guess, count in zip(result.hypotheses, row, strict=True)
    }
    caption = "The agents' best guesses in held-out episodes, as a percentage of each truth."
    yield Figure("confusion", "Best guess against the truth", caption, charts.confusion(counts, "best guess"))
    agents = sorted(result.agents.items(), key=lambda entry: -entry[1].right_alone)[:MOST_BARS]
    alone = charts.bars(
        {name: one.right_alone for name, one in agents},
        "episodes right from its readings alone",
        ".0%",
        width=SIDE,
    )
    adds = charts.bars(
        {name: one.adds for name, one in agents},
        "adds to the share of agents that decide",
        "+.0%",
        GREEN,
        SIDE,
    )
    caption = "How often each agent is right alone, and about how many fewer agents would decide without it."
    caption += some_of(len(agents), len(result.agents), "agents")
    yield Figure("agents", "What each agent gives", caption, apart(alone | adds))
    for kind, errors in (("label", result.by_label), ("group", result.by_group)):
        if errors:
            yield _errors(kind, errors, result.calibration.error)


def caveats(result: FitResult) -> list[str]:
    return [result.coverage]


def _errors(kind: str, errors: dict[str, float], asked: float) -> Figure:
    worst = dict(sorted(errors.items(), key=lambda entry: -entry[1])[:MOST_BARS])
    chart = charts.bars(worst, "held-out episodes with the truth ruled out", ".1%", VERMILION)
    caption = f"The calibration holds on average, and not for each {kind}." + some_of(
        len(worst), len(errors), f"{kind}s"
    )
    return Figure(
        f"{kind}s", f"Error by {kind}", caption, alt.layer(chart, *charts.threshold(asked, "asked", "x"))
    )


def _calibration(result: FitResult) -> alt.HConcatChart:
    rows = pl.DataFrame(
        {"asked": point.error, "error": point.ruled_out, "decided": point.decided} for point in result.curve
    )
    top = 1.05 * max(*rows["asked"], *rows["error"], result.calibration.error)
    x = alt.X(
        "asked:Q",
        title="error asked",
        scale=alt.Scale(domain=[0, top], nice=False),
        axis=alt.Axis(format=".2~%", tickCount=5),
    )
    base = alt.Chart(table(rows), width=SIDE, height=SIDE).encode(x)
    measured = charts.share_axis(
        "error", f"truth ruled out{', under the worst liars' * bool(result.calibration.faults)}", top
    )
    diagonal = alt.Chart(table({"asked": [0.0, top], "error": [0.0, top]})).mark_line(
        color="#AAAAAA", strokeWidth=1
    )
    chosen = charts.threshold(result.calibration.error, "this scenario", "x")

    def curve(y: alt.Y, colour: str) -> alt.Chart:
        return base.mark_line(
            color=colour, point=alt.OverlayMarkDef(color=colour, size=35, opacity=1)
        ).encode(y)

    return alt.hconcat(
        alt.layer(diagonal.encode(x, measured), *chosen, curve(measured, VERMILION)),
        alt.layer(*chosen, curve(charts.share_axis("decided", "agents that decide"), BLUE)),
    )
