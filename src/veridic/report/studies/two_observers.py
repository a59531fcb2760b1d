"""The figures of Raghavan and Baras, and of their future work."""

from collections.abc import Iterator

import altair as alt

from veridic.report import charts
from veridic.report.figure import INK, Figure, table
from veridic.studies.two_observers_result import TwoObservers

WHOLE, HALF = charts.PanelSize(460, 220), charts.PanelSize(290, 200)


def figures(result: TwoObservers) -> Iterator[Figure]:
    caption = "Table 1 of the paper. The net value counts only runs that disagreed at first."
    yield Figure("value", "The value of information", caption + charts.BANDS, _value(result))
    caption = "Figure 2 of the paper, each observer's belief in the truth along one run; and Theorem 3.2, "
    caption += f"the mean of each one's least expected cost over {result.falling_cost.runs:,} runs."
    yield Figure("convergence", "Belief rises and cost falls", caption + charts.BANDS, _convergence(result))
    caption = (
        "The paper's rule when each bit is flipped in transit. In a false agreement, an observer stops on a "
    )
    caption += "choice that the other had not made."
    yield Figure("channel", "Error over a noisy channel", caption + charts.BANDS, _channel(result))
    caption = "Each kind of message is tuned on other runs. The dashed line is one filter on both streams."
    yield Figure("messages", "Error against message size", caption + charts.BANDS, _messages(result))


def _row(name: str, x: float, value: float, interval: tuple[float, float] | None = None) -> dict[str, object]:
    low, high = interval or (value, value)
    return {"name": name, "x": float(x), "value": value, "low": low, "high": high}


def _lines(
    rows: list[dict[str, object]], x: alt.X, y: alt.Y, size: charts.PanelSize, dots: bool = True
) -> charts.Layers:
    names = list(dict.fromkeys(str(row["name"]) for row in rows))
    return charts.banded_lines(x, y, names, size, dots).properties(data=table(rows))


def _number(title: str) -> alt.Y:
    return alt.Y("value", type="quantitative", title=title, axis=alt.Axis(tickCount=5))


def _value(result: TwoObservers) -> charts.Layers:
    rows = [
        _row("reproduced", one.runs, one.value_of_information, one.value_of_information_ci)
        for one in result.table
    ]
    rows += [
        _row("net", one.runs, one.net_value_of_information, one.net_value_of_information_ci)
        for one in result.table
    ]
    runs = [one.runs for one in result.table]
    x = alt.X(
        "x:Q",
        title="runs",
        scale=alt.Scale(type="log", nice=False, padding=12),
        axis=alt.Axis(values=runs, format=",d"),
    )
    published = table(
        [_row("published", one.runs, one.published) for one in result.table if one.published is not None]
    )
    crosses = alt.Chart(published).mark_point(
        shape="cross", angle=45, size=70, filled=True, color=INK, opacity=1
    )
    y = _number("value of information")
    name = alt.Chart(published).transform_filter(f"datum.x == {runs[0]}").mark_text(align="left", dx=8, dy=6)
    return alt.layer(_lines(rows, x, y, WHOLE), crosses.encode(x, y), name.encode(x, y, text="name:N"))


def _convergence(result: TwoObservers) -> alt.HConcatChart:
    state, costs, x = result.information_state, result.falling_cost, alt.X("x:Q", title="readings")
    beliefs = [
        _row(name, *point)
        for name, own in state.beliefs.items()
        for point in zip(state.steps, own, strict=True)
    ]
    falling = [
        _row(name, *point)
        for name, own in costs.costs.items()
        for point in zip(costs.readings, own, costs.costs_ci[name], strict=True)
    ]
    return alt.hconcat(
        _lines(beliefs, x, _number(f"belief in {state.truth}"), HALF, dots=False),
        _lines(falling, x, _number("expected cost"), HALF, dots=False),
    )


def _channel(result: TwoObservers) -> charts.Layers:
    fields = {"error": "error", "false agreement": "false_agreement", "split decision": "split"}
    rows = [
        _row(name, one.flip, getattr(one, field), getattr(one, f"{field}_ci"))
        for name, field in fields.items()
        for one in result.channel
    ]
    return _lines(
        rows, alt.X("x:Q", title="chance of a flip, ε"), charts.share_axis("value", "runs", None), WHOLE
    )


def _messages(result: TwoObservers) -> charts.Layers:
    rows = [
        _row(f"{one.message}, blocks of {one.block}", one.message_bits, one.error, one.error_ci)
        for one in result.messages
    ]
    sizes = sorted({one.message_bits for one in result.messages})
    extent = alt.Scale(type="log", base=2, nice=False, padding=12)
    x = alt.X("x:Q", title="bits in a message", scale=extent, axis=alt.Axis(values=sizes, format="d"))
    lines = _lines(rows, x, charts.share_axis("value", "error", None), WHOLE)
    return alt.layer(lines, *charts.threshold(result.joint_filter.error, "one filter on both streams"))
