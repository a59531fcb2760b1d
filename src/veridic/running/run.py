"""`run`: one simulated episode, or every episode of a table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from veridic import tables
from veridic.engine.batch import Batch, Observer
from veridic.engine.cast import choose_liars, run_keys, simulated_cast, story_count
from veridic.engine.job import Job
from veridic.engine.simulate import simulate
from veridic.errors import InputError, at, listing
from veridic.limits import STEPS, require_count
from veridic.running.follow import follow_episodes, follow_job
from veridic.running.recording import Recording, Rows
from veridic.running.replay import replay
from veridic.running.result import Episode, RunResult, episodes_of
from veridic.running.review import Review
from veridic.running.text import misfit_notes
from veridic.running.tracking import Change, Tracking, track
from veridic.scenario import Scenario, Source, load


def run(
    scenario: Source,
    data: tables.Source | None = None,
    *,
    rule: Any = None,
    liars: Mapping[str, Any] | None = None,
    faults: int | None = None,
    error: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    where: Mapping[str, Sequence[str]] | None = None,
    follow: bool = False,
    checks: bool = True,
    trace: str | PathLike[str] | None = None,
) -> RunResult:
    """Simulate the scenario or, given `data`, play that table to its end.

    Args:
        scenario: A `Scenario`, a file, or the name of a bundled example.
        data: A table with one row per step: a path, a Polars or pandas frame, or an array.
        rule, faults, error: These replace the scenario's own.
        liars: Each liar's attack, such as `{"heat": "fixed:quiet"}`. They replace the scenario's.
        steps: Simulate exactly this many steps, or play at most this many rows of each episode.
        seed: Fixes readings, links and lies.
        where: For each column, the values of the rows to keep.
        follow: Keep testing after each decision, and list each agent's changes.
        checks: Look in `data` for readings that fit no hypothesis, and for broken assumptions.
        trace: A CSV file that receives every agent's state at every step.
    """
    ready = load(scenario).replace(rule=rule, faults=faults, error=error)
    if data is not None and ready.simulation.change:
        ready = ready.replace(simulation={})  # It says nothing of a recording, and would void the guarantee.
    cast = choose_liars(ready, liars, simulated=data is None)
    if steps is not None:
        require_count("steps", steps, STEPS)
    if data is None and (where or follow):
        raise InputError(f"{'where' if where else 'follow'}: applies to a table, and no data was given")
    if follow and trace is not None:
        raise InputError(
            "trace: with follow many runs of the rule overlap, so there is no one state to write"
        )
    stories = story_count(tuple(cast.values()), len(ready.agents))
    horizon = steps or (ready.simulation.steps if data is None else STEPS)
    recording = None if data is None else Recording(ready, data, where, horizon, follow)
    review = Review(ready, cast, follow, enabled=checks and recording is not None)

    def batches(observer: Observer | None, watch: Callable[[Rows], object] = id) -> Iterator[Batch]:
        with at(ready.source):
            job = Job(ready, horizon, stories, traced=observer is not None)
            if recording is None:
                drawn = simulated_cast(ready, run_keys(seed, np.arange(1)), cast)
                return iter([simulate(job, drawn, horizon, steps is None, observer)])
        return replay(job, recording, cast, seed, observer, watch)

    with _tracing(trace, ready, data) as observer:
        if recording and follow:
            played = follow_episodes(follow_job(ready, stories), recording, cast, seed, review.watch)
        else:
            played = (one for batch in batches(observer, review.watch) for one in episodes_of(batch))
        episodes = [_labelled(one, recording) for one in played] if recording else list(played)
    kind, statement, assumptions = review.conclude(episodes)
    result = RunResult(
        rule=ready.rule.name,
        error=ready.error,
        guarantee=kind,
        statement=statement,
        assumptions=list(assumptions),
        episodes=episodes,
        notes=(*_column_notes(ready, recording), *misfit_notes(episodes)) if recording else (),
        tracking=_tracking(episodes) if follow else None,
    )
    vars(result)["scenario"] = ready
    if not follow:
        vars(result)["rerun"] = batches
    return result


def _labelled(episode: Episode, recording: Recording) -> Episode:
    labels = recording.labels.pop(episode.episode, [])
    episode.truth = labels[-1][1] if labels else None
    episode.changes = [Change(*pair) for pair in labels] if recording.follow else None
    return episode


def _column_notes(scenario: Scenario, recording: Recording) -> Iterator[str]:
    if scenario.data.episode and recording.episode is None:
        yield f"The table has no column {scenario.data.episode}, so it was played as one episode."
    if strangers := [label for label, answers in recording.answers.items() if answers is None]:
        names = listing(map(repr, strangers), 6)
        yield f"The column {recording.label} holds {names}, which no hypothesis covers."


def _tracking(episodes: list[Episode]) -> Tracking | None:
    logs = (
        (one.changes or [], own.changes or [], one.steps) for one in episodes for own in one.honest.values()
    )
    return track(logs, len(episodes[0].honest))


def _tracing(path: str | PathLike[str] | None, scenario: Scenario, data: tables.Source | None) -> Any:
    if path is None:
        return nullcontext()
    from veridic.running.trace import trace_file
    from veridic.tables.sources import includes

    own = [
        file
        for file in (scenario.source, getattr(scenario.network, "file", ""))
        if file and Path(file).is_file()
    ]
    if includes(data, Path(path)) or includes(own, Path(path)):
        raise InputError(f"{path}: the trace would overwrite a file that this run reads; name another")
    return trace_file(Path(path))
