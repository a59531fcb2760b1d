"""The network, or the map with its moving agents, under a time slider."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from veridic.arrays import Floats, Ints
from veridic.networks.routes import RouteTopology
from veridic.report import network
from veridic.report.figure import GREY, INK, ORANGE, PALE, PALETTE, Figure, labels, short, some_of, table
from veridic.report.network import LIAR, LIAR_LOOK, Canvas
from veridic.report.run.focus import MOST_LINES
from veridic.report.run.history import MOST_LINKS, History
from veridic.sensors.proximity import Proximity

# The most agents and links, over all frames.
MOST_MARKS = 40_000
UNDECIDED, ANOTHER = "undecided", "decided on another"


def figures(history: History, step: int | None) -> Iterator[Figure]:
    scenario, nodes = history.scenario, history.nodes
    if not scenario.rule.talks:
        return
    topology, moving = scenario.setting.topology, history.frames[0].positions is not None
    kept = _frames_that_fit(history, step)
    steps = history.steps[kept]
    opening = int(np.searchsorted(steps, step)) if step else len(kept) - 1
    slider = alt.binding_range(min=0, max=len(kept) - 1, step=1, name="time")
    now = alt.param(name="frame", value=opening, bind=slider)
    places = _places(history, kept)
    if isinstance(topology, RouteTopology):
        canvas = Canvas.of_grid(topology.grid)
        layers, legend = _ground(history, canvas, topology)
    else:
        canvas, legend = Canvas.of_square(len(nodes), moving), ""
        layers = [network.boxes(canvas, {"x": [0], "y": [0], "x2": [1], "y2": [1]}, network.FIELD)] * moving

    def at_slider(rows: pl.DataFrame) -> alt.Chart:
        return canvas.chart(rows).transform_filter(alt.datum.frame == now)

    fixed = topology.fixed is not None
    if not (fixed or moving):
        ever = network.link_rows(_all_links(history, kept), places[0]).head(MOST_LINKS)
        layers.append(canvas.chart(ever).mark_rule(color=PALE, aria=False).encode(x2="x2:Q", y2="y2:Q"))
        legend += " Pale links are those of the other steps shown."
    each = zip(kept[:1] if fixed else kept, places, strict=False)
    links = [network.link_rows(history.frames[frame].links, spots) for frame, spots in each]
    numbered = pl.concat([rows.with_columns(frame=frame) for frame, rows in enumerate(links)])
    layers += network.link_layers(
        (canvas.chart if fixed else at_slider)(numbered), len(numbered) / len(links)
    )
    agents, looks = _agents(history, steps, places)
    layers += network.agent_layers(at_slider(agents), len(nodes), looks)
    clock = table({"frame": np.arange(len(steps)), "text": [f"step {moment:,}" for moment in steps]})
    layers.append(
        alt.Chart(clock)
        .transform_filter(alt.datum.frame == now)
        .mark_text(x=0, y=-16, align="left", fontSize=12)
        .encode(text="text:N")
    )
    caption = "Who can hear whom, and who has decided." + legend
    if scenario.network.loss:
        caption += f" Each message on a link is lost with chance {scenario.network.loss:g}."
    caption += some_of(len(nodes), len(scenario.agents), "agents")
    caption += " Only a sample of the links is drawn." * history.links_left_out
    caption += some_of(len(steps), history.episode.steps, "steps")
    title = "The agents on the move" if moving else "The network"
    yield Figure("network", title, caption, alt.layer(*layers).add_params(now))


def _frames_that_fit(history: History, step: int | None) -> Ints:
    changing = history.scenario.setting.topology.fixed is None
    marks = sum(len(history.nodes) + changing * len(frame.links) / 2 for frame in history.frames)
    count = max(int(len(history.frames) * min(1, MOST_MARKS / marks)), 2)
    kept = np.linspace(0, len(history.frames) - 1, count).round().astype(np.int64)
    return np.union1d(kept, np.flatnonzero(history.steps == step))


def _places(history: History, kept: Ints) -> Floats:
    """[frames, nodes, 2]"""
    frames = [history.frames[frame] for frame in kept]
    if frames[0].positions is not None:
        return np.array([frame.positions for frame in frames])
    return np.tile(network.arrange(len(history.nodes), _all_links(history, kept)), (len(frames), 1, 1))


def _all_links(history: History, kept: Ints) -> Ints:
    distinct = {id(history.frames[frame]): history.frames[frame].links for frame in kept}
    return np.unique(np.concatenate(list(distinct.values())), axis=0)


def _agents(history: History, steps: Ints, places: Floats) -> tuple[pl.DataFrame, dict[str, tuple[str, str]]]:
    """A row per frame and agent, and how each state looks. A decision has the colour of its hypothesis's line."""
    names = [history.scenario.setting.agents[node] for node in history.nodes]
    outcomes = [history.episode.agents[name] for name in names]
    reached = {outcome.decision for outcome in outcomes if outcome.honest}
    decisions = labels([name for name in history.lines.notable if name in reached][:MOST_LINES])
    taken = {name: colour for name, colour in history.lines.colour_of.items() if name in decisions}
    spare = cycle(colour for colour in PALETTE if colour not in taken.values())
    looks = {UNDECIDED: ("white", "circle")}
    looks |= {
        f"decided {label}": (taken.get(name) or next(spare), "circle") for name, label in decisions.items()
    }
    looks |= {ANOTHER: (GREY, "circle")} if reached - {None, *decisions} else {}
    looks |= {} if all(outcome.honest for outcome in outcomes) else {LIAR: LIAR_LOOK}
    final = [
        LIAR
        if not one.honest
        else f"decided {decisions[one.decision]}"
        if one.decision in decisions
        else ANOTHER
        for one in outcomes
    ]
    since = np.array([(one.decided_at or np.inf) if one.honest else 0 for one in outcomes])
    frame, node = np.indices(places.shape[:2]).reshape(2, -1)
    rows: dict[str, Any] = {
        "frame": frame,
        "agent": pl.Series([short(name) for name in names]).gather(node),
        "state": pl.Series([*final, UNDECIDED]).gather(
            np.where(steps[frame] >= since[node], node, len(names))
        ),
        "x": places[..., 0].ravel().round(3),
        "y": places[..., 1].ravel().round(3),
    }
    return pl.DataFrame(rows), looks


def _ground(history: History, canvas: Canvas, topology: RouteTopology) -> tuple[list[alt.Chart], str]:
    """The grid with the true target on it, and the words that explain them."""
    scenario, truth = history.scenario, history.truth
    layers = network.ground_layers(canvas, topology.grid, topology.patrol)
    words = network.ground_words(topology.grid, topology.patrol)
    seeker = next((sensor for sensor in scenario.agents.values() if isinstance(sensor, Proximity)), None)
    if seeker is not None and truth is not None:
        cells = seeker.target_cells(scenario.setting.context)[truth[0]]
        star: dict[str, Any] = {
            "shape": network.STAR,
            "size": 520,
            "fill": ORANGE,
            "stroke": INK,
            "strokeWidth": 0.7,
        }
        layers.append(network.cell_chart(canvas, topology.grid, cells).mark_point(opacity=1, **star))
        words += " The star is the target."
    return layers, words
