"""Fitted hidden-Markov models, one per hypothesis, as a chain and the sensor that watches it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.errors import InputError, at, listing
from veridic.hmm import model as hmm
from veridic.sensors.base import Sensor
from veridic.sensors.categorical import Categorical
from veridic.sensors.chain import Chain
from veridic.sensors.gaussian import Gaussian
from veridic.sensors.mixture import Mixture
from veridic.sensors.poisson import Poisson


def from_hmmlearn(
    models: Mapping[str, Any],
    chain: str = "hidden",
    *,
    columns: Sequence[str] | None = None,
    symbols: Sequence[str | int] | None = None,
    exact: bool = False,
) -> tuple[Chain, Sensor]:
    """The chain to list under the name `chain`, and its sensor. Both can be saved with a scenario.

    Args:
        models: Per hypothesis, a fitted hmmlearn model or a `HiddenMarkov`. They may differ in size.
        columns: The table columns that the sensor reads; needed if there are several.
        symbols: The names of categorical readings; by default 0, 1, 2 and so on.
        exact: Declares the models true, not merely fitted, so that `ledger` reports its bound as proven.
    """
    if not isinstance(models, Mapping) or not models:
        raise InputError("models: expected a dict with a model for each hypothesis")
    parsed = {}
    for name, model in models.items():
        with at(f"models[{name!r}]"):
            parsed[str(name)] = hmm.as_hidden_markov(model)
    kinds = {(type(model.emission).__name__, model.emission.shape[1]) for model in parsed.values()}
    if len(kinds) > 1:
        found = listing(f"{kind} of width {width}" for kind, width in sorted(kinds))
        raise InputError(f"models: all must be of one kind and width, not {found}")
    width, names = kinds.pop()[1], [columns] if isinstance(columns, str) else list(columns or ())
    if max(len(names), 1) != width:
        raise InputError(f"columns: the models read {width}, so name {width}")
    size = max(len(model.transition) for model in parsed.values())
    emissions = [model.emission for model in parsed.values()]
    tables: dict[str, dict[str, Any]] = {}
    for name, model in parsed.items():
        states, shares = _split(len(model.transition), size)
        moves = {
            "initial": model.initial[states] * shares,
            "transition": model.transition[states][:, states] * shares,
        }
        parameters = {key: value[states] for key, value in _parameters(model.emission, emissions).items()}
        for key, value in (moves | parameters).items():
            tables.setdefault(key, {})[name] = value.tolist()
    hidden = Chain(
        states=[str(state) for state in range(size)],
        initial=tables.pop("initial"),
        transition=tables.pop("transition"),
    )
    return hidden, _sensor(emissions, symbols, chain=chain, columns=names or None, exact=exact, **tables)


def _split(count: int, size: int) -> tuple[Ints, Floats]:
    """Cut `count` states or components into `size`, keeping the law: each part's original, and its share."""
    originals = np.arange(size) % count
    return originals, 1 / np.bincount(originals)[originals]


def _widest(emissions: list[Any], table: str) -> int:
    return max(getattr(emission, table).shape[1] for emission in emissions)


def _parameters(emission: hmm.Emission, peers: list[Any]) -> dict[str, Floats]:
    """The sensor's keys, each with a row per state."""
    states, width = emission.shape
    match emission:
        case hmm.Categorical():
            unseen = _widest(peers, "probabilities") - emission.probabilities.shape[1]
            return {"probabilities": np.pad(emission.probabilities, [(0, 0), (0, unseen)])}
        case hmm.Poisson() if width == 1:
            return {"rate": emission.rates[:, 0]}
        case hmm.Gaussian():
            return {
                "mean": emission.means,
                "covariance": np.broadcast_to(emission.covariances, (states, width, width)),
            }
        case hmm.Mixture(components=hmm.Gaussian() as normals):
            parts, shares = _split(emission.weights.shape[1], _widest(peers, "weights"))
            laws = np.arange(emission.weights.size).reshape(states, -1)[:, parts if len(parts) > 1 else 0]
            chosen = {key: value[laws] for key, value in _parameters(normals, peers).items()}
            return {"weights": emission.weights[:, parts] * shares, **chosen}
    raise InputError(
        "models: a poisson sensor reads one plain count; `veridic.score` takes these models as they are"
    )


def _sensor(emissions: list[Any], symbols: Sequence[str | int] | None, **keys: Any) -> Sensor:
    if "probabilities" in keys:
        count = _widest(emissions, "probabilities")
        if symbols is not None and len(symbols) != count:
            raise InputError(f"symbols: the models have {count}, not {len(symbols)}")
        return Categorical(symbols=list(range(count) if symbols is None else symbols), **keys)
    if symbols is not None:
        raise InputError("symbols: these models read numbers")
    if "weights" in keys:
        return Mixture(components=_widest(emissions, "weights"), **keys)
    return Poisson(**keys) if "rate" in keys else Gaussian(**keys)
