"""`plan`: periodic routes that pass `check` and shorten the predicted time."""

import math
import random
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from veridic.analysis.annealing import anneal
from veridic.analysis.check import counterexample, predict, refusal, truths_of
from veridic.analysis.ground import Ground, Loops, Squads
from veridic.analysis.meetings import Everyone, Meetings
from veridic.analysis.passage import MODELS
from veridic.analysis.plan_result import PlanResult, Routing
from veridic.analysis.rates import rates_of
from veridic.analysis.route_cost import RouteCost
from veridic.analysis.verdict import Case, Verdict
from veridic.errors import InputError, at, listing
from veridic.scenario import Scenario, Source, load

# Per search at effort 1: the most moves, and the most visits to a pair, which take some 25 ns each.
MOVES, WORK = 25_000, 2.5e8
MOST_EFFORT = 1000
MOST_SQUADS = 8


class Option(NamedTuple):
    case: Case
    verdict: Verdict
    steps: float | None
    """Predicted; for a rule that has no forecast, those of `ledger`."""

    @classmethod
    def of(cls, scenario: Scenario) -> "Option":
        case = Case.of(scenario)
        verdict = case.verdict()
        if verdict.solvable is False:
            return cls(case, verdict, None)
        timed = case if scenario.rule.name in MODELS else Case.of(scenario.replace(rule="ledger"))
        rates = rates_of(timed.scenario.setting, len(truths_of(timed.scenario)))
        forecasts, _ = predict(timed, rates, ["silent" if scenario.faults else "none"])
        return cls(case, verdict, forecasts[0].steps if forecasts else None)

    def routing(self) -> Routing:
        scenario = self.case.scenario
        cells = [route.tolist() for route in scenario.setting.topology.assigned]
        steps = self.steps if scenario.rule.name in MODELS else None
        return Routing(dict(zip(scenario.agents, cells, strict=True)), self.verdict.solvable, steps)


