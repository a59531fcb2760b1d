import numpy as np
from oracles.baseline import Agent


class Lfrhe(Agent):
    def update(self, likelihood, heard, weights):
        if len(heard) < 2 * self.faults + 1:
            return self.local
        left = np.sort(list(heard.values()), axis=0)[self.faults : len(heard) - self.faults]
        return np.minimum(self.local, left.min(axis=0))
