"""The result of `plan`."""

import math
from typing import TYPE_CHECKING

import msgspec

from veridic.analysis.check_result import steps_text
from veridic.errors import listing
from veridic.result import Result, text_table

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType


class Routing(msgspec.Struct):
    routes: dict[str, list[int]]
    """Each agent's cell at each step of one period."""
    solvable: bool | None
    predicted_steps: float | None
    """As `check` gives them."""


class PlanResult(Result, kw_only=True):
    """`result.scenario` is the planned scenario, or the given one if none was found."""

    found: bool
    reason: str
    """Why there is no plan, or what to know about this one."""
    rule: str
    output: str | None
    before: Routing
    after: Routing | None
    width: int
    height: int
    obstacles: list[int]
    patrol: list[int]
    targets: list[int]

    @property
    def headline(self) -> str:
        if self.after is None:
            return "No plan was found."
        before, after = self.before.predicted_steps, self.after.predicted_steps
        if self.after.routes == self.before.routes:
            return "The given routes pass check, and none were found that decide sooner."
        speed = "" if after is None else f", and decide in about {steps_text(after)} steps"
        if self.before.solvable is False:
            return f"The planned routes pass check under {self.rule}{speed}. The given ones fail it."
        given = f" The given ones take {steps_text(before)}." if before and math.isfinite(before) else ""
        return f"The planned routes pass check under {self.rule}{speed}.{given}"

    def to_frame(self) -> "pl.DataFrame":
        """The planned routes, with a row per agent and step of its period."""
        import polars as pl

        rows = [
            (agent, step, cell, *divmod(cell, self.width))
            for agent, cells in (self.after.routes if self.after else {}).items()
            for step, cell in enumerate(cells, 1)
        ]
        schema = [("agent", pl.String), *((name, pl.Int64) for name in ("step", "cell", "row", "column"))]
        return pl.DataFrame(rows, schema, orient="row")

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        parts: list[RenderableType] = [
            Text(self.headline, style="bold"),
            *[Text(self.reason)] * bool(self.reason),
        ]
        if self.after:
            squads: dict[tuple[int, ...], list[str]] = {}
            for agent, cells in self.after.routes.items():
                squads.setdefault(tuple(cells), []).append(agent)
            rows: list[list[object]] = [
                [listing(agents), len(cells), listing(cells, 16)] for cells, agents in squads.items()
            ]
            parts.append(text_table(["agents", "period", "cells"], rows))
        return Group(*parts, *[Text(f"Wrote {self.output}.")] * bool(self.output))
