"""Time `veridic.score` beside hmmlearn and dynamax, in double precision, all on one core.

    pip install -e '.[benchmark]' && python benchmarks/hmm_scoring.py

Each figure is the best CPU time of several turns, taken in rotation after a warm-up.
veridic's includes checking its input; dynamax starts with its input on the device.
The exit status is 1 if a target is missed.
"""

import argparse
import os
import sys
import time

# Thread pools read these as they load. XLA has no such setting, and counts the cores it may use.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", JAX_PLATFORMS="cpu", JAX_ENABLE_X64="1")
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import hmm_filter
from hmmlearn import hmm

from veridic.hmm.model import as_hidden_markov
from veridic.hmm.scoring import score

SYMBOLS = 8
SHORT = 100
READINGS = {3: 1_000_000, 16: 400_000, 64: 100_000}
TARGETS = {(3, "many"): 8.0, (64, "many"): 1.2}


def problem(kind, states, shape, random):
    """An hmmlearn model, its log-emissions as a JAX function, and readings [sequence, step]."""
    size = (1, READINGS[states]) if shape == "long" else (READINGS[states] // SHORT, SHORT)
    if kind == "categorical":
        peer = hmm.CategoricalHMM(states, n_features=SYMBOLS, implementation="scaling")
        peer.emissionprob_ = random.dirichlet(np.ones(SYMBOLS), states)
        table = jnp.log(peer.emissionprob_.T)
        readings = random.integers(SYMBOLS, size=size)

        def log_emissions(sequence):
            return table[sequence]
    else:
        means, variances = random.normal(size=states), random.uniform(0.5, 2, states)
        peer = hmm.GaussianHMM(states, implementation="scaling")
        peer.means_, peer.covars_ = means[:, None], variances[:, None]
        readings = random.normal(size=size)

        def log_emissions(sequence):
            return jax.scipy.stats.norm.logpdf(sequence[:, None], means, np.sqrt(variances))

    peer.startprob_ = random.dirichlet(np.ones(states))
    peer.transmat_ = random.dirichlet(np.ones(states), states)
    return peer, log_emissions, readings


def measure(peer, log_emissions, readings, turns):
    """Nanoseconds per reading for hmmlearn, dynamax and veridic, whose answers must agree."""
    initial, transition, on_device = map(jnp.asarray, (peer.startprob_, peer.transmat_, readings))
    batched = jax.jit(jax.vmap(lambda y: hmm_filter(initial, transition, log_emissions(y)).marginal_loglik))
    column, lengths = readings.reshape(-1, 1), np.full(len(readings), readings.shape[1])
    model = as_hidden_markov(peer)
    contenders = [
        lambda: peer.score(column, lengths),
        lambda: batched(on_device).block_until_ready(),
        lambda: score(model, readings),
    ]
    answers = [np.asarray(run()).sum() for run in contenders]
    np.testing.assert_allclose(answers, answers[0], rtol=1e-9)
    seconds = np.empty((turns, len(contenders)))
    for turn, index in np.ndindex(seconds.shape):
        began = time.process_time()
        contenders[index]()
        seconds[turn, index] = time.process_time() - began
    return seconds.min(axis=0) * 1e9 / readings.size


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    print(f"Nanoseconds per reading, on one long sequence and on many of {SHORT} readings.\n")
    print("| readings | states | shape | hmmlearn | dynamax | veridic | speed-up | target |")
    print("|---|--:|---|--:|--:|--:|--:|---|")
    missed = False
    for kind in ("categorical", "gaussian"):
        for states in READINGS:
            for shape in ("long", "many"):
                *peers, ours = measure(*problem(kind, states, shape, random), options.turns)
                speed_up, target = min(peers) / ours, TARGETS.get((states, shape), 2.0)
                missed |= speed_up < target
                verdict = f"{target:g}x {'met' if speed_up >= target else 'MISSED'}"
                figures = " | ".join(f"{value:.1f}" for value in (*peers, ours))
                print(
                    f"| {kind} | {states} | {shape} | {figures} | {speed_up:.1f}x | {verdict} |", flush=True
                )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
