"""SDHT, ADHT and their averaging forms, in plain probabilities, straight from their definitions."""

import numpy as np


class Agent:
    def __init__(self, world, index, rule):
        self.world, self.index = world, index
        self.accumulates, self.averages = rule.startswith("adht"), rule.endswith("avg")
        self.local, self.actual = world.prior.copy(), world.prior.copy()
        self.heard = [{} for _ in world.prior]

    def step(self, likelihood, beliefs):
        world, f = self.world, self.world.scenario.faults
        self.local = self.local * likelihood / (self.local @ likelihood)
        new = np.empty_like(self.actual)
        for theta in range(len(new)):
            values = self.heard[theta] if self.accumulates else {}
            values.update({sender: belief[theta] for sender, belief in beliefs.items()})
            values[self.index] = self.actual[theta]
            from_sources = [
                sorted(
                    (value for j, value in values.items() if world.is_source(j, theta, other)), reverse=True
                )
                for other in range(len(new))
                if other != theta
            ]
            if all(len(sources) >= 2 * f + 1 for sources in from_sources):
                ordered = sorted(values.values())
                shared = min(ordered[f:])
                if self.averages:
                    cap = min(sources[f] for sources in from_sources)
                    shared = np.mean([value for value in ordered[f : len(ordered) - f] if value <= cap])
                new[theta] = min(shared, self.local[theta])
                values.clear()
            else:
                new[theta] = min(self.actual[theta], self.local[theta])
        self.actual = new / new.sum() if new.sum() else self.local.copy()


def beliefs(world, played, rule):
    """[step, agent, hypothesis]: the local and the actual beliefs."""
    agents = [Agent(world, index, rule) for index in range(len(world.probabilities))]
    local, actual = [], []
    for step, (hears, likelihoods) in enumerate(
        zip(world.hears, np.exp(world.log_likelihood), strict=True), 1
    ):
        ready = [agent.actual for agent in agents]
        for listener, agent in enumerate(agents):
            heard = {}
            for sender in [] if listener in world.liars else hears[listener]:
                said = played.lie(step, sender, listener) if sender in world.liars else "rule"
                if said is not None:
                    heard[sender] = ready[sender] if isinstance(said, str) else said
            agent.step(likelihoods[listener], heard)
        local.append([agent.local for agent in agents])
        actual.append([agent.actual for agent in agents])
    return np.array(local), np.array(actual)
