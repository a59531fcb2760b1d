"""`fit`: from a labelled table to a scenario whose error rate was measured on groups that it never saw."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from veridic import tables
from veridic.engine.job import teams
from veridic.errors import InputError, at, unknown
from veridic.fitting import expectation
from veridic.fitting.calibrate import calibrate, suspect_level
from veridic.fitting.choice import Trial, assign_folds, choose
from veridic.fitting.conformal import episodes_needed
from veridic.fitting.envelope import fit_envelope
from veridic.fitting.episodes import Episodes, cut, find_episodes, require_two_each, sample
from veridic.fitting.families import FAMILIES, LADDERS, Candidate, Estimator
from veridic.fitting.readings import match_columns, open_for, read_agents
from veridic.fitting.result import AgentFit, FitResult
from veridic.fitting.statistics import Records
from veridic.limits import STEPS, require_count, require_memory
from veridic.scenario import Scenario
from veridic.scenario.calibration import Calibration
from veridic.scenario.schema import Data
from veridic.sensors.gaussian import Gaussian
from veridic.tables.sources import includes
from veridic.tables.writing import atomic

MOST_AGENTS = 200
# A long table is sampled down to about this many cells, within these numbers of rows.
CELLS = 4_000_000
ROWS = (10_000, 100_000)

Agents = Mapping[str, str | Sequence[str]] | Sequence[str]


# The matrices are small, so a pool of BLAS threads only spins, and on a busy machine costs several times the work.
@threadpool_limits.wrap(limits=1)
def fit(
    data: tables.Source,
    *,
    agents: Agents,
    label: str = "label",
    episode: str | None = None,
    group: str | None = None,
    faults: int = 0,
    error: float = 0.05,
    length: int | None = None,
    models: Any = None,
    where: Mapping[str, Sequence[str]] | None = None,
    time: str | None = None,
    agent_column: str | None = None,
    value: str | None = None,
    output: str | PathLike[str] | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> FitResult:
    """Fit a sensor per agent, and calibrate `ledger` so that `error` holds under `faults` liars.

    Args:
        data: A table with one row per step: one or more paths, or a Polars or pandas frame.
        agents: Each agent's columns, as names or globs; or a list of agents, each with a column of its name.
        label: The column that holds the true hypothesis.
        episode: The column that splits the table into runs; by default `episode`, if there is one.
        group: The column of the people, days or machines. New data is taken to come from new ones.
        length: Cut the table into episodes of this many steps. A log with no episodes gets a default.
        models: The families to choose among, by name, and any scikit-learn classifiers; by default all families.
        where: For each column, the values of the rows to keep.
        time, agent_column, value: The columns of a long table, or of one file per agent, if not named so.
        output: Where to save the scenario. It is also the result's attribute `scenario`.
        progress: Is told what is being done.
    """
    patterns, ladders = _patterns(agents), _ladders(models)
    # An empty scenario checks the team's size and the error before any work is done.
    Scenario(
        hypotheses=["a", "b"],
        faults=faults,
        error=error,
        agents=dict.fromkeys(patterns, Gaussian(mean=0, std=1)),
    )
    if length is not None:
        require_count("length", length, STEPS)
    if output is not None:
        _check_output(output, data, ladders)

    with atomic(Path(output)) if output is not None else nullcontext() as temporary:
        opener = partial(
            tables.open_table, data, time=time, agent=agent_column, value=value, episode=episode, where=where
        )
        wanted = [*(name for own in patterns.values() for name in own), label, *filter(None, [group])]
        table = open_for(
            opener, list(dict.fromkeys(wanted)), again=not (isinstance(data, str) and data == "-")
        )
        label, group = table.require(label), table.require(group) if group else None
        episode = table.require(episode) if episode else table.find("episode")
        reserved = [name for name in (label, episode, group, time) if name]
        columns = {name: match_columns(table, name, own, reserved) for name, own in patterns.items()}

        notes: list[str] = []
        episodes = cut(find_episodes(table, label, episode, group, notes), length)
        require_two_each(table, label, episodes)
        width = max(sum(map(len, columns.values())), len(columns) * len(episodes.hypotheses))
        with at(table.name):
            _require_enough(episodes, error)
            episodes = sample(
                episodes, int(np.clip(CELLS // width, *ROWS)), 4 * episodes_needed(error), notes
            )
            require_memory(
                64 * width * episodes.lengths.sum(), "this fit", "use fewer agents, columns or labels"
            )
            _require_enough(episodes, error)
            folds = assign_folds(episodes, notes)
        choices = {}
        for name, readings in read_agents(table, columns, episodes, notes).items():
            progress(f"Fitting {name}")
            with at(f"agent {name}"):
                choices[name] = choose(ladders, readings, episodes, folds)

        progress("Calibrating")
        roles = Data(episode=episode, label=label, time=time, agent=agent_column, value=value)
        trials = {name: trial for name, (trial, _) in choices.items()}
        scenario = _scenario(trials, episodes, folds, faults, error, roles)
        result = _calibrated(scenario, choices, episodes, folds, group, notes)
        if temporary:
            result.scenario.save(temporary)
    return result


def _patterns(agents: Agents) -> dict[str, list[str]]:
    given = agents if isinstance(agents, Mapping) else {name: name for name in _listed(agents)}
    require_count("the number of agents", len(given), MOST_AGENTS)
    patterns = {str(name): [str(pattern) for pattern in _listed(own)] for name, own in given.items()}
    for name in (name for name, own in patterns.items() if not own):
        raise InputError(f"agent {name} has no columns")
    return patterns


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) or hasattr(value, "fit") else list(value)


def _ladders(models: Any) -> list[list[Candidate]]:
    wanted = FAMILIES if models is None else _listed(models)
    names = {model.strip().lower() for model in wanted if isinstance(model, str)}
    for name in sorted(names - set(FAMILIES)):
        raise unknown("model", name, FAMILIES)
    own = [model for model in wanted if not isinstance(model, str)]
    for model in own:
        if not hasattr(model, "fit") or not hasattr(model, "get_params"):
            raise InputError(
                f"models: expected the name of a family or a scikit-learn classifier, not {model!r}"
            )
    return [ladder for ladder in LADDERS if ladder[0].family in names] + [[Estimator(model)] for model in own]


def _check_output(output: str | PathLike[str], data: tables.Source, ladders: list[list[Candidate]]) -> None:
    if any(isinstance(ladder[0], Estimator) for ladder in ladders):
        raise InputError("output: a scikit-learn classifier exists only in Python, so it cannot be saved")
    path = Path(output)
    if includes(data, path) or (path.is_file() and path.suffix.lower() not in ("", ".toml")):
        raise InputError(
            f"{output}: this file may hold data, so fit will not overwrite it; name a .toml file"
        )


def _require_enough(episodes: Episodes, error: float) -> None:
    count, needed = len(episodes), episodes_needed(error)
    if count < needed:
        possible = math.ceil(1000 / (count + 1) - 1e-9) / 1000 if count < 100 else 1.01 / (count + 1)
        raise InputError(
            f"an error of {error:g} needs at least {needed:,} episodes, and there are {count:,}, which allow "
            f"an error of {possible:.3g}; raise --error, record more, or cut shorter episodes with --length"
        )


def _scenario(
    trials: Mapping[str, Trial], episodes: Episodes, folds: np.ndarray, faults: int, error: float, roles: Data
) -> Scenario:
    """The chosen models, fitted on all the episodes."""
    agents, chains = {}, {}
    for name, trial in trials.items():
        sensor, chain = trial.candidate.fit(trial.readings, episodes)
        if chain:
            chains[name] = chain
        sensor = replace(sensor, envelope=fit_envelope(trial.readings, episodes, folds))
        agents[name] = replace(
            sensor, chain=name if chain else None, exact=False, temper=trial.use.temper, clip=trial.use.clip
        )
    return Scenario(
        hypotheses=episodes.hypotheses, faults=faults, error=error, data=roles, chains=chains, agents=agents
    )


def _calibrated(
    scenario: Scenario,
    choices: Mapping[str, tuple[Trial, dict[str, float | None]]],
    episodes: Episodes,
    folds: np.ndarray,
    group: str | None,
    notes: list[str],
) -> FitResult:
    trials = [trial for trial, _ in choices.values()]
    evidence = np.stack([trial.evidence for trial in trials], axis=1)
    (team,) = teams(scenario, int(episodes.lengths.max()))
    records = Records(team, evidence, episodes)
    groups = len(np.unique(episodes.groups))
    # The episodes that err together: a group's, a block of windows, or else each on its own.
    units = episodes.groups if groups > 1 else folds if episodes.windowed else np.arange(len(episodes))
    strongest = np.argsort([trials[member].use.losses.mean() for member in team.members])[: scenario.faults]
    shape = calibrate(records, units, scenario.error, strongest)
    witness, level = shape.levels(scenario.error, units)
    calibration = Calibration(
        error=scenario.error,
        faults=scenario.faults,
        steps=int(episodes.lengths.max()),
        episodes=len(episodes),
        groups=groups if groups > 1 else 0,
        digest=scenario.digest,
        team=level,
        floor=shape.floor,
        cap=shape.cap,
        witness=witness,
        suspect=suspect_level(shape.own, units),
    )
    scenario = scenario.replace(calibration=calibration)

    expected, confusion = expectation.rehearse(scenario, evidence, episodes, team.members[strongest], shape)
    gains = dict(zip(team.members, expectation.gains(records, shape, (witness, level)), strict=True))
    agents = {
        name: AgentFit(
            model=trial.candidate.describe(trial.readings),
            columns=trial.readings.columns,
            right_alone=trial.use.right,
            adds=gains.get(index, 0.0),
            losses=losses,
        )
        for index, (name, (trial, losses)) in enumerate(choices.items())
    }
    result = FitResult(
        hypotheses=episodes.hypotheses,
        calibration=calibration,
        group=group if groups > 1 else None,
        expected=expected,
        agents=agents,
        by_group=expectation.by_group(shape, episodes, scenario.error) if groups > 1 else {},
        by_label=expectation.by_label(shape.loses(witness, level), episodes),
        curve=expectation.curve(records, shape, units, scenario.error),
        confusion=confusion,
        notes=notes + expectation.warnings(calibration, expected),
    )
    vars(result)["scenario"] = scenario
    return result
