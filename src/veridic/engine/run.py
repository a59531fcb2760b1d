"""`run`: one simulated episode, or every episode of a table."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from veridic import tables
from veridic.engine.batch import Batch, Observer
from veridic.engine.cast import run_keys, simulated_cast, story_count
from veridic.engine.guarantee import guarantee
from veridic.engine.job import Job
from veridic.engine.recording import Recording
from veridic.engine.replay import replay
from veridic.engine.run_result import RunResult, episodes_of
from veridic.engine.simulate import simulate
from veridic.errors import InputError, at
from veridic.hypotheses import Compromised
from veridic.liars.base import Liar
from veridic.limits import STEPS, require_count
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
        trace: A CSV file that receives every agent's state at every step.
    """
    ready = load(scenario).replace(rule=rule, faults=faults, error=error)
    cast = choose_liars(ready, liars, simulated=data is None)
    if steps is not None:
        require_count("steps", steps, STEPS)
    if where and data is None:
        raise InputError("where: picks rows of a table, and no data was given")
    stories = story_count(tuple(cast.values()), len(ready.agents))

    def batches(observer: Observer | None) -> Iterator[Batch]:
        horizon = steps or (ready.simulation.steps if data is None else STEPS)
        with at(ready.source):
            job = Job(ready, horizon, stories, traced=observer is not None)
            if data is None:
                drawn = simulated_cast(ready, run_keys(seed, np.arange(1)), cast)
                return iter([simulate(job, drawn, horizon, steps is None, observer)])
        return replay(job, Recording(ready, data, where), cast, seed, horizon, observer)

    with _tracing(trace) as observer:
        episodes = [episode for batch in batches(observer) for episode in episodes_of(batch)]
    kind, statement, assumptions = guarantee(ready, len(cast), max(one.steps for one in episodes))
    result = RunResult(
        rule=ready.rule.name,
        error=ready.error,
        guarantee=kind,
        statement=statement,
        assumptions=list(assumptions),
        episodes=episodes,
    )
    vars(result).update(scenario=ready, rerun=batches)
    return result


def choose_liars(scenario: Scenario, given: Mapping[str, Any] | None, simulated: bool) -> dict[str, Liar]:
    """The liars of a run, by agent. In a simulation where hypotheses are sets of liars, they are the truth."""
    setting, simulation = scenario.setting, scenario.simulation
    liars = simulation.liars if simulated else {}
    if given is not None:
        liars = {}
        for name, kind in given.items():
            with at(f"the liar {name}"):
                setting.context.index(name)
                liars[str(name)] = Liar.parse(kind)
    elif simulated and isinstance(setting.space, Compromised) and simulation.truth is not None:
        members = setting.space.members(setting.space.parse(simulation.truth))
        named = [name for name, member in zip(setting.agents, members, strict=True) if member]
        if set(liars) - set(named):
            raise InputError(
                f"{scenario.source}: simulation: the liars must be the compromised agents of the truth"
            )
        liars = {name: liars.get(name) or Liar.parse("random") for name in named}
    if len(liars) == len(setting.agents):
        raise InputError("every agent is a liar, so nobody is left to decide")
    return dict(liars)


def _tracing(path: str | PathLike[str] | None) -> Any:
    if path is None:
        return nullcontext()
    from veridic.engine.trace import trace_file

    return trace_file(Path(path))