def plan(
    scenario: Source,
    output: str | PathLike[str] | None = None,
    *,
    rule: Any = None,
    faults: int | None = None,
    error: float | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> PlanResult:
    """Search for routes that avoid the obstacles, pass every cell of `patrol`, and decide soon.

    Args:
        scenario: A `Scenario`, a file, or the name of a bundled example. Its network must be `routes`.
        output: The TOML file that receives the planned scenario. Nothing is written if there is no plan.
        rule, faults, error: These replace the scenario's own, in the output too.
        effort: Multiplies the length of the search.
        seed: Fixes the search.
    """
    if not 0 < effort <= MOST_EFFORT:
        raise InputError(f"effort: must be above 0 and at most {MOST_EFFORT:,}, not {effort}")
    ready = load(scenario).replace(rule=rule, faults=faults, error=error)
    with at(ready.source):
        ground = Ground(ready)
        refusal(ready)
        given, tried = Option.of(ready), list[Option]()
        reason = _impossibility(ground, given.case)
        if not reason:
            tried = [
                Option.of(ground.flying(*found)) for found in _search(ground, effort, random.Random(seed))
            ]
    options = tried + [given] * (not len(ground.topology.unpatrolled()))
    passing = [option for option in options if option.verdict.solvable]
    # Without forecasts the first is taken, which is the convoy.
    best = min(
        passing,
        key=lambda option: (option.steps or math.inf, bool(option.steps) and option is not given),
        default=None,
    )
    planned = best.case.scenario if best else ready
    if best and output is not None:
        planned.save(output)
    result = PlanResult(
        found=best is not None,
        reason=_remark(ground, best, given) if best else reason or _last_obstacle(tried[0]),
        rule=ready.rule.name,
        output=str(output) if best and output is not None else None,
        before=given.routing(),
        after=best.routing() if best else None,
        width=ground.grid.width,
        height=ground.grid.height,
        obstacles=np.flatnonzero(~ground.grid.free).tolist(),
        patrol=ground.topology.patrol.tolist(),
        targets=sorted(ground.targets),
    )
    vars(result)["scenario"] = planned
    return result


def _impossibility(ground: Ground, case: Case) -> str:
    """Why no routes at all can pass, if none can."""
    patrol = ground.topology.patrol
    if len(walled := patrol[ground.region[patrol] < 0]):
        return f"Obstacles keep every agent from these cells of patrol: {listing(walled)}."
    links: list[Meetings] = (
        case.networks if ground.scenario.network.loss == 1 else [Everyone(len(ground.starts))]
    )
    ideal = replace(case, separation=ground.best_separation(), networks=links)
    if failure := ideal.verdict().failure:
        example = counterexample(ideal, failure).sentence
        return f"No routes can pass. Even if every agent went everywhere it can and met everyone: {example}"
    return ""


def _last_obstacle(option: Option) -> str:
    failure = option.verdict.failure
    cause = counterexample(option.case, failure).sentence if failure else option.verdict.note
    return f"None of the routes that were tried is proven to pass. On the first of them: {cause}"


def _remark(ground: Ground, best: Option, given: Option) -> str:
    remarks = []
    if missed := listing(ground.topology.unpatrolled()):
        remarks.append(f"The given routes miss these cells of patrol: {missed}.")
    if best is not given and not ground.views:
        remarks.append(
            "Nothing has to be searched for, so agents stay together; network.patrol says where they must go."
        )
    if ground.scenario.rule.name not in MODELS:
        remarks.append(
            f"Steps are not predicted for {ground.scenario.rule.name}, so routes are ranked by those of ledger."
        )
    return " ".join(remarks)


def _search(ground: Ground, effort: float, generator: random.Random) -> Iterator[tuple[Squads, Loops]]:
    """A convoy per region, since each agent beyond the first 2f adds its whole rate; then smaller squads,
    which cover more ground; then a squad per kind of sensor."""
    convoys, loops = ground.convoys()
    if not ground.views:
        yield (
            convoys,
            anneal(ground, lambda cells: _length(ground, cells), loops, int(effort * MOVES / 10), generator),
        )
        yield convoys, [ground.completed(squad, [ground.starts[squad[-1]]]) for squad in convoys]
        return

    def improved(squads: Squads, loops: Loops) -> Loops:
        cost = RouteCost(ground, squads)
        moves = (
            effort
            * min(MOVES, WORK / cost.work(ground.timetable(loops).shape[1]))
            / (1 if len(squads) < 3 else 2)
        )
        return anneal(ground, cost, loops, int(moves), generator)

    loops = [ground.completed(*each) for each in zip(convoys, improved(convoys, loops), strict=True)]
    yield convoys, loops
    if len(convoys) > 1:
        return
    (everyone,), (tour,) = convoys, loops
    most = min(len(everyone) // (2 * ground.scenario.faults + 1), MOST_SQUADS, len(tour))
    for count in sorted({most, min(most, 2)} - {1}, reverse=True):
        squads = [everyone[first::count] for first in range(count)]
        # Each takes a stretch of the tour, and all come back to its start to talk.
        shares = [
            [tour[0], *part.tolist()] for part in np.array_split(np.array(_pinned(ground, tour)), count)
        ]
        yield squads, improved(squads, shares)
        if count == 2:
            # Or each flies the whole tour, in opposite directions.
            yield squads, improved(squads, [tour, tour[:1] + _pinned(ground, tour)[:0:-1]])
    kinds: dict[str, list[int]] = {}
    for agent, sensor in enumerate(ground.scenario.agents.values()):
        kinds.setdefault(repr(sensor), []).append(agent)
    if 1 < len(kinds) <= MOST_SQUADS:
        yield list(kinds.values()), improved(list(kinds.values()), loops * len(kinds))


def _pinned(ground: Ground, tour: list[int]) -> list[int]:
    """The tour with a waypoint on each patrol cell that it passes, so that cutting it loses none."""
    kept = {*tour, *ground.topology.patrol.tolist()}
    return [cell for cell in ground.flight(tour) if cell in kept]


def _length(ground: Ground, cells: Any) -> float:
    """The period, and far more for convoys that never come within range of the first."""
    gaps = ground.grid.separation(cells[0], cells).min(axis=1) - ground.topology.reach
    return float(cells.shape[1] + ground.grid.size * gaps.clip(0).sum())
