"""`consensus` in plain probabilities, with dictionaries for messages and no rounding."""

import numpy as np


def run(world, played, costs, block, message="decision", threshold=-np.inf):
    """Each honest agent's (decision, step), for those that decide."""
    steps, size, _ = world.log_likelihood.shape
    faults, prior = world.scenario.faults, world.prior

    def choice(agent, belief):
        return int(
            np.argmin(
                [(costs[agent] * belief).sum() - costs[agent][h] * belief[h] for h in range(len(prior))]
            )
        )

    def entry(agent, belief):
        best = choice(agent, belief)
        if message == "risk":
            told = prior * np.delete(belief, best).sum() / (1 - prior[best])
            told[best] = belief[best]
            return told / prior
        return best if message == "decision" else belief / prior

    def verdict(agent, held):
        if message == "decision":
            return held[agent] if list(held.values()).count(held[agent]) >= size - faults else None
        for h in range(len(prior)):
            ratios = np.sort([likelihood / likelihood[h] for likelihood in held.values()], axis=0)
            belief = prior * ratios[faults : size - faults].prod(axis=0)
            belief /= belief.sum()
            backers = sum(choice(other, belief) == h for other in range(size))
            if belief[h] >= np.exp(threshold) * (1 - belief[h]) and backers >= size - faults:
                return h
        return None

    beliefs, held, decided = [prior] * size, [{} for _ in range(size)], {}
    for step in range(1, steps + 1):
        ready = [dict(entries) for entries in held]
        for agent in range(size):
            if agent in world.honest and step > block:
                heard = {}
                for sender in world.hears[step - 1][agent]:
                    lie = played.lie(step, sender, agent) if sender in world.liars else "rule"
                    if lie is not None:
                        heard[sender] = (
                            ready[sender] if isinstance(lie, str) else {sender: entry(sender, lie)}
                        )
                direct = [{sender: entries[sender]} for sender, entries in heard.items()]
                for entries in [*direct, *heard.values()]:
                    held[agent] = entries | held[agent]
                if len(held[agent]) >= size - faults and (found := verdict(agent, held[agent])) is not None:
                    decided.setdefault(agent, (found, step))
            weights = beliefs[agent] * np.exp(world.log_likelihood[step - 1, agent])
            beliefs[agent] = weights / weights.sum()
            if step % block == 0:
                held[agent] = {agent: entry(agent, beliefs[agent])}
    return decided
