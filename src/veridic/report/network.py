"""The layers of a picture of the team: the ground, the links and the agents."""

from collections.abc import Mapping, Sized
from typing import Any, NamedTuple

import altair as alt
import networkx as nx
import numpy as np
import polars as pl

from veridic.arrays import Floats, Ints
from veridic.networks.grid import Grid
from veridic.report.figure import GREY, INK, table

SIDE = 380
FIELD, OBSTACLE = "#F5F5F5", "#5A5A5A"
LIAR, LIAR_LOOK = "liar", (INK, "triangle-up")
MOST_NAMED = 40
MOST_CELLS = 4000
STAR = "M0,-1L.225,-.309L.951,-.309L.363,.118L.588,.809L0,.382L-.588,.809L-.363,.118L-.951,-.309L-.225,-.309Z"


class Canvas(NamedTuple):
    """Coordinates with the same scale on both axes."""

    left: float
    top: float
    across: float
    down: float
    axes: bool = False
    side: int = SIDE

    @classmethod
    def of_grid(cls, grid: Grid, side: int = SIDE) -> "Canvas":
        return cls(-0.5, -0.5, grid.width, grid.height, True, side)

    @classmethod
    def of_square(cls, agents: int, roamed: bool = False) -> "Canvas":
        """The unit square. A few agents that stay where they are put need little room."""
        margin = 0.02 if roamed else 0.1
        return cls(
            -margin,
            -margin,
            1 + 2 * margin,
            1 + 2 * margin,
            False,
            SIDE if roamed else min(SIDE, 200 + 12 * agents),
        )

    @property
    def unit(self) -> float:
        """Pixels to one unit of length."""
        return self.side / max(self.across, self.down)

    def chart(self, rows: Any) -> alt.Chart:
        """A chart of rows placed by their `x` and `y`, with y running down as a grid's rows do."""
        axis = (
            alt.Axis(grid=False, domain=False, ticks=False, tickMinStep=1, format="d") if self.axes else None
        )
        x = alt.Scale(domain=[self.left, self.left + self.across], nice=False, zero=False)
        y = alt.Scale(domain=[self.top, self.top + self.down], nice=False, zero=False, reverse=True)
        size = {"width": max(self.across * self.unit, 20), "height": max(self.down * self.unit, 20)}
        return alt.Chart(table(rows), **size).encode(  # type: ignore[arg-type]
            alt.X("x:Q", scale=x, axis=axis, title="column"), alt.Y("y:Q", scale=y, axis=axis, title="row")
        )


def arrange(size: int, links: Ints) -> Floats:
    """Places [n, 2] in the unit square for agents that have none, from their links [k, 2]."""
    graph = nx.empty_graph(size)
    graph.add_edges_from(links.tolist())
    if nx.density(graph) > 0.6 or not len(links):
        places = nx.circular_layout(graph)
    elif size <= 100 and nx.is_connected(graph):
        places = nx.kamada_kawai_layout(graph)
    else:
        places = nx.spring_layout(graph, seed=0, method="energy")
    spots = np.array([places[agent] for agent in range(size)], float)
    low, high = spots.min(axis=0), spots.max(axis=0)
    return (spots - (low + high) / 2) / ((high - low).max() or 1) + 0.5


def link_rows(links: Ints, places: Floats) -> pl.DataFrame:
    """A row per pair of agents, from directed links [k, 2]. A one-way link has the `angle` of its arrow."""
    senders, listeners = links.astype(np.int64).T
    mutual = np.isin(senders * len(places) + listeners, listeners * len(places) + senders)
    kept = ~mutual | (senders < listeners)
    start, end = places[senders[kept]].round(3), places[listeners[kept]].round(3)
    across, down = (end - start).T
    angle = np.where(mutual[kept], np.nan, np.degrees(np.arctan2(across, -down)) % 360)
    return pl.DataFrame(
        {"x": start[:, 0], "y": start[:, 1], "x2": end[:, 0], "y2": end[:, 1], "angle": angle}
    )


