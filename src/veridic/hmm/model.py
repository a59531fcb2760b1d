"""A hidden-Markov model as a checked value, and its import from hmmlearn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from veridic.arrays import Floats
from veridic.errors import InputError
from veridic.hmm import densities
from veridic.hmm.chains import stationary

# Loose enough for probabilities that passed through single precision.
_SUM_TOLERANCE = 1e-5


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, in rows of equal length") from None
    if not array.size or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite numbers, at least one")
    return array


def _require(name: str, array: Floats, fits: bool, shape: str) -> None:
    if not fits:
        raise InputError(f"{name} must have the shape {shape}, not {list(array.shape)}")


def _laws(name: str, values: ArrayLike, dimensions: int, shape: str) -> Floats:
    """Probabilities that sum to 1 along the last axis."""
    array = _numbers(name, values)
    _require(name, array, array.ndim == dimensions, shape)
    if (array < 0).any():
        raise InputError(f"{name} has a negative probability, {array.min():g}")
    sums = array.sum(axis=-1, keepdims=True)
    worst = np.abs(sums - 1).argmax()
    if abs(sums.flat[worst] - 1) > _SUM_TOLERANCE:
        place = f"{name}[{worst}]" if dimensions > 1 else name
        flipped = dimensions > 1 and np.allclose(array.sum(axis=0), 1)
        hint = "; its columns sum to 1, so transpose it" if flipped else ""
        raise InputError(f"{place} sums to {sums.flat[worst]:g}, not 1{hint}")
    return array / sums


@dataclass(init=False, eq=False)
class Categorical:
    """Readings are the symbols 0 to K-1. `probabilities` [S, K] is P(symbol | state)."""

    probabilities: Floats

    def __init__(self, probabilities: ArrayLike) -> None:
        self.probabilities = _laws("probabilities", probabilities, 2, "[states, symbols]")

    @property
    def shape(self) -> tuple[int, int]:
        """The number of states, and of columns in a reading."""
        return len(self.probabilities), 1


@dataclass(init=False, eq=False)
class Gaussian:
    """Readings are d real numbers. `means` is [S, d] and `covariances` [S, d, d] or a shared [d, d].

    For one column, `means` may be [S], and `covariances` the variances [S] or one shared variance.
    """

    means: Floats
    covariances: Floats

    def __init__(self, means: ArrayLike, covariances: ArrayLike) -> None:
        means, covariances = _numbers("means", means), _numbers("covariances", covariances)
        _require("means", means, means.ndim in (1, 2), "[states] or [states, columns]")
        self.means = means.reshape(len(means), -1)
        states, columns = self.shape
        full = covariances[..., None, None] if columns == 1 and covariances.ndim < 2 else covariances
        shapes = [states, columns, columns], [columns, columns]
        _require("covariances", covariances, list(full.shape) in shapes, "{} or {}".format(*shapes))
        if np.abs(full - full.mT).max() > 1e-6 * np.abs(full).max():
            raise InputError("a covariance is not symmetric")
        self.covariances = full
        self.log_density(self.means[:1])  # Refuses a covariance that is not positive definite.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.means), self.means.shape[1]

    def log_density(self, readings: Floats) -> Floats:
        """log p(reading | state) as [N, S], from readings [N, d]."""
        return densities.gaussian(readings, self.means, self.covariances)


@dataclass(init=False, eq=False)
class Poisson:
    """Readings are d counts, independent given the state. `rates` is [S, d], or [S] for one column."""

    rates: Floats

    def __init__(self, rates: ArrayLike) -> None:
        rates = _numbers("rates", rates)
        _require("rates", rates, rates.ndim in (1, 2), "[states] or [states, columns]")
        if (rates < 0).any():
            raise InputError(f"rates must not be negative, as {rates.min():g} is")
        self.rates = rates.reshape(len(rates), -1)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rates), self.rates.shape[1]

    def log_density(self, readings: Floats) -> Floats:
        """log p(reading | state) as [N, S], from readings [N, d]."""
        return np.add.reduce(list(map(densities.poisson, readings.T, self.rates.T)))


@dataclass(init=False, eq=False)
class Mixture:
    """Each state mixes M laws with `weights` [S, M]. `components` holds all S·M, state by state."""

    weights: Floats
    components: Gaussian | Poisson

    def __init__(self, weights: ArrayLike, components: Gaussian | Poisson) -> None:
        self.weights, self.components = _laws("weights", weights, 2, "[states, components]"), components
        if not isinstance(components, Gaussian | Poisson) or components.shape[0] != self.weights.size:
            raise InputError(f"components must be a Gaussian or Poisson of {self.weights.size} laws")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.weights), self.components.shape[1]

    def log_density(self, readings: Floats) -> Floats:
        """log p(reading | state) as [N, S], from readings [N, d]."""
        parts = self.components.log_density(readings).reshape(-1, *self.weights.shape)
        with np.errstate(divide="ignore"):
            mixed = np.logaddexp.reduce(parts + np.log(self.weights), axis=2)
        mixed[np.isnan(readings).all(axis=1)] = 0.0
        return mixed


Emission = Categorical | Gaussian | Poisson | Mixture


@dataclass(init=False, eq=False)
class HiddenMarkov:
    """A chain of S hidden states, and the law of a reading in each.

    transition: [S, S], P(next state | state), one row per from-state.
    initial: [S], the law of the state behind the first reading; by default the stationary law.
    """

    transition: Floats
    emission: Emission
    initial: Floats

    def __init__(self, transition: ArrayLike, emission: Emission, initial: ArrayLike | None = None) -> None:
        if not isinstance(emission, Emission):
            raise InputError(
                f"emission must be a Categorical, Gaussian, Poisson or Mixture, not {type(emission).__name__}"
            )
        states = emission.shape[0]
        square = f"[{states}, {states}], as the emission has {states} states"
        self.transition, self.emission = _laws("transition", transition, 2, square), emission
        _require("transition", self.transition, self.transition.shape == (states, states), square)
        if initial is None:
            initial = stationary(self.transition)
        self.initial = _laws("initial", initial, 1, f"[{states}]")
        _require("initial", self.initial, len(self.initial) == states, f"[{states}]")


def as_hidden_markov(model: Any) -> HiddenMarkov:
    """`model` itself, or the copy of a fitted hmmlearn model."""
    if isinstance(model, HiddenMarkov):
        return model
    name = type(model).__name__
    if not (hasattr(model, "transmat_") and hasattr(model, "startprob_")):
        if hasattr(model, "n_components"):
            raise InputError(f"this {name} is not fitted: it needs startprob_ and transmat_")
        raise InputError(f"expected a HiddenMarkov or a fitted hmmlearn model, not {name}")
    # Their `score` is a variational bound, which no point estimate reproduces.
    if hasattr(model, "transmat_posterior_"):
        raise InputError(f"{name} holds a posterior over models; build a HiddenMarkov from its estimates")
    try:
        emission = _emission_of(model)
    except AttributeError as error:
        raise InputError(f"this {name} is not fitted, or is of an unknown kind: {error}") from None
    return HiddenMarkov(model.transmat_, emission, model.startprob_)


def _emission_of(model: Any) -> Emission:
    if hasattr(model, "n_trials"):
        raise InputError("multinomial counts are not supported; for one symbol a step, use CategoricalHMM")
    if hasattr(model, "lambdas_"):
        return Poisson(model.lambdas_)
    if not hasattr(model, "covariance_type"):
        return Categorical(model.emissionprob_)
    means = _numbers("means_", model.means_)
    columns = means.shape[-1]
    means = means.reshape(-1, columns)
    mixed = hasattr(model, "n_mix")
    # GaussianHMM's public covars_ fails until the model is used, and has extra rows if spherical.
    covariances = _numbers("covars_", model.covars_ if mixed else model._covars_)
    if model.covariance_type in ("spherical", "diag"):
        covariances = covariances.reshape(len(means), -1, 1) * np.eye(columns)
    elif model.covariance_type == "full":
        covariances = covariances.reshape(-1, columns, columns)
    elif mixed:
        covariances = np.repeat(covariances, model.n_mix, axis=0)
    gaussian = Gaussian(means, covariances)
    return Mixture(model.weights_, gaussian) if mixed else gaussian
