"""What every sensor declares, and the numeric model that it becomes inside a scenario."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.context import Context
from veridic.declaration import Declaration
from veridic.errors import InputError
from veridic.noise import Noise, branch, name_keys
from veridic.sensors.envelope import Envelope

PROBES_PER_LAW = 256


class Model:
    """A sensor bound to a scenario.

    A *law* is the distribution of one reading under one hypothesis or, behind a chain of S states, under
    one hypothesis and state (law = hypothesis · S + state). Readings are rows of numbers: a symbol is
    its index, and NaN is missing.
    """

    laws: int
    columns: Sequence[str] | None = None
    """The table columns that it reads, where the kind has a default other than the agent's name."""
    symbols: Sequence[Sequence[str] | None] = (None,)
    """Per column, the symbols that it may hold, or None for a column of numbers."""
    open_symbols: bool = False
    """Whether a symbol that is not listed counts as missing, and not as an error."""
    can_sample: bool = True
    domain: str = "a finite number"

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        """log p(reading | law) [N, laws] of readings [N, columns] taken at `steps` [N]; 0 where missing."""
        raise NotImplementedError

    def sample(self, laws: Ints, steps: Ints, noise: Noise) -> Floats:
        """Readings [N, columns] drawn from `laws` [N], or from answers [N, Q] where Q > 1."""
        raise NotImplementedError

    def outside_domain(self, readings: Floats) -> Bools:
        """Which cells [N, columns] are not `domain`. Missing ones are fine."""
        return np.isinf(readings)

    def law_classes(self) -> Ints:
        """A label per law, equal for those that are the same distribution wherever the agent goes."""
        return np.arange(self.laws)

    def coordinates(self) -> Floats:
        """Each law [laws, K] as a mixture of K linearly independent ones."""
        classes = self.law_classes()
        return np.eye(classes.max() + 1)[classes]


def equal_rows(*parameters: Floats) -> Ints:
    """A label per law, equal where all its parameters are."""
    rows = np.hstack([parameter.reshape(len(parameter), -1) for parameter in parameters]) + 0.0
    labels: dict[bytes, int] = {}
    return np.array([labels.setdefault(row.tobytes(), len(labels)) for row in rows])


class Sensor(Declaration, frozen=True, kw_only=True):
    """One agent's sensor. A user's own defines `log_likelihood` and, to be simulated, `sample`."""

    family: ClassVar[str] = "sensor"
    tag: ClassVar[str] = "sensor"
    positional: ClassVar[bool] = False
    """Whether its model depends on which agent carries it."""
    exact_by_default: ClassVar[bool] = True

    columns: list[str] | None = None
    """The table columns that it reads; by default the one named as its agent."""
    chain: str | None = None
    """The hidden chain that it watches."""
    costs: dict[str, float] | None = None
    """The cost of being wrong when each hypothesis is true, for `consensus`."""
    exact: bool | None = None
    """Whether these are the readings' true likelihoods, as the proof of `ledger` assumes."""
    temper: float = 1.0
    """A factor on its log-likelihoods, applied before `clip`, for a model that is overconfident."""
    clip: float | None = None
    """The most evidence, in nats, that one reading may give against a hypothesis."""
    envelope: Envelope | None = None
    """The range of its training readings, which `fit` saves so that `run` can tell a misfit."""

    @property
    def is_unaltered(self) -> bool:
        return self.clip is None and self.temper == 1

    @property
    def is_exact(self) -> bool:
        return self.is_unaltered and (self.exact_by_default if self.exact is None else self.exact)

    @property
    def width(self) -> int:
        return len(self.columns) if self.columns else 1

    def log_likelihood(self, readings: Floats) -> Any:
        """log p(reading | hypothesis) [N, m] of readings [N, columns], none of them missing."""
        raise InputError(f"the {self.name} sensor must define log_likelihood(self, readings)")

    def sample(self, hypotheses: Ints, noise: Noise) -> Any:
        """Readings [N, columns], one under each of `hypotheses` [N]."""
        raise NotImplementedError

    def bind(self, context: Context) -> Model:
        """Check the declaration against the scenario, and return its model."""
        return DelegatingModel(self, len(context.hypotheses) * max(context.states, 1))

    def require_one_column(self) -> None:
        if self.width != 1:
            raise InputError(f"columns: a {self.name} sensor reads one column, not {self.width}")


class DelegatingModel(Model):
    """The model of a sensor that does its own arithmetic."""

    def __init__(self, sensor: Sensor, laws: int) -> None:
        self.sensor, self.laws = sensor, laws
        self.symbols = (None,) * sensor.width
        self.can_sample = type(sensor).sample is not Sensor.sample

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        present = ~np.isnan(readings).any(axis=1)
        out = np.zeros((len(readings), self.laws))
        if present.any():
            scores = np.asarray(self.sensor.log_likelihood(readings[present]), float)
            if scores.shape != (present.sum(), self.laws) or not (scores < np.inf).all():
                raise InputError(
                    f"the {self.sensor.name} sensor must give log-likelihoods below infinity and not NaN, "
                    f"of shape {(int(present.sum()), self.laws)}; it gave shape {scores.shape}, "
                    f"with maximum {scores.max()}"
                )
            out[present] = scores
        return out

    def sample(self, laws: Ints, steps: Ints, noise: Noise) -> Floats:
        return np.asarray(self.sensor.sample(laws, noise), float).reshape(len(laws), self.sensor.width)

    def law_classes(self) -> Ints:
        """Laws that score a spread of probe readings alike are taken to be the same."""
        if not self.can_sample:
            return super().law_classes()
        return equal_rows(self._probe().T)

    def coordinates(self) -> Floats:
        """The laws' shares of the likelihood of each probe, which keep any linear relation between them."""
        if not self.can_sample:
            return super().coordinates()
        scores = np.unique(self._probe(), axis=0)
        return np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)).T

    def _probe(self) -> Floats:
        laws = np.arange(self.laws).repeat(max(4, min(PROBES_PER_LAW, 2**22 // self.laws**2)))
        steps = np.arange(len(laws)) + 1
        probes = self.sample(laws, steps, Noise(branch(name_keys(["probe"]), steps)))
        return self.log_likelihood(probes, steps)
