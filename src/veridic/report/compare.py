"""The charts of `compare`."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import polars as pl
from msgspec.structs import replace

from veridic.comparing.result import Comparison, Entry
from veridic.report import charts
from veridic.report.figure import INK, Figure, colours, labels, scale, short, some_of, steps_axis

MOST_CASES = 24
MOST_RULES = 28
MOST_GRID_CASES = 120
_MEANS = {
    "steps": (
        "Steps to a decision",
        "Until the last honest agent decides, or the horizon if one never does.",
    ),
    "bits": ("Bits delivered", "To honest agents, until the last of them decides."),
}


class Cases:
    """The entries, by rule and *case*: an attack together with the swept values."""

    def __init__(self, entries: list[Entry], most: int = MOST_CASES) -> None:
        attacks, every_rule = [entry.liars for entry in entries], labels(entry.rule for entry in entries)
        every_case = dict.fromkeys(map(_case, sorted(entries, key=lambda entry: attacks.index(entry.liars))))
        self.rules, self.cases = dict(list(every_rule.items())[:MOST_RULES]), list(every_case)[:most]
        self.entries = [entry for entry in entries if entry.rule in self.rules and _case(entry) in self.cases]
        self.measured = [entry for entry in self.entries if entry.trials]
        self.headings = [short(case, 60) for case in self.cases]
        self.note = some_of(len(self.cases), len(every_case), "cases") + some_of(
            len(self.rules), len(every_rule), "rules"
        )

    @property
    def drawn(self) -> list[str]:
        """The labels of the rules that ran."""
        return list(dict.fromkeys(self.rules[entry.rule] for entry in self.measured))

    def place(self, entry: Entry) -> dict[str, Any]:
        return {"panel": self.cases.index(_case(entry)), "name": self.rules[entry.rule]}


def _attack(entry: Entry) -> str:
    return "no liars" if entry.liars == "none" else entry.liars


def _case(entry: Entry) -> str:
    return ", ".join([_attack(entry), *(f"{key}={value}" for key, value in entry.set.items())])


def figures(result: Comparison) -> Iterator[Figure]:
    cases = Cases(result.results)
    if cases.measured:
        caption = "The share of trials in which some honest agent is wrong or still undecided. The dashed line is the "
        caption += "error allowed." + charts.BANDS + cases.note
        yield Figure("error", "Error against steps", caption, _curves(cases, "error"))
    yield _grid(Cases(result.results, MOST_GRID_CASES))
    if not cases.measured:
        return
    yield from _sweep(result.results)
    for name in _MEANS:
        if any(getattr(entry, f"{name}_mean") for entry in cases.measured):
            yield means(cases, name)
    caption = "The share of honest agents that have decided, rightly or not." + charts.BANDS + cases.note
    yield Figure("decided", "Decisions against steps", caption, _curves(cases, "decided"))


def _exceeds(entry: Entry) -> bool:
    return bool(entry.wrong_ci and entry.wrong_ci[0] > entry.error)


def _curves(cases: Cases, name: str) -> alt.FacetChart:
    rows = pl.DataFrame(
        {**cases.place(entry), "step": step, "value": value, "low": low, "high": high, "allowed": entry.error}
        for entry in cases.measured
        if entry.curve
        for step, value, (low, high) in zip(
            entry.curve.steps, getattr(entry.curve, name), getattr(entry.curve, f"{name}_ci"), strict=True
        )
    )
    # Nothing happens in the first steps, which would take half of a logarithmic axis.
    moving = rows.filter((pl.col("value") - (name == "error")).abs() > 0.002)["step"]
    first = rows.filter(pl.col("step") < min(moving, default=0) / 1.5)["step"].to_numpy().max(initial=1)
    rows, size = rows.filter(pl.col("step") >= first), charts.PanelSize.of(len(cases.cases))
    x = steps_axis("step", max(rows["step"]), logarithmic=True, first=first)
    if name == "decided":
        lines = charts.banded_lines(x, charts.share_axis("value", "honest agents decided"), cases.drawn, size)
        return charts.side_by_side(lines, rows, cases.headings, size)
    least = min(min(entry.error, 4 / entry.trials) for entry in cases.measured)
    y = charts.rare_share_axis("value", "wrong or undecided", least)
    allowed = alt.Chart().mark_rule(**charts.THRESHOLD).encode(y="min(allowed):Q")
    return charts.side_by_side(
        charts.banded_lines(x, y, cases.drawn, size) + allowed, rows, cases.headings, size
    )


def _grid(cases: Cases) -> Figure:
    headings = labels(cases.cases)
    rules, attacks = ("rule", list(cases.rules.values())), ("attack", list(headings.values()))
    upright = len(headings) <= max(7, len(cases.rules)) and max(map(len, headings)) <= 16
    cells = []
    for entry in cases.entries:
        rule, attack = cases.rules[entry.rule], headings[_case(entry)]
        cells.append(
            {"row": rule if upright else attack, "column": attack if upright else rule, **_cell(entry)}
        )
    rows, columns = (rules, attacks) if upright else (attacks, rules)
    chart = charts.grid(cells, rows, columns, charts.REDS, cell=(100, 44), font_size=10.5)
    caption = (
        "Mean steps to a decision, and the share of trials that failed. The darker a cell, the more did. "
    )
    caption += "An asterisk marks an error shown to exceed the one allowed."
    return Figure("grid", "Each rule against each attack", caption + cases.note, chart)


def _cell(entry: Entry) -> dict[str, Any]:
    if entry.wrong is None or entry.undecided is None or entry.wrong_ci is None:
        text = "does not apply" if entry.skipped else "not run"
        return {"shade": None, "text": text, "detail": short(entry.skipped or text, 200)}
    lines = [f"{entry.steps_mean:,.0f} steps", f"{charts.percent(entry.wrong)} wrong{'*' * _exceeds(entry)}"]
    lines += [f"{charts.percent(entry.undecided)} undecided"] if entry.undecided else []
    low, high = map(charts.percent, entry.wrong_ci)
    detail = f"{low} to {high} wrong, from {entry.trials:,} trials; guarantee: {entry.guarantee}"
    return {"shade": max(entry.wrong, entry.undecided) ** 0.5, "text": "\n".join(lines), "detail": detail}


def _mean(entry: Entry, name: str) -> dict[str, float]:
    value, (low, high) = getattr(entry, f"{name}_mean"), getattr(entry, f"{name}_mean_ci")
    return {"value": value, "low": low or value, "high": high if entry.trials > 1 else value}


def means(cases: Cases, name: str) -> Figure:
    rows = pl.DataFrame(
        {**cases.place(entry), **_mean(entry, name), "kept": not _exceeds(entry)} for entry in cases.measured
    )
    rows = rows.filter(pl.col("value") > 0)
    size = charts.PanelSize.of(len(cases.cases))._replace(height=18 * len(cases.drawn))
    base = alt.Chart(width=size.width, height=size.height).encode(
        alt.Y(
            "name:N",
            title=None,
            scale=alt.Scale(domain=cases.drawn),
            axis=alt.Axis(ticks=False, grid=True, labelPadding=5),
        ),
        alt.Color("name:N", scale=scale(colours(cases.drawn)), legend=None),
        tooltip=alt.Tooltip("value:Q", format=",.4~r"),
    )
    x = alt.X("value:Q", title=name, **charts.amounts(min(rows["low"]), max(rows["high"]), room=0.22))
    dots = base.mark_point(size=45, opacity=1, strokeWidth=1.5).encode(x)
    marks = alt.layer(
        dots.transform_filter("!datum.kept"),
        base.mark_rule(strokeWidth=1.5).encode(x=alt.X("low:Q", title=name), x2="high:Q"),
        dots.transform_filter("datum.kept").mark_point(size=60, opacity=1, filled=True),
        base.mark_text(align="left", dx=7, fontSize=10).encode(
            x=alt.X("high:Q", title=name),
            text=alt.Text("value:Q", format=",.0f" if name == "steps" else ".2~s"),
            color=alt.value(INK),
        ),
    )
    title, caption = _MEANS[name]
    caption += (
        " Means, with 95% confidence intervals. A hollow mark is a rule shown to exceed the error allowed."
    )
    return Figure(name, title, caption + cases.note, charts.side_by_side(marks, rows, cases.headings, size))


def _sweep(entries: list[Entry]) -> Iterator[Figure]:
    """Steps against the swept key that takes most values, if they are numbers."""
    measured = [entry for entry in entries if entry.trials]
    numeric = [
        key for key in entries[0].set if all(type(entry.set[key]) in (int, float) for entry in entries)
    ]
    values = {key: sorted({entry.set[key] for entry in measured}) for key in numeric}
    key = max(values, key=lambda key: len(values[key]), default=None)
    if key is None or len(values[key]) < 2:
        return
    rest = [_case(replace(entry, set={k: v for k, v in entry.set.items() if k != key})) for entry in measured]
    headings, rules = list(dict.fromkeys(rest)), labels(entry.rule for entry in measured)
    rows = pl.DataFrame(
        {
            "panel": headings.index(case),
            "name": rules[entry.rule],
            "swept": float(entry.set[key]),
            **_mean(entry, "steps"),
        }
        for entry, case in zip(measured, rest, strict=True)
    ).filter(pl.col("panel") < MOST_CASES)
    size, low, high = charts.PanelSize.of(min(len(headings), MOST_CASES)), values[key][0], values[key][-1]
    extent = alt.Scale(type="log" if 0 < 50 * low <= high else "linear", zero=False, nice=False, padding=8)
    x = alt.X(
        "swept:Q",
        title=short(key),
        scale=extent,
        axis=alt.Axis(values=values[key], format="~g", labelOverlap=True),
    )
    y = alt.Y(
        "value", type="quantitative", title="steps", **charts.amounts(min(rows["low"]), max(rows["high"]))
    )
    lines = charts.banded_lines(x, y, list(rules.values()), size, dots=True)
    caption = _MEANS["steps"][1] + charts.BANDS + some_of(MOST_CASES, len(headings), "cases")
    yield Figure(
        "sweep",
        f"Steps against {short(key)}",
        caption,
        charts.side_by_side(lines, rows, [short(one, 60) for one in headings], size),
    )
