"""Every command, on a small input and on one 100 times larger in steps, agents, hypotheses or trials.

    python benchmarks/sweep.py [WORD ...]

Only the cases with one of the words in their title run. Each is a process of its own, after one that fills the
kernel cache. Times are by the clock, start-up included. Linux only.
"""

import json
import subprocess
import sys
import tempfile
from contextlib import chdir

import networkx as nx
import numpy as np
import polars as pl

import veridic

# A child's peak counts the memory of the process that started it, so a small one starts the command.
WATCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(json.dumps([time.perf_counter() - start, peak, done.returncode, done.stderr[-300:]]))
"""
SCORE = """
import sys, numpy, veridic
from veridic.hmm.model import Poisson
model = veridic.HiddenMarkov(numpy.random.default_rng(0).dirichlet([1] * 5, 5), Poisson([1, 2, 3, 5, 8]))
veridic.score(model, numpy.random.default_rng(0).poisson(3, int(sys.argv[1])))
"""
AGENT = """
import sys, veridic
agent = veridic.Agent(sys.argv[1], "s0")
for step in range(int(sys.argv[2])):
    agent.step(step % 4, {})
"""


def team(agents=8, hypotheses=3):
    """A file of Poisson counters on a small world. Each has one of eight sensors, with three rates among them."""
    random, names = np.random.default_rng(agents + hypotheses), [f"h{index}" for index in range(hypotheses)]
    rates = [random.choice([1.0, 2.0, 4.0], hypotheses) for _ in range(8)]
    rates[:3] = [np.geomspace(1, 3 * hypotheses, hypotheses)] * 3
    sensors = [veridic.Poisson(rate=dict(zip(names, row.tolist(), strict=True))) for row in rates]
    graph = nx.relabel_nodes(nx.connected_watts_strogatz_graph(agents, 6, 0.3, seed=1), "s{}".format)
    path = f"team-{agents}-{hypotheses}.toml"
    carried = {f"s{index}": sensors[index % 8] for index in range(agents)}
    veridic.Scenario(hypotheses=names, faults=1, agents=carried, network=graph).save(path)
    return path


def log(episodes=1, steps=40, agents=8, labels=3):
    """A table for `team`: labelled episodes in five groups."""
    random, episode = np.random.default_rng(0), np.arange(episodes).repeat(steps)
    model = veridic.load(team(agents, labels)).agents
    rates = {name: np.array(list(sensor.rate.values()))[episode % labels] for name, sensor in model.items()}
    table = pl.DataFrame({name: random.poisson(rate) for name, rate in rates.items()})
    label = pl.Series([f"h{index}" for index in range(labels)]).gather(episode % labels)
    path = f"log-{episodes}-{steps}-{agents}-{labels}.csv"
    table.with_columns(episode=episode, label=label, day=episode // labels % 5).write_csv(path)
    return path


def fit(table, agents=3):
    return [
        "fit",
        table,
        "--group",
        "day",
        "-o",
        "fitted.toml",
        *(f"--agent=s{one}" for one in range(agents)),
    ]


def command(arguments):
    return lambda size: ["-m", "veridic", *arguments(size)]


# A title, the small size, and the interpreter's arguments for a size.
CASES = [
    ("`run`, steps", 20_000, command(lambda size: ["run", team(), "--steps", size])),
    ("`run`, agents", 8, command(lambda size: ["run", team(size), "--steps", 100])),
    (
        "`run --rule adht`, agents",
        200,
        command(lambda size: ["run", team(size), "--rule", "adht", "--steps", 100]),
    ),
    ("`run`, hypotheses", 3, command(lambda size: ["run", team(8, size), "--steps", 1000])),
    ("`run DATA`, rows", 10_000, command(lambda size: ["run", team(), log(1, size)])),
    ("`run DATA`, episodes", 200, command(lambda size: ["run", team(), log(size)])),
    ("`run --follow`, rows", 1000, command(lambda size: ["run", team(), log(1, size), "--follow"])),
    (
        "`run --trace`, steps",
        500,
        command(lambda size: ["run", team(), "--steps", size, "--trace", "trace.csv"]),
    ),
    (
        "`run --report`, steps",
        2000,
        command(lambda size: ["run", team(), "--steps", size, "--report", "run.html"]),
    ),
    (
        "`compare`, trials",
        1000,
        command(lambda size: ["compare", team(), "--liars", "rival", "--trials", size]),
    ),
    ("`compare`, agents", 8, command(lambda size: ["compare", team(size), "--trials", 10])),
    ("`compare`, hypotheses", 3, command(lambda size: ["compare", team(8, size), "--trials", 10])),
    ("`check`, agents", 8, command(lambda size: ["check", team(size)])),
    ("`check`, hypotheses", 3, command(lambda size: ["check", team(8, size)])),
    ("`fit`, episodes", 90, command(lambda size: fit(log(size)))),
    ("`fit`, agents", 1, command(lambda size: fit(log(90, 20, max(size, 8)), size))),
    ("`fit`, hypotheses", 2, command(lambda size: fit(log(max(90, 5 * size), 10, 8, size)))),
    ("`plan`, effort", 0.01, command(lambda size: ["plan", "search", "--effort", size])),
    (
        "`reproduce two-observers`, trials",
        1000,
        command(lambda size: ["reproduce", "two-observers", "--trials", size]),
    ),
    ("`swarm`, steps", 10, command(lambda size: ["swarm", "perimeter", "--steps", size])),
    ("`score`, readings", 100_000, lambda size: ["-c", SCORE, size]),
    ("`Agent.step`, steps", 300, lambda size: ["-c", AGENT, team(), size]),
]


def measure(arguments):
    watched = subprocess.run(
        [sys.executable, "-c", WATCHER, *map(str, arguments)], capture_output=True, check=True
    )
    seconds, peak, status, message = json.loads(watched.stdout)
    return (
        f"{seconds:.1f} s, {peak:,.0f} MB"
        if status in (0, 1) and "Traceback" not in message
        else message.strip()
    )


def main(words):
    print("| Case | Small size | Small | 100 times larger |\n|---|--:|--:|--:|")
    for title, small, arguments in CASES:
        if not words or any(word in title for word in words):
            first = arguments(small)
            measure(first)
            print(
                f"| {title} | {small:,} | {measure(first)} | {measure(arguments(100 * small))} |", flush=True
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(sys.argv[1:])
