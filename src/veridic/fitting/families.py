"""The models that `fit` tries for an agent. Each turns labelled readings into a sensor."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from veridic.arrays import Floats
from veridic.errors import InputError
from veridic.fitting import estimates
from veridic.fitting.episodes import Episodes
from veridic.fitting.estimates import Standard, by_name, indicators, rounded, scatter, weighted_mean
from veridic.fitting.latent import fit_latent
from veridic.fitting.readings import Readings
from veridic.sensors.base import Sensor
from veridic.sensors.categorical import Categorical
from veridic.sensors.chain import Chain
from veridic.sensors.classifier import Classifier, accepts_gaps
from veridic.sensors.gaussian import Gaussian
from veridic.sensors.linear import Features, Linear, column_symbols
from veridic.sensors.mixed import Mixed
from veridic.sensors.mixture import Mixture

# Logistic regression gains little from more readings than this per weight, and they cost time.
READINGS_PER_WEIGHT = 15


class Fitted(NamedTuple):
    sensor: Sensor
    chain: Chain | None = None


class Candidate:
    """A way to fit a sensor."""

    family: ClassVar[str]
    slow: ClassVar[bool] = False

    @property
    def description(self) -> str:
        return self.family

    def describe(self, readings: Readings) -> str:
        """The description, and how many of the columns it reads as symbols."""
        mixed = readings.symbols and (readings.numeric or self.family != "categorical")
        return self.description + (
            f", symbols in {len(readings.symbols)} of {len(readings.columns)} columns" if mixed else ""
        )

    def applies(self, readings: Readings, episodes: Episodes) -> bool:
        return readings.numeric > 0

    def fit(self, readings: Readings, episodes: Episodes) -> Fitted:
        raise NotImplementedError


def _symbol_tables(readings: Readings, episodes: Episodes) -> list[Floats]:
    weights = indicators(episodes.per_row(episodes.labels), len(episodes.hypotheses))
    columns = zip(readings.values.T[readings.numeric :], readings.symbols.values(), strict=True)
    counts = (estimates.symbol_counts(codes, len(symbols), weights) for codes, symbols in columns)
    return [estimates.symbol_probabilities(table) for table in counts]


def _joined(numeric: Sensor | None, tables: list[Floats], readings: Readings, episodes: Episodes) -> Sensor:
    """One sensor from the model of the numbers and a table per column of text."""
    parts = [numeric] if numeric else []
    for (column, symbols), table in zip(readings.symbols.items(), tables, strict=True):
        probabilities = by_name(episodes.hypotheses, rounded(table))
        parts.append(
            Categorical(
                columns=[column], symbols=[*symbols], probabilities=probabilities, other_symbols="missing"
            )
        )
    return parts[0] if len(parts) == 1 else Mixed(parts=parts)


def _normal(
    standard: Standard, means: Floats, covariances: Floats, readings: Readings, episodes: Episodes
) -> dict[str, Any]:
    """The keys that Gaussian and mixture sensors share. A lone matrix holds under every hypothesis."""
    covariances = standard.covariances(covariances)
    return {
        "columns": readings.columns[: readings.numeric],
        "mean": by_name(episodes.hypotheses, standard.means(means)),
        "covariance": covariances if covariances.ndim == 2 else by_name(episodes.hypotheses, covariances),
    }


def _gaussian(standard: Standard, keys: dict[str, Any]) -> Sensor:
    return Gaussian(**keys) if standard.quantiles is None else Mixture(quantiles=standard.quantiles, **keys)


@dataclass(frozen=True)
class Counts(Candidate):
    """The share of each symbol under each hypothesis."""

    family = "categorical"

    def applies(self, readings: Readings, episodes: Episodes) -> bool:
        return not readings.numeric

    def fit(self, readings: Readings, episodes: Episodes) -> Fitted:
        return Fitted(_joined(None, _symbol_tables(readings, episodes), readings, episodes))


@dataclass(frozen=True)
class Normal(Candidate):
    """A mean per hypothesis. The default is linear discriminant analysis on standardised columns."""

    family = "gaussian"

    ranks: bool = False
    own: float = 0.0
    """The weight of each hypothesis's own covariance, against the pooled one."""
    within: float = 1.0
    """The weight of the variation within episodes. It averages out over an episode, while an offset that
    belongs to the person or the day does not, so a low weight suits a decision from many readings."""
    shrinkage: float = 0.01

    @property
    def description(self) -> str:
        traits = {"ranks": self.ranks, "own covariances": self.own, "episode offsets": self.within < 1}
        return ", ".join([self.family, *(name for name, present in traits.items() if present)])

    def applies(self, readings: Readings, episodes: Episodes) -> bool:
        return readings.numeric > 0 and (
            self.within == 1 or (readings.numeric > 1 and episodes.lengths.max() > 1)
        )

    def fit(self, readings: Readings, episodes: Episodes) -> Fitted:
        standard = Standard(readings.values[:, : readings.numeric], self.ranks)
        labels, count = episodes.per_row(episodes.labels), len(episodes.hypotheses)
        means = weighted_mean(standard.values, indicators(labels, count))
        residuals = standard.values - means[labels]
        if self.within < 1:
            sums = np.add.reduceat(np.nan_to_num(residuals), episodes.starts)
            present = np.add.reduceat(~np.isnan(residuals), episodes.starts, dtype=float)
            offsets = episodes.per_row(sums / np.maximum(present, 1))
            residuals = offsets + np.sqrt(self.within) * (residuals - offsets)
        covariances = pooled = scatter(residuals)
        if self.own:
            sizes = np.bincount(labels, minlength=count)[:, None, None]
            trust = self.own * sizes / (sizes + 2 * readings.numeric)
            own = np.array([scatter(residuals[labels == label]) for label in range(count)])
            covariances = trust * own + (1 - trust) * pooled
        keys = _normal(
            standard, means, estimates.shrunk(covariances, pooled, self.shrinkage), readings, episodes
        )
        return Fitted(
            _joined(_gaussian(standard, keys), _symbol_tables(readings, episodes), readings, episodes)
        )


