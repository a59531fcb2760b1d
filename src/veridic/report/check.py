"""The charts of `check`."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import cast

import altair as alt
import numpy as np
from rich.console import Group
from rich.text import Text

from veridic.analysis.check_result import CheckResult, Pair
from veridic.report import charts, network
from veridic.report.figure import (
    ORANGE,
    SKY,
    VERMILION,
    Figure,
    labels,
    short,
    some_of,
    table,
)

MOST_PAIRS = 20
MOST_SOURCES = 16
MOST_BARS = 15
MOST_NODES = 300


def figures(result: CheckResult) -> Iterator[Figure]:
    if result.pairs:
        yield _sources(result)
    if result.forecasts and any(math.isfinite(steps) for steps in result.forecasts[0].by_agent.values()):
        yield _forecast(result)
    if result.links and len(result.agents) <= MOST_NODES:
        yield _network(result)


def caveats(result: CheckResult) -> list[str]:
    """Why it fails and what would help, which the command prints between the headline and the table."""
    printed = cast(Group, result.__rich__()).renderables[1:] if result.counterexample else []
    return [str(line) for line in takewhile(lambda part: isinstance(part, Text), printed)]


def _culprit(result: CheckResult) -> tuple[Pair | None, str | None, str]:
    """The pair and the agent to point at, and the word for them."""
    found = result.counterexample or (result.forecasts[0].bottleneck if result.forecasts else None)
    if found is None:
        return None, None, ""
    pair = next((one for one in result.pairs if (one.truth, one.rival) == (found.truth, found.rival)), None)
    return pair, found.agent, "counterexample" if result.counterexample else "bottleneck"


def _sources(result: CheckResult) -> Figure:
    marked, _, word = _culprit(result)
    pairs = result.pairs[:MOST_PAIRS]
    if marked is not None and marked not in pairs:
        pairs[-1] = marked
    busiest = Counter(name for pair in pairs for name in pair.sources)
    kept = set(sorted(result.agents, key=lambda name: -busiest[name])[:MOST_SOURCES])
    agents = labels(name for name in result.agents if name in kept)
    hypotheses = labels(name for pair in pairs for name in (pair.truth, pair.rival))
    rows = [f"{hypotheses[pair.truth]} against {hypotheses[pair.rival]}" for pair in pairs]
    highest = max((rate for pair in pairs for rate in pair.rates if rate and rate < math.inf), default=1)
    cells = []
    for row, pair in zip(rows, pairs, strict=True):
        rates = dict(zip(pair.sources, pair.rates, strict=True))
        for name, column in agents.items():
            rate = rates.get(name)
            shade = 0.2 + 0.8 * min((rate or 0) / highest, 1) if name in rates else None
            text, detail = (
                (_rate(rate), f"{column}: {_rate(rate)} nats a step") if name in rates else ("", "no source")
            )
            cells.append({"row": row, "column": column, "shade": shade, "text": text, "detail": detail})
    width = 52 if len(agents) <= 8 else 34
    grid = charts.grid(cells, ("", rows), ("agent", list(agents.values())), cell=(width, 22), font_size=10)
    sums = [
        {"row": row, "marked": pair is marked, "text": _summary(pair) + f"  ← {word}" * (pair is marked)}
        for row, pair in zip(rows, pairs, strict=True)
    ]
    margin = alt.Chart(table(sums)).encode(y=alt.Y("row:N", title=None))
    right = width * len(agents)
    layers = [
        margin.mark_text(x=right + 8, align="left").encode(text="text:N"),
        margin.transform_filter("datum.marked").mark_rect(
            x=0, x2=right, filled=False, stroke=VERMILION, strokeWidth=2
        ),
    ]
    caption = (
        "Each row is a truth against a rival. A source is an agent that can tell the two apart, "
        "and its cell holds its KL rate in nats a step. "
    )
    caption += f"The team's rate leaves out the {2 * result.faults} largest. " if result.faults else ""
    caption += "The weakest pairs come first." + some_of(len(pairs), len(result.pairs), "pairs listed")
    caption += some_of(len(agents), len(result.agents), "agents")
    return Figure("sources", "Who can tell which hypotheses apart", caption, alt.layer(grid, *layers))


def _rate(rate: float | None) -> str:
    if rate is None or rate == math.inf:
        return "?" if rate is None else "∞"
    return f"{rate:.0f}" if 10 <= rate < 1e4 else f"{rate:.2g}" if rate >= 0.01 else f"{rate:.1g}"


def _summary(pair: Pair) -> str:
    return f"{len(pair.sources):,} source{'s' * (len(pair.sources) != 1)}, team rate {_rate(pair.team_rate)}"


def _forecast(result: CheckResult) -> Figure:
    forecast = result.forecasts[0]
    parts, caption = [], "The predicted mean step of a decision, "
    caption += "with no liar." if forecast.liars == "none" else f"with {forecast.liars} liars."
    sides = (
        ("agent", forecast.by_agent, forecast.bottleneck.agent),
        ("truth", forecast.by_truth, forecast.bottleneck.truth),
    )
    for side, steps, neck in sides:
        finite = sorted((name for name in steps if steps[name] < math.inf), key=lambda name: -steps[name])
        slowest = [name for place, name in enumerate(finite) if place < MOST_BARS or name == neck]
        if slowest:
            shown = {name: steps[name] for name in slowest}
            number = ",.0f" if max(shown.values()) >= 20 else ".1f"
            parts.append(charts.bars(shown, f"steps, by {side}", number, width=240, marked=neck))
        caption += some_of(len(slowest), len(steps), f"{side}s")
    caption += " The bottleneck has a colour of its own."
    return Figure("forecast", "Predicted steps", caption, alt.hconcat(*parts))


def _network(result: CheckResult) -> Figure:
    pair, agent, word = _culprit(result)
    number = {name: index for index, name in enumerate(result.agents)}
    links = np.array([(number[sender], number[listener]) for sender, listener in result.links])
    source = f"tells {short(pair.truth, 16)} from {short(pair.rival, 16)}" if pair else "source"
    waits = "cannot decide" if result.counterexample else "the bottleneck"
    looks = {
        source: (SKY, "circle"),
        waits: (ORANGE, "square"),
        network.LIAR: network.LIAR_LOOK,
        "agent": ("white", "circle"),
    }
    states = dict.fromkeys(result.agents, "agent") | dict.fromkeys(pair.sources if pair else (), source)
    states |= {agent: waits} if agent else {}
    states |= dict.fromkeys(result.counterexample.liars if result.counterexample else (), network.LIAR)
    places, canvas = network.arrange(len(number), links), network.Canvas.of_square(len(number))
    lines = network.link_rows(links, places)
    nodes = {
        "agent": list(map(short, states)),
        "state": list(states.values()),
        "x": places[:, 0],
        "y": places[:, 1],
    }
    used = {state: look for state, look in looks.items() if state in states.values()}
    layers = network.link_layers(canvas.chart(lines), len(lines)) + network.agent_layers(
        canvas.chart(nodes), len(number), used
    )
    caption = "The links that keep coming back" + (f", with the {word} marked." if word else ".")
    return Figure("network", "The network", caption, alt.layer(*layers))
