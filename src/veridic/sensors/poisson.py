"""A sensor whose reading is a count."""

from typing import Any, ClassVar

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.context import Context
from veridic.errors import InputError
from veridic.hmm.densities import poisson
from veridic.noise import Noise
from veridic.sensors.base import Model, Sensor, equal_rows

MOST_RATE = 1e9


class Poisson(Sensor, frozen=True, kw_only=True):
    kind: ClassVar[str] = "poisson"

    rate: Any
    """Per hypothesis, the mean count per step."""

    def bind(self, context: Context) -> Model:
        self.require_one_column()
        rates = context.per_law("rate", self.rate)
        if rates.min() < 0 or rates.max() > MOST_RATE:
            raise InputError(f"rate: must be between 0 and {MOST_RATE:g}, not {self.rate}")
        return PoissonModel(rates)


class PoissonModel(Model):
    domain = "a count (a whole number, 0 or more)"

    def __init__(self, rates: Floats) -> None:
        self.rates, self.laws = rates, len(rates)

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        return poisson(np.ascontiguousarray(readings[:, 0]), self.rates)

    def sample(self, laws: Ints, steps: Ints, noise: Noise) -> Floats:
        from scipy.special import pdtr

        draws = noise.uniform()
        for law in np.unique(laws):
            # Counts beyond this reach are rarer than the smallest uniform draw.
            rate, rows = self.rates[law], laws == law
            reach = 9 * np.sqrt(rate) + 30
            counts = np.arange(max(0, int(rate - reach)), int(rate + reach))
            draws[rows] = counts[0] + np.searchsorted(pdtr(counts, rate), draws[rows])
        return draws

    def outside_domain(self, readings: Floats) -> Bools:
        return np.isinf(readings) | (readings < 0) | (np.floor(readings) < readings)

    def law_classes(self) -> Ints:
        return equal_rows(self.rates)
