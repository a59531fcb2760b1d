"""Plays a team of plain agents beside the engine, and sets up the teams that the papers speak of."""

import numpy as np
import pytest
from oracles.harness import LIARS, play, random_world

import veridic
from veridic.engine.batch import Batch
from veridic.engine.cast import named_cast, run_keys, simulated_cast, story_count
from veridic.engine.job import Job
from veridic.engine.simulate import simulate
from veridic.rules.belief import ACTUAL

every_attack = pytest.mark.parametrize("liar", [None, *LIARS])


def unit(weights):
    return weights / weights.sum()


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


class Agent:
    """One agent, in plain probabilities. By default it shares its belief, which `update` gives."""

    def __init__(self, world, index):
        self.world, self.index, self.faults, self.step = world, index, world.scenario.faults, 0
        self.local = self.belief = world.prior

    def read(self, likelihood, heard, weights):
        """`heard` and `weights` are by sender."""
        self.step += 1
        self.local = unit(self.local * likelihood)
        belief = self.update(likelihood, heard, weights)
        self.belief = unit(belief) if belief.any() else self.local

    def message(self, listener):
        return self.belief

    def forged(self, claim):
        return claim

    def decision(self):
        return self.belief.argmax() if self.belief.max() >= 1 - self.world.scenario.error else None

    def columns(self):
        return {"local": self.local, "actual": self.belief}


def geometric_mean(own, heard, weights):
    return own ** (1 - sum(weights.values())) * np.prod([heard[j] ** weights[j] for j in heard], axis=0)


def assert_follows(oracle, rule, liar, **shape):
    """Every honest agent's trace and decision are the oracle's, with and without zero likelihoods."""
    for seed in range(4):
        world = random_world(seed, rule, liar=liar, zeros=seed % 2, **{"faults": 1 + seed // 2, **shape})
        played, decided = play(world), {}
        agents = [oracle(world, index) for index in range(len(world.probabilities))]

        def sent(step, sender, listener, world=world, played=played, agents=agents):
            lie = played.lie(step, sender, listener) if sender in world.liars else "rule"
            if isinstance(lie, str):
                return agents[sender].message(listener)
            return None if lie is None else agents[sender].forged(lie)

        for step, hears in enumerate(world.hears, 1):
            inboxes = {
                i: {j: message for j in hears[i] if (message := sent(step, j, i)) is not None}
                for i in world.honest
            }
            for i, agent in enumerate(agents):
                heard = inboxes.get(i, {})
                weights = {j: 1 / (1 + max(len(hears[i]), len(hears[j]))) for j in heard}
                agent.read(np.exp(world.log_likelihood[step - 1, i]), heard, weights)
            for i in world.honest:
                for name, expected in agents[i].columns().items():
                    found = played.columns[name][step - 1, i]
                    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-60, equal_nan=False)
                if (decision := agents[i].decision()) is not None:
                    decided.setdefault(i, (decision, step))
        for i in world.honest:
            assert (played.decision[i], played.decided_at[i]) == decided.get(i, (-1, 0))


def team(rule, gaps, edges=None, faults=0, **network):
    """Agents "0", "1", … read N(0, 1) under the truth, and N(gap, 1) otherwise: their KL rate is gap² / 2."""
    sensors = [veridic.Gaussian(mean={"true": 0.0, "false": float(gap)}, std=1.0) for gap in gaps]
    return veridic.Scenario(
        hypotheses=["true", "false"],
        faults=faults,
        rule=rule,
        network="complete" if edges is None else {"kind": "edges", "edges": edges, **network},
        simulation={"truth": "true"},
        agents={str(index): sensor for index, sensor in enumerate(sensors)},
    )


def path(size):
    return [[index, index + 1] for index in range(size - 1)]


def trials(scenario, steps, count=40, liars=None, stops=False):
    liars = {name: veridic.Liar.parse(kind) for name, kind in (liars or {}).items()}
    cast = simulated_cast(scenario, run_keys(0, np.arange(count)), liars)
    job = Job(scenario, steps, story_count(cast.kinds, cast.size))
    return simulate(job, cast, steps, stops)


def fed(scenario, log_likelihood):
    """One run on these log-likelihoods [step, agent, hypothesis]."""
    steps = len(log_likelihood)
    cast = named_cast(scenario.setting, run_keys(0, np.arange(1)), np.zeros((1, 1), int), {})
    batch = Batch(Job(scenario, steps), cast)
    batch.advance(np.arange(1), 1, np.array([steps]), np.array(log_likelihood, float)[None, None], False)
    return batch


def log_odds(batch):
    """[trial, agent]: of the first hypothesis against the second, at the end."""
    beliefs = batch.states[0].values[:, :, ACTUAL]
    return beliefs[..., 0] - beliefs[..., 1]


def rates(scenario, steps=2000, liars=None):
    """[agent]: the mean growth of the log-odds per step."""
    return log_odds(trials(scenario, steps, liars=liars)).mean(axis=0) / steps


def decisions(scenario, steps=1000, count=40, liars=None):
    """[trial, honest agent]: 0 is right, 1 wrong and -1 undecided."""
    batch = trials(scenario, steps, count, liars, stops=True)
    return batch.verdicts().decision[:, batch.cast.honest[0], 0]


# A directed ring 0 → 1 → 2 → 0. Its Perron vector is proportional to 1 / (the weight that each agent gives).
RING = {"edges": [[2, 0], [0, 1], [1, 2]], "directed": True, "weights": [0.1, 0.4, 0.5]}
PERRON = unit(1 / np.array(RING["weights"]))