def link_layers(links: alt.Chart, count: float) -> list[alt.Chart]:
    """Lines, fainter the more there are, and an arrowhead on each that is one-way."""
    opacity = float(np.clip(8 / np.sqrt(count + 1), 0.2, 0.9))
    heads = links.transform_filter("isValid(datum.angle)").transform_calculate(
        x="0.3 * datum.x + 0.7 * datum.x2", y="0.3 * datum.y + 0.7 * datum.y2"
    )
    return [
        links.mark_rule(color=GREY, strokeWidth=1.3, opacity=opacity, aria=False).encode(
            x2="x2:Q", y2="y2:Q"
        ),
        heads.mark_point(
            shape="triangle", filled=True, color=GREY, size=70, opacity=opacity, aria=False
        ).encode(angle=alt.Angle("angle:Q", scale=None)),
    ]


def agent_layers(agents: alt.Chart, count: int, looks: Mapping[str, tuple[str, str]]) -> list[alt.Chart]:
    """Marks for rows with an `agent` and a `state`. `looks` gives each state's colour and shape."""
    states, key = list(looks), alt.Legend(title=None, symbolSize=130, symbolStrokeWidth=1)
    fills, shapes = (
        alt.Scale(domain=states, range=list(values)) for values in zip(*looks.values(), strict=True)
    )
    size = float(np.clip(2400 / count, 30, 240))
    marks = agents.mark_point(stroke=INK, strokeWidth=1, opacity=1).encode(
        fill=alt.Fill("state:N", scale=fills, legend=key),
        shape=alt.Shape("state:N", scale=shapes, legend=key),
        size=alt.when(alt.datum.state == LIAR).then(alt.value(max(size, 130))).otherwise(alt.value(size)),
        tooltip=["agent:N", "state:N"],
    )
    if count > MOST_NAMED:
        return [marks]
    text: dict[str, Any] = {"dy": -7 - np.sqrt(size) / 2, "limit": 110, "aria": False}
    halos = agents.mark_text(stroke="white", strokeWidth=3, strokeJoin="round", opacity=0.85, **text)
    return [halos.encode(text="agent:N"), marks, agents.mark_text(**text).encode(text="agent:N")]


def ground_layers(canvas: Canvas, grid: Grid, patrol: Ints) -> list[alt.Chart]:
    """The grid, its obstacles and the cells that must be patrolled."""
    edges = np.diff(~grid.free.reshape(grid.height, grid.width), axis=1, prepend=False, append=False)
    rows, columns = np.nonzero(edges)
    walls = {"x": columns[::2] - 0.5, "x2": columns[1::2] - 0.5, "y": rows[::2] - 0.5, "y2": rows[::2] + 0.5}
    field = {"x": [-0.5], "y": [-0.5], "x2": [grid.width - 0.5], "y2": [grid.height - 0.5]}
    layers = [boxes(canvas, field, FIELD), boxes(canvas, pl.DataFrame(walls).head(10 * MOST_CELLS), OBSTACLE)]
    size = max(0.8 * canvas.unit, 4) ** 2
    patrolled = cell_chart(canvas, grid, patrol)
    return [
        *layers,
        patrolled.mark_point(shape="square", size=size, color=GREY, strokeWidth=1, strokeDash=[3, 2]),
    ]


def ground_words(grid: Grid, patrol: Sized) -> str:
    return " Dark cells are obstacles." * (not grid.free.all()) + " Dashed cells must be patrolled." * bool(
        len(patrol)
    )


def boxes(canvas: Canvas, corners: Any, colour: str) -> alt.Chart:
    # The outline closes the hairline gaps between boxes that touch.
    marks = canvas.chart(corners).mark_rect(color=colour, stroke=colour, strokeWidth=0.5, aria=False)
    return marks.encode(x2="x2:Q", y2="y2:Q")


def cell_chart(canvas: Canvas, grid: Grid, cells: Ints) -> alt.Chart:
    x, y = grid.positions(cells[:MOST_CELLS]).T
    return canvas.chart({"x": x, "y": y})


def route_rows(grid: Grid, routes: Mapping[str, Ints]) -> pl.DataFrame:
    """The corners of each closed route, shifted within the cell so that routes do not hide each other."""
    frames = []
    for index, (name, cells) in enumerate(routes.items()):
        way = grid.positions(np.r_[cells, cells[:1]])
        turns = np.r_[True, np.diff(way, 2, axis=0).any(axis=1), True]
        x, y = (way[turns][: 10 * MOST_CELLS // len(routes)] + 0.6 * ((index + 0.5) / len(routes) - 0.5)).T
        frames.append(
            pl.DataFrame({"x": x, "y": y, "order": np.arange(len(x))}).with_columns(agent=pl.lit(name))
        )
    return pl.concat(frames)
