"""Arithmetic on log-probabilities and order statistics, for compiled steps."""

import math

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.compiled import inlined


@inlined
def copy(source: Floats | Ints, target: Floats | Ints) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@inlined
def fill(values: Floats | Ints, value: float) -> None:
    for index in range(len(values)):
        values[index] = value


@inlined
def argmax(values: Floats) -> int:
    """The first index of the greatest value."""
    best, top = 0, values[0]
    for index in range(1, len(values)):
        if values[index] > top:
            best, top = index, values[index]
    return best


@inlined
def accumulate(total: Floats, log_likelihood: Floats) -> None:
    """Add a reading and shift the greatest entry to 0. A reading that would leave nothing possible is skipped."""
    top = -math.inf
    for index in range(len(total)):
        top = max(top, total[index] + log_likelihood[index])
    if top > -math.inf:
        for index in range(len(total)):
            total[index] = total[index] + log_likelihood[index] - top


@inlined
def normalise(log_belief: Floats) -> bool:
    """Make the probabilities sum to 1, unless all are 0."""
    best = argmax(log_belief)
    top, rest = log_belief[best], 0.0
    if top == -math.inf:
        return False
    for index in range(len(log_belief)):
        gap = log_belief[index] - top
        if index != best and gap > -745:
            rest += math.exp(gap)
    # The short form keeps a belief of 1 - 1e-20 apart from 1.
    shift = math.log(1 + rest) if rest > 1e-5 else rest - rest * rest / 2
    for index in range(len(log_belief)):
        log_belief[index] = (log_belief[index] - top) - shift
    return True


@inlined
def keep_highest(highest: Floats, value: float) -> float:
    """Offer a value to a descending list that starts as all -inf, and return the one that falls out."""
    for index in range(len(highest)):
        held = highest[index]
        highest[index], value = max(held, value), min(held, value)
    return value


def probabilities(log_beliefs: Floats) -> Floats:
    """Normalised along the last axis."""
    weights = np.exp(log_beliefs - log_beliefs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
