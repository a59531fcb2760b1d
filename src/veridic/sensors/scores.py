"""A sensor whose reading is already a score per hypothesis."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.context import Context, per_hypothesis
from veridic.errors import InputError, at
from veridic.sensors.base import Model, Sensor


class Scores(Sensor, frozen=True, kw_only=True):
    """Reads a column per hypothesis, by default `AGENT_HYPOTHESIS`. A row with a gap is a missing reading."""

    kind: ClassVar[str] = "scores"
    positional: ClassVar[bool] = True
    exact_by_default: ClassVar[bool] = False

    scale: Literal["log-likelihood", "probability"] = "log-likelihood"
    training_prior: Any = None
    """The class shares that a classifier was trained on, by which its probabilities are divided."""
    blind: Sequence[Sequence[str]] = ()
    """Groups of hypotheses that the scores cannot tell apart."""

    def bind(self, context: Context) -> Model:
        hypotheses = context.hypotheses
        if context.states:
            raise InputError("chain: scores are per hypothesis, so they cannot watch a chain")
        if self.columns and self.width != len(hypotheses):
            raise InputError(f"columns: expected one per hypothesis ({len(hypotheses)}), not {self.width}")
        agent = list(context.agents)[context.agent]
        classes = np.arange(len(hypotheses))
        with at("blind"):
            for group in filter(None, self.blind):
                merged = classes[[context.space.parse(name)[0] for name in group]]
                classes[np.isin(classes, merged)] = merged.min()
        return ScoresModel([f"{agent}_{name}" for name in hypotheses], self._shares(hypotheses), classes)

    def _shares(self, hypotheses: list[str]) -> Floats | None:
        if self.scale == "log-likelihood":
            if self.training_prior is not None:
                raise InputError('training_prior: applies only with scale = "probability"')
            return None
        given = 1.0 if self.training_prior is None else self.training_prior
        shares = per_hypothesis("training_prior", given, hypotheses)
        if shares.min() <= 0:
            raise InputError("training_prior: every share must be positive")
        return shares


class ScoresModel(Model):
    can_sample = False

    def __init__(self, columns: list[str], shares: Floats | None, classes: Ints) -> None:
        self.columns, self.shares, self.classes, self.laws = columns, shares, classes, len(columns)
        self.symbols = (None,) * self.laws
        self.domain = "a log-likelihood below infinity" if shares is None else "a probability from 0 to 1"

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        with np.errstate(divide="ignore"):
            scores = readings if self.shares is None else np.log(readings / self.shares)
        return np.where(np.isnan(readings).any(axis=1, keepdims=True), 0.0, scores)

    def outside_domain(self, readings: Floats) -> Bools:
        return np.isposinf(readings) if self.shares is None else (readings < 0) | (readings > 1)

    def law_classes(self) -> Ints:
        return self.classes
