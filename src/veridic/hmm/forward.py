"""The streaming forward filter: log p(y_t | y_1..t-1), one reading at a time.

The filter keeps the law of the state behind the next reading. An entry that is zero or
positive is a probability. A negative entry is the logarithm of a probability too small
for a float, so a state is never lost to underflow and can still explain a later reading.
"""

import math

import numpy as np

from veridic.arrays import Floats
from veridic.compiled import inlined, kernel, kernel_with

# A probability below exp(LOG_TINY), about 1e-300, is kept as its logarithm.
LOG_TINY = -690.0
# A sum of at least this size cannot feel the tiny terms that were left out of it.
RELIABLE = 1e-280


def start(initial: Floats, runs: int) -> Floats:
    """The filters [runs, m, S] before any reading, from the first state's law [m, S]."""
    return np.tile(np.asarray(initial, dtype=np.float64), (runs, 1, 1))


@kernel
def _step_in_logs(transition: Floats, predicted: Floats, log_emission: Floats, scratch: Floats) -> float:
    """`step` where plain sums are unreliable. It still uses those of them that are not."""
    states = len(transition)
    top = -math.inf
    for i in range(states):
        entry = predicted[i]
        scratch[i] = (entry if entry < 0 else math.log(entry)) + log_emission[i]
        top = max(top, scratch[i])
    predicted[:states] = 0.0
    if top == -math.inf:
        return top
    total = 0.0
    for i in range(states):
        scratch[i] -= top
        if scratch[i] > LOG_TINY:
            weight = math.exp(scratch[i])
            total += weight
            for j in range(states):
                predicted[j] += weight * transition[i, j]
    log_total = math.log(total)
    for j in range(states):
        if predicted[j] >= RELIABLE:
            predicted[j] /= total
            continue
        largest, relative = -math.inf, 1.0
        for i in range(states):
            if transition[i, j] > 0 and scratch[i] > -math.inf:
                term = scratch[i] + math.log(transition[i, j])
                if term > largest:
                    largest, relative = term, 1.0 + relative * math.exp(largest - term)
                else:
                    relative += math.exp(term - largest)
        entry = largest + math.log(relative) - log_total
        predicted[j] = entry if -math.inf < entry < LOG_TINY else math.exp(entry)
    return top + log_total


@inlined
def step(transition: Floats, predicted: Floats, log_emission: Floats, scratch: Floats) -> float:
    """Take one reading: update `predicted` in place and return log p(y_t | y_1..t-1).

    transition: [S, S], P(next state | state).
    predicted: [S], the filter. Copy the initial law into it to start or restart.
    log_emission: [S], log p(y_t | state); all zero for a missing reading, which gives 0.
    scratch: [2 S] or longer, overwritten.
    """
    states = len(transition)
    top = bottom = log_emission[0]
    for i in range(1, states):
        top, bottom = max(top, log_emission[i]), min(bottom, log_emission[i])
    total = 0.0
    for i in range(states):
        scratch[i] = max(predicted[i], 0.0) * math.exp(log_emission[i] - top)
        total += scratch[i]
        scratch[states + i] = 0.0
    following = scratch[states:]
    for i in range(states):
        weight = scratch[i]
        for j in range(states):
            following[j] += weight * transition[i, j]
    reliable = True
    for j in range(states):
        reliable &= following[j] >= RELIABLE
    if not reliable:
        evidence = _step_in_logs(transition, predicted, log_emission, scratch)
        return 0.0 if top == bottom == 0 else evidence
    for j in range(states):
        predicted[j] = following[j] / total
    return top if top == bottom else top + math.log(total)


@kernel
def _advance(
    transition: Floats, predicted: Floats, log_emissions: Floats, out: Floats, scratch: Floats
) -> None:
    runs, steps, hypotheses = out.shape
    for run in range(runs):
        for t in range(steps):
            for h in range(hypotheses):
                out[run, t, h] = step(transition[h], predicted[run, h], log_emissions[run, t, h], scratch)


@kernel_with(allocates=True)
def advance(transition: Floats, predicted: Floats, log_emissions: Floats, out: Floats) -> None:
    """Filter C readings in each of B independent runs, under m hypotheses.

    transition: [m, S, S], P(next state | state, θ).
    predicted: [B, m, S], from `start`; updated in place.
    log_emissions: [B, C, m, S], log p(y_t | state, θ); zeros for a missing reading.
    out: [B, C, m], receives log p(y_t | y_1..t-1, θ). A missing reading gives exactly 0.
        Every other reading gives -inf once the history is impossible.
    """
    _advance(transition, predicted, log_emissions, out, np.empty(2 * transition.shape[1]))
