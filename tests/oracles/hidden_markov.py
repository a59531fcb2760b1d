"""Hidden-Markov likelihoods straight from their definitions."""

import itertools
import math

import numpy as np


def sum_over_paths(initial, transition, likelihoods):
    """log p(readings), from p(reading | state) as [steps, states]."""
    total = 0.0
    for path in itertools.product(range(len(initial)), repeat=len(likelihoods)):
        moves = math.prod(transition[a][b] for a, b in itertools.pairwise(path))
        seen = math.prod(row[state] for row, state in zip(likelihoods, path, strict=True))
        total += initial[path[0]] * moves * seen
    return math.log(total) if total else -math.inf


def running_log_likelihood(initial, transition, log_likelihoods):
    """log p(readings 1..t) for each t, by the unnormalised recursion in log space."""
    with np.errstate(divide="ignore"):
        ahead, moves = np.log(initial), np.log(transition)
    totals = []
    for row in log_likelihoods:
        totals.append(np.logaddexp.reduce(ahead + row))
        ahead = np.logaddexp.reduce((ahead + row)[:, None] + moves, axis=0)
    return np.array(totals)


def random_laws(random, rows, size, zeros=0.0):
    """Rows of probabilities, of which about the share `zeros` are 0."""
    laws = random.uniform(0.05, 1, (rows, size)) * (random.random((rows, size)) >= zeros)
    laws[np.arange(rows), random.integers(size, size=rows)] += 0.1
    return laws / laws.sum(axis=1, keepdims=True)


def hmmlearn_model(kind, states, random, columns=2):
    """An hmmlearn model with random parameters. `kind` is like "poisson", "gaussian-tied" or "gmm-full"."""
    from hmmlearn import hmm

    family, _, covariance = kind.partition("-")

    def covariances(*laws):
        if covariance in ("spherical", "diag"):
            return random.uniform(0.5, 2, laws if covariance == "spherical" else (*laws, columns))
        roots = random.normal(size=(*(laws[:-1] if covariance == "tied" else laws), columns, columns))
        return roots @ roots.swapaxes(-1, -2) + np.eye(columns)

    if family == "categorical":
        model = hmm.CategoricalHMM(states, n_features=4)
        model.emissionprob_ = random_laws(random, states, 4)
    elif family == "poisson":
        model = hmm.PoissonHMM(states)
        model.lambdas_ = random.uniform(1, 9, (states, columns))
    elif family == "gaussian":
        model = hmm.GaussianHMM(states, covariance_type=covariance)
        model.means_, model.covars_ = random.normal(size=(states, columns)), covariances(states)
    else:
        model = hmm.GMMHMM(states, n_mix=2, covariance_type=covariance)
        model.weights_ = random_laws(random, states, 2)
        model.means_, model.covars_ = random.normal(size=(states, 2, columns)), covariances(states, 2)
    model.startprob_, model.transmat_ = random_laws(random, 1, states)[0], random_laws(random, states, states)
    return model


HMMLEARN_KINDS = ["categorical", "poisson"] + [
    f"{family}-{covariance}"
    for family in ("gaussian", "gmm")
    for covariance in ("spherical", "diag", "full", "tied")
]
