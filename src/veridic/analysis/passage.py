"""When a random walk of evidence, heard with some delay, passes each rule's levels.

Time runs over G *marks*. `evidence` [G, n, R] is each agent's against each rival, and `heard` [G, P, n, n] the
mark up to which one agent knows another's. A model gives each agent's first mark with a decision, or G, and the
rival that held out longest.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from veridic.analysis.separation import FleetSeparation, Separation
from veridic.arrays import Bools, Floats, Ints
from veridic.compiled import kernel
from veridic.engine.job import teams
from veridic.rules.ledger.calibrated import trimmed_sum
from veridic.rules.ledger.team_test import MOST_RATIO, log_mean_product
from veridic.rules.logs import fill, keep_highest
from veridic.rules.sources import Sources
from veridic.scenario import Scenario

Passed = tuple[Ints, Ints]
# Odds lose a little at each agent that passes them on, so longer chains than this add little.
HOPS = 3


class Model:
    """For sets of compromised agents, `truth` is not used, and rival j is the truth with j flipped."""

    effort = 2
    """Operations per mark, rival and pair of agents."""
    quorums: Sources | None = None

    def __init__(self, scenario: Scenario, separation: Separation) -> None:
        self.faults, self.separation, self.teams = scenario.faults, separation, teams(scenario)
        self.rule, self.fleet = scenario.rule, isinstance(separation, FleetSeparation)
        self.setups = [self.rule.setup(team) for team in self.teams]
        self.log_prior = np.zeros(separation.size) if self.fleet else self.teams[0].log_prior
        self.lanes = np.arange(len(self.log_prior)) % len(self.teams)

    def rivals(self, truth: Any) -> Ints:
        everything = np.arange(len(self.log_prior))
        return everything if self.fleet else np.delete(everything, truth)

    def passage(self, truth: Any, evidence: Floats, heard: Ints, honest: Bools) -> Passed:
        raise NotImplementedError


class Tests(NamedTuple):
    """The levels of `ledger`, each with an entry per rival."""

    own: Floats
    witness: Floats
    team: Floats
    """Less the log of the weight that the team test gives the truth."""
    stakes: Floats
    counted: Bools
    """[R, n]: who has a term in the team test."""
    faults: int
    floor: float
    """0 unless the scenario is calibrated."""
    cap: float


class Ledger(Model):
    def passage(self, truth: Any, evidence: Floats, heard: Ints, honest: Bools) -> Passed:
        rivals, setup, sources = self.rivals(truth), self.setups[0], self.separation.sources(truth)
        witness, own, team = np.array([one.levels for one in self.setups])[self.lanes[rivals]].T.copy()
        stakes = np.array([self.setups[self.lanes[one]].stakes[sources[:, one].sum()] for one in rivals])
        counted, made = np.ascontiguousarray(sources.T[rivals]), setup.calibrated
        if made.active:
            counted[:] = setup.member_of >= 0
        else:
            team -= (
                setup.log_prior[0] - setup.log_others[0]
                if self.fleet
                else setup.log_prior[truth] - setup.log_others[rivals]
            )
        alone = np.where(honest[:, None], self._alone(truth, evidence, sources), evidence)
        peaks, walks = (
            np.ascontiguousarray(one.transpose(2, 0, 1)[rivals])
            for one in (np.maximum.accumulate(alone), evidence)
        )
        when, last = np.zeros((2, len(honest)), np.int64)
        tests = Tests(own, witness, team, stakes, counted, self.faults, made.floor, made.cap)
        work = np.empty(self.faults), np.empty(len(honest)), np.empty(len(evidence), bool)
        _ledger(tests, walks, peaks, heard[:, 0], honest, *work, when, last)
        return when, rivals[last]

    def _alone(self, truth: Any, evidence: Floats, sources: Bools) -> Floats:
        """log E, which mixes over every hypothesis that the agent can tell from the rival."""
        if len(self.teams) > 1:
            return evidence
        if self.fleet:
            doubts = (np.logaddexp(0, -evidence) - math.log(2)) * sources
            return evidence + doubts.sum(axis=2, keepdims=True) - doubts - math.log(2)
        top = -evidence.min(axis=2, keepdims=True)
        likelihoods, setup = np.exp(-evidence - top), self.setups[0]
        outside = (likelihoods @ setup.prior)[..., None] + likelihoods * np.expm1(setup.log_outside)
        return (np.log(np.maximum(outside, 1e-300)) + top - setup.log_outside + evidence) * sources


@kernel
def _team_fires(
    tests: Tests, rival: int, values: Floats, heard: Ints, mark: int, highest: Floats, terms: Floats
) -> bool:
    count = 0
    for agent in range(len(values)):
        if tests.counted[rival, agent]:
            terms[count] = min(values[agent], MOST_RATIO) if heard[agent] >= mark else -math.inf
            count += 1
    if tests.floor:
        return trimmed_sum(terms[:count], tests.floor, tests.cap, highest) >= tests.team[rival]
    fill(highest, -math.inf)
    kept, bound = 0, 0.0
    for index in range(count):
        term = keep_highest(highest, terms[index])
        if term > -math.inf:
            terms[kept], kept, bound = math.exp(term), kept + 1, bound + max(term, 0.0)
    level = tests.team[rival]
    return (
        bound >= level
        and log_mean_product(terms[:kept], count - tests.faults - kept, tests.stakes[rival]) >= level
    )


@kernel
def _ledger(
    tests: Tests,
    evidence: Floats,
    peaks: Floats,
    heard: Ints,
    honest: Bools,
    highest: Floats,
    terms: Floats,
    possible: Bools,
    when: Ints,
    last: Ints,
) -> None:
    rivals, marks, size = evidence.shape
    for rival in range(rivals):
        # What fails with every value at hand fails for everyone.
        for mark in range(marks):
            possible[mark] = _team_fires(
                tests, rival, evidence[rival, mark], heard[0, 0], heard[0, 0, 0], highest, terms
            )
        for agent in range(size):
            now = when[agent]
            while honest[agent] and now < marks and peaks[rival, now, agent] < tests.own[rival]:
                known, witnesses = heard[now, agent], 0
                for other in range(size):
                    witnesses += peaks[rival, known[other], other] >= tests.witness[rival]
                fired = witnesses > tests.faults
                for mark in range(1, now + 1):
                    if possible[mark] and not fired:
                        fired = _team_fires(tests, rival, evidence[rival, mark], known, mark, highest, terms)
                if fired:
                    break
                now += 1
            if now > when[agent]:
                when[agent], last[agent] = now, rival


class Belief(Model):
    """An agent decides once the odds against all rivals together reach the rule's threshold."""

    def odds(self, evidence: Floats, prior: Floats, heard: Ints, honest: Bools) -> Floats:
        """[G, n, R]: the log-odds of the truth against each rival, given those of the `prior` [R]."""
        raise NotImplementedError

    def passage(self, truth: Any, evidence: Floats, heard: Ints, honest: Bools) -> Passed:
        self.current = rivals = self.rivals(truth)
        prior = self.log_prior if self.fleet else self.log_prior[truth] - self.log_prior[rivals]
        odds = self.odds(evidence[..., rivals], prior, heard, honest)
        doubts, level = np.exp(-odds.clip(-50, 700)), math.expm1(-self.setups[0].level)
        decided = (doubts.max(axis=2) if len(self.teams) > 1 else doubts.sum(axis=2)) <= level
        decided[0] = False
        when = np.where(decided.any(axis=0), decided.argmax(axis=0), len(odds))
        return when, rivals[odds[when - 1, np.arange(len(when))].argmin(axis=1)]

    def surprise(self, odds: Floats) -> Floats:
        """-log of the belief in the truth, with these odds."""
        if self.fleet:
            each = np.logaddexp(0, -odds)
            return each if len(self.teams) > 1 else each.sum(axis=-1, keepdims=True)
        return np.log1p(np.exp(-odds.clip(-50, 700)).sum(axis=-1, keepdims=True))


