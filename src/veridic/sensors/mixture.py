"""A sensor whose reading comes from one of several normal laws."""

from typing import Any, ClassVar

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.context import Context
from veridic.errors import InputError
from veridic.noise import Noise
from veridic.sensors.base import Model, Sensor, equal_rows
from veridic.sensors.gaussian import GaussianModel, symmetric
from veridic.sensors.ranks import Ranks


class Mixture(Sensor, frozen=True, kw_only=True):
    """Each parameter is a table by hypothesis, or one value for all. Missing columns are marginalised."""

    kind: ClassVar[str] = "mixture"

    components: int = 1
    weights: Any = None
    """p(component); equal by default."""
    mean: Any
    """A row per component."""
    covariance: Any
    """A matrix per component, or one for all."""
    quantiles: Any = None
    """Per column, evenly spaced quantiles. With them, the mixture describes the readings' normal scores."""

    @property
    def is_exact(self) -> bool:
        # Normal scores flatten the tails, so their law is not the readings' own.
        return super().is_exact and (self.quantiles is None or bool(self.exact))

    def bind(self, context: Context) -> Model:
        count, width = self.components, self.width
        if not 1 <= count <= 1000:
            raise InputError(f"components: must be between 1 and 1,000, not {count}")
        # A lone component needs no axis of its own.
        axis = (count,) if count > 1 else ()
        given = 1 / count if self.weights is None else self.weights
        weights = context.per_law("weights", given, (count,), sums_to_one=True)
        means = context.per_law("mean", self.mean, (*axis, width)).reshape(-1, width)
        covariances = context.per_law("covariance", self.covariance, (*axis, width, width))
        normals = GaussianModel(means, symmetric(covariances.reshape(-1, width, width)))
        return MixtureModel(weights, normals, Ranks(self.quantiles, width))


class MixtureModel(Model):
    def __init__(self, weights: Floats, normals: GaussianModel, ranks: Ranks) -> None:
        self.weights, self.normals, self.ranks = weights, normals, ranks
        self.laws, self.symbols = len(weights), normals.symbols

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        densities = self.normals.log_likelihood(self.ranks.scores(readings), steps)
        if self.weights.shape[1] == 1:
            return densities
        with np.errstate(divide="ignore"):
            joint = densities.reshape(-1, *self.weights.shape) + np.log(self.weights)
        total = np.logaddexp.reduce(joint, axis=2)
        total[np.isnan(readings).all(axis=1)] = 0.0
        return total

    def sample(self, laws: Ints, steps: Ints, noise: Noise) -> Floats:
        totals = self.weights.cumsum(axis=1)[laws]
        component = (noise.uniform() * totals[:, -1:] > totals).sum(axis=1)
        return self.ranks.readings(self.normals.sample(laws * totals.shape[1] + component, steps, noise))

    def law_classes(self) -> Ints:
        return equal_rows(self.coordinates())

    def coordinates(self) -> Floats:
        """Distinct normal laws are linearly independent, so the order of the components drops out."""
        classes = self.normals.law_classes()
        shares = np.zeros((self.laws, classes.max() + 1))
        np.add.at(shares, (np.arange(self.laws)[:, None], classes.reshape(self.weights.shape)), self.weights)
        return shares
