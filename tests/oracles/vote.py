import numpy as np
from oracles.baseline import Agent, log


class Vote(Agent):
    """Keeps and sends a set of (voter, hypothesis)."""

    def __init__(self, world, index):
        super().__init__(world, index)
        self.votes = frozenset()
        self.voters = [agent for agent in range(len(world.probabilities)) if world.is_source(agent, 0, 1)]

    def update(self, likelihood, heard, weights):
        self.votes = self.votes.union(self.forged(self.local), *heard.values())
        return self.local

    def message(self, listener):
        return self.votes

    def forged(self, claim):
        crossing = self.world.scenario.rule.threshold / (len(self.voters) - 2 * self.faults)
        likelihood = log(claim / self.world.prior)
        crossed = [h for h in (0, 1) if likelihood[h] - likelihood[1 - h] >= crossing]
        return {(self.index, h) for h in crossed if self.index in self.voters}

    def columns(self):
        return {"local": self.local, "votes": np.bincount([h for _, h in self.votes], minlength=2)}

    def decision(self):
        counts = self.columns()["votes"]
        if counts.max() < len(self.voters) - self.faults:
            return None
        return max((0, 1), key=lambda h: (counts[h], self.local[h]))
