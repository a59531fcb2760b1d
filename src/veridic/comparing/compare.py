"""`compare`: every rule sees the same readings, links and liars in each trial."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from veridic import limits
from veridic.comparing import matching, sweeps
from veridic.comparing.result import Comparison, Entry
from veridic.comparing.tally import Experiment, Tally
from veridic.comparing.workers import Workers, cluster, threads
from veridic.engine.cast import choose_liars
from veridic.engine.guarantee import guarantee
from veridic.engine.job import Inapplicable
from veridic.errors import at
from veridic.liars.base import Liar
from veridic.rules.base import Rule
from veridic.scenario import Scenario, Source, load

MOST_ENTRIES = 10_000
# Starts a bar, given its title and its total if that is known, and returns the function that moves it.
Bars = Callable[[str, int | None], Callable[[int], None]]


def compare(
    scenario: Source,
    rules: Any = None,
    liars: Any = None,
    *,
    trials: int = 1000,
    match_error: bool = False,
    set: Mapping[str, Any] | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
) -> Comparison:
    """Measure rules × attacks × settings by simulation. On Ctrl-C it returns the trials finished so far.

    Args:
        scenario: A `Scenario`, a file, or the name of a bundled example.
        rules: Names or `Rule`s, or "all"; by default the scenario's own.
        liars: Kinds or `Liar`s, or "all". Each is given to `faults` agents, drawn anew in each trial, and
            "none" to nobody. By default the scenario's own liars.
        match_error: Tune each rule that has a `threshold` to the scenario's error, on separate trials.
        set: The values to sweep for each dotted key, such as `{"network.loss": [0, 0.3]}`.
        workers: Threads; by default one per core.
        scheduler: The address of a Dask scheduler, or a Dask client, to use in place of threads.
        progress: Show a bar on standard error.
    """
    limits.require_count("trials", trials, limits.TRIALS)
    base = load(scenario)
    cases = list(_cases(base, rules, liars, set or {}, seed))
    tallies = [Tally() for _ in cases]
    interrupted = False
    try:
        with (
            threads(workers) if scheduler is None else cluster(scheduler) as pool,
            _bars(progress) as bars,
            at(base.source),
        ):
            if match_error:
                cases = [
                    (entry, _matched(entry, experiment, trials, pool, bars)) for entry, experiment in cases
                ]
            each = zip(cases, tallies, strict=True)
            work = [(experiment, tally) for (entry, experiment), tally in each if not entry.skipped]
            pool.fill(work, trials, bars("Trials", len(work) * trials))
    except KeyboardInterrupt:
        interrupted = True
    for (entry, experiment), tally in zip(cases, tallies, strict=True):
        ran = experiment.scenario
        entry.record(tally, ran.simulation.steps, len(ran.agents) - len(experiment.kinds))
    result = Comparison(seed=seed, interrupted=interrupted, results=[entry for entry, _ in cases])
    vars(result)["scenario"] = base
    return result


def _listed(given: Any, everything: Iterable[str] = ()) -> list[Any]:
    if isinstance(given, str):
        return (
            list(everything)
            if given == "all"
            else [part.strip() for part in given.split(",") if part.strip()]
        )
    return list(given) if isinstance(given, Iterable) and not isinstance(given, Mapping) else [given]


def _cases(
    base: Scenario, rules: Any, liars: Any, swept: Mapping[str, Any], seed: int
) -> Iterator[tuple[Entry, Experiment]]:
    own = base.rule
    parsed = [own if rule in (None, own.name) else Rule.parse(rule) for rule in _listed(rules, Rule.kinds())]
    attacks = _listed(liars, ["none", *Liar.kinds()])
    paths = [sweeps.full_path(base, parsed, key) for key in swept]
    values = [[entry] if isinstance(entry, str) else _listed(entry) for entry in swept.values()]
    count = len(parsed) * len(attacks)
    for entries in values:
        count *= len(entries)
    limits.require_count("the number of rules × attacks × settings", count, MOST_ENTRIES)
    for setting in itertools.product(*values):
        scenarios = [sweeps.changed(base, rule, list(zip(paths, setting, strict=True))) for rule in parsed]
        for attack, (scenario, label) in itertools.product(
            attacks, zip(scenarios, _labels(parsed), strict=True)
        ):
            name, cast = _attack(scenario, attack)
            entry = Entry(
                rule=label, liars=name, set=dict(zip(swept, setting, strict=True)), error=scenario.error
            )
            experiment = Experiment(scenario, cast, seed)
            with at(scenario.source):
                try:
                    experiment.job  # noqa: B018  Refuses, before any trial runs, what cannot.
                    entry.guarantee = guarantee(scenario, len(experiment.kinds)).kind
                    entry.threshold = getattr(scenario.rule, "threshold", None)
                except Inapplicable as reason:
                    entry.skipped = str(reason)
            yield entry, experiment


def _labels(rules: Sequence[Rule]) -> list[str]:
    """Rules of one name are told apart by their parameters."""
    names = [rule.name for rule in rules]
    return [
        rule.name + repr(rule).removeprefix(type(rule).__name__) if names.count(rule.name) > 1 else rule.name
        for rule in rules
    ]


def _attack(scenario: Scenario, given: Any) -> tuple[str, Mapping[str, Liar] | Liar]:
    def label(liar: Liar) -> str:
        return liar.name if liar.hypothesis is None else f"{liar.name}:{liar.hypothesis}"

    if given is None:
        named = choose_liars(scenario, None, simulated=True)
        return ",".join(f"{agent}={label(liar)}" for agent, liar in named.items()) or "none", named
    if isinstance(given, str) and given.lower() == "none":
        return "none", {}
    liar = Liar.parse(given)
    if liar.hypothesis is not None:
        with at(f"the {liar.name} liar"):
            scenario.setting.space.parse(liar.hypothesis)
    return label(liar), liar


def _matched(entry: Entry, experiment: Experiment, trials: int, pool: Workers, bars: Bars) -> Experiment:
    if entry.skipped or "threshold" not in experiment.scenario.rule.__struct_fields__:
        return experiment
    threshold = matching.match_error(
        experiment, trials, pool, bars(f"Tuning {entry.rule} ({entry.liars})", None)
    )
    entry.matched = threshold is not None
    if threshold is None:
        return experiment
    entry.threshold = threshold
    return matching.with_threshold(experiment, threshold)


@contextmanager
def _bars(shown: bool) -> Iterator[Bars]:
    if not shown:
        yield lambda title, total: lambda count: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as progress:

        def start(title: str, total: int | None) -> Callable[[int], None]:
            for finished in progress.task_ids:
                progress.remove_task(finished)
            task = progress.add_task(title, total=total)
            return lambda count: progress.advance(task, count)

        yield start
