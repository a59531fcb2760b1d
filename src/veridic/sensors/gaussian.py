"""A sensor whose reading is one or more jointly normal numbers."""

from typing import Any, ClassVar

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.context import Context
from veridic.errors import InputError
from veridic.hmm.densities import gaussian
from veridic.noise import Noise
from veridic.sensors.base import Model, Sensor, equal_rows


class Gaussian(Sensor, frozen=True, kw_only=True):
    """Each parameter is a table by hypothesis, or one value for all. Missing columns are marginalised."""

    kind: ClassVar[str] = "gaussian"

    mean: Any
    std: Any = None
    """Per column, for columns that are independent."""
    covariance: Any = None
    """A full matrix, in place of `std`."""

    def bind(self, context: Context) -> Model:
        if (self.std is None) == (self.covariance is None):
            raise InputError("give either 'std' or 'covariance'")
        width = self.width
        means = context.per_law("mean", self.mean, (width,))
        if self.std is not None:
            deviations = context.per_law("std", self.std, (width,))
            if not ((deviations > 1e-150) & (deviations < 1e150)).all():
                raise InputError(f"std: must be positive, from 1e-150 to 1e150, not {self.std}")
            return GaussianModel(means, deviations[:, :, None] ** 2 * np.eye(width))
        return GaussianModel(means, symmetric(context.per_law("covariance", self.covariance, (width, width))))


def symmetric(covariances: Floats) -> Floats:
    """`covariances` [L, d, d], once they are known to be symmetric."""
    if not np.allclose(covariances, covariances.swapaxes(1, 2), rtol=1e-6, atol=0):
        raise InputError("covariance: the matrix is not symmetric")
    return covariances


class GaussianModel(Model):
    def __init__(self, means: Floats, covariances: Floats) -> None:
        self.means, self.covariances, self.laws = means, covariances, len(means)
        self.symbols = (None,) * means.shape[1]
        self.shared = bool((covariances == covariances[0]).all())
        try:
            self.roots = np.linalg.cholesky(covariances)
        except np.linalg.LinAlgError:
            raise InputError("covariance: the matrix is not positive definite") from None

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        return gaussian(readings, self.means, self.covariances[0] if self.shared else self.covariances)

    def sample(self, laws: Ints, steps: Ints, noise: Noise) -> Floats:
        draws = noise.normal(self.means.shape[1])
        readings = self.means[laws]
        for column in range(draws.shape[1]):
            readings += self.roots[laws, :, column] * draws[:, column, None]
        return readings

    def law_classes(self) -> Ints:
        return equal_rows(self.means, self.covariances)