def _as_heard(values: Floats, heard: Ints) -> Floats:
    """[G, n, n, ...]: each agent's `values` [G, n, ...] as of the mark at which each other heard of it."""
    return values[heard, np.arange(values.shape[1])]


class Local(Belief):
    def odds(self, evidence: Floats, prior: Floats, heard: Ints, honest: Bools) -> Floats:
        return evidence + prior


class Central(Local):
    def odds(self, evidence: Floats, prior: Floats, heard: Ints, honest: Bools) -> Floats:
        return np.broadcast_to(evidence[:, honest].sum(axis=1, keepdims=True) + prior, evidence.shape)


class Summing(Belief):
    """Every reading counts once, as soon as it has had time to arrive."""

    def odds(self, evidence: Floats, prior: Floats, heard: Ints, honest: Bools) -> Floats:
        return _as_heard(evidence, heard[:, 0]).sum(axis=2) + prior


class Averaging(Belief):
    def odds(self, evidence: Floats, prior: Floats, heard: Ints, honest: Bools) -> Floats:
        return _as_heard(evidence, heard[:, 0]).mean(axis=2) + prior


class TwoCase(Belief):
    """Case one leaves the (f+1)-th strongest odds heard, less what capping the truth at its local belief costs."""

    effort = 60

    def __init__(self, scenario: Scenario, separation: Separation) -> None:
        super().__init__(scenario, separation)
        each = [team.sources for team in self.teams]
        offsets = np.cumsum([0, *(size for one in each for size in np.diff(one.offsets))])
        pattern = self.lanes if self.fleet else each[0].pattern
        self.quorums = Sources(pattern, offsets, np.vstack([one.members for one in each]))

    def odds(self, evidence: Floats, prior: Floats, heard: Ints, honest: Bools) -> Floats:
        assert self.quorums
        odds = own = evidence + prior
        shared, cost = np.empty_like(own), self.surprise(own)
        for _ in range(HOPS):
            for index, pattern in enumerate(self.quorums.pattern[self.current]):
                values = np.where(heard[:, pattern], _as_heard(odds[..., index], heard[:, pattern]), -np.inf)
                values[:, np.arange(len(honest)), np.arange(len(honest))] = own[..., index]
                shared[..., index] = np.sort(values, axis=2)[..., -1 - self.faults]
            odds = np.where(honest[:, None], np.maximum(own, shared - cost), own)
        return odds


class Minimum(Belief):
    def odds(self, evidence: Floats, prior: Floats, heard: Ints, honest: Bools) -> Floats:
        own = evidence + prior
        return np.maximum(own, _as_heard(own, heard[:, 0]).max(axis=2) - self.surprise(own))


class Vote(Model):
    def passage(self, truth: Any, evidence: Floats, heard: Ints, honest: Bools) -> Passed:
        rivals = self.rivals(truth)
        crossing, quorum = np.array([(one.crossing, one.quorum) for one in self.setups])[self.lanes[rivals]].T
        voted = np.maximum.accumulate(evidence[..., rivals]) >= crossing
        waits = (_as_heard(voted, heard[:, 0]).sum(axis=2) < quorum).sum(axis=0)
        return waits.max(axis=1), rivals[waits.argmax(axis=1)]


MODELS: dict[str, type[Model]] = {
    "ledger": Ledger,
    "local": Local,
    "central": Central,
    "sdht": TwoCase,
    "adht": TwoCase,
    "vote": Vote,
    "min": Minimum,
    "belief-propagation": Summing,
    "belief-consensus": Summing,
    "log-linear": Averaging,
}
