"""`compare` by the clock: 10,000 trials of `swarm-12` on one and two cores, and a million trials' memory.

python benchmarks/trials.py
"""

import resource
import time

import veridic

TRIALS, MOST_SECONDS, LEAST_GAIN, MOST_MB = 10_000, 10, 1.8, 500


def seconds(scenario, rule, trials, workers):
    start = time.perf_counter()
    veridic.compare(scenario, rule, "fixed", trials=trials, workers=workers)
    return time.perf_counter() - start


def verdict(met):
    return "met" if met else "missed"


if __name__ == "__main__":
    print(f"| Rule | One core, s | Two cores, s (under {MOST_SECONDS}) | Gain (at least {LEAST_GAIN}) |")
    print("|---|--:|--:|--:|")
    for rule in ("ledger", "adht"):
        seconds("swarm-12", rule, 2, 1)
        one, two = (seconds("swarm-12", rule, TRIALS, workers) for workers in (1, 2))
        gain = f"{one / two:.2f}x, {verdict(one / two >= LEAST_GAIN)}"
        print(f"| `{rule}` | {one:.1f} | {two:.1f}, {verdict(two < MOST_SECONDS)} | {gain} |", flush=True)
    taken = seconds("perimeter", "ledger", 10**6, 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"\nA million trials of perimeter: {taken:.0f} s, at most {peak:.0f} MB ({verdict(peak < MOST_MB)})."
    )
