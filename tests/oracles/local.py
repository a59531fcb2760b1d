from oracles.baseline import Agent


class Local(Agent):
    def update(self, likelihood, heard, weights):
        return self.local
