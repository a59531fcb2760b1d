"""The result of `check`."""

import math
from itertools import zip_longest
from typing import TYPE_CHECKING

import msgspec

from veridic.errors import listing
from veridic.result import Result, text_table

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType

PAIRS_SHOWN, SOURCES_SHOWN = 12, 8


class Counterexample(msgspec.Struct):
    """With these liars and this truth, the agent never rules out the rival."""

    liars: list[str]
    attack: str
    agent: str
    truth: str
    rival: str
    reason: str

    @property
    def sentence(self) -> str:
        liars = f"{listing(self.liars)} {self.attack}" if self.liars else "no liar"
        return f"with {liars} and the truth {self.truth}, {self.agent} cannot rule out {self.rival}: {self.reason}."


class Remedy(msgspec.Struct):
    kind: str
    size: int
    """How many links, sensors, routes, cells of range or liars it changes."""
    change: str


class Pair(msgspec.Struct):
    truth: str
    rival: str
    sources: list[str]
    rates: list[float | None]
    """Each source's KL rate from the truth to the rival, in nats a step; None if unknown."""
    team_rate: float | None
    """The sum of the rates less the 2f largest: f sources lie, and the rule drops f more."""


class Bottleneck(msgspec.Struct):
    """The pair that accounts for most of the wait, and the agent that is most often last on it."""

    truth: str
    rival: str
    agent: str
    liars: list[str]
    """Those of its slowest draw."""
    cause: str
    """"evidence" or "links"."""


class Forecast(msgspec.Struct, kw_only=True):
    liars: str
    """What `faults` agents, drawn at random, do."""
    truth: str | None = None
    """None for the mean over the prior."""
    steps: float
    """The mean step of the last honest decision; infinite if many runs would not finish."""
    steps_if_linked: float
    """The same, were everyone always in touch."""
    finished: float
    """The share of its draws in which every honest agent decides by `horizon`."""
    horizon: int
    draws: int
    by_truth: dict[str, float]
    by_agent: dict[str, float]
    bottleneck: Bottleneck


class CheckResult(Result, kw_only=True):
    rule: str
    faults: int
    solvable: bool | None
    """None where neither could be proved; `notes` says why."""
    condition: str
    tolerated: int | None
    """The largest f that is proven to pass; None if not even 0 is."""
    counterexample: Counterexample | None
    remedies: list[Remedy]
    indistinguishable: list[list[str]]
    """Groups of hypotheses that no agent can tell apart."""
    predicted_steps: float | None
    """Those of the first forecast."""
    forecasts: list[Forecast]
    notes: list[str]
    agents: list[str]
    hypotheses: list[str]
    """For sets of compromised agents, `none` and each agent alone."""
    pairs: list[Pair]
    """Weakest first."""
    links: list[tuple[str, str]]
    """Each sender and listener that keep meeting."""

    @property
    def headline(self) -> str:
        liars = {0: "if nobody lies", 1: "whichever agent lies"}.get(
            self.faults, f"whichever {self.faults} agents lie"
        )
        aim = "detects every change" if self.rule == "cusum" else "learns every truth"
        claim = f"every honest agent {aim} under {self.rule}, {liars}"
        if self.solvable is None:
            return f"Not settled: it could be neither proved nor refuted that {claim}."
        if self.solvable:
            return f"Solvable: {claim}."
        return f"Not solvable under {self.rule} with faults = {self.faults}."

    def to_frame(self) -> "pl.DataFrame":
        """A row per truth, rival and source."""
        import polars as pl

        rows = [
            (pair.truth, pair.rival, *source)
            for pair in self.pairs
            for source in zip_longest(pair.sources, pair.rates or [None])
        ]
        schema = {"truth": pl.String, "rival": pl.String, "source": pl.String, "rate": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        rows: list[list[object]] = [
            [pair.truth, pair.rival, len(pair.sources), _figure(pair.team_rate), _sources(pair)]
            for pair in self.pairs[:PAIRS_SHOWN]
        ]
        table = text_table(["truth", "rival", "sources", "team rate", "KL rates, in nats a step"], rows)
        more = [f"These are the {len(rows)} weakest pairs; --json lists {len(self.pairs):,}."]
        below = more * (len(self.pairs) > len(rows)) + self._forecast_lines() + self.notes
        return Group(
            Text(self.headline, style="bold"), *map(Text, self._findings()), table, *map(Text, below)
        )

    def _findings(self) -> list[str]:
        lines = [f"Condition: {self.condition}."]
        lines += [
            f"Nobody can tell these apart: {listing(group)}."
            for group in self.indistinguishable[:PAIRS_SHOWN]
        ]
        if self.counterexample:
            lines.append(f"Counterexample: {self.counterexample.sentence}")
            for index, remedy in enumerate(self.remedies):
                lines.append(f"{'Or' if index else 'Smallest change found'}: {remedy.change}.")
            if not self.remedies:
                lines.append("No small change of rule, links, sensors or faults was found that would help.")
        if self.tolerated is not None:
            lines.append(f"Largest f proven to be tolerated: {self.tolerated}.")
        elif self.solvable is False:
            lines.append("Largest f proven to be tolerated: none, not even 0.")
        return lines

    def _forecast_lines(self) -> list[str]:
        if not self.forecasts:
            return []
        main, neck = self.forecasts[0], self.forecasts[0].bottleneck
        figures = ", ".join(_forecast_text(one) for one in self.forecasts if one.truth is None)
        linked = f"With everyone always in touch it would take {steps_text(main.steps_if_linked)} steps."
        return [
            f"Predicted steps to the last honest decision: {figures}.",
            *(f"With the truth {one.truth}: {_forecast_text(one)}." for one in self.forecasts if one.truth),
            f"Bottleneck: {neck.cause}. The longest wait is {neck.agent}'s, to rule out {neck.rival} when the "
            f"truth is {neck.truth}.",
            *[linked] * (steps_text(main.steps_if_linked) != steps_text(main.steps)),
        ]


def _forecast_text(forecast: Forecast) -> str:
    unfinished = f"over {forecast.horizon:,} in {1 - forecast.finished:.0%} of runs"
    liars = "no liar" if forecast.liars == "none" else f"{forecast.liars} liars"
    return f"{steps_text(forecast.steps) if math.isfinite(forecast.steps) else unfinished} with {liars}"


def steps_text(steps: float) -> str:
    return f"{steps:.1f}" if steps < 10 else f"{steps:,.0f}"


def _figure(rate: float | None) -> str:
    return "?" if rate is None else f"{rate:.3g}"


def _sources(pair: Pair) -> str:
    each = (f"{name} {_figure(rate)}" for name, rate in zip(pair.sources, pair.rates, strict=True))
    return listing(each, SOURCES_SHOWN) or "-"
