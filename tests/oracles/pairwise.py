import numpy as np
from oracles.baseline import Agent, log

CERTAIN = 1e200


class Pairwise(Agent):
    """Keeps and sends the whole matrix r[θ, θ']."""

    def __init__(self, world, index):
        super().__init__(world, index)
        self.ratios = self.log_ratios(world.prior)

    def log_ratios(self, belief):
        likelihood = log(belief / self.world.prior)
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(likelihood[:, None] - likelihood, posinf=CERTAIN, neginf=-CERTAIN)

    def update(self, likelihood, heard, weights):
        left = np.sort(list(heard.values()), axis=0)[self.faults : len(heard) - self.faults]
        mean = np.mean([self.ratios, *left], axis=0)
        self.ratios = np.clip(mean + self.log_ratios(self.local), -CERTAIN, CERTAIN)
        prior = log(self.world.prior)
        self.odds = 2 * self.ratios / (self.step + 1) + prior[:, None] - prior
        return np.exp(self.odds.min(axis=1) - self.odds.min(axis=1).max())

    def message(self, listener):
        return self.ratios

    def forged(self, claim):
        return np.clip((self.step + 1) / 2 * self.log_ratios(claim), -CERTAIN, CERTAIN)

    def decision(self):
        for hypothesis, odds in enumerate(self.odds):
            if (np.delete(odds, hypothesis) >= self.world.scenario.rule.threshold).all():
                return hypothesis
        return None
