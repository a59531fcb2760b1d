"""Time large teams through the Python API, and through the command line with a TOML file. Linux only.

    python benchmarks/size.py

The graph is a ring with random chords. Each agent has one of 16 categorical sensors on 4 hypotheses, and one
agent is a `fixed` liar in the whole runs: `sdht` takes 100 steps, and `ledger` goes on to the last decision.
Times are CPU times with a warm kernel cache; memory is the command's peak.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Thread pools read these as they load.
os.environ.update(OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1")

import numpy as np

import veridic

RULES = [
    "linear",
    "log-linear",
    "adaptive",
    "belief-consensus",
    "belief-propagation",
    "min",
    "lfrhe",
    "pairwise",
    "sdht",
    "adht",
]
# Agents, and the neighbours of each.
GRAPHS = [(10_000, 6), (100_000, 6), (100_000, 18)]
HYPOTHESES = ["h0", "h1", "h2", "h3"]
LINK_STEPS = 6 * 10**6
# A child's peak counts the memory of the process that started it, so a small one starts the command.
WATCHER = """
import json, resource, subprocess, sys
done = subprocess.run([sys.executable, "-m", "veridic", *sys.argv[1:]], capture_output=True, text=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, done.stdout or done.stderr]))
"""


def team(size, degree):
    random, agents = np.random.default_rng(0), np.arange(size)
    others = [np.roll(agents, 1), *(random.permutation(size) for _ in range(degree // 2 - 1))]
    laws = [[0.7, 0.3], [0.3, 0.7]]
    sensors = [
        veridic.Categorical(
            symbols=[0, 1], probabilities={name: laws[bits >> at & 1] for at, name in enumerate(HYPOTHESES)}
        )
        for bits in range(16)
    ]
    return veridic.Scenario(
        hypotheses=HYPOTHESES,
        faults=1,
        error=0.01,
        network={"kind": "edges", "edges": np.c_[np.tile(agents, len(others)), np.ravel(others)].tolist()},
        simulation={"liars": {"0": "fixed"}},
        agents={str(agent): sensors[kind] for agent, kind in enumerate(random.integers(16, size=size))},
    )


def per_link(scenario, rule, links):
    """Nanoseconds per link and step, set-up included. No agent decides, so every step is taken."""
    steps = max(LINK_STEPS // links, 10)
    ready = scenario.replace(rule={"name": rule, "threshold": 700.0}, simulation={"steps": steps})
    start = time.process_time()
    result = veridic.compare(ready, trials=1, workers=1).results[0]
    return (time.process_time() - start) * 1e9 / (links * result.steps_mean)


def scaling(teams):
    headings = " | ".join(f"{size:,} agents, {size * degree:,} links" for size, degree in GRAPHS)
    print(f"| ns per link and step | {headings} |\n|---{'|---' * len(GRAPHS)}|")
    for rule in RULES:
        per_link(team(20, 6), rule, LINK_STEPS)
        figures = (per_link(teams[size, degree], rule, size * degree) for size, degree in GRAPHS)
        print(f"| `{rule}` | {' | '.join(f'{figure:.0f}' for figure in figures)} |", flush=True)


def whole_runs(teams, folder):
    print("\n| `run` | Agents | API, s | Command, s | Command, MB | Outcome |\n|---|---|---|---|---|---|")
    for rule, size in [("sdht", 100_000), ("ledger", 1000), ("ledger", 100_000)]:
        file = Path(folder, f"{size}.toml")
        if not file.exists():
            teams[size, 6].save(file)
        veridic.run(team(20, 6), rule=rule)
        start = time.process_time()
        try:
            outcome = veridic.run(teams[size, 6], rule=rule, steps=100 if rule == "sdht" else None).headline
        except veridic.InputError as refusal:
            outcome = f"Refused: {refusal}"
        api = time.process_time() - start
        command = [
            sys.executable,
            "-c",
            WATCHER,
            "run",
            file,
            "--rule",
            rule,
            *["--steps", "100"] * (rule == "sdht"),
        ]
        seconds, peak, text = json.loads(subprocess.check_output(command))
        if outcome.removeprefix("Refused: ") not in " ".join(text.split()):
            sys.exit(f"the command and the API disagree: {text}")
        print(f"| `{rule}` | {size:,} | {api:.1f} | {seconds:.1f} | {peak:.0f} | {outcome} |", flush=True)


def main():
    teams = {shape: team(*shape) for shape in [*GRAPHS, (1000, 6)]}
    scaling(teams)
    with tempfile.TemporaryDirectory() as folder:
        whole_runs(teams, folder)


if __name__ == "__main__":
    main()
