import numpy as np
from oracles.baseline import Agent, log


class BeliefPropagation(Agent):
    def __init__(self, world, index):
        super().__init__(world, index)
        self.latest = {}

    def update(self, likelihood, heard, weights):
        for sender, message in heard.items():
            self.latest[sender] = message - message.max() if message.max() > -np.inf else 0.0
        total = log(self.local) + sum(self.latest.values())
        return np.exp(total - total.max() if total.max() > -np.inf else total)

    def message(self, listener):
        return self.forged(self.local) + sum(kept for k, kept in self.latest.items() if k != listener)

    def forged(self, claim):
        return log(claim / self.world.prior)
