"""Forward filters for detecting a change: Page's restart, made state by state.

Let v(x) be the likelihood ratio of "it has changed, and the state is x" against "no change". Before each
reading, v(x) ← max(v(x), initial(x)), and the statistic is log Σ v(x). With one state that is Page's test.

Chen and Willett restart whole filters, when the statistic returns to zero. That never gathers evidence if one
reading alone says nothing, and goes blind once a false start ends in a state that looks unchanged. They also
restart the filter of "no change". Here it runs on and gives the true law of each reading, so Σ v(x) stays
below the Shiryaev-Roberts statistic, which is what bounds the time between false alarms.
"""

import math

from veridic.arrays import Floats
from veridic.compiled import inlined, kernel
from veridic.hmm.forward import step


@inlined
def _restart(initial: Floats, predicted: Floats, log_ratio: float) -> float:
    """Raise exp(log_ratio) · predicted to `initial`, and return the log-gain over Page's floor."""
    kept, fresh, mass = math.exp(min(log_ratio, 0.0)), math.exp(-max(log_ratio, 0.0)), 0.0
    for state in range(len(initial)):
        predicted[state] = max(predicted[state] * kept, initial[state] * fresh)
        mass += predicted[state]
    for state in range(len(initial)):
        predicted[state] /= mass
    return math.log(mass)


@inlined
def _is_missing(log_emissions: Floats) -> bool:
    missing = True
    for value in log_emissions.flat:
        missing &= value == 0
    return missing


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
    """As `forward.advance`, with scores on which Page's recursion against `before` gives the statistic.

    filters: [B, m, S + 1], each ending with its log Σ v(x). scratch: [2 S].
    """
    runs, steps, hypotheses = out.shape
    states = initial.shape[1]
    for run in range(runs):
        for t in range(steps):
            scores, present = out[run, t], not _is_missing(log_emissions[run, t])
            for h in range(hypotheses):
                predicted, log_ratio = filters[run, h, :states], filters[run, h, states]
                gain = _restart(initial[h], predicted, log_ratio) if present and h != before else 0.0
                scores[h] = gain + step(transition[h], predicted, log_emissions[run, t, h], scratch)
            for h in range(hypotheses if present else 0):
                log_ratio = max(filters[run, h, states], 0.0) + (scores[h] - scores[before])
                filters[run, h, states] = log_ratio if scores[h] > -math.inf else -math.inf
