"""Searches for the liars that keep evidence from some honest agent. Each is exact, or raises TooLong."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from veridic.analysis.teams import Budget, first, members, subsets

Gatherings = Callable[[int], list[int]]


class Cut(NamedTuple):
    liars: int
    agent: int
    sources: int
    """The honest sources that still get through."""


class RelayCut:
    """Which liars leave an agent with paths from fewer than `needed` honest sources?

    An agent is *safe* once no liars can do that to it. Whoever an honest safe agent reaches is served too.
    """

    def __init__(self, hears: list[int], sources: int, needed: int, faults: int, budget: Budget) -> None:
        self.hears, self.sources, self.needed, self.faults = hears, sources, needed, faults
        self.budget, self.safe = budget, 0
        self.cost = 2 + len(hears) // 1000

    def search(self, agents: int) -> Cut | None:
        # Those with few neighbours are the likeliest to be cut off.
        for agent in sorted(members(agents), key=lambda agent: self.hears[agent].bit_count()):
            if cut := self._branch(agent, 0, 1 << agent):
                return cut
            self.safe |= 1 << agent
        return None

    def _paths(self, agent: int, blocked: int) -> Iterator[tuple[int, int]]:
        """Each source or safe agent that reaches `agent`, nearest first, with those on its shortest path."""
        layer, seen = {agent: 0}, blocked | 1 << agent
        while layer:
            following = {}
            for listener, path in layer.items():
                for sender in members(self.hears[listener] & ~seen):
                    self.budget.spend(self.cost)
                    following[sender] = path | 1 << sender
                    if (self.sources | self.safe) >> sender & 1:
                        yield 1 << sender, following[sender]
                seen |= self.hears[listener]
            layer = following

    def _outnumbered(self, agent: int, liars: int) -> bool:
        """Whether disjoint paths, chosen greedily, are more than the remaining liars can block."""
        left, used = self.faults - liars.bit_count(), liars
        ends = self.hears[agent] & ~liars & (self.sources | self.safe) | self.sources & 1 << agent
        while (ends & self.safe).bit_count() + max(
            (ends & ~self.safe).bit_count() - self.needed + 1, 0
        ) <= left:
            end, path = next(self._paths(agent, used | ends), (0, 0))
            if not end:
                return False
            ends, used = ends | end, used | path
        return True

    def _branch(self, agent: int, liars: int, honest: int) -> Cut | None:
        self.budget.spend(4 * self.cost)
        if self._outnumbered(agent, liars):
            return None
        reached, support = self.sources & 1 << agent, 0
        for end, path in self._paths(agent, liars):
            reached, support = reached | end, path if end & self.safe else support | path
            if end & self.safe or reached.bit_count() >= self.needed:
                break
        else:
            return Cut(liars, agent, reached)
        if liars.bit_count() < self.faults:
            # These paths serve the agent, so some further liar must be on them.
            for suspect in members(support & ~honest):
                if cut := self._branch(agent, liars | 1 << suspect, honest):
                    return cut
                honest |= 1 << suspect
        return None


def timed_cut(
    timeline: list[dict[int, int]],
    demands: list[tuple[int, int, int]],
    size: int,
    faults: int,
    budget: Budget,
) -> tuple[int, Cut] | None:
    """As `RelayCut`, along time-respecting paths. A demand is (sources, needed, the agents that need them)."""
    work = sum(team.bit_count() + 1 for heard in timeline for team in heard.values()) + size * len(demands)
    for liars in subsets((1 << size) - 1, faults):
        budget.spend(work // 2)
        known = [1 << agent for agent in range(size)]
        for heard in timeline:
            news = [
                (agent, known[sender]) for agent, team in heard.items() for sender in members(team & ~liars)
            ]
            for agent, origins in news:
                known[agent] |= origins
        for index, (sources, needed, agents) in enumerate(demands):
            for agent in members(agents & ~liars):
                if (known[agent] & sources).bit_count() < needed:
                    return index, Cut(liars, agent, known[agent] & sources)
    return None


def quorum_cut(
    gatherings: list[int], source_sets: list[int], agent: int, faults: int, budget: Budget, liars: int = 0
) -> int | None:
    """Liars whose silence leaves no gathering with 2f+1 members of every source set, the agent among them."""
    budget.spend(len(gatherings) * len(source_sets))
    left, alive, choices = faults - liars.bit_count(), [], []
    for team in gatherings:
        present = [(team & ~liars | 1 << agent) & sources for sources in source_sets]
        if all(part.bit_count() > 2 * faults for part in present):
            spares = [(part & ~(1 << agent), part.bit_count() - 2 * faults) for part in present]
            ways = [(others, count) for others, count in spares if count <= min(left, others.bit_count())]
            if not ways:
                return None
            alive.append(team)
            choices.append(ways)
    if not alive:
        return liars
    for others, count in min(choices, key=len):
        for more in subsets(others, count):
            found = quorum_cut(alive, source_sets, agent, faults, budget, liars | more)
            if found is not None:
                return found
    return None


def spread(
    gatherings: Gatherings, active: int, waiting: int, needed: int, degree: int, liars: int, budget: Budget
) -> int:
    """Activate each agent that hears `degree` honest agents at once, `needed` of them active. Returns the rest."""
    active, waiting = active & ~liars, waiting & ~liars
    while True:
        before = waiting
        for agent in members(waiting):
            teams = gatherings(agent)
            budget.spend(2 * len(teams))
            if any(
                (team & active).bit_count() >= needed and (team & ~liars).bit_count() >= degree
                for team in teams
            ):
                active, waiting = active | 1 << agent, waiting ^ 1 << agent
        if waiting in (0, before):
            return waiting


def trimming_cut(gatherings: Gatherings, sources: int, size: int, faults: int, budget: Budget) -> Cut | None:
    """Liars that keep the evidence of `sources` from spreading, under a rule that trims f from each end.

    Strong (2f+1)-robustness with 3f+1 neighbours leaves them no chance. Only the rest needs a search.
    """
    others = (1 << size) - 1 & ~sources
    exposed = spread(gatherings, sources, others, 2 * faults + 1, 3 * faults + 1, 0, budget)
    if not exposed:
        return None
    served, around, guesses = (1 << size) - 1 & ~exposed, 0, []
    for agent in members(exposed):
        widest = max(gatherings(agent), key=int.bit_count)
        guesses += [first(widest & served, faults), first(widest, faults)]
        for team in gatherings(agent):
            around |= team
    for choices in (guesses, subsets(around, faults)):
        for liars in choices:
            if stuck := spread(gatherings, served, exposed, faults + 1, 2 * faults + 1, liars, budget):
                return Cut(liars, next(members(stuck)), 0)
    return None
