"""Small changes that make a failing scenario pass. Each is checked before it is offered."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from msgspec import structs

from veridic.analysis.check_result import Remedy
from veridic.analysis.conditions import CONDITIONS, Failure
from veridic.analysis.ground import Ground
from veridic.analysis.separation import FleetSeparation, Separation
from veridic.analysis.teams import Budget, TooLong, members
from veridic.analysis.verdict import Case, Verdict
from veridic.errors import listing
from veridic.networks.edges import Edges
from veridic.networks.routes import Routes

MOST_CHANGES = 64
MOST_WIDENING = 32
# Cells × hypotheses², up to which routes that pass are quick to find.
MOST_SURVEYED = 10**8


class Link(NamedTuple):
    sender: int
    listener: int


class Fitting(NamedTuple):
    """An agent gets a copy of the donor's sensor or, with no donor, one that detects the hypothesis."""

    agent: int
    donor: int | None
    hypothesis: int = 0


Change = Link | Fitting


def remedies(case: Case, failure: Failure, tolerated: int | None) -> list[Remedy]:
    """Smallest first. Tolerating fewer liars comes last, since it gives up protection."""
    found: list[Remedy] = []
    if (
        case.scenario.rule.name != "ledger"
        and replace(case, condition=CONDITIONS["ledger"]).verdict().solvable
    ):
        found.append(Remedy("rule", 1, "use the rule ledger"))
    if isinstance(case.scenario.network, Routes):
        found += [*_wider_range(case), *_new_routes(case)]
    if not isinstance(case.separation, FleetSeparation) and not any(one.kind == "routes" for one in found):
        for with_links in [True, False] if _takes_links(case) else [False]:
            found += [remedy for remedy in _additions(case, failure, with_links) if remedy not in found]
    found.sort(key=lambda remedy: remedy.size)
    if tolerated is not None:
        found.append(Remedy("faults", case.faults - tolerated, f"set faults = {tolerated}"))
    return found


def _wider_range(case: Case) -> Iterator[Remedy]:
    network, budget = case.scenario.network, Budget()
    for extra in range(1, min(MOST_WIDENING, max(network.width, network.height) - network.range) + 1):
        wider = case.scenario.replace(network=structs.replace(network, range=network.range + extra))
        if Case.of(wider).verdict(budget).solvable:
            yield Remedy(
                "range", extra, f"raise network.range from {network.range} to {network.range + extra}"
            )
            return
        budget.left -= 10 * case.separation.size**2
        if budget.left < 0:
            return


def _new_routes(case: Case) -> Iterator[Remedy]:
    network, options = case.scenario.network, case.separation.sources(0).shape[1]
    if network.width * network.height * max(options, 32) ** 2 <= MOST_SURVEYED:
        ground = Ground(case.scenario)
        if Case.of(ground.flying(*ground.convoys())).verdict().solvable:
            yield Remedy("routes", case.separation.size, "fly other routes, which `veridic plan` finds")


def _takes_links(case: Case) -> bool:
    return (
        isinstance(case.scenario.network, Edges)
        and case.scenario.network.loss < 1
        and case.scenario.rule.talks
    )


def _is_directed(case: Case) -> bool:
    return bool(case.scenario.network.to_table().get("directed"))


def _additions(case: Case, failure: Failure, with_links: bool) -> Iterator[Remedy]:
    """Mend one counterexample at a time, then drop what later changes made needless."""
    budget, changes, verdict = Budget(), list[Change](), Verdict(False, failure)
    try:
        while verdict.failure and len(changes) < MOST_CHANGES:
            changes.append(_mend(case, changes, verdict.failure, with_links))
            if changes[-1] in changes[:-1]:
                return
            verdict = _try(case, changes, budget)
        if not verdict.solvable:
            return
        for change in list(changes):
            fewer = [other for other in changes if other is not change]
            changes = fewer if _try(case, fewer, budget).solvable else changes
        singles = _single_changes(case, failure, with_links) if len(changes) > 1 else ()
        changes = next(([one] for one in singles if _try(case, [one], budget).solvable), changes)
    except TooLong:
        if not verdict.solvable:
            return
    kinds = {"links" if isinstance(change, Link) else "sensors" for change in changes}
    yield Remedy(" and ".join(sorted(kinds)), len(changes), _describe(case, changes))


def _single_changes(case: Case, failure: Failure, with_links: bool) -> Iterator[Change]:
    agents = range(case.separation.size)
    if with_links:
        yield from (Link(*pair) for pair in (permutations if _is_directed(case) else combinations)(agents, 2))
    else:
        yield from (Fitting(agent, donor) for donor in members(failure.sources) for agent in agents)


def _mend(case: Case, changes: list[Change], failure: Failure, with_links: bool) -> Change:
    changed, agent, classes = _changed(case, changes), failure.agent, case.separation.classes
    if with_links and failure.sources.bit_count() > 2 * case.faults:
        hears = changed.networks[0].hears
        strangers = (1 << len(hears)) - 1 & ~(hears[agent] | failure.liars | 1 << agent)
        if candidates := strangers & failure.sources or strangers:
            return Link(min(members(candidates), key=lambda other: hears[other].bit_count()), agent)
    truth = changed.separation.truth_behind(failure.rival, failure.sources)
    donors = np.flatnonzero(classes[:, truth] != classes[:, failure.rival])
    if failure.sources >> agent & 1:
        agent = next(members(~failure.sources & (1 << len(classes)) - 1), agent)
    if not len(donors):
        return Fitting(agent, None, failure.rival)
    return Fitting(agent, int(donors[classes[donors].max(axis=1).argmax()]))


def _changed(case: Case, changes: list[Change]) -> Case:
    links = [change for change in changes if isinstance(change, Link)]
    if links:
        links += [] if _is_directed(case) else [Link(*reversed(link)) for link in links]
        case = replace(case, networks=[case.networks[0].with_links(links)])
    fittings = [change for change in changes if isinstance(change, Fitting)]
    if not fittings:
        return case
    original = case.separation.classes
    classes, options = original.copy(), original.shape[1]
    for agent, donor, hypothesis in fittings:
        added = np.arange(options) == hypothesis if donor is None else original[donor]
        classes[agent] = np.unique(classes[agent].astype(np.int64) * options + added, return_inverse=True)[1]
    return replace(case, separation=Separation(case.separation.space, classes))


def _try(case: Case, changes: list[Change], budget: Budget) -> Verdict:
    size, options = case.separation.classes.shape
    budget.spend(300 + 40 * options + size * (1 + options**2 // 100))
    return _changed(case, changes).verdict(budget)


def _describe(case: Case, changes: list[Change]) -> str:
    agents, hypotheses = case.scenario.setting.agents, case.separation.space.labels()
    links, receivers = [], dict[str, list[str]]()
    for change in changes:
        if isinstance(change, Link):
            links.append(
                f"{agents[change.sender]} {'to' if _is_directed(case) else 'with'} {agents[change.listener]}"
            )
        elif change.donor is None:
            sensor = f"that tells {hypotheses[change.hypothesis]} from the rest"
            receivers.setdefault(sensor, []).append(agents[change.agent])
        else:
            receivers.setdefault(f"like that of {agents[change.donor]}", []).append(agents[change.agent])
    parts = [f"give {listing(names, MOST_CHANGES)} a sensor {sensor}" for sensor, names in receivers.items()]
    return "; ".join(parts + [f"link {listing(links, MOST_CHANGES)}"] * bool(links))
