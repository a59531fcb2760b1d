"""Time `log-linear` beside a NumPy version batched over trials, on one core.

    python benchmarks/compute.py

Both sides draw the truth and the readings, take the weighted geometric mean and the Bayes step, and record
each agent's first decision, in double precision. The threshold is out of reach, so every trial runs all its
steps. veridic is timed through `compare`, set-up and summary included.

NumPy runs in two ways, each at its best batch size: normalising at every step, as the papers write the rule,
and only where a decision is near, as veridic does. Each figure is the best CPU time of several turns, taken
in rotation. The exit status is 1 if the target is missed against either.
"""

import os
import sys
import time
from functools import partial

# Thread pools read these as they load.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import networkx as nx
import numpy as np
from scipy import sparse

import veridic

TARGET = 5.0
# Agents, hypotheses and trials.
CASES = [(12, 2, 1024), (12, 4, 1024), (100, 4, 256), (1000, 4, 32), (12, 16, 256)]
STEPS, DEGREE, TURNS = 500, 4, 3
UNREACHABLE = 700.0


def problem(size, hypotheses):
    """A regular graph, and each agent's chance [n, m] of reading 1."""
    chances = np.random.default_rng(0).choice([0.45, 0.55], (size, hypotheses))
    return nx.random_regular_graph(DEGREE, size, seed=0), chances


def scenario(graph, chances, threshold):
    names = [f"h{index}" for index in range(chances.shape[1])]
    agents = {
        str(agent): veridic.Categorical(
            symbols=[0, 1], probabilities={name: [1 - one, one] for name, one in zip(names, row, strict=True)}
        )
        for agent, row in enumerate(chances)
    }
    rule = {"name": "log-linear", "threshold": threshold}
    return veridic.Scenario(
        hypotheses=names, faults=0, rule=rule, network=graph, simulation={"steps": STEPS}, agents=agents
    )


def numpy_trials(graph, chances, threshold, trials, batch, lazy):
    """Each trial's last decision step. Trials lie along the last axis, so every operation runs along them."""
    size, hypotheses = chances.shape
    weights = (nx.to_scipy_sparse_array(graph, range(size)) + sparse.eye_array(size)) / (DEGREE + 1)
    weights = weights.toarray() if size <= 32 else weights.tocsr()
    zero, gain = np.log(1 - chances)[..., None], np.log(chances / (1 - chances))[..., None]
    level, random, last = -np.log1p(np.exp(-threshold)), np.random.default_rng(0), []
    for _ in range(trials // batch):
        chance_of_one = chances[:, random.integers(hypotheses, size=batch)].copy()
        belief = np.full((size, hypotheses, batch), -np.log(hypotheses))
        decision, decided_at, work = np.full((size, batch), -1), np.full((size, batch), STEPS), belief.copy()
        for step in range(1, STEPS + 1):
            readings = (random.random((size, batch)) < chance_of_one).astype(float)
            belief = (weights @ belief.reshape(size, -1)).reshape(belief.shape)
            belief += zero
            belief += np.multiply(gain, readings[:, None], out=work)
            belief -= belief.max(axis=1, keepdims=True)
            if lazy:
                newly = ((belief > -threshold).sum(axis=1, dtype=np.uint8) <= 1) & (decision < 0)
                if newly.any():
                    newly[newly] = -np.log(np.exp(belief.transpose(0, 2, 1)[newly]).sum(axis=1)) >= level
            else:
                log_total = np.log(np.exp(belief, out=work).sum(axis=1))
                belief -= log_total[:, None]
                newly = (-log_total >= level) & (decision < 0)
            if newly.any():
                decision[newly], decided_at[newly] = belief.transpose(0, 2, 1)[newly].argmax(axis=1), step
        last.append(decided_at.max(axis=0))
    return np.concatenate(last)


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def check_agreement():
    """At a threshold within reach, all sides must take the same steps to a decision."""
    graph, chances = problem(12, 4)
    ours = veridic.compare(scenario(graph, chances, 0.5), trials=2048).results[0].steps_mean
    for lazy in (False, True):
        theirs = numpy_trials(graph, chances, 0.5, 2048, 512, lazy).mean()
        if abs(ours / theirs - 1) > 0.05:
            sys.exit(f"the two sides disagree: {ours:.1f} steps to a decision against {theirs:.1f}")


def measure(size, hypotheses, trials):
    """Nanoseconds per agent-step: veridic's, NumPy's, and lazy NumPy's."""
    graph, chances = problem(size, hypotheses)
    ready = scenario(graph, chances, UNREACHABLE)
    sides = [partial(veridic.compare, ready, trials=trials, workers=1)] + [
        partial(numpy_trials, graph, chances, UNREACHABLE, trials, batch, lazy)
        for lazy in (False, True)
        for batch in (trials, trials // 2)
    ]
    veridic.compare(ready, trials=1)
    best = np.min([[seconds(side) for side in sides] for _ in range(TURNS)], axis=0)
    return np.array([best[0], *best[1:].reshape(2, -1).min(axis=1)]) * 1e9 / (size * trials * STEPS)


def main():
    check_agreement()
    print("| Agents | Hypotheses | Trials | veridic, ns per agent-step | NumPy | NumPy, lazy | Target |")
    print("|---|---|---|---|---|---|---|")
    missed = False
    for size, hypotheses, trials in CASES:
        ours, *peers = measure(size, hypotheses, trials)
        short = min(peers) < TARGET * ours
        missed |= short
        theirs = " | ".join(f"{peer:.0f} ({peer / ours:.1f}x)" for peer in peers)
        verdict = f"{TARGET:g}x: {'missed' if short else 'met'}"
        print(f"| {size:,} | {hypotheses} | {trials:,} | {ours:.0f} | {theirs} | {verdict} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