@dataclass(frozen=True)
class Components(Candidate):
    """A Gaussian mixture per hypothesis."""

    family = "mixture"
    slow = True

    size: int

    @property
    def description(self) -> str:
        return f"mixture of {self.size}"

    def fit(self, readings: Readings, episodes: Episodes) -> Fitted:
        standard = Standard(readings.values[:, : readings.numeric], ranks=False)
        model = fit_latent(standard.values, readings.values[:, :0], [], episodes, self.size, chained=False)
        mixture = Mixture(
            components=self.size,
            weights=by_name(episodes.hypotheses, rounded(model.shares)),
            **_normal(standard, model.means, model.covariances, readings, episodes),
        )
        return Fitted(_joined(mixture, _symbol_tables(readings, episodes), readings, episodes))


@dataclass(frozen=True)
class States(Candidate):
    """A hidden-Markov model per hypothesis, which starts in its stationary law."""

    family = "hidden-markov"
    slow = True

    size: int

    @property
    def description(self) -> str:
        return f"hidden-markov, {self.size} states"

    def applies(self, readings: Readings, episodes: Episodes) -> bool:
        return bool(episodes.lengths.max() > 1)

    def fit(self, readings: Readings, episodes: Episodes) -> Fitted:
        numbers, codes = np.split(readings.values, [readings.numeric], axis=1)
        standard, sizes = (
            Standard(numbers, ranks=False),
            [len(listed) for listed in readings.symbols.values()],
        )
        model = fit_latent(standard.values, codes, sizes, episodes, self.size, chained=True)
        numeric = None
        if readings.numeric:
            numeric = _gaussian(
                standard, _normal(standard, model.means, model.covariances, readings, episodes)
            )
        states = [f"s{number + 1}" for number in range(self.size)]
        chain = Chain(states=states, transition=by_name(episodes.hypotheses, rounded(model.transition)))
        return Fitted(_joined(numeric, model.probabilities, readings, episodes), chain)


