"""The charts of `plan`."""

import math
from collections.abc import Iterator
from itertools import islice

import altair as alt
import numpy as np

from veridic.analysis.check_result import steps_text
from veridic.analysis.plan_result import PlanResult, Routing
from veridic.networks.grid import Grid
from veridic.report import charts, network
from veridic.report.figure import INK, Figure, colours, labels, scale, some_of

SIDE = 300
MOST_ROUTES = 50
MOST_IN_LEGEND = 14


def figures(result: PlanResult) -> Iterator[Figure]:
    grid = Grid(result.width, result.height, result.obstacles)
    stages = {
        name: stage
        for name, stage in (("before", result.before), ("planned", result.after))
        if stage is not None
    }
    maps = [_map(result, grid, name, stage) for name, stage in stages.items()]
    caption = "Each agent flies its route again and again, starting at the dot." + network.ground_words(
        grid, result.patrol
    )
    caption += " Small crosses are the places where the target may be." * bool(len(result.targets))
    caption += some_of(MOST_ROUTES, len(result.before.routes), "routes")
    yield Figure("routes", "Routes", caption, alt.hconcat(*maps, spacing=24))
    steps = {name: mean for name, stage in stages.items() if (mean := _forecast(stage))}
    if len(steps) > 1:
        caption = "The predicted mean step of the last honest decision."
        yield Figure("forecast", "Predicted steps", caption, charts.bars(steps, "steps", ",.1f"))


def _forecast(stage: Routing) -> float | None:
    return None if stage.predicted_steps == math.inf else stage.predicted_steps


def _map(result: PlanResult, grid: Grid, name: str, stage: Routing) -> charts.Layers:
    canvas, agents = network.Canvas.of_grid(grid, SIDE), labels(islice(stage.routes, MOST_ROUTES))
    rows = network.route_rows(grid, {label: np.array(stage.routes[agent]) for agent, label in agents.items()})
    key = (
        alt.Legend(title=None, symbolType="stroke", symbolStrokeWidth=3)
        if len(agents) <= MOST_IN_LEGEND
        else None
    )
    routes = canvas.chart(rows).encode(
        color=alt.Color("agent:N", scale=scale(colours(agents.values())), legend=key), tooltip="agent:N"
    )
    targets = network.cell_chart(canvas, grid, np.array(result.targets, np.int64))
    steps = _forecast(stage)
    verdict = (
        "not solvable"
        if stage.solvable is False
        else f"{steps_text(steps)} steps"
        if steps
        else "no forecast"
    )
    return alt.layer(
        *network.ground_layers(canvas, grid, np.array(result.patrol, np.int64)),
        routes.mark_line(strokeWidth=1.6, aria=False).encode(order="order:Q"),
        targets.mark_point(shape="cross", angle=45, size=30, filled=True, color=INK, opacity=0.8, aria=False),
        routes.transform_filter("datum.order == 0").mark_point(
            filled=True, size=80, opacity=1, stroke="white"
        ),
        title=alt.Title(f"{name}: {verdict}", fontSize=12, fontWeight="normal", frame="group"),
    )
