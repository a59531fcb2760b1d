from oracles.baseline import Agent, geometric_mean


class LogLinear(Agent):
    def update(self, likelihood, heard, weights):
        return likelihood * geometric_mean(self.belief, heard, weights)
