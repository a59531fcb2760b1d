"""Forward filters for detecting a change, which restart when Page's statistic returns to zero.

Chen and Willett restart both filters. Here the filter of the model before the change runs on, so that it
always gives the true law of the next reading. Then every product of likelihood ratios is a supermartingale,
which is what bounds the time between false alarms.
"""

import math

from veridic.arrays import Floats
from veridic.compiled import inlined, kernel
from veridic.hmm.forward import step


@inlined
def page(statistic: float, after: float, before: float) -> float:
    """Page's statistic, given one more reading's log-likelihood with and without the change."""
    return 0.0 if after == -math.inf else max(statistic + (after - before), 0.0)


@kernel
def advance_with_restarts(
    initial: Floats,
    transition: Floats,
    before: int,
    filters: Floats,
    log_emissions: Floats,
    out: Floats,
    scratch: Floats,
) -> None:
    """As `forward.advance`, but each filter [B, m, S + 1] ends with its statistic. `scratch` is [2 S]."""
    runs, steps, hypotheses = out.shape
    states = initial.shape[1]
    for run in range(runs):
        for t in range(steps):
            scores = out[run, t]
            for h in range(hypotheses):
                scores[h] = step(transition[h], filters[run, h, :states], log_emissions[run, t, h], scratch)
            for h in range(hypotheses):
                filters[run, h, states] = page(filters[run, h, states], scores[h], scores[before])
                if h != before and filters[run, h, states] == 0:
                    for state in range(states):
                        filters[run, h, state] = initial[h, state]
