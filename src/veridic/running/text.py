"""The result of `run` as a person reads it."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from veridic.errors import listing
from veridic.result import text_table
from veridic.running.result import AgentResult, Episode, RunResult
from veridic.running.tracking import Tracking, track

if TYPE_CHECKING:
    from rich.console import RenderableType

MOST_ROWS = 40
MOST_CHANGES = 8
MOST_MISFITS = 8
SYMPTOMS = {
    "dead": "has no readings; its sensor may be dead",
    "stuck": "repeats one reading, which fits no hypothesis; its sensor may be stuck",
    "range": "has readings far from every hypothesis; check its units and its sensor",
    "unlikely": "has readings that fit no hypothesis; check its sensor and its model",
    "unusual": "has readings that fit no hypothesis, as others do at the same time; this may be a new case",
}

Cells = tuple[list[str], list[list[object]]]


def headline(result: RunResult) -> str:
    episodes = result.episodes
    if result.follows:
        return _followed_answer(episodes, result.tracking)
    return _one_answer(episodes[0]) if len(episodes) == 1 else _many_answers(episodes)


def page(result: RunResult) -> "RenderableType":
    from rich.console import Group
    from rich.text import Text

    episodes, one = result.episodes, len(result.episodes) == 1
    if result.follows:
        header, rows = _followed_rows(episodes, result.tracking is not None)
    else:
        header, rows = _agent_rows(episodes[0]) if one else _summary_rows(episodes)
    parts: list[RenderableType] = [Text(result.headline, style="bold"), text_table(header, rows[:MOST_ROWS])]
    if len(rows) > MOST_ROWS:
        parts.append(Text(f"{len(rows) - MOST_ROWS:,} more agents are in --json."))
    if one:
        parts.append(Text(f"Suspects: {listing(episodes[0].suspects) or 'none'}"))
    parts += [Text(note, style="yellow") for note in result.notes]
    parts.append(Text(f"Guarantee ({result.rule}): {result.guarantee}. {result.statement}"))
    if result.assumptions:
        parts.append(Text(f"It assumes that {'; '.join(result.assumptions)}.", style="dim"))
    return Group(*parts)


def misfit_notes(episodes: list[Episode]) -> Iterator[str]:
    """A sentence per agent that misfits, with its commonest symptom, the worst agent first."""
    found = [(one, misfit) for one in episodes for misfit in one.misfits]
    counts = Counter(misfit.agent for _, misfit in found)
    for name, count in counts.most_common(MOST_MISFITS):
        own = [(one, misfit) for one, misfit in found if misfit.agent == name]
        ((cause, _),) = Counter(misfit.cause for _, misfit in own).most_common(1)
        when = f"from about step {own[0][1].since:,}"
        if len(episodes) > 1:
            when = (
                f"in {count:,} of {len(episodes):,} episodes ({listing((one.episode for one, _ in own), 3)})"
            )
        yield f"Misfit {when}: {name} {SYMPTOMS[cause]}."
    if len(counts) > MOST_MISFITS:
        yield f"{len(counts) - MOST_MISFITS:,} more agents misfit; they are in --json."


def _followed_answer(episodes: list[Episode], tracking: Tracking | None) -> str:
    held = Counter(agent.decision or "no decision" for agent in episodes[-1].honest.values())
    holdings = listing(f"{name} ({count:,})" for name, count in held.most_common())
    sentence = f"After {sum(one.steps for one in episodes):,} steps the honest agents hold {holdings}."
    if tracking is None:
        return sentence
    delay = "" if tracking.delay is None else f" a mean delay of {tracking.delay:.1f} steps and"
    return (
        f"{sentence} They matched the label at {tracking.accuracy:.1%} of steps, with{delay} "
        f"{tracking.false_switches:,.1f} false switches each."
    )


def _followed_rows(episodes: list[Episode], labelled: bool) -> Cells:
    rows: list[list[object]] = []
    for name, last in episodes[-1].agents.items():
        logs = [(one.changes or [], one.agents[name].changes or [], one.steps) for one in episodes]
        row: list[object] = [name, sum(len(changes) for _, changes, _ in logs)]
        if scores := track(logs):
            delay = None if scores.delay is None else f"{scores.delay:.1f}"
            row += [f"{scores.accuracy:.1%}", delay, round(scores.missed), round(scores.false_switches)]
        row.append(_latest_changes(last))
        rows.append(row if last.honest else [f"{name} (liar)", *[None] * (len(row) - 1)])
    scored = ["right", "delay", "missed", "false switches"] if labelled else []
    return ["agent", "changes", *scored, "step: decision"], rows


def _latest_changes(agent: AgentResult) -> str | None:
    changes = agent.changes or []
    shown = [f"{change.step}: {change.decision or '(misfit)'}" for change in changes[-MOST_CHANGES:]]
    return ", ".join(["..."] * (len(changes) > MOST_CHANGES) + shown) or None


def _one_answer(episode: Episode) -> str:
    honest = episode.honest.values()
    decided = Counter(agent.decision for agent in honest if agent.decision is not None)
    truth = "" if episode.truth is None else f" The truth is {episode.truth}."
    emptied = [name for name, agent in episode.honest.items() if not agent.remaining]
    if emptied:
        truth += f" {listing(emptied)} ruled out every hypothesis: the models do not fit the data."
    if withheld := [name for name, agent in episode.honest.items() if agent.withheld is not None]:
        misfits = listing(misfit.agent for misfit in episode.misfits if misfit.cause != "dead")
        truth += (
            f" No decision is given for {listing(withheld)}: the readings of {misfits} fit no hypothesis."
        )
    counts = listing(f"{count:,} on {name}" for name, count in decided.most_common())
    if not decided:
        return f"No honest agent decided in {episode.steps:,} steps.{truth}"
    if decided.total() < len(honest):
        waiting = f"{len(honest) - decided.total():,} of {len(honest):,} honest agents are undecided"
        return f"Not all decided: after {episode.steps:,} steps, {waiting}; {counts}.{truth}"
    if len(decided) > 1:
        return f"The honest agents disagree: {counts}.{truth}"
    last = max(agent.decided_at or 0 for agent in honest)
    return f"Every honest agent decided {next(iter(decided))}, the last at step {last:,}.{truth}"


def _many_answers(episodes: list[Episode]) -> str:
    honest = [(one.truth, agent) for one in episodes for agent in one.honest.values()]
    decided = _share([agent.decision is not None for _, agent in honest])
    sentence = f"In {len(episodes):,} episodes, {decided} of honest agents decided."
    labelled = [one for one in episodes if one.truth is not None]
    if labelled:
        right = _share([agent.best == truth for truth, agent in honest if truth is not None])
        lost = _share(
            [any(one.truth not in agent.remaining for agent in one.honest.values()) for one in labelled]
        )
        sentence += (
            f" Their best guess was right in {right}, and one ruled out the truth in {lost} of episodes."
        )
    if withheld := sum(any(agent.withheld is not None for agent in one.agents.values()) for one in episodes):
        sentence += f" In {withheld:,}, a decision was withheld since readings fit no hypothesis."
    emptied = sum(any(not agent.remaining for agent in one.honest.values()) for one in episodes)
    return sentence + (
        f" In {emptied:,}, every hypothesis was ruled out: the models do not fit there." if emptied else ""
    )


def _share(flags: list[bool]) -> str | None:
    return f"{np.mean(flags):.1%}" if flags else None


def _agent_rows(episode: Episode) -> Cells:
    rows: list[list[object]] = [
        [name, agent.decision, agent.decided_at, agent.best, listing(agent.remaining, 6) or "nothing"]
        if agent.honest
        else [f"{name} (liar)", None, None, None, None]
        for name, agent in episode.agents.items()
    ]
    return ["agent", "decision", "at step", "best guess", "remaining"], rows


def _summary_rows(episodes: list[Episode]) -> Cells:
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
