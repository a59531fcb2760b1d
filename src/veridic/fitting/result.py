"""The result of `fit`."""

from os import PathLike
from typing import TYPE_CHECKING

import msgspec

from veridic.errors import listing
from veridic.result import Result, text_table
from veridic.scenario.calibration import Calibration

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType

    from veridic.scenario import Scenario


class Expected(msgspec.Struct, kw_only=True):
    """Measured out of group, on a complete network. There is no liar unless a field says so."""

    ruled_out: float
    """The share of episodes in which the worst liars could get the truth ruled out."""
    wrong: float
    """The share of episodes in which some agent decides wrongly."""
    decided: float
    """The share of agents that decide within the episode."""
    steps: float | None
    """The median step of those decisions."""
    best_right: float
    suspected: float
    """The share of episodes in which someone is suspected."""
    decided_with_silent: float | None
    """`decided`, when the `faults` best agents say nothing."""


class AgentFit(msgspec.Struct, kw_only=True):
    model: str
    columns: list[str]
    right_alone: float
    """The share of episodes whose label its own readings rank first."""
    adds: float
    """About how far the share of agents that decide would fall without its readings."""
    losses: dict[str, float | None]
    """The log-loss of each model that was tried; None for one that was dropped early."""


class Point(msgspec.Struct):
    """What comes of asking for one error."""

    error: float
    ruled_out: float
    """Under the worst liars, in groups that had no part in setting the levels."""
    decided: float


class FitResult(Result, kw_only=True):
    """Its attribute `scenario` is the fitted scenario."""

    hypotheses: list[str]
    calibration: Calibration
    group: str | None
    expected: Expected
    agents: dict[str, AgentFit]
    by_group: dict[str, float]
    """Each group's `ruled_out`, at levels set on the other groups."""
    by_label: dict[str, float]
    """Each label's `ruled_out`. Only their mean over the episodes is calibrated."""
    curve: list[Point]
    confusion: list[list[float]]
    """Episodes by true label (rows) and best guess (columns), each shared out among the agents."""
    notes: list[str]

    @property
    def scenario(self) -> "Scenario":
        return vars(self)["scenario"]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the scenario as TOML, atomically."""
        self.scenario.save(path)

    def to_frame(self) -> "pl.DataFrame":
        """A row per agent."""
        import polars as pl

        rows = [
            (name, one.model, one.columns, one.right_alone, one.adds) for name, one in self.agents.items()
        ]
        return pl.DataFrame(rows, schema=["agent", "model", "columns", "right_alone", "adds"], orient="row")

    @property
    def headline(self) -> str:
        groups = f" in {self.calibration.groups:,} groups ({self.group})" if self.group else ""
        return (
            f"Fitted {len(self.agents)} {'agent' if len(self.agents) == 1 else 'agents'} and "
            f"{len(self.hypotheses)} hypotheses on {self.calibration.episodes:,} episodes{groups}."
        )

    @property
    def coverage(self) -> str:
        """What the calibration claims, in a sentence."""
        made = self.calibration
        liars = f"at most {made.faults} lying" if made.faults else "no liar"
        whose = f", on average over new groups ({self.group}) like these" if self.group else ", like these"
        return (
            f"Calibrated to rule out the truth in at most {100 * made.error:g}% of episodes, with {liars}. "
            f"That covers episodes of up to {made.steps:,} steps{whose}."
        )

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        agents: list[list[object]] = [
            [name, one.model, len(one.columns), f"{one.right_alone:.1%}", f"{100 * one.adds:+.0f} points"]
            for name, one in self.agents.items()
        ]
        parts = [
            Text(self.headline, style="bold"),
            text_table(["agent", "model", "columns", "right alone", "adds to decided"], agents),
            text_table([f"expected in a new {'group' if self.group else 'episode'}", ""], self._figures()),
            Text(self.coverage),
        ]
        if self.by_group:
            parts.append(Text(f"Error by group, at levels set on the others: {_worst_first(self.by_group)}."))
        parts.append(Text(f"Error by label: {_worst_first(self.by_label)}."))
        return Group(*parts, *(Text(f"Note: {note}") for note in self.notes))  # type: ignore[arg-type]

    def _figures(self) -> list[list[object]]:
        expected, faults = self.expected, self.calibration.faults
        shares = {
            f"error: truth ruled out{', under the worst liars' if faults else ''}": expected.ruled_out,
            "episodes with a wrong decision": expected.wrong,
            "best guess right": expected.best_right,
            "episodes with an honest suspect": expected.suspected,
            "agents that decide": expected.decided,
            f"the same, with the best {faults} silent": expected.decided_with_silent,
        }
        rows: list[list[object]] = [
            [name, f"{share:.1%}"] for name, share in shares.items() if share is not None
        ]
        return [
            *rows,
            ["median steps to a decision", None if expected.steps is None else f"{expected.steps:g}"],
        ]


def _worst_first(rates: dict[str, float]) -> str:
    ranked = sorted(rates.items(), key=lambda entry: -entry[1])
    return listing((f"{name} ({rate:.1%})" for name, rate in ranked), 5)
