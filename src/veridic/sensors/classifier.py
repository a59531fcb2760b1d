"""A sensor made of any fitted scikit-learn classifier. It exists only in Python."""

from typing import Any, ClassVar

import msgspec
import numpy as np

from veridic.arrays import Floats, Ints
from veridic.context import Context, per_hypothesis
from veridic.errors import InputError, at, listing
from veridic.sensors.base import Model, Sensor
from veridic.sensors.linear import column_symbols
from veridic.tables import match_symbol

# Trees and neighbours give probabilities of exactly 0, which must not rule a hypothesis out for good.
LEAST_PROBABILITY = 1e-12


class Classifier(Sensor, frozen=True):
    """Its classes are the hypotheses. An estimator fitted on a frame is given frames, and else arrays.

    A reading with a gap is missing, unless the estimator accepts NaN or `gaps` is set.
    """

    exact_by_default: ClassVar[bool] = False

    estimator: Any
    training_prior: Any = None
    """The class shares that it was trained on, by which its probabilities are divided; equal by default."""
    symbols: dict[str, list[str]] = msgspec.field(default_factory=dict)
    """The symbols of each column of text. Any other symbol is a gap."""
    gaps: bool = False
    """Whether the estimator fills gaps itself, as a pipeline with an imputer does."""
    codes: bool = False
    """Whether the estimator takes a symbol as its index in `symbols`, and not as text."""

    def bind(self, context: Context) -> Model:
        if context.states:
            raise InputError("chain: a classifier scores hypotheses, so it cannot watch a chain")
        with at("estimator"):
            order = self._class_order(context.hypotheses)
        given = 1.0 if self.training_prior is None else self.training_prior
        shares = per_hypothesis("training_prior", given, context.hypotheses)
        if shares.min() <= 0:
            raise InputError("training_prior: every share must be positive")
        return ClassifierModel(self, order, shares)

    def _class_order(self, hypotheses: list[str]) -> list[int]:
        scoring = hasattr(self.estimator, "predict_proba") or hasattr(self.estimator, "decision_function")
        if not scoring or not hasattr(self.estimator, "classes_"):
            raise InputError("expected a fitted classifier with predict_proba or decision_function")
        classes = [str(name) for name in self.estimator.classes_]
        order = [match_symbol(name, classes) for name in hypotheses]
        if None in order:
            raise InputError(f"its classes ({listing(classes)}) lack {hypotheses[order.index(None)]!r}")
        return [index for index in order if index is not None]


def accepts_gaps(estimator: Any) -> bool:
    """Whether scikit-learn's tags say that the estimator takes NaN."""
    from sklearn.utils import get_tags

    return hasattr(estimator, "__sklearn_tags__") and bool(get_tags(estimator).input_tags.allow_nan)


class ClassifierModel(Model):
    can_sample = False
    open_symbols = True

    def __init__(self, sensor: Classifier, order: list[int], shares: Floats) -> None:
        self.estimator, self.order, self.log_shares = sensor.estimator, order, np.log(shares)
        self.laws, self.codes = len(order), sensor.codes
        self.features = [str(name) for name in getattr(self.estimator, "feature_names_in_", ())]
        self.columns = sensor.columns or self.features or None
        self.symbols = column_symbols(self.columns, sensor.symbols)
        self.gaps = sensor.gaps or accepts_gaps(self.estimator)
        expected = getattr(self.estimator, "n_features_in_", len(self.symbols))
        if expected != len(self.symbols):
            raise InputError(f"columns: the estimator was fitted on {expected}, not {len(self.symbols)}")
        if self.features and set(self.features) == set(self.columns or ()):
            self.names = list(self.columns or ())
        else:
            self.names = self.features

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        missing = np.isnan(readings)
        usable = ~(missing.all(axis=1) if self.gaps else missing.any(axis=1))
        out = np.zeros((len(readings), self.laws))
        if usable.any():
            out[usable] = self._log_probabilities(self._inputs(readings[usable]))[:, self.order]
            out[usable] -= self.log_shares
        return out

    def _inputs(self, readings: Floats) -> Any:
        if not self.features and (self.codes or not any(self.symbols)):
            return readings
        cells = [
            column
            if listed is None or self.codes
            else np.array([*listed, None])[np.nan_to_num(column, nan=-1).astype(int)]
            for column, listed in zip(readings.T, self.symbols, strict=True)
        ]
        if not self.features:
            return np.column_stack(cells)
        import polars as pl

        columns = {name: column.tolist() for name, column in zip(self.names, cells, strict=True)}
        return pl.DataFrame(columns).select(self.features)

    def _log_probabilities(self, inputs: Any) -> Floats:
        if hasattr(self.estimator, "predict_proba"):
            return np.log(np.maximum(self.estimator.predict_proba(inputs), LEAST_PROBABILITY))
        margins = np.asarray(self.estimator.decision_function(inputs), float)
        return np.column_stack([-margins / 2, margins / 2]) if margins.ndim == 1 else margins
