"""Each rule's condition for every honest agent to learn every truth, whichever f members lie.

A liar may stay silent. The published conditions of the trimming rules count on liars to keep sending, so
those here ask for more where silence would stall them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from veridic.analysis.cuts import Cut, RelayCut, quorum_cut, timed_cut, trimming_cut
from veridic.analysis.meetings import Meetings, Rendezvous, Timetable
from veridic.analysis.separation import Changes, Separation
from veridic.analysis.teams import Budget, first, members
from veridic.errors import listing


@dataclass(frozen=True)
class Puzzle:
    agents: list[str]
    faults: int
    separation: Separation
    meetings: Meetings
    rule: Any

    @property
    def everyone(self) -> int:
        return (1 << len(self.agents)) - 1

    def counted(self, team: int, noun: str) -> str:
        """Such as "2 sources (gate, fence)"."""
        count, names = team.bit_count(), listing(self.agents[agent] for agent in members(team))
        return f"{count} {noun}{'s' * (count != 1)} ({names})" if count else f"no {noun}"


class Failure(NamedTuple):
    """With these liars, this agent never rules out the rival when these are its sources against the truth."""

    liars: int
    agent: int
    rival: int
    sources: int
    reason: str
    attack: str = "silent"


class Doubt(Exception):
    """Why the condition can be neither proved nor refuted."""


def _too_few(puzzle: Puzzle, needed: int, sources_suffice: bool) -> Failure | None:
    """A pair whose sources are too few whatever the links, if an agent needs `needed` honest ones."""
    for rival, sources in puzzle.separation.source_sets():
        needy = puzzle.everyone & ~sources if sources_suffice else puzzle.everyone
        liars = first(sources, min(puzzle.faults, max(sources.bit_count() - needed + 1, 0)))
        if needy and (sources & ~liars).bit_count() < needed:
            reason = f"the pair has {puzzle.counted(sources, 'source')}, and {needed} must be honest"
            agent = next(members(needy & ~liars))
            return Failure(liars, agent, rival, sources, reason if sources else "nobody can tell them apart")
    return None


def _relayed(
    puzzle: Puzzle, budget: Budget, needed: Callable[[int], int], sources_suffice: bool = True
) -> Failure | None:
    """Whether every agent keeps hearing, through honest relays, from as many honest sources as it needs."""
    meetings, faults, sets = puzzle.meetings, puzzle.faults, list(puzzle.separation.source_sets())
    demands = [(team, needed(team), puzzle.everyone & ~(team * sources_suffice)) for _, team in sets]

    def failure(index: int, cut: Cut, when: str) -> Failure:
        if not meetings.exhaustive:
            raise Doubt("Some agents meet too rarely, if at all, for their links to be found.")
        reason = f"{puzzle.counted(cut.sources, 'honest source')} can reach it{when}"
        return Failure(cut.liars, cut.agent, *sets[index], f"{reason}, and it needs {demands[index][1]}")

    if found := _too_few(puzzle, demands[0][1], sources_suffice):
        return found
    if meetings.complete or not any(needy for _, _, needy in demands):
        return None
    for index, (sources, count, needy) in enumerate(demands):
        if cut := RelayCut(meetings.hears, sources, count, faults, budget).search(needy):
            return failure(index, cut, "")
    if isinstance(meetings, Timetable):
        timed = timed_cut(meetings.timeline, demands, meetings.size, faults, budget)
        return failure(*timed, " before the contacts end") if timed else None
    return None


def _ledger(puzzle: Puzzle, budget: Budget) -> Failure | None:
    return _relayed(puzzle, budget, lambda sources: puzzle.faults + 1)


def _vote(puzzle: Puzzle, budget: Budget) -> Failure | None:
    faults = puzzle.faults
    return _relayed(puzzle, budget, lambda sources: max(sources.bit_count() - faults, faults + 1), False)


def _quorum(puzzle: Puzzle, budget: Budget, at_once: bool) -> Failure | None:
    meetings, faults, doubt = puzzle.meetings, puzzle.faults, None
    for rival, sets in puzzle.separation.demands.items():
        budget.spend(len(sets) * meetings.size)
        for agent in range(meetings.size):
            blind = next((sources for sources in sets if not sources >> agent & 1), None)
            if blind is None:
                continue
            heard = meetings.hears[agent]
            teams, exhaustive = meetings.gatherings(agent) if at_once else ([heard], meetings.exhaustive)
            liars = quorum_cut(teams, sets, agent, faults, budget)
            if liars is not None and not exhaustive:
                doubt = f"In the steps that could be searched, {puzzle.agents[agent]} hears too few sources."
            elif liars is not None:
                present = (
                    min(((team & ~liars | 1 << agent) & one for one in sets), key=int.bit_count)
                    for team in teams
                )
                most = max(present, key=int.bit_count)
                reason = (
                    f"it must hear 2f+1 = {2 * faults + 1} members of each of the rival's source sets"
                    f"{' in one step' * at_once}, and of one set it hears {puzzle.counted(most, 'member')}"
                )
                return Failure(liars, agent, rival, blind, reason)
    if doubt:
        raise Doubt(doubt)
    return None


def _adht(puzzle: Puzzle, budget: Budget) -> Failure | None:
    return _too_few(puzzle, puzzle.faults + 1, True) or _quorum(puzzle, budget, at_once=False)


def _sdht(puzzle: Puzzle, budget: Budget) -> Failure | None:
    return _adht(puzzle, budget) or _quorum(puzzle, budget, at_once=True)


def _trimming(puzzle: Puzzle, budget: Budget) -> Failure | None:
    meetings, faults = puzzle.meetings, puzzle.faults
    if found := _too_few(puzzle, faults + 1, True):
        return found
    for rival, sources in puzzle.separation.source_sets():
        cut = trimming_cut(
            lambda agent: meetings.gatherings(agent)[0], sources, meetings.size, faults, budget
        )
        if cut and not all(meetings.gatherings(agent)[1] for agent in members(puzzle.everyone & ~sources)):
            raise Doubt(
                f"In the steps that could be searched, {puzzle.agents[cut.agent]} hears too few at once."
            )
        if cut:
            reason = (
                f"it never hears 2f+1 = {2 * faults + 1} agents at once of which {faults + 1} have learnt"
            )
            return Failure(cut.liars, cut.agent, rival, sources, reason)
    return None


def _lfrhe(puzzle: Puzzle, budget: Budget) -> Failure | None:
    found, meetings = _trimming(puzzle, budget), puzzle.meetings
    if found or not isinstance(meetings, Rendezvous) or not _local(puzzle, budget):
        return found
    if any(len(meetings.gatherings(agent)[0]) > 1 for agent in range(meetings.size)):
        raise Doubt("The meetings would do if they lasted, but lfrhe forgets what it heard a step ago.")
    return None


def _local(puzzle: Puzzle, budget: Budget) -> Failure | None:
    for rival, sources in puzzle.separation.source_sets():
        for agent in members(puzzle.everyone & ~sources):
            return Failure(0, agent, rival, sources, "its own sensor cannot tell them apart")
    return None


def _central(puzzle: Puzzle, budget: Budget) -> Failure | None:
    return _too_few(puzzle, 1, False)


def _any_rule(puzzle: Puzzle, budget: Budget) -> Failure | None:
    return _relayed(puzzle, budget, lambda sources: 1)


def _trusting(puzzle: Puzzle, budget: Budget) -> Failure | None:
    if found := _any_rule(replace(puzzle, faults=0), budget):
        return found
    for agent, team in enumerate(puzzle.meetings.hears if puzzle.faults else ()):
        if team:
            reason = "the rule believes whatever it hears, and this liar sends certainty in the rival"
            return Failure(first(team, 1), agent, *next(puzzle.separation.source_sets()), reason, "fixed")
    return None


def _adaptive(puzzle: Puzzle, budget: Budget) -> Failure | None:
    if found := _trusting(puzzle, budget):
        return found
    raise Doubt("The evidence reaches everyone, but adaptive forgets it, so its beliefs never settle.")


def _propagation(puzzle: Puzzle, budget: Budget) -> Failure | None:
    import networkx as nx

    if found := _trusting(puzzle, budget):
        return found
    hears = puzzle.meetings.hears
    sparse = sum(map(int.bit_count, hears)) < 2 * len(hears)
    if any(hears) and not (sparse and nx.is_forest(nx.Graph(puzzle.meetings.links()))):
        raise Doubt(
            "The network has a cycle, around which belief propagation counts readings again and again."
        )
    return None


def _consensus(puzzle: Puzzle, budget: Budget) -> Failure | None:
    meetings, size, rule = puzzle.meetings, len(puzzle.agents), puzzle.rule
    plain = rule.message == "decision"
    if found := _local(puzzle, budget) if plain else _too_few(puzzle, puzzle.faults + 1, False):
        return found
    if meetings.complete:
        return None
    needed = size - puzzle.faults
    cut = RelayCut(meetings.hears, puzzle.everyone, needed, puzzle.faults, budget).search(puzzle.everyone)
    if cut and meetings.exhaustive:
        reason = f"it needs the choices of {needed} agents, and gets those of {puzzle.counted(cut.sources, 'agent')}"
        return Failure(cut.liars, cut.agent, *next(puzzle.separation.source_sets()), reason)
    if type(meetings) is not Meetings or rule.block < size - 1:
        raise Doubt(f"Every choice can reach everyone, but perhaps not within a block of {rule.block} steps.")
    return None


def _cusum(puzzle: Puzzle, budget: Budget) -> Failure | None:
    changes = Changes(puzzle.separation, puzzle.rule.baseline(puzzle.separation.space))
    if found := _relayed(
        replace(puzzle, separation=changes), budget, lambda sources: puzzle.faults + 1, False
    ):
        return found
    if found := _too_few(replace(puzzle, faults=0), 1, False):
        return found
    if not changes.are_named():
        raise Doubt(
            "Every change raises the alarm, but an agent that sees two changes alike may name the wrong one."
        )
    return None


def _unknown(puzzle: Puzzle, budget: Budget) -> Failure | None:
    if found := _any_rule(puzzle, budget):
        return found
    raise Doubt("What every rule needs is met, and no condition is known for this one.")


class Condition(NamedTuple):
    refute: Callable[[Puzzle, Budget], Failure | None]
    statement: str


_EACH = "for each pair, each agent is a source or "
_REACHED = "f is 0 and, " + _EACH + "has a path from one"
_QUORUM = _EACH + "keeps hearing 2f+1 honest members of every source set of the rival"
_TRIMMED = (
    "from each source set, learning spreads to everyone through steps in which an agent hears 2f+1 honest "
    "neighbours, f+1 of which have learnt; strong (2f+1)-robustness with 3f+1 neighbours is enough"
)
CONDITIONS = {
    "ledger": Condition(_ledger, _EACH + "has paths of honest agents from f+1 honest sources"),
    "vote": Condition(_vote, "each agent has paths of honest agents from all but f of the sources"),
    "local": Condition(_local, "each agent is a source for each pair"),
    "central": Condition(_central, "each pair has an honest source"),
    "consensus": Condition(
        _consensus,
        "within a block each agent hears from n-f; and each agent is a source for each pair or, with richer "
        "messages, each pair has f+1 honest sources",
    ),
    "cusum": Condition(
        _cusum, "each agent has paths of honest agents from f+1 honest sources of each change"
    ),
    "lfrhe": Condition(_lfrhe, _TRIMMED),
    "pairwise": Condition(_trimming, _TRIMMED),
    "adaptive": Condition(_adaptive, _REACHED),
    "belief-propagation": Condition(_propagation, _REACHED + ", in a network with no cycle"),
    **dict.fromkeys(("adht", "adht-avg"), Condition(_adht, _QUORUM)),
    **dict.fromkeys(("sdht", "sdht-avg"), Condition(_sdht, _QUORUM + " in one step")),
    **dict.fromkeys(("linear", "log-linear", "belief-consensus", "min"), Condition(_trusting, _REACHED)),
}
UNKNOWN = Condition(_unknown, "at the least, " + _EACH + "has a path of honest agents from an honest one")
