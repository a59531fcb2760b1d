"""`ledger` as docs/ledger.md states it: whole records passed by value, and every test redone at every step."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

CONVICTED = "convicted"


class Record(NamedTuple):
    checkpoint: int
    story: object
    likelihoods: dict  # checkpoint -> log-likelihoods
    peak: np.ndarray


def checkpoint_steps(horizon):
    steps = [0]
    while steps[-1] < horizon:
        steps.append(max(steps[-1] + 1, (26 * steps[-1] + 12) // 25))
    return steps


def carried(checkpoint):
    kept = list(range(checkpoint, 0, -1))[:4]
    for stride in (4, 16):
        kept += [older for older in range(kept[-1] - 1, 0, -1) if older % stride == 0][:2]
    return kept


class Oracle:
    def __init__(self, world):
        self.world, self.prior, self.f = world, world.prior, world.scenario.faults
        self.options, self.size = range(len(self.prior)), len(world.probabilities)
        self.pairs = [(a, b) for a in self.options for b in self.options if a != b]
        self.sources = {
            pair: [j for j in range(self.size) if world.is_source(j, *pair)] for pair in self.pairs
        }
        self.members = sorted({j for sources in self.sources.values() for j in sources})
        k, f, error = len(self.members), self.f, world.scenario.error
        fewest = min(map(len, self.sources.values()))
        first = error * (0.8 if k <= 2 * f + 1 else 0.5 if fewest <= 2 * f else 0.1)
        self.witness = min(k, (k - f) / 0.9) / first if k > f else k / first
        self.own = max(self.witness, f / (first - (k - f) / self.witness)) if 0 < f < k else self.witness
        self.team = 1 / (error - first)

    def log_evidence(self, agent, likelihood):
        out = np.full(len(self.prior), -math.inf)
        for theta in self.options:
            others = [other for other in self.options if self.world.is_source(agent, theta, other)]
            if likelihood[theta] == -math.inf:
                out[theta] = math.inf
            elif others:
                weights = self.prior[others] / self.prior[others].sum()
                out[theta] = logsumexp(likelihood[others] + np.log(weights)) - likelihood[theta]
        return out

    def log_statistic(self, values, theta, rival):
        """`values` holds each origin's log-likelihoods at one checkpoint."""
        sources, f = self.sources[theta, rival], self.f
        if len(sources) <= f:
            return -math.inf
        ratios = [0.0] * sum(j not in values for j in sources)
        for own, other in (values[j][[theta, rival]] for j in sources if j in values):
            ratios.append(math.exp(300 if own == -math.inf else min(other - own, 300)))
        kept = np.array(sorted(ratios)[: len(sources) - f])
        best = max(len(sources) - 2 * f, 1) / (len(sources) - f)
        with np.errstate(divide="ignore"):
            sums = [np.log(1 - stake + stake * kept).sum() for stake in (best, (1 + best) / 2, best / 4)]
        mean = np.logaddexp.reduce(sums + np.log([0.5, 0.4, 0.1]))
        return mean + math.log(self.prior[rival] / (1 - self.prior[theta]))

    def run(self, played):
        """Whether each agent has ruled out each hypothesis [step, agent, hypothesis], and whom each convicts."""
        world, size = self.world, self.size
        steps = checkpoint_steps(len(world.hears))
        totals = world.log_likelihood.cumsum(axis=0)
        peaks = np.zeros((size, len(self.prior)))
        held, kept, witnesses = ([{} for _ in range(size)] for _ in range(3))
        ruled_out, forged, history = [set() for _ in range(size)], {}, []
        for step, hears in enumerate(world.hears, 1):
            ready = [dict(records) for records in held]
            latest = max(index for index, at in enumerate(steps) if at < step)
            said = {}
            for liar in world.liars:
                for listener in range(size):
                    claim = played.lie(step, liar, listener)
                    if isinstance(claim, np.ndarray):
                        story = played.story(listener)
                        said[liar, listener] = self.forge(forged, liar, story, latest, claim)
                    else:
                        said[liar, listener] = ready[liar] if isinstance(claim, str) else {}
            for agent in range(size):
                peaks[agent] = np.maximum(peaks[agent], self.log_evidence(agent, totals[step - 1, agent]))
                offers = [said.get((j, agent), ready[j]) for j in hears[agent] if agent in world.honest]
                if step in steps and agent in self.members:
                    values = {c: totals[steps[c] - 1, agent] for c in carried(steps.index(step))}
                    offers.append({agent: Record(steps.index(step), "own", values, peaks[agent].copy())})
                for origin in self.members:
                    self.receive(origin, offers, held[agent], kept[agent], witnesses[agent])
                if agent in self.members:
                    witnesses[agent][agent] = peaks[agent].copy()
                ruled_out[agent] |= self.tests(peaks[agent], kept[agent], witnesses[agent], ruled_out[agent])
            history.append([[theta in gone for theta in self.options] for gone in ruled_out])
        return np.array(history), [{j for j, record in own.items() if record is CONVICTED} for own in held]

    def forge(self, forged, liar, story, checkpoint, claim):
        if not checkpoint or liar not in self.members:
            return {}
        with np.errstate(divide="ignore"):
            likelihood = np.log(claim) - np.log(self.prior)
        values = {c: forged.setdefault((liar, story, c), likelihood) for c in carried(checkpoint)}
        return {liar: Record(checkpoint, story, values, self.log_evidence(liar, values[checkpoint]))}

    def receive(self, origin, offers, held, kept, witnesses):
        old = held.get(origin)
        heard = [offer[origin] for offer in offers if origin in offer]
        if old is CONVICTED or any(record is CONVICTED for record in heard):
            held[origin] = CONVICTED
        elif heard:
            newest = max([old, *heard] if old else heard, key=lambda record: record.checkpoint)
            if any(
                a and a.checkpoint == b.checkpoint and a.story != b.story
                for a in (old, newest)
                for b in heard
            ):
                held[origin] = CONVICTED
            elif newest is not old:
                held[origin] = newest
                witnesses[origin] = np.maximum(witnesses.get(origin, -math.inf), newest.peak)
                for checkpoint, values in newest.likelihoods.items():
                    kept.setdefault(checkpoint, {}).setdefault(origin, values)

    def tests(self, peak, kept, witnesses, gone):
        fired = set()
        for theta in set(self.options) - gone:
            count = sum(other[theta] >= math.log(self.witness) for other in witnesses.values())
            rivals = set(self.options) - gone - {theta}
            statistics = (
                self.log_statistic(values, theta, rival) for values in kept.values() for rival in rivals
            )
            if (
                peak[theta] >= math.log(self.own)
                or count > self.f
                or any(value >= math.log(self.team) for value in statistics)
            ):
                fired.add(theta)
        return fired
