"""Markov chains: their closed classes, stationary laws and sample paths."""

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.compiled import kernel
from veridic.errors import InputError


def closed_classes(transition: Floats, initial: Floats | None = None) -> list[Ints]:
    """The sets of states that the chain can end up in for ever, from `initial` if it is given."""
    reaches = (transition > 0) | np.eye(len(transition), dtype=bool)
    for via in range(len(reaches)):
        reaches[reaches[:, via]] |= reaches[via]
    recurrent = (reaches <= reaches.T).all(axis=1)
    if initial is not None:
        recurrent &= reaches[initial > 0].any(axis=0)
    return [np.flatnonzero(reaches[first]) for first in np.unique(reaches[recurrent].argmax(axis=1))]


def stationary(transition: Floats) -> Floats:
    """The law [S] that `transition` [S, S] leaves unchanged; InputError if there are several.

    Uses the state reduction of Grassmann, Taksar and Heyman, which never subtracts and so
    stays accurate for chains that almost never switch.
    """
    transition = np.asarray(transition, dtype=np.float64)
    classes = closed_classes(transition)
    if len(classes) > 1:
        raise InputError(
            f"the chain has no single stationary law: states {classes[0][0]} and {classes[1][0]} "
            "(counting from 0) never reach each other; give the initial law"
        )
    members = classes[0]
    reduced = transition[np.ix_(members, members)]
    for last in range(len(members) - 1, 0, -1):
        reduced[:last, last] /= reduced[last, :last].sum()
        reduced[:last, :last] += np.outer(reduced[:last, last], reduced[last, :last])
    weights = np.ones(len(members))
    for last in range(1, len(members)):
        weights[last] = weights[:last] @ reduced[:last, last]
        weights[: last + 1] /= weights[: last + 1].sum()
    law = np.zeros(len(transition))
    law[members] = weights
    return law


def walk(
    initial: Floats,
    transition: Floats,
    hypothesis: Ints,
    state: Ints,
    uniforms: Floats,
    out: Ints,
) -> None:
    """Sample C more states in each of B runs, by inverting the distribution function.

    initial, transition: [m, S] and [m, S, S], the chain under each hypothesis.
    hypothesis: [B], which of them each run follows.
    state: [B], each run's previous state, or -1 before its first step; updated in place.
    uniforms: [B, C], draws from [0, 1).
    out: [B, C], receives the states.
    """
    # The initial law is the last row. Dividing makes the last bound 1, so no state of probability 0 is drawn.
    totals = np.concatenate([transition, initial[:, None]], axis=1).cumsum(axis=2)
    bounds = (totals / totals[..., -1:]).reshape(-1, initial.shape[1])
    _walk(bounds, hypothesis * totals.shape[1], state, uniforms, out)


@kernel
def _walk(bounds: Floats, offsets: Ints, state: Ints, uniforms: Floats, out: Ints) -> None:
    states = bounds.shape[1]
    for run in range(len(state)):
        state[run] = states if state[run] < 0 else state[run]
    # Each step waits for the one before, so a few runs go side by side.
    for first in range(0, len(state), 8):
        current, own = state[first : first + 8], offsets[first:]
        draws, path = uniforms[first:], out[first:]
        for t in range(out.shape[1]):
            for run in range(len(current)):
                row, draw = bounds[np.uint64(own[run] + current[run])], draws[run, t]
                following = np.int64(draw >= row[0]) + np.int64(draw >= row[np.uint64(states > 1)])
                for candidate in range(2, states - 1):
                    following += draw >= row[candidate]
                path[run, t] = current[run] = following
