"""The kinds of sensor that `fit` writes, against SciPy and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from veridic.errors import InputError
from veridic.noise import Noise, branch, name_keys
from veridic.scenario.schema import Scenario
from veridic.sensors.classifier import Classifier
from veridic.sensors.ranks import Ranks

NAN = np.nan
MIXTURE = {
    "sensor": "mixture",
    "columns": ["x", "y"],
    "components": 2,
    "weights": {"a": [0.3, 0.7], "b": [1.0, 0.0]},
    "mean": {"a": [[0, 0], [3, 1]], "b": [[1, 1], [9, 9]]},
    "covariance": [[1, 0.5], [0.5, 2]],
}
COLOUR = {
    "sensor": "categorical",
    "columns": ["colour"],
    "symbols": ["red", "blue"],
    "probabilities": {"a": [0.9, 0.1], "b": [0.4, 0.6]},
}
LINEAR = {
    "sensor": "linear",
    "columns": ["colour", "x"],
    "symbols": {"colour": ["red", "blue"]},
    "center": [1, 0.5, 0.5],
    "weights": {"a": [0, 0, 0], "b": [2, 1, -1]},
    "bias": {"a": 0, "b": 0.25},
}


def scenario(sensor):
    return Scenario(hypotheses=["a", "b"], faults=0, agents={"one": sensor})


def model(sensor):
    return scenario(sensor).setting.groups[0].model


def scores(sensor, readings):
    return model(sensor).log_likelihood(np.array(readings, float), np.ones(len(readings), int))


def draws(sensor, law, count=20_000):
    steps = np.arange(count)
    return model(sensor).sample(np.full(count, law), steps, Noise(branch(name_keys(["test"]), steps)))


def test_mixture_matches_scipy_and_marginalises_gaps():
    full, half, empty = scores(MIXTURE, [[1, 2], [1, NAN], [NAN, NAN]])
    pdf = stats.multivariate_normal(cov=MIXTURE["covariance"]).pdf
    assert np.exp(full) == pytest.approx([0.3 * pdf([1, 2]) + 0.7 * pdf([-2, 1]), pdf([0, 1])])
    pdf = stats.norm.pdf
    assert np.exp(half) == pytest.approx([0.3 * pdf(1) + 0.7 * pdf(-2), pdf(0)])
    assert (empty == 0).all()


def test_mixture_samples_its_law():
    assert draws(MIXTURE, 0).mean(axis=0) == pytest.approx([2.1, 0.7], abs=0.05)
    assert draws(MIXTURE, 1).mean(axis=0) == pytest.approx([1, 1], abs=0.05)


def test_the_order_of_components_does_not_tell_hypotheses_apart():
    swapped = {
        "weights": {"a": [0.3, 0.7], "b": [0.7, 0.3]},
        "mean": {"a": [[0, 0], [3, 1]], "b": [[3, 1], [0, 0]]},
    }
    assert len(set(model(MIXTURE | swapped).law_classes())) == 1
    assert len(set(model(MIXTURE).law_classes())) == 2


def test_ranks_give_normal_scores_and_bound_outliers():
    levels = (np.arange(99) + 0.5) / 99
    ranks = Ranks([stats.expon.ppf(levels), np.full(99, 4.0)], 2)
    mapped = ranks.scores(np.array([[stats.expon.ppf(0.8), 4], [1e300, 5], [NAN, NAN]]))
    assert mapped[:2].ravel() == pytest.approx(
        [stats.norm.ppf(0.8), 0, stats.norm.ppf(levels[-1]), 0], abs=1e-3
    )
    assert np.isnan(mapped[2]).all()
    assert ranks.readings(mapped)[0] == pytest.approx([stats.expon.ppf(0.8), 4])


def test_mixed_adds_its_parts_and_survives_saving():
    mixed = {"sensor": "mixed", "parts": [MIXTURE, COLOUR]}
    expected = scores(MIXTURE, [[1, 2], [1, 2]]) + np.log([[0.1, 0.6], [1, 1]])
    saved = scenario(scenario(mixed).agents["one"]).to_table()["agents"]["one"]
    assert scores(saved, [[1, 2, 1], [1, 2, NAN]]) == pytest.approx(expected)
    assert model(mixed).columns == ["x", "y", "colour"]
    assert draws(mixed, 1).mean(axis=0) == pytest.approx([1, 1, 0.6], abs=0.05)


def test_linear_scores_numbers_symbols_and_gaps():
    odds = np.diff(scores(LINEAR, [[0, 3], [1, NAN], [NAN, 0], [NAN, NAN], [0, 1e308]]))[:, 0]
    assert odds[:4] == pytest.approx([0.25 + 4 + 1, 0.25 - 1, 0.25 - 2, 0])
    assert np.isfinite(odds[4])


@pytest.mark.parametrize(
    ("sensor", "exact"),
    [
        (MIXTURE, True),
        (MIXTURE | {"quantiles": [[0, 1], [0, 1]]}, False),
        (LINEAR, False),
        ({"sensor": "mixed", "parts": [MIXTURE, COLOUR]}, True),
        ({"sensor": "mixed", "parts": [MIXTURE | {"exact": False}, COLOUR]}, False),
    ],
)
def test_only_true_likelihoods_count_as_exact(sensor, exact):
    assert scenario(sensor).agents["one"].is_exact == exact


@pytest.mark.parametrize(
    ("sensor", "message"),
    [
        (MIXTURE | {"weights": [0.5, 0.6]}, "weights: the probabilities sum to 1.1"),
        (MIXTURE | {"components": 0}, "components: must be between"),
        (MIXTURE | {"quantiles": [[1, 0], [0, 1]]}, "quantiles: .* rising order"),
        (MIXTURE | {"quantiles": 3}, "quantiles: expected a list"),
        (LINEAR | {"symbols": {"color": ["red"]}}, "did you mean 'colour'"),
        (LINEAR | {"weights": {"a": [0, 0], "b": [1, 1]}}, "weights.a: expected 3 numbers"),
        ({"sensor": "mixed", "parts": [COLOUR, COLOUR]}, "'colour' is listed twice"),
        ({"sensor": "mixed", "parts": [{"sensor": "poisson", "rate": 1}]}, "part 1: the key 'columns'"),
        (Classifier(LogisticRegression()), "expected a fitted classifier"),
        (Classifier(LogisticRegression().fit([[0], [1]], ["a", "c"])), r"classes \(a, c\) lack 'b'"),
        (Classifier(LogisticRegression().fit([[0, 0], [1, 1]], ["a", "b"])), "fitted on 2, not 1"),
    ],
)
def test_bad_declarations_name_their_cause(sensor, message):
    with pytest.raises(InputError, match=message):
        scenario(sensor)


def test_classifier_divides_by_its_training_prior_and_skips_gaps():
    fitted = LogisticRegression().fit([[0], [1], [2], [3]], ["b", "b", "b", "a"])
    found = scores(Classifier(fitted, training_prior={"a": 0.25, "b": 0.75}), [[1.5], [NAN]])
    assert np.exp(found[0]) == pytest.approx(fitted.predict_proba([[1.5]])[0] / [0.25, 0.75])
    assert (found[1] == 0).all()


def test_classifiers_with_margins_or_hard_zeros_give_finite_evidence():
    for estimator in (LinearSVC(), DecisionTreeClassifier()):
        found = scores(Classifier(estimator.fit([[0], [1]], ["a", "b"])), [[0], [1]])
        assert np.isfinite(found).all()
        assert found.argmax(axis=1).tolist() == [0, 1]


def test_a_pipeline_fitted_on_a_frame_gets_its_columns_by_name():
    frame = pd.DataFrame({"colour": ["red", "blue", "red", "blue"], "x": [0.0, 1, 2, 4]})
    encode = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    pipeline = make_pipeline(encode, LogisticRegression()).fit(frame, ["a", "b", "a", "b"])
    sensor = Classifier(pipeline, columns=["x", "colour"], symbols={"colour": ["blue", "red"]})
    assert np.exp(scores(sensor, [[0, 1], [1, 0]])) == pytest.approx(pipeline.predict_proba(frame[:2]))
