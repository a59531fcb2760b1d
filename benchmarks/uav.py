"""Mobile teams: steps to a decision on the UAV examples, and speed on random fleets.

Run `python benchmarks/uav.py`. Times are of whole calls of `veridic.run`, scenario and sources included,
with the kernels already compiled.
"""

import resource
import statistics
import sys
import time

import veridic
from veridic.running.result import RunResult
from veridic.studies.uav import variant
from veridic.studies.uav_fleets import random_fleet

CASES = [
    ("uav", None, 0.0, 400),
    ("uav", "silent", 0.0, 400),
    ("uav-12", None, 0.0, 30),
    ("uav-12", "silent", 0.0, 30),
    ("uav-12", "silent", 0.1, 30),
]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def decisions() -> None:
    header(
        "Example", "Liars", "Misses, false alarms", "Runs", "adht", "ledger", "Ratio", "Wrong or undecided"
    )
    for example, liar, rate, trials in CASES:
        scenario = variant(example, liar, miss=rate, false_alarm=rate)
        adht, ledger = entries = veridic.compare(scenario, ["adht", "ledger"], trials=trials).results
        failed = sum(round((entry.wrong + entry.undecided) * trials) for entry in entries)
        steps = (
            f"{adht.steps_mean:.1f}",
            f"{ledger.steps_mean:.1f}",
            f"{ledger.steps_mean / adht.steps_mean:.2f}",
        )
        row(example, liar or "its own", f"{rate:.0%}", trials, *steps, failed)


def timed(table: dict, rule: str, steps: int) -> tuple[float, float, RunResult]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = veridic.run(veridic.Scenario(**table, rule=rule), steps=steps)
    return time.perf_counter() - wall, time.process_time() - cpu, result


def speed() -> None:
    header("Case", "Wall clock", "CPU", "Target")
    for size, compromised, steps, target in ((5, 1, 50_000, 4), (10, 2, 2_000, 150)):
        timed(random_fleet(size, compromised), "adht", 2)
        runs = [timed(random_fleet(size, compromised, seed), "adht", steps)[:2] for seed in range(5)]
        each = (
            f"{statistics.median(times) / size / steps * 1e6:.2f} µs" for times in zip(*runs, strict=True)
        )
        row(f"joint adht, {size} UAVs, per agent-step, median of 5 fleets", *each, f"{target} µs")
    timed(random_fleet(12, 2), "ledger", 2)
    wall, cpu, result = timed(random_fleet(200, 10), "ledger", 1000)
    row("factored ledger, 200 UAVs, 10 compromised, 1,000 steps", f"{wall:.1f} s", f"{cpu:.1f} s", "30 s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    (episode,) = result.episodes
    honest = [agent for agent in episode.agents.values() if agent.honest]
    right = [agent.decided_at for agent in honest if agent.decision == episode.truth]
    print(f"\nPeak memory: {peak / 1e9:.2f} GB (target 2 GB).")
    print(
        f"{len(right)} of {len(honest)} honest UAVs decided rightly, the last at step {max(right, default=0)}."
    )


if __name__ == "__main__":
    decisions()
    speed()
