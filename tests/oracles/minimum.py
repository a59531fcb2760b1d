import numpy as np
from oracles.baseline import Agent


class Minimum(Agent):
    def update(self, likelihood, heard, weights):
        return np.min([self.local, self.belief, *heard.values()], axis=0)
