"""The steps at which agents sign records, and which of them a record repeats."""

from functools import lru_cache

import numpy as np

from veridic.arrays import Ints

# A record holds the latest few checkpoints, then older ones at wider strides, as (stride, count). Records of
# different ages thereby share a checkpoint, which the team test needs where meetings are rare.
STRIDES = ((1, 4), (4, 2), (16, 2))
CARRIED = sum(count for _, count in STRIDES)


@lru_cache(maxsize=8)
def checkpoints(horizon: int) -> Ints:
    """Checkpoint q is at step `checkpoints[q]`, about 4% after the last. The final one is past `horizon`."""
    steps = [0]
    while steps[-1] <= horizon:
        steps.append(max(steps[-1] + 1, (26 * steps[-1] + 12) // 25))
    return np.array(steps)


@lru_cache(maxsize=8)
def carried(count: int) -> Ints:
    """[count, CARRIED]: the checkpoints in the record of each, newest first, padded with 0."""
    oldest, columns = np.arange(count) + 1, []
    for stride, repeats in STRIDES:
        for _ in range(repeats):
            oldest = np.maximum((oldest - 1) // stride * stride, 0)
            columns.append(oldest)
    return np.column_stack(columns)
