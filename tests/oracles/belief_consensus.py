import numpy as np
from oracles.baseline import Agent, log


class BeliefConsensus(Agent):
    """Keeps and sends x, its estimate of the team's mean log-likelihood."""

    def __init__(self, world, index):
        super().__init__(world, index)
        self.size, self.x = len(world.probabilities), np.zeros(len(world.prior))

    def update(self, likelihood, heard, weights):
        mean = (1 - sum(weights.values())) * self.x + sum(weights[j] * heard[j] for j in heard)
        self.x = mean + log(likelihood)
        if np.isinf(self.x).all():
            self.x = self.forged(self.local)
            return self.local
        return self.world.prior * np.exp(self.size * (mean - mean[likelihood > 0].max())) * likelihood

    def message(self, listener):
        return self.x

    def forged(self, claim):
        return log(claim / self.world.prior) / self.size
