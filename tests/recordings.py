"""Logs drawn from stated laws with NumPy alone, for the tests of recorded data."""

import numpy as np

import veridic
from veridic.tables import Table

CASES = np.array(["quiet", "animal", "intruder"])


def yard_log(truth, seed=0):
    """Readings of the `perimeter` example under `truth`, one index into CASES per step."""
    random, truth = np.random.default_rng(seed), np.asarray(truth)

    def symbols(chances, rest, event):
        return np.where(random.random(len(truth)) < np.array(chances)[truth], event, rest)

    return {
        "gate": symbols([0.1, 0.1, 0.4], "still", "rattle"),
        "fence": symbols([0.15, 0.15, 0.4], "still", "rattle"),
        "ground": random.normal(np.array([0, 0.6, 0])[truth], 1),
        "heat": random.normal(np.array([10, 11.5, 11.5])[truth], 2),
        "sound": symbols([0.2, 0.5, 0.2], "silence", "rustle"),
    }


def thermometers(size=5, gap=1.0, **settings):
    """Agents s0, s1, ... that read a normal number with mean 0, `gap` or 2 · `gap`."""
    sensor = veridic.Gaussian(mean={"cold": 0, "mild": gap, "warm": 2 * gap}, std=1)
    agents = {f"s{index}": sensor for index in range(size)}
    return veridic.Scenario(
        **{"hypotheses": ["cold", "mild", "warm"], "faults": 1, "agents": agents} | settings
    )


def temperatures(means, size=5, seed=0):
    random = np.random.default_rng(seed)
    return {f"s{index}": random.normal(means) for index in range(size)}


def small_batches(monkeypatch, rows):
    """Make every table come in batches of this many rows."""
    monkeypatch.setattr(Table.batches, "__defaults__", (rows,))


def decisions(result):
    return {name: agent.decision for name, agent in result.episodes[0].honest.items()}


def misfits(result):
    return {misfit.agent: misfit.cause for misfit in result.episodes[0].misfits}
