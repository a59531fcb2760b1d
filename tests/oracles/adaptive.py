from oracles.baseline import Agent, geometric_mean


class Adaptive(Agent):
    def update(self, likelihood, heard, weights):
        delta = self.world.scenario.rule.delta
        return likelihood**delta * geometric_mean(self.belief, heard, weights) ** (1 - delta)
