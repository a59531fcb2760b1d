"""What `--report` adds to a run, in CPU time and peak memory, and the size of its page, as the run grows."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl

import veridic
from veridic.studies.uav_fleets import random_fleet


def team(size, hypotheses=3, **more):
    means = {f"h{place}": place / 4 for place in range(hypotheses)}
    agents = dict.fromkeys(map(str, range(size)), {"sensor": "gaussian", "mean": means, "std": 1.0})  # noqa: RUF024
    return {"hypotheses": list(means), "faults": 1, "agents": agents, **more}


def episodes(count):
    readings = pl.DataFrame(np.random.default_rng(0).normal(size=(20 * count, 5)), list("01234"))
    return readings.with_columns(episode=np.arange(count).repeat(20), label=pl.lit("h0"))


ROAMING = {"kind": "waypoint", "range": 0.15, "speed": 0.02}
CASES = {
    "perimeter": lambda: ("perimeter", {}),
    "perimeter, 20,000 steps": lambda: ("perimeter", {"steps": 20_000}),
    "perimeter, 2,000,000 steps": lambda: ("perimeter", {"steps": 2_000_000}),
    "1,000 roaming agents, adht": lambda: (team(1000, network=ROAMING), {"rule": "adht", "steps": 300}),
    "100,000 agents on a ring, adht": lambda: (
        team(100_000, network=nx.circulant_graph(100_000, [1, 2])),
        {"rule": "adht", "steps": 100},
    ),
    "1,000 hypotheses": lambda: (team(5, 1000), {"steps": 300}),
    "50 UAVs, factored": lambda: (random_fleet(50, 3, 0), {"steps": 300}),
    "20,000 episodes": lambda: (team(5), {"data": episodes(20_000)}),
}


def measure(name):
    scenario, options = CASES[name]()
    scenario = veridic.load(scenario)
    veridic.run(scenario, rule=options.get("rule"), steps=1)
    with tempfile.TemporaryDirectory() as folder:
        page, start = Path(folder) / "out.html", time.process_time()
        result = veridic.run(scenario, **options)
        ran, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        result.report(page)
        drawn, after = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        size = page.stat().st_size / 1e6
    return f"| {name} | {ran - start:.2f} | {drawn - ran:.1f} | {before:.0f} | {after:.0f} | {size:.2f} |"


if __name__ == "__main__":
    print("| case | run, s | report, s | peak MB after the run | after the report | page, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    # A new process for each case, so that it pays for its imports and has a peak of its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for row in pool.map(measure, CASES):
            print(row, flush=True)
