"""Score sequences of readings against hidden-Markov models."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from veridic.arrays import Floats
from veridic.errors import InputError, at
from veridic.hmm.model import Categorical, HiddenMarkov, Mixture, Poisson, as_hidden_markov
from veridic.hmm.sequences import Sequences, gather
from veridic.hmm.totals import Lanes

# Log-densities held at once: few enough to stay in cache, whatever the length of the data.
_CHUNK = 1 << 18


def score(models: Any, sequences: Any, *, lengths: ArrayLike | None = None) -> Floats:
    """The log-likelihood of every sequence under every model, as [sequence, model].

    models: a `HiddenMarkov` or fitted hmmlearn model, or a list or dict of them.
    sequences: one sequence, an array with one per row, or a list of any lengths. A sequence
        is [steps, columns], or [steps] for one column. NaN, None or a masked entry is a
        missing reading, which adds no evidence while the chain still advances.
    lengths: cuts one long sequence into consecutive ones, as in hmmlearn.

    An impossible sequence gets -inf, and an empty one 0.
    """
    named = _named(models)
    widths = {model.emission.shape[1] for model in named.values()}
    if len(widths) > 1:
        raise InputError(f"the models must read the same number of columns, not {sorted(widths)}")
    data = gather(sequences, widths.pop(), lengths)
    totals = np.zeros((len(named), len(data.bounds) - 1))
    for (name, model), total in zip(named.items(), totals, strict=True):
        with at(name):
            _add_scores(model, data, total)
    return totals.T


def _named(models: Any) -> dict[str, HiddenMarkov]:
    if isinstance(models, Mapping):
        given = {f"models[{key!r}]": model for key, model in models.items()}
    elif isinstance(models, Iterable) and not isinstance(models, str):
        given = {f"models[{index}]": model for index, model in enumerate(models)}
    else:
        given = {"": models}
    if not given:
        raise InputError("there are no models to score against")
    for name, model in given.items():
        with at(name):
            given[name] = as_hidden_markov(model)
    return given


def _add_scores(model: HiddenMarkov, data: Sequences, totals: Floats) -> None:
    emission, transition = model.emission, model.transition
    predicted = np.tile(model.initial, (len(totals), 1))
    if isinstance(emission, Categorical):
        states, count = emission.probabilities.shape
        with np.errstate(divide="ignore"):
            table = np.vstack([np.log(emission.probabilities.T), np.zeros(states)]).copy()
        lanes = Lanes(transition, count + 1)
        lanes.load(table, densities=False)
        lanes.accumulate(data.symbols(count), data.bounds, predicted, totals)
        return
    laws = emission.components if isinstance(emission, Mixture) else emission
    data.require(counts=isinstance(laws, Poisson))
    size = max(_CHUNK // laws.shape[0], 2048)
    rows = np.arange(min(size, len(data.readings)))
    lanes = Lanes(transition, len(rows))
    for first in range(0, len(data.readings), size):
        table = emission.log_density(data.readings[first : first + size].astype(np.float64, copy=False))
        low = np.searchsorted(data.bounds, first, side="right") - 1
        high = np.searchsorted(data.bounds, first + len(table))
        bounds = (data.bounds[low : high + 1] - first).clip(0, len(table))
        lanes.load(table, densities=True)
        lanes.accumulate(rows, bounds, predicted[low:high], totals[low:high])