@dataclass(frozen=True)
class Logistic(Candidate):
    """Logistic regression with a ridge penalty, on normal scores and symbols together."""

    family = "classifier"
    slow = True

    def applies(self, readings: Readings, episodes: Episodes) -> bool:
        return (
            len(readings.columns) > 1
            and len(readings.columns) + sum(map(len, readings.symbols.values())) < 1000
        )

    def fit(self, readings: Readings, episodes: Episodes) -> Fitted:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        quantiles = (
            estimates.quantiles_of(readings.values[:, : readings.numeric]) if readings.numeric else None
        )
        encode = Features(column_symbols(readings.columns, readings.symbols), quantiles)
        labels = episodes.per_row(episodes.labels)
        most = max(2000 // len(episodes.hypotheses), READINGS_PER_WEIGHT * min(encode.size, 100))
        members = (np.flatnonzero(labels == label) for label in range(len(episodes.hypotheses)))
        rows = np.concatenate([own[:: -(-len(own) // most)] for own in members])
        features = encode(readings.values[rows])
        center = weighted_mean(features, np.ones((len(rows), 1)))[0]
        with warnings.catch_warnings():
            # Stopping early only regularises further, and the score out of group judges the result.
            warnings.simplefilter("ignore", ConvergenceWarning)
            regression = LogisticRegression(C=0.3, class_weight="balanced", max_iter=50, tol=1e-3)
            regression.fit(np.nan_to_num(features - center), labels[rows])
        weights, bias = regression.coef_, regression.intercept_
        if len(weights) == 1:
            weights, bias = np.vstack([-weights, weights]) / 2, np.hstack([-bias, bias]) / 2
        return Fitted(
            Linear(
                columns=readings.columns,
                symbols=readings.symbols,
                quantiles=quantiles,
                center=rounded(center),
                weights=by_name(episodes.hypotheses, rounded(weights)),
                bias=by_name(episodes.hypotheses, rounded(bias)),
            )
        )


@dataclass(frozen=True)
class Estimator(Candidate):
    """The user's own scikit-learn classifier, which is given arrays with a symbol as its index."""

    family = "estimator"

    estimator: Any

    @property
    def description(self) -> str:
        return type(self.estimator).__name__

    def applies(self, readings: Readings, episodes: Episodes) -> bool:
        return True

    def fit(self, readings: Readings, episodes: Episodes) -> Fitted:
        from sklearn.base import clone

        gaps = np.isnan(readings.values)
        usable = ~(gaps.all(axis=1) if accepts_gaps(self.estimator) else gaps.any(axis=1))
        labels = episodes.per_row(episodes.labels)[usable]
        counts = np.bincount(labels, minlength=len(episodes.hypotheses))
        if not counts.all():
            raise InputError(
                f"{self.description} takes no gaps, and every reading of "
                f"{episodes.hypotheses[counts.argmin()]!r} has one"
            )
        fitted = clone(self.estimator).fit(readings.values[usable], np.array(episodes.hypotheses)[labels])
        balanced = getattr(fitted, "class_weight", None) in ("balanced", "balanced_subsample")
        prior = None if balanced else by_name(episodes.hypotheses, counts / counts.sum())
        return Fitted(
            Classifier(
                fitted, columns=readings.columns, symbols=readings.symbols, training_prior=prior, codes=True
            )
        )


# Simplest first. Each inner list is a ladder, climbed only while the next rung scores better.
LADDERS: list[list[Candidate]] = [
    [Counts()],
    [Normal()],
    [Normal(own=1.0)],
    [Normal(ranks=True, shrinkage=0.05)],
    [Normal(ranks=True, within=0.05, shrinkage=0.2)],
    [Normal(ranks=True, own=0.15, within=0.05, shrinkage=0.15)],
    [Normal(own=0.15, within=0.05, shrinkage=0.15)],
    [Logistic()],
    [Components(2), Components(4), Components(8)],
    [States(2), States(3), States(5)],
]
FAMILIES = list(dict.fromkeys(ladder[0].family for ladder in LADDERS))
