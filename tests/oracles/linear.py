from oracles.baseline import Agent, unit


class Linear(Agent):
    def update(self, likelihood, heard, weights):
        bayes = self.belief * likelihood
        own = unit(bayes) if bayes.any() else self.belief
        return (1 - sum(weights.values())) * own + sum(weights[j] * heard[j] for j in heard)
