"""A sensor made of SciPy distributions. It exists only in Python."""

from typing import Any

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.context import Context, by_hypothesis
from veridic.errors import InputError, at
from veridic.noise import Noise
from veridic.sensors.base import DelegatingModel, Model, Sensor


class Distribution(Sensor, frozen=True):
    laws: dict[str, Any]
    """Per hypothesis, a distribution such as `scipy.stats.t(3, loc=1)`; behind a chain, a list by state."""

    def bind(self, context: Context) -> Model:
        with at("laws"):
            laws = by_hypothesis(self.laws, context.hypotheses)
            if context.states:
                if not all(isinstance(row, list | tuple) and len(row) == context.states for row in laws):
                    raise InputError(f"expected a list of {context.states} distributions, one per state")
                laws = [law for row in laws for law in row]
            if not all(hasattr(law, "logpdf") or hasattr(law, "logpmf") for law in laws):
                raise InputError("expected SciPy distributions, which have logpdf or logpmf")
            if len({_is_discrete(law) for law in laws}) > 1:
                raise InputError("densities and probabilities of counts cannot be compared")
        return DelegatingModel(Ordered(columns=self.columns, laws=laws), len(laws))


def _is_discrete(law: Any) -> bool:
    # SciPy's newer distribution classes have both methods, and only their ancestry tells.
    if hasattr(law, "logpdf") and hasattr(law, "logpmf") and hasattr(law, "icdf"):
        return any(base.__name__ == "DiscreteDistribution" for base in type(law).__mro__)
    return hasattr(getattr(law, "dist", law), "logpmf")


class Ordered(Sensor, frozen=True, kw_only=True):
    """The distributions in the order of the laws."""

    laws: list[Any]

    def log_likelihood(self, readings: Floats) -> Floats:
        values = readings[:, 0] if self.width == 1 else readings
        scores = [(law.logpmf if _is_discrete(law) else law.logpdf)(values) for law in self.laws]
        return np.column_stack(scores)

    def sample(self, hypotheses: Ints, noise: Noise) -> Floats:
        quantiles = [getattr(law, "ppf", None) or getattr(law, "icdf", None) for law in self.laws]
        if not all(quantiles):
            rows = zip(hypotheses, noise.generators(), strict=True)
            return np.array([self.laws[law].rvs(random_state=generator) for law, generator in rows])
        draws = noise.uniform()
        for law, quantile in enumerate(quantiles):
            if quantile and (hypotheses == law).any():
                draws[hypotheses == law] = quantile(draws[hypotheses == law])
        return draws
