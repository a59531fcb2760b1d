"""`cusum` from its definition: the best log-likelihood ratio over every moment of change."""

import numpy as np


def run(world, played, level):
    """The statistics [step - 1, agent, hypothesis], and each deciding honest agent's (decision, step)."""
    steps, size, options = world.log_likelihood.shape
    ratios = world.log_likelihood - world.log_likelihood[..., :1]
    statistics = np.array(
        [np.max([ratios[k : t + 1].sum(axis=0) for k in range(t + 2)], axis=0) for t in range(steps)]
    )
    held, decided = [set() for _ in range(size)], {}
    for step in range(1, steps + 1):
        ready = [set(alarms) for alarms in held]
        for agent, own in enumerate(statistics[step - 1]):
            held[agent] |= {(agent, h) for h in range(options) if own[h] >= max(level, own.max())}
            if agent in world.liars:
                continue
            for sender in world.hears[step - 1][agent]:
                lie = played.lie(step, sender, agent) if sender in world.liars else "rule"
                if isinstance(lie, str):
                    held[agent] |= ready[sender]
                elif lie is not None and lie.argmax():
                    held[agent].add((sender, lie.argmax()))
            counts = [sum(raised == h for _, raised in held[agent]) for h in range(options)]
            if max(counts) > world.scenario.faults:
                decided.setdefault(agent, (max(range(options), key=lambda h: (counts[h], own[h])), step))
    return statistics, decided
