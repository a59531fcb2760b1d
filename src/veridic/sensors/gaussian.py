"""A sensor whose reading is one or more jointly normal numbers."""

from typing import Any, ClassVar

import numpy as np

from veridic.arrays import Floats, Ints, Keys
from veridic.compiled import kernel
from veridic.context import Context
from veridic.errors import InputError
from veridic.hmm.densities import LOG_ROOT_TWO_PI, gaussian, log_normal
from veridic.noise import Noise, branch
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


class GaussianBank:
    """Many agents' models of one column. It gives what `sample` and `log_likelihood` give, in one pass."""

    @staticmethod
    def takes(model: Model) -> bool:
        return type(model) is GaussianModel and len(model.symbols) == 1

    def __init__(self, models: list[GaussianModel], agents: list[Ints]) -> None:
        self.agents, sizes = np.concatenate(agents), [len(group) for group in agents]
        self.means = np.repeat([model.means[:, 0] for model in models], sizes, axis=0)
        self.deviations = np.repeat([model.roots[:, 0, 0] for model in models], sizes, axis=0)
        self.scales, self.peaks = 1 / self.deviations, -np.log(self.deviations) - LOG_ROOT_TWO_PI

    def simulate(self, keys: Keys, laws: Ints, first_step: int, out: Floats) -> None:
        """Fill `out` [B, C, n, m] for the bank's agents, given each run's and agent's key and law [B, n]."""
        streams = branch(keys[:, self.agents], np.arange(first_step, first_step + out.shape[1]))
        draws = Noise(streams).normal().reshape(streams.shape)
        _simulate(self.means, self.deviations, self.scales, self.peaks, self.agents, laws, draws, out)


@kernel
def _simulate(
    means: Floats,
    deviations: Floats,
    scales: Floats,
    peaks: Floats,
    agents: Ints,
    laws: Ints,
    draws: Floats,
    out: Floats,
) -> None:
    for run in range(len(out)):
        for index, agent in enumerate(agents):
            mean, scale, peak, truth = means[index], scales[index], peaks[index], laws[run, agent]
            for offset in range(out.shape[1]):
                reading = mean[truth] + deviations[index, truth] * draws[run, index, offset]
                scores = out[run, offset, agent]
                for law in range(len(scores)):
                    scores[law] = log_normal(reading, mean[law], scale[law], peak[law])
