"""`check`: can this team, under this rule, learn every truth whichever f members lie, and how soon?"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from veridic.analysis.check_result import CheckResult, Counterexample, Forecast, Pair
from veridic.analysis.conditions import Failure
from veridic.analysis.forecast import Forecaster
from veridic.analysis.passage import MODELS
from veridic.analysis.rates import Rates, rates_of
from veridic.analysis.remedies import remedies
from veridic.analysis.separation import FleetSeparation
from veridic.analysis.teams import TooLong, members
from veridic.analysis.verdict import Case, Verdict
from veridic.arrays import Bools, Floats, Ints
from veridic.engine.guarantee import guarantee
from veridic.engine.job import Inapplicable, Job
from veridic.errors import InputError, at, listing
from veridic.networks.contacts import ContactTopology
from veridic.networks.routes import RouteTopology
from veridic.scenario import Scenario, Source, load

MOST_LISTED = 5000
MOST_LISTED_SOURCES = 500_000
MOST_TRUTHS = 256
MOST_RATES = 3 * 10**6


@threadpool_limits.wrap(limits=1)  # Its matrices are small, and more threads only wait for each other.
def check(
    scenario: Source, *, rule: Any = None, faults: int | None = None, error: float | None = None
) -> CheckResult:
    """Answer from the sensors and the links alone, before anything runs.

    Args:
        scenario: A `Scenario`, a file, or the name of a bundled example.
        rule, faults, error: These replace the scenario's own.
    """
    ready = load(scenario).replace(rule=rule, faults=faults, error=error)
    with at(ready.source):
        too_large, case, setting = refusal(ready), Case.of(ready), ready.setting
        verdict, truths = case.verdict(), truths_of(ready)
        tolerated, rates = case.tolerated(verdict), rates_of(setting, len(truths))
        pairs, forecasts, obstacle = _pairs(case, rates, truths), list[Forecast](), too_large
        if verdict.solvable is not False and not too_large:
            attacks = ["silent", "fixed", "none"] if ready.faults else ["none"]
            forecasts, obstacle = predict(case, rates, attacks, ready.simulation.truth)
        example = (
            counterexample(case, verdict.failure)
            if verdict.failure
            else _out_of_time(case, verdict, forecasts)
        )
        fleet = isinstance(case.separation, FleetSeparation)
        result = CheckResult(
            rule=ready.rule.name,
            faults=ready.faults,
            solvable=False if example else verdict.solvable,
            condition=case.condition.statement,
            tolerated=tolerated,
            counterexample=example,
            remedies=remedies(case, verdict.failure, tolerated) if verdict.failure else [],
            indistinguishable=case.separation.indistinguishable(),
            predicted_steps=forecasts[0].steps if forecasts else None,
            forecasts=forecasts,
            notes=[
                note for note in (verdict.note, obstacle, *_notes(case, rates, truths, forecasts)) if note
            ],
            agents=setting.agents,
            hypotheses=["none", *setting.agents] if fleet else setting.space.labels(),
            pairs=pairs,
            links=_links(case),
        )
    vars(result)["scenario"] = ready
    return result


def refusal(scenario: Scenario) -> str:
    """Why it is too large to run, if it is. A rule that does not apply at all is bad input."""
    try:
        Job(scenario, scenario.simulation.steps)
    except Inapplicable:
        raise
    except InputError as error:
        return f"A run would be refused: {error}."
    return ""


def truths_of(scenario: Scenario) -> Ints:
    """The named hypotheses whose rates are worked out: all, or an even spread of very many."""
    options = scenario.setting.space.options
    count = int(np.clip(MOST_RATES // (options * len(scenario.agents)), 1, min(options, MOST_TRUTHS)))
    return np.linspace(0, options - 1, count).round().astype(int)


def predict(
    case: Case, rates: Rates, attacks: list[str], truth: str | None = None
) -> tuple[list[Forecast], str]:
    """A forecast per attack, and one more of the first attack with this named `truth`; or why there is none."""
    scenario = case.scenario
    if scenario.rule.name not in MODELS:
        return [], f"Steps are predicted only for {listing(MODELS)}; `veridic compare` measures the others."
    if scenario.rule.pooled and not scenario.setting.independent:
        return [], "Steps are not predicted, since the rates of dependent sensors do not add up."
    if rates.unknown:
        names = listing(scenario.setting.agents[agent] for agent in rates.unknown)
        cause = f"The sensors of {names} do not say what readings to expect"
        return [], f"{cause}, so they have no rates, and steps are not predicted."
    try:
        forecaster = Forecaster(scenario, case.separation, rates)
        forecasts = [forecaster.forecast(attacks[0], truths_of(scenario))]
        if forecasts[0].finished < 0.5:
            return forecasts, ""
        forecasts += [forecaster.forecast(attack, truths_of(scenario)) for attack in attacks[1:]]
        if truth is not None and not isinstance(case.separation, FleetSeparation):
            forecasts.append(forecaster.forecast(attacks[0], scenario.setting.space.parse(truth)))
            (forecasts[-1].truth,) = forecasts[-1].by_truth
        return forecasts, ""
    except TooLong:
        return [], "Predicting the steps would take too long; `veridic compare` measures them."


def counterexample(case: Case, failure: Failure) -> Counterexample:
    agents, liars = case.scenario.setting.agents, list(members(failure.liars))
    truth, rival = case.separation.pair(
        failure.rival, failure.sources, np.isin(np.arange(len(agents)), liars)
    )
    return Counterexample(
        [agents[liar] for liar in liars], failure.attack, agents[failure.agent], truth, rival, failure.reason
    )


def _out_of_time(case: Case, verdict: Verdict, forecasts: list[Forecast]) -> Counterexample | None:
    """Recorded contacts have the right paths, and most runs would still outlast them."""
    recorded = isinstance(case.scenario.setting.topology, ContactTopology)
    if not (recorded and verdict.solvable is None and forecasts and forecasts[0].finished < 0.5):
        return None
    neck, share = forecasts[0].bottleneck, 1 - forecasts[0].finished
    reason = f"by the forecast, the contacts end before enough evidence has reached everyone in {share:.0%} of runs"
    return Counterexample(neck.liars, "silent", neck.agent, neck.truth, neck.rival, reason)


def _pairs(case: Case, rates: Rates, truths: Ints) -> list[Pair]:
    agents, separation = case.scenario.setting.agents, case.separation
    if isinstance(separation, FleetSeparation):
        nobody, sources = np.zeros(len(agents), bool), separation.watchers.T
        table = np.vstack([rates.per_step(nobody).T, rates.per_step(~nobody).T])
        names = [("none", agent) for agent in agents] + [(agent, "none") for agent in agents]
        return _weakest(case, np.vstack([sources, sources]), table, names.__getitem__)
    labels, options = separation.space.labels(), separation.space.options
    wanted = np.flatnonzero(truths[:, None] != np.arange(options))
    sources = np.vstack([separation.sources(truth).T for truth in truths])[wanted]
    table = np.vstack([rates.per_step(truth).T for truth in truths])[wanted]
    return _weakest(
        case,
        sources,
        table,
        lambda row: (labels[truths[wanted[row] // options]], labels[wanted[row] % options]),
    )


def _weakest(
    case: Case, sources: Bools, rates: Floats, names: Callable[[int], tuple[str, str]]
) -> list[Pair]:
    """From each pair's `sources` and `rates` [pairs, n]."""
    agents, rates = case.scenario.setting.agents, np.where(sources, rates, 0.0)
    team = np.sort(rates, axis=1)[:, : len(agents) - 2 * case.faults].sum(axis=1)
    team[np.isnan(rates).any(axis=1)] = np.nan
    order = np.lexsort((rates.sum(axis=1), sources.sum(axis=1), np.nan_to_num(team)))
    listed = order[: int(np.clip(MOST_LISTED_SOURCES // len(agents), 1, MOST_LISTED))]

    def known(rate: float) -> float | None:
        return None if math.isnan(rate) else rate

    return [
        Pair(
            *names(row),
            [agents[agent] for agent in np.flatnonzero(sources[row]).tolist()],
            list(map(known, rates[row, sources[row]].tolist())),
            known(float(team[row])),
        )
        for row in listed
    ]


def _links(case: Case) -> list[tuple[str, str]]:
    agents, meetings = case.scenario.setting.agents, case.networks[0]
    with suppress(TooLong):
        if len(case.networks) == 1 and sum(map(int.bit_count, meetings.hears)) <= MOST_LISTED:
            return [(agents[sender], agents[listener]) for sender, listener in meetings.links()]
    return []


def _notes(case: Case, rates: Rates, truths: Ints, forecasts: list[Forecast]) -> list[str]:
    scenario, notes = case.scenario, []
    setting, topology = scenario.setting, scenario.setting.topology
    if isinstance(case.separation, FleetSeparation):
        notes.append(f"Rates are means over the first {rates.window:,} steps.")  # type: ignore[attr-defined]
    else:
        if len(truths) < setting.space.options:
            notes.append(f"Rates and steps are for {len(truths)} of the {setting.space.options:,} truths.")
        if rates.estimated:
            names = listing(setting.agents[agent] for agent in sorted(rates.estimated))
            notes.append(f"The rates of {names} are estimated from a sample.")
    if isinstance(topology, RouteTopology) and len(missed := topology.unpatrolled()):
        notes.append(f"No route visits these cells of patrol: {listing(missed)}.")
    if forecasts and scenario.simulation.steps < forecasts[0].steps < np.inf:
        notes.append(
            f"That is past simulation.steps = {scenario.simulation.steps:,}, where a simulation gives up."
        )
    if scenario.calibration is not None:
        notes.append(
            f"Its levels were calibrated for faults = {scenario.calibration.faults}; another f needs a new fit."
        )
    if any(not sensor.is_exact for sensor in scenario.agents.values()):
        notes.append(
            "All of this takes the sensors' models at their word, and they are not known to be exact."
        )
    if (promise := guarantee(scenario)).kind == "none":
        notes.append(f"Learning in the long run does not make a first decision right. {promise.statement}")
    return notes
