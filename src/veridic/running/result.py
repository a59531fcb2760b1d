"""The result of `run`."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import msgspec

from veridic.engine.batch import Batch
from veridic.engine.guarantee import Kind
from veridic.result import Result
from veridic.running.misfit import Misfit
from veridic.running.tracking import Change, Tracking

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType


class AgentResult(msgspec.Struct, gc=False, omit_defaults=True):
    honest: bool
    """False only for an injected liar."""
    decision: str | None
    decided_at: int | None
    best: str
    """Its best guess, which carries no guarantee."""
    remaining: list[str]
    """What it has not ruled out."""
    withheld: str | None = None
    """The decision that it would have had, but for readings that fit no hypothesis."""
    changes: list[Change] | None = None
    """With `follow`, each change of its decision."""


class Episode(msgspec.Struct, omit_defaults=True):
    episode: str
    truth: str | None
    steps: int
    suspects: list[str]
    agents: dict[str, AgentResult]
    misfits: Sequence[Misfit] = ()
    changes: list[Change] | None = None
    """With `follow`, each change of the label. `truth` is then the last."""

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


class RunResult(Result, kw_only=True, omit_defaults=True):
    """Its attribute `scenario` is the one that ran.

    Without `follow`, `rerun(observer)` shows an observer every step again.
    """

    rule: str
    error: float
    guarantee: Kind
    statement: str
    """The guarantee in words, or why there is none."""
    assumptions: list[str]
    episodes: list[Episode]
    notes: Sequence[str] = ()
    """What is amiss with the data."""
    tracking: Tracking | None = None
    """With `follow` on labelled data, how well the honest agents kept up."""

    @property
    def follows(self) -> bool:
        return self.episodes[0].changes is not None

    def to_frame(self) -> "pl.DataFrame":
        """A row per episode and agent or, with `follow`, per change of an agent's decision."""
        import polars as pl

        text, number, flag = pl.String, pl.Int64, pl.Boolean
        pairs = [(one, name, agent) for one in self.episodes for name, agent in one.agents.items()]
        if self.follows:
            changes = [
                (one.episode, name, agent.honest, change.step, change.decision)
                for one, name, agent in pairs
                for change in agent.changes or ()
            ]
            columns = {"episode": text, "agent": text, "honest": flag, "step": number, "decision": text}
            return pl.DataFrame(changes, schema=columns, orient="row")
        shared = {"episode": text, "truth": text, "steps": number, "agent": text, "suspect": flag}
        own: dict[str, Any] = {
            "honest": flag,
            "decision": text,
            "decided_at": number,
            "best": text,
            "remaining": pl.List(text),
        }
        rows = [
            (
                *(one.episode, one.truth, one.steps, name, name in one.suspects),
                *(getattr(agent, field) for field in own),
                next((misfit.cause for misfit in one.misfits if misfit.agent == name), None),
            )
            for one, name, agent in pairs
        ]
        return pl.DataFrame(rows, schema={**shared, **own, "misfit": text}, orient="row")

    @property
    def headline(self) -> str:
        """The answer in a sentence or two."""
        from veridic.running.text import headline

        return headline(self)

    def __rich__(self) -> "RenderableType":
        from veridic.running.text import page

        return page(self)
