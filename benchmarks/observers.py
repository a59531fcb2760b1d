"""The two-observer study and `cusum`, against their targets.

    python benchmarks/observers.py

Times are the best CPU time of several turns, on one thread. The exit status is 1 if a target is missed.
"""

import argparse
import math
import sys
import time

import numpy as np

import veridic
from veridic.engine.cast import run_keys, simulated_cast, story_count
from veridic.engine.evidence import Simulator
from veridic.engine.job import Job
from veridic.engine.simulate import simulate
from veridic.studies.two_observers import table_one
from veridic.studies.two_observers_rounds import play_all

PROMISED = 200
AGENTS, FAULTS, CHANGE = 5, 1, 101


def cpu_seconds(work, turns):
    seconds = []
    for _ in range(turns):
        began = time.process_time()
        work()
        seconds.append(time.process_time() - began)
    return min(seconds)


def study_rows(seed):
    scenario, result = veridic.load("two-observers"), veridic.reproduce("two-observers", seed=seed)
    value = result.value_of_information
    yield "value of information", f"{value:.4f}", "0.220 ± 0.003", abs(value - 0.22) <= 0.003
    for point in result.messages:
        if point.message_bits == 8:
            name = f"8-bit {point.message}, blocks of {point.block}"
            figure = f"error {point.error:.3f} in {point.readings:.1f} readings"
            # The target allows any block. The paper's own is shown for comparison.
            met = point.error <= 0.1 and point.readings <= 91
            yield (name, figure, "", None) if point.block == 50 else (name, figure, "0.10 in 91", met)
    seconds = cpu_seconds(lambda: table_one(*play_all([scenario], 100_000, seed)), 7)
    yield "Table 1, 100,000 runs", f"{seconds:.2f} s", "0.5 s", seconds < 0.5
    seconds = cpu_seconds(lambda: veridic.compare(scenario, trials=100_000, seed=seed, workers=1), 1)
    yield "the same runs a step at a time, by `compare`", f"{seconds:.1f} s", "", None


def teams():
    """Gaussian sensors whose mean shifts, and copies of the paper's second observer, on one chain."""
    names, paper = [f"a{index}" for index in range(AGENTS)], veridic.load("two-observers")
    level = veridic.Gaussian(mean={"h0": 0, "h1": 0.5}, std=1)
    for kind, sensor, chains in (
        ("Gaussian", level, {}),
        ("shared chain", paper.agents["second"], paper.chains),
    ):
        yield (
            kind,
            veridic.Scenario(
                hypotheses=["h0", "h1"], faults=FAULTS, chains=chains, agents=dict.fromkeys(names, sensor)
            ),
        )


def with_cusum(scenario, false_alarm_steps, **simulation):
    return scenario.replace(
        rule={"name": "cusum", "false_alarm_steps": false_alarm_steps}, simulation=simulation
    )


def mean_first_alarm(scenario, liar, trials, seed):
    """Of any honest agent. A run with no alarm counts as its horizon, so this is a lower bound."""
    cast = simulated_cast(scenario, run_keys(seed, np.arange(trials)), veridic.Liar.parse(liar))
    horizon = scenario.simulation.steps
    job = Job(scenario, horizon, story_count(cast.kinds, AGENTS))
    moments = simulate(job, cast, horizon).verdicts().decided_at
    return moments.min(axis=1, where=cast.honest & (moments > 0), initial=horizon).mean()


def kl_rate(scenario, seed):
    """One agent's mean log-likelihood ratio per step after the change, by plain filters."""
    changed = scenario.replace(simulation={"truth": "h1"})
    cast = simulated_cast(changed, run_keys(seed, np.arange(20), "rate"), {})
    scores = Simulator(changed.setting, cast).log_likelihood(np.arange(20), 1, 20_000)
    return (scores[..., 1] - scores[..., 0]).mean()


def cusum_rows(trials, seed):
    for kind, scenario in teams():
        calm = with_cusum(scenario, PROMISED, truth="h0", steps=25 * PROMISED)
        means = {liar: mean_first_alarm(calm, liar, trials, seed) for liar in veridic.Liar.kinds()}
        worst = min(means, key=means.get)
        figure = f"at least {means[worst]:,.0f} steps, under `{worst}`"
        yield (
            f"`cusum`, {kind}: false alarm, worst liar",
            figure,
            f"{PROMISED} steps",
            means[worst] >= PROMISED,
        )
        rate = kl_rate(scenario, seed)
        for steps in (1e6, 1e12):
            changing = with_cusum(scenario, steps, truth="h1", change=CHANGE, steps=50_000)
            entries = veridic.compare(changing, liars="all", trials=trials, seed=seed, workers=1).results
            ratios = [(entry.steps_mean - CHANGE + 1) / (math.log(steps) / rate) for entry in entries]
            name = f"`cusum`, {kind}: delay ÷ (ln T / KL), T = {steps:g}, all liars"
            figure, met = (
                f"{min(ratios):.2f} to {max(ratios):.2f}",
                max(abs(ratio - 1) for ratio in ratios) <= 0.25,
            )
            # The prediction is a limit, so the target applies to the higher threshold.
            yield name, figure, "0.75 to 1.25" if steps == 1e12 else "", met


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=200, help="for each figure of cusum")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| measure | figure | target |\n|---|---|---|")
    missed = False
    for rows in (study_rows(options.seed), cusum_rows(options.trials, options.seed)):
        for name, figure, target, met in rows:
            missed |= bool(target) and not met
            print(
                f"| {name} | {figure} | {target and target + (': met' if met else ': MISSED')} |", flush=True
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
