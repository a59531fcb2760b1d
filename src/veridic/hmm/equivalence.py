"""Whether two hidden-Markov models give the same readings in the long run."""

import numpy as np

from veridic.arrays import Floats
from veridic.hmm.chains import closed_classes, stationary

Model = tuple[Floats, Floats, Floats]

# Probabilities of the next reading that are closer than this count as equal.
TOLERANCE = 1e-9
# What rounding alone can leave of a probability or a distance that should be zero.
ROUNDING = 1e-12


def same_long_run_law(a: Model, b: Model) -> bool:
    """Whether no amount of readings separates the models at a positive KL rate, either way.

    Each model is (initial [S], transition [S, S], emission [S, K]), and S may differ. An
    emission row holds a state's weights on K linearly independent laws, the same in both.

    A chain ends up in one of its closed classes, whose stationary readings are a *regime*.
    The models are the same when they can reach the same set of regimes. So these do not
    count: the names of states, split states, transient or unreachable states, the phase of
    a periodic chain, and the odds between regimes. A regime that only one model can reach
    does count, although a run that ends in a shared regime will not tell the two apart.
    """
    ours, theirs = _regimes(a), _regimes(b)
    matches = np.array([[_same_law(one, other) for other in theirs] for one in ours])
    return bool(matches.any(axis=0).all() and matches.any(axis=1).all())


def _regimes(model: Model) -> list[Model]:
    initial, transition, emission = (np.asarray(part, dtype=np.float64) for part in model)
    regimes = []
    for members in closed_classes(transition, initial):
        within = transition[np.ix_(members, members)]
        regimes.append((stationary(within), within, emission[members]))
    return regimes


def _same_law(a: Model, b: Model) -> bool:
    """Whether every history of readings is equally likely under both.

    The gap between their forecasts is linear in the pair of filters, so it is enough to
    check histories whose pairs span all others: at most one per state (Tzeng's method).
    Forecasts come from true filters, never from the orthogonal basis, whose rounding
    errors could make equal models look different.
    """
    (initial_a, transition_a, emission_a), (initial_b, transition_b, emission_b) = a, b
    first = np.concatenate([initial_a, initial_b])
    basis = first[None] / np.linalg.norm(first)
    pending = [first]
    while pending:
        filter_a, filter_b = np.split(pending.pop(0), [len(initial_a)])
        joint_a, joint_b = emission_a.T * filter_a, emission_b.T * filter_b
        forecast_a, forecast_b = joint_a.sum(axis=1), joint_b.sum(axis=1)
        if not np.allclose(forecast_a, forecast_b, rtol=TOLERANCE, atol=ROUNDING):
            return False
        possible = forecast_a > ROUNDING
        following = np.hstack([joint_a @ transition_a, joint_b @ transition_b])[possible]
        following /= following.sum(axis=1, keepdims=True) / 2
        residuals = following
        while len(basis) < len(first):
            for _ in range(2):  # One projection leaves too much rounding in a short residual.
                residuals = residuals - residuals @ basis.T @ basis
            lengths = np.linalg.norm(residuals, axis=1)
            newest = lengths.argmax()
            if lengths[newest] < ROUNDING:
                break
            basis = np.vstack([basis, residuals[newest] / lengths[newest]])
            pending.append(following[newest])
    return True
