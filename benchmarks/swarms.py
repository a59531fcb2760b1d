"""Freshly drawn swarms, like the bundled ones: each agent's coin leans either way under each hypothesis."""

import numpy as np

import veridic


def fresh_swarm(name: str, seed: int) -> veridic.Scenario:
    """The bundled swarm `name` with its sensors dealt anew, keeping at least 2f+1 sources for every pair."""
    scenario, random = veridic.load(name), np.random.default_rng(seed)
    hypotheses = scenario.hypotheses
    while True:
        leans = random.integers(2, size=(len(scenario.agents), len(hypotheses)))
        sources = (leans[:, :, None] != leans[:, None, :]).sum(axis=0)
        if sources[np.triu_indices(len(hypotheses), 1)].min() > 2 * scenario.faults:
            break
    coins = np.array([[0.55, 0.45], [0.45, 0.55]])
    sensors = [
        veridic.Categorical(symbols=["0", "1"], probabilities=dict(zip(hypotheses, coins[row], strict=True)))
        for row in leans
    ]
    return scenario.replace(agents=dict(zip(scenario.agents, sensors, strict=True)))
