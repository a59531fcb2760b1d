"""The level that a statistic must reach, from its values against the true label."""

import math

import numpy as np

from veridic.arrays import Floats, Ints

# The level clears the highest value that must not fire, by more than rounding in a sum could add.
CLEARANCE = 1e-4
# On easy data any level would do, but odds of less than e to 1 should not rule a hypothesis out.
LEAST_LEVEL = 1.0


def episodes_needed(error: float) -> int:
    """The fewest episodes whose maximum a new one exceeds with a chance of at most `error`."""
    return math.ceil(1 / error - 1 - 1e-9)


def level(values: Floats, groups: Ints, error: float, fitted: int = 1) -> float:
    """The lowest level at which the episodes that reach it are few enough; infinite if there is none.

    Two conditions hold. The conformal one: their count, plus one for each of the `fitted` levels, is at most
    `error` of the episodes plus one. And, since errors come in clusters: the mean over groups of each
    group's error, plus its standard error, is at most `error`.
    """
    allowed = math.floor(error * (len(values) + 1) + 1e-9) - fitted
    if allowed < 0:
        return math.inf
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(-values, kind="stable")
    rates, count = np.zeros(len(sizes)), 0
    for group in groups[order[: min(allowed, len(values) - 1)]]:
        rates[group] += 1 / sizes[group]
        if rates.mean() + rates.std() / math.sqrt(max(len(rates) - 1, 1)) > error:
            break
        count += 1
    return max(float(f"{values[order[count]] * (1 + CLEARANCE):.6g}"), LEAST_LEVEL)
