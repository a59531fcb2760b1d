"""Fit on the daily-activities recordings, and replay people that the fit never saw, under every liar.

Usage: python benchmarks/activities.py [FOLDER] [--rotate]

FOLDER holds train.csv.gz and test.csv.gz. With --rotate, each pair of the six people is held out in turn.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import veridic
from veridic.liars.base import View

UNITS = ["torso", "right_arm", "left_arm", "right_leg", "left_leg"]
KINDS = ["silent", "random", "fixed", "mimic", "split", "sleeper", "rival", "garbage"]


class Stealthy(veridic.Liar, frozen=True, kw_only=True):
    """Backs the strongest false hypothesis, but claims no more than its clipped readings could give."""

    watches = True
    clip: float

    def claim(self, view: View) -> np.ndarray:
        backed = veridic.Liar.parse("rival").claim(view)
        weights = np.exp((backed - 1) * self.clip * np.maximum(view.step - 1, 0)[:, None])
        return weights / weights.sum(axis=1, keepdims=True)


def measure(scenario, table, liars):
    """The shares: truth ruled out, decided, best right, any suspect, and the liar as sole suspect."""
    episodes = veridic.run(scenario, table, liars=liars).episodes
    honest = [(one.truth, agent) for one in episodes for agent in one.honest.values()]
    decided = [one for one in episodes if any(agent.decision for agent in one.honest.values())]
    return [
        np.mean([any(one.truth not in agent.remaining for agent in one.honest.values()) for one in episodes]),
        np.mean([agent.decision is not None for _, agent in honest]),
        np.mean([agent.best == truth for truth, agent in honest]),
        np.mean([bool(one.suspects) for one in episodes]),
        np.mean([one.suspects == list(liars) for one in decided]) if liars else None,
    ]


def worst_unit(scenario, table, kind):
    """Each share on the unit where the liar does most harm."""
    attacks = {unit: kind or Stealthy(clip=scenario.agents[unit].clip) for unit in UNITS}
    shares = np.array([measure(scenario, table, {unit: attack}) for unit, attack in attacks.items()])
    return [shares[:, 0].max(), *shares[:, 1:].min(axis=0)]


def central(train, test):
    """How often one shrinkage LDA on all the columns is right, summing log-posteriors over an episode."""
    columns = pl.selectors.starts_with(*UNITS)
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    model.fit(train.select(columns).to_numpy(), train["activity"].to_numpy())
    right = [
        model.classes_[model.predict_log_proba(rows.select(columns).to_numpy()).sum(axis=0).argmax()]
        == rows["activity"][0]
        for rows in test.partition_by("episode")
    ]
    return np.mean(right)


def row(*cells):
    print("|", " | ".join(f"{c:.1%}" if isinstance(c, float) else c or "" for c in cells), "|", flush=True)


def header(*titles):
    row(*titles)
    row(*["---"] * len(titles))


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "veridic", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def held_out(folder, train, test):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "body.toml")
        agents = [f"--agent={unit}={unit}_*" for unit in UNITS]
        fit = ["fit", folder / "train.csv.gz", "--label=activity", "--group=subject", "--faults=1", *agents]
        fitting = min(seconds(*fit, "-o", path) for _ in range(2))
        running = min(seconds("run", path, folder / "test.csv.gz") for _ in range(2))
        scenario = veridic.load(path)
    header("Liar", "Truth ruled out", "Decided", "`best` right", "Any suspect", "Sole suspect")
    row("none", *measure(scenario, test, {}))
    for kind in [*KINDS, None]:
        row(f"`{kind}`" if kind else "stealthy rival", *worst_unit(scenario, test, kind))
    print(f"\nOne central LDA is right in {central(train, test):.1%}.")
    print(f"Warm, from the command line: fit {fitting:.1f} s, run {running:.1f} s.")


def rotate(everyone):
    header("Held out", "Decided", "`best`", "Central", "Ruled out, `rival`", "`best`, `rival`")
    figures = []
    for pair in combinations(everyone["subject"].unique().sort(), 2):
        train, test = (everyone.filter(pl.col("subject").is_in(pair) == held) for held in (False, True))
        agents = {unit: f"{unit}_*" for unit in UNITS}
        scenario = veridic.fit(train, agents=agents, label="activity", group="subject", faults=1).scenario
        honest, attacked = measure(scenario, test, {}), worst_unit(scenario, test, "rival")
        figures.append([honest[1], honest[2], central(train, test), attacked[0], attacked[2]])
        row(", ".join(pair), *figures[-1])
    row("mean", *np.mean(figures, axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(__file__).parents[2] / "shared/data/activities"
    )
    parser.add_argument("--rotate", action="store_true")
    options = parser.parse_args()
    frames = [
        pl.read_csv(options.folder / f"{name}.csv.gz", infer_schema_length=None) for name in ("train", "test")
    ]
    if options.rotate:
        rotate(pl.concat(frames, how="vertical_relaxed"))
    else:
        held_out(options.folder, *frames)
