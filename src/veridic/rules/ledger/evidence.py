"""One agent's evidence against θ, over the θ' that it can tell from θ, with w the prior renormalised on those:

E(θ) = Σ w(θ') · exp(ℓ(θ') - ℓ(θ)),  and +∞ where ℓ(θ) = -∞.
"""

import math

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.rules.ledger.state import Setup
from veridic.rules.logs import argmax, fill


@inlined
def raise_peak(setup: Setup, agent: int, likelihood: Floats, peak: Floats, scratch: Floats) -> None:
    """Raise `peak` [m] to log E, from log-likelihoods whose greatest is 0."""
    # log E(θ) <= -ℓ(θ), which spares the logarithms when no maximum can move.
    may_rise = False
    for hypothesis in range(len(peak)):
        may_rise |= -likelihood[hypothesis] > peak[hypothesis]
    if not may_rise:
        return
    classes, masses = setup.classes[agent], scratch[: len(peak)]
    fill(masses, 0.0)
    for hypothesis in range(len(peak)):
        value = likelihood[hypothesis]
        if value > -745:
            masses[classes[hypothesis]] += setup.prior[hypothesis] * (math.exp(value) if value else 1.0)
    # The heaviest class is kept apart, since subtracting it from the total would leave only rounding.
    heaviest, rest = argmax(masses), 0.0
    for label in range(len(masses)):
        rest += masses[label] if label != heaviest else 0.0
    last_label, log_mass = -1, 0.0
    for hypothesis in range(len(peak)):
        label, against = classes[hypothesis], -likelihood[hypothesis]
        if against == math.inf:
            peak[hypothesis] = against
        elif against > peak[hypothesis]:
            if label != last_label:
                last_label = label
                log_mass = math.log(rest if label == heaviest else rest - masses[label] + masses[heaviest])
            peak[hypothesis] = max(
                peak[hypothesis], log_mass - setup.log_outside[agent, hypothesis] + against
            )
