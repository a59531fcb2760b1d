"""Time `log-linear` beside a NumPy version batched over trials, on one core.

    python benchmarks/compute.py

Both sides draw the truth and the readings, look up log-likelihoods, take the weighted geometric mean and the
Bayes step, normalise, and record each agent's first decision, in double precision. The threshold is out of
reach, so that every trial runs all its steps. veridic is timed through `compare`, set-up and summary included.
Each figure is the best CPU time of several turns, taken in rotation. The exit status is 1 if the target is missed.
"""

import os
import sys
import time

# Thread pools read these as they load.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import networkx as nx
import numpy as np
from scipy import sparse

import veridic

TARGET = 5.0
# Agents, hypotheses and trials.
CASES = [(12, 2, 2048), (12, 4, 2048), (100, 4, 256), (1000, 4, 32), (12, 16, 512)]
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


def numpy_trials(graph, chances, threshold, trials, batch):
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
    """At a threshold within reach, the two sides must take the same steps to a decision."""
    graph, chances = problem(12, 4)
    ours = veridic.compare(scenario(graph, chances, 1.0), trials=4096).results[0].steps_mean
    theirs = numpy_trials(graph, chances, 1.0, 4096, 512).mean()
    if abs(ours / theirs - 1) > 0.05:
        sys.exit(f"the two sides disagree: {ours:.1f} steps to a decision against {theirs:.1f}")


def measure(size, hypotheses, trials):
    """Nanoseconds per agent-step: veridic's, and NumPy's at its best batch size."""
    graph, chances = problem(size, hypotheses)
    ready = scenario(graph, chances, UNREACHABLE)
    sides = [lambda: veridic.compare(ready, trials=trials, workers=1)] + [
        lambda batch=batch: numpy_trials(graph, chances, UNREACHABLE, trials, batch)
        for batch in (trials, trials // 2, trials // 4)
    ]
    veridic.compare(ready, trials=1)
    best = np.min([[seconds(side) for side in sides] for _ in range(TURNS)], axis=0)
    return np.array([best[0], best[1:].min()]) * 1e9 / (size * trials * STEPS)


def main():
    check_agreement()
    print("| Agents | Hypotheses | Trials | veridic, ns per agent-step | NumPy | Ratio | Target |")
    print("|---|---|---|---|---|---|---|")
    met = True
    for size, hypotheses, trials in CASES:
        ours, theirs = measure(size, hypotheses, trials)
        met &= theirs / ours >= TARGET
        verdict = f"{TARGET:g}x: {'met' if theirs / ours >= TARGET else 'missed'}"
        print(
            f"| {size:,} | {hypotheses} | {trials:,} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f}x | {verdict} |"
        )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
