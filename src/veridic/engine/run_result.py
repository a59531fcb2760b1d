"""The result of `run`."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from veridic.engine.batch import Batch
from veridic.engine.guarantee import Kind
from veridic.errors import listing
from veridic.result import Result, text_table

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType

MOST_ROWS = 40


class AgentResult(msgspec.Struct, gc=False):
    honest: bool
    """False only for an injected liar."""
    decision: str | None
    decided_at: int | None
    best: str
    """Its best guess, which carries no guarantee."""
    remaining: list[str]
    """What it has not ruled out."""


class Episode(msgspec.Struct):
    episode: str
    truth: str | None
    steps: int
    suspects: list[str]
    agents: dict[str, AgentResult]

    @property
    def honest(self) -> dict[str, AgentResult]:
        return {name: agent for name, agent in self.agents.items() if agent.honest}


def episodes_of(batch: Batch) -> Iterator[Episode]:
    setting, cast = batch.job.setting, batch.cast
    space, verdicts, opinions = setting.space, batch.verdicts(), batch.opinions()
    for run, truth in enumerate(cast.truth):
        agents = {}
        each = zip(setting.agents, cast.honest[run].tolist(), verdicts.decided_at[run].tolist(), strict=True)
        for index, (name, honest, moment) in enumerate(each):
            decision = space.name(verdicts.decision[run, index]) if moment else None
            best, remaining = (
                space.name(opinions.best[run, index]),
                space.names(opinions.remaining[run, index]),
            )
            agents[name] = AgentResult(honest, decision, moment or None, best, remaining)
        yield Episode(
            batch.names[run] if batch.names else str(run + 1),
            None if truth[0] < 0 else space.name(truth),
            int(verdicts.steps[run]),
            sorted(compress(setting.agents, opinions.suspects[run])),
            agents,
        )


class RunResult(Result, kw_only=True):
    """Its attribute `scenario` is the one that ran, and `rerun(observer)` shows an observer every step again."""

    rule: str
    error: float
    guarantee: Kind
    statement: str
    """The guarantee in words, or why there is none."""
    assumptions: list[str]
    episodes: list[Episode]

    def to_frame(self) -> "pl.DataFrame":
        """A row per episode and agent."""
        import polars as pl

        schema = {
            "episode": pl.String,
            "truth": pl.String,
            "steps": pl.Int64,
            "agent": pl.String,
            "suspect": pl.Boolean,
        }
        own = {
            "honest": pl.Boolean,
            "decision": pl.String,
            "decided_at": pl.Int64,
            "best": pl.String,
            "remaining": pl.List(pl.String),
        }
        rows = [
            (one.episode, one.truth, one.steps, name, name in one.suspects, *msgspec.structs.astuple(agent))
            for one in self.episodes
            for name, agent in one.agents.items()
        ]
        return pl.DataFrame(rows, schema={**schema, **own}, orient="row")

    @property
    def headline(self) -> str:
        """The answer in a sentence or two."""
        return _one_answer(self.episodes[0]) if len(self.episodes) == 1 else _many_answers(self.episodes)

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        one = len(self.episodes) == 1
        header, rows = _agent_rows(self.episodes[0]) if one else _summary_rows(self.episodes)
        parts = [Text(self.headline, style="bold"), text_table(header, rows[:MOST_ROWS])]
        if len(rows) > MOST_ROWS:
            parts.append(Text(f"{len(rows) - MOST_ROWS:,} more agents are in --json."))
        if one:
            parts.append(Text(f"Suspects: {listing(self.episodes[0].suspects) or 'none'}"))
        parts.append(Text(f"Guarantee ({self.rule}): {self.guarantee}. {self.statement}"))
        if self.assumptions:
            parts.append(Text(f"It assumes that {'; '.join(self.assumptions)}.", style="dim"))
        return Group(*parts)  # type: ignore[arg-type]


def _one_answer(episode: Episode) -> str:
    honest = episode.honest.values()
    decided = Counter(agent.decision for agent in honest if agent.decision is not None)
    truth = "" if episode.truth is None else f" The truth is {episode.truth}."
    emptied = [name for name, agent in episode.honest.items() if not agent.remaining]
    if emptied:
        truth += f" {listing(emptied)} ruled out every hypothesis: the models do not fit the data."
    if not decided:
        return f"No honest agent decided in {episode.steps:,} steps.{truth}"
    if decided.total() < len(honest):
        counts = listing(f"{count:,} on {name}" for name, count in decided.most_common())
        return f"Not all decided: after {episode.steps:,} steps, {len(honest) - decided.total():,} of {len(honest):,} honest agents are undecided; {counts}.{truth}"
    last = max(agent.decided_at or 0 for agent in honest)
    if len(decided) > 1:
        return f"The honest agents disagree: {listing(f'{count:,} on {name}' for name, count in decided.most_common())}.{truth}"
    return f"Every honest agent decided {next(iter(decided))}, the last at step {last:,}.{truth}"


def _many_answers(episodes: list[Episode]) -> str:
    honest = [(one.truth, agent) for one in episodes for agent in one.honest.values()]
    sentence = f"In {len(episodes):,} episodes, {_share([agent.decision is not None for _, agent in honest])} of honest agents decided."
    labelled = [one for one in episodes if one.truth is not None]
    if labelled:
        right = _share([agent.best == truth for truth, agent in honest if truth is not None])
        lost = _share(
            [any(one.truth not in agent.remaining for agent in one.honest.values()) for one in labelled]
        )
        sentence += (
            f" Their best guess was right in {right}, and one ruled out the truth in {lost} of episodes."
        )
    emptied = sum(any(not agent.remaining for agent in one.honest.values()) for one in episodes)
    return sentence + (
        f" In {emptied:,}, every hypothesis was ruled out: the models do not fit there." if emptied else ""
    )


def _share(flags: list[bool]) -> str | None:
    return f"{np.mean(flags):.1%}" if flags else None


def _agent_rows(episode: Episode) -> tuple[list[str], list[list[object]]]:
    rows: list[list[object]] = [
        [name, agent.decision, agent.decided_at, agent.best, listing(agent.remaining, 6) or "nothing"]
        if agent.honest
        else [f"{name} (liar)", None, None, None, None]
        for name, agent in episode.agents.items()
    ]
    return ["agent", "decision", "at step", "best guess", "remaining"], rows


def _summary_rows(episodes: list[Episode]) -> tuple[list[str], list[list[object]]]:
    suspected = Counter(name for one in episodes for name in one.suspects)
    rows: list[list[object]] = []
    for name, first in episodes[0].agents.items():
        own = [(one.truth, one.agents[name]) for one in episodes if first.honest]
        moments = [agent.decided_at for _, agent in own if agent.decided_at]
        rows.append(
            [
                name if first.honest else f"{name} (liar)",
                _share([agent.decision is not None for _, agent in own]),
                f"{np.mean(moments):.1f}" if moments else None,
                _share([agent.decision not in (None, truth) for truth, agent in own if truth is not None]),
                _share([agent.best == truth for truth, agent in own if truth is not None]),
                f"{suspected[name] / len(episodes):.1%}",
            ]
        )
    return ["agent", "decided", "mean step", "decided wrongly", "best guess right", "suspected"], rows
