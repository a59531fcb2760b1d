"""How often `run` names a misfit on the daily-activities recordings, for people that the fit never saw.

Usage: python benchmarks/misfit.py [FOLDER]

FOLDER holds train.csv.gz and test.csv.gz. For the last row, each quarter of the activities is left out
of the fit in turn.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import veridic

UNITS = ["torso", "right_arm", "left_arm", "right_leg", "left_leg"]
FAULTS = {
    "reads zero": ("", lambda cells: cells * 0),
    "stuck at its first reading": ("", lambda cells: cells.first().over("episode")),
    "every channel × 9.81": ("", lambda cells: cells * 9.81),
    "every channel ÷ 9.81": ("", lambda cells: cells / 9.81),
    "acceleration in g": ("acc", lambda cells: cells / 9.81),
    "rotation in degrees": ("gyro", lambda cells: cells * 57.3),
}


def fit(train):
    agents = {unit: f"{unit}_*" for unit in UNITS}
    return veridic.fit(train, agents=agents, label="activity", group="subject", faults=1).scenario


def row(case, runs):
    """`runs` holds pairs of a result and its broken unit, if it has one."""
    episodes = [(one, unit) for result, unit in runs for one in result.episodes]
    named = [any(unit in (None, misfit.agent) for misfit in one.misfits) for one, unit in episodes]
    sound = [
        (one.truth, agent) for one, unit in episodes for name, agent in one.agents.items() if name != unit
    ]
    decided = [agent.decision is not None for _, agent in sound]
    wrong = [agent.decision not in (None, truth) for truth, agent in sound]
    unchecked = [(agent.decision or agent.withheld) not in (None, truth) for truth, agent in sound]
    shares = (f"{np.mean(flags):.1%}" for flags in (named, decided, wrong, unchecked))
    print(f"| {case} | {' | '.join(shares)} |", flush=True)


def main(folder):
    train, test = (pl.read_csv(folder / f"{name}.csv.gz") for name in ("train", "test"))
    scenario = fit(train)
    print("| Data | Episodes with the misfit named | Sound agents decide | Wrongly | Wrongly, unchecked |")
    print("|---|--:|--:|--:|--:|")
    row("as recorded", [(veridic.run(scenario, test), None)])
    for fault, (channels, spoil) in FAULTS.items():
        spoiled = {unit: test.with_columns(spoil(pl.col(f"^{unit}_{channels}.*$"))) for unit in UNITS}
        row(f"one unit: {fault}", [(veridic.run(scenario, table), unit) for unit, table in spoiled.items()])
    activities = sorted(train["activity"].unique())
    left_out = [pl.col("activity").is_in(activities[first::4]) for first in range(4)]
    row(
        "a new activity", [(veridic.run(fit(train.filter(~new)), test.filter(new)), None) for new in left_out]
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[2] / "shared/data/activities")
