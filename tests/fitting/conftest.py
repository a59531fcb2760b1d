import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def recordings():
    def make(seed=0, groups=6, episodes=20, steps=12, offset=0.25, agents="abc"):
        """Three states. Each machine has an offset per sensor and state, so its readings are not independent."""
        random = np.random.default_rng(seed)
        machine = np.arange(groups).repeat(episodes * steps)
        episode = np.arange(groups * episodes).repeat(steps)
        state = episode % 3
        table = {
            "machine": [f"m{index}" for index in machine],
            "episode": episode,
            "label": np.array(["idle", "load", "worn"])[state],
        }
        for agent in agents:
            offsets = random.normal(0, offset, (groups, 3))[machine, state]
            table[agent] = (1.2 * state + offsets + random.normal(size=len(state))).round(3)
        return pl.DataFrame(table)

    return make
