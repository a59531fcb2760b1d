import numpy as np
import pandas as pd
import polars as pl
import pytest
from hmmlearn import hmm
from oracles.hidden_markov import (
    HMMLEARN_KINDS,
    hmmlearn_model,
    random_laws,
    running_log_likelihood,
    sum_over_paths,
)
from scipy import stats

from veridic.errors import InputError
from veridic.hmm import scoring
from veridic.hmm.model import Categorical, Gaussian, HiddenMarkov, Poisson
from veridic.hmm.scoring import score

STICKY = [[0.9, 0.1], [0.2, 0.8]]
COIN = HiddenMarkov(STICKY, Categorical([[0.7, 0.3], [0.1, 0.9]]))
LEVEL = HiddenMarkov(STICKY, Gaussian([0, 2], [1, 3]))
PLANE = HiddenMarkov(STICKY, Gaussian([[0, 0], [1, 2]], [[2, 1], [1, 2]]))


@pytest.mark.parametrize("kind", HMMLEARN_KINDS)
@pytest.mark.parametrize("columns", [1, 3])
def test_matches_hmmlearn_for_every_kind_of_model(kind, columns):
    peer = hmmlearn_model(kind, 3, np.random.default_rng(1), columns)
    readings = peer.sample(200, random_state=0)[0]
    assert score(peer, readings).item() == pytest.approx(peer.score(readings), rel=1e-9)


@pytest.mark.parametrize("states", [1, 2, 4, 5, 16, 64, 70])
@pytest.mark.parametrize("kind", ["categorical", "gaussian-diag"])
def test_matches_hmmlearn_on_sequences_of_unequal_length(kind, states, monkeypatch):
    monkeypatch.setattr(scoring, "_CHUNK", 1)
    random = np.random.default_rng(states)
    peer = hmmlearn_model(kind, states, random, columns=1)
    peer.implementation = "scaling"
    lengths = [*random.integers(1, 60, 20), 2500, 1, 700]
    draw = (lambda size: random.integers(4, size=size)) if kind == "categorical" else random.standard_normal
    sequences = [draw((length, 1)) for length in lengths]
    expected = [[peer.score(sequence)] for sequence in sequences]
    np.testing.assert_allclose(score(peer, sequences), expected, rtol=1e-9)
    np.testing.assert_allclose(score(peer, np.vstack(sequences), lengths=lengths), expected, rtol=1e-9)


def test_matches_a_model_that_hmmlearn_fitted():
    readings = hmmlearn_model("gaussian-full", 2, np.random.default_rng(0)).sample(300, random_state=0)[0]
    peer = hmm.GaussianHMM(2, covariance_type="spherical", random_state=0).fit(readings)
    assert score(peer, readings).item() == pytest.approx(peer.score(readings), rel=1e-9)


def test_matches_the_sum_over_paths_with_zeros_and_gaps():
    random, impossible = np.random.default_rng(2), 0
    for _ in range(20):
        initial, transition, emission = (random_laws(random, rows, 3, zeros=0.5) for rows in (1, 3, 3))
        symbols = random.integers(4, size=(11, 5))
        likelihoods = np.vstack([emission.T, np.ones(3)])
        expected = [sum_over_paths(initial[0], transition, likelihoods[row]) for row in symbols]
        model = HiddenMarkov(transition, Categorical(emission), initial[0])
        scores = score(model, np.where(symbols == 3, np.nan, symbols))
        np.testing.assert_allclose(scores[:, 0], expected, rtol=1e-9, atol=1e-14)
        impossible += np.isneginf(expected).sum()
    assert 20 < impossible < 200


def test_a_state_too_unlikely_for_a_float_can_still_explain_a_reading():
    model = HiddenMarkov(np.eye(2), Categorical([[1, 0], [0.001, 0.999]]), [0.5, 0.5])
    expected = np.log(0.5) + 2000 * np.log(0.001) + np.log(0.999)
    np.testing.assert_allclose(score(model, [[0] * 2000 + [1]] * 9), expected, rtol=1e-12)


def test_outliers_and_one_way_chains_match_the_recursion_in_logs():
    transition = [[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]]
    means = np.array([0.0, 50, 100])
    readings = np.random.default_rng(3).choice([0, 50, 100, 1e4], size=(10, 80))
    densities = stats.norm.logpdf(readings[..., None], means)
    expected = [[running_log_likelihood([1, 0, 0], transition, rows)[-1]] for rows in densities]
    model = HiddenMarkov(transition, Gaussian(means, 1), [1, 0, 0])
    np.testing.assert_allclose(score(model, readings), expected, rtol=1e-9)


def test_an_impossible_count_spoils_only_its_own_sequence():
    model = HiddenMarkov(STICKY, Poisson([0, 0]))
    assert score(model, [[0, 1, 0]] + [[0, 0, 0]] * 9)[:, 0] == pytest.approx([-np.inf] + [0] * 9)


def test_stays_exact_over_ten_million_readings():
    readings = np.random.default_rng(4).integers(2, size=10**7)
    memoryless = HiddenMarkov(STICKY, Categorical([[0.3, 0.7]] * 2))
    expected = readings.sum() * np.log(0.7) + (len(readings) - readings.sum()) * np.log(0.3)
    scores = score([memoryless, COIN, LEVEL], readings)[0]
    assert np.isfinite(scores).all()
    assert scores[0] == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    "sequence",
    [
        (0, None, 1),
        [[0], [np.nan], [1]],
        np.ma.array([0, 7, 1], mask=[0, 1, 0]),
        np.array([0, np.nan, 1], np.float32),
        pd.Series([0, None, 1], dtype="Int64"),
        pd.DataFrame({"y": [0, None, 1]}),
        pl.Series([0, None, 1]),
        pl.DataFrame({"y": [0, None, 1]}),
    ],
)
def test_takes_a_sequence_in_any_usual_form(sequence):
    expected = sum_over_paths([2 / 3, 1 / 3], STICKY, [[0.7, 0.1], [1, 1], [0.3, 0.9]])
    assert score(COIN, sequence).item() == pytest.approx(expected)


def test_gives_a_row_per_sequence_and_a_column_per_model():
    scores = score({"coin": COIN, "level": LEVEL}, [[0, 1], [], [1]])
    assert scores.shape == (3, 2)
    assert scores[1].tolist() == [0, 0]
    assert scores[2, 0] == pytest.approx(np.log(0.5))
    assert score(LEVEL, []).tolist() == [[0]]


def test_a_missing_column_is_marginalised():
    first_column = HiddenMarkov(STICKY, Gaussian([0, 1], 2))
    assert score(PLANE, [[0.5, None], [2, None]]) == pytest.approx(score(first_column, [0.5, 2]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: score(COIN, [[0, 1], [1, 2]]), "sequence 1, reading 1 .* 2 is not a symbol from 0 to 1"),
        (lambda: score(COIN, [0, -1]), "-1 is not a symbol"),
        (lambda: score(COIN, [0, 0.5]), "0.5 is not a symbol"),
        (lambda: score(COIN, ["a", "b"]), "expected numbers"),
        (lambda: score(LEVEL, [0, np.inf]), "inf is not finite"),
        (lambda: score(HiddenMarkov(STICKY, Poisson([1, 2])), [1.5]), "1.5 is not a count"),
        (lambda: score(PLANE, [1, 2, 3]), r"shape \[steps, 2\], not \[3\]"),
        (lambda: score([PLANE, LEVEL], [1]), "same number of columns"),
        (lambda: score(COIN, [0, 1], lengths=[1, 2]), "add up to 3, but there are 2"),
        (lambda: score([], [0]), "no models"),
        (lambda: score([COIN, "coin"], [0]), r"models\[1\]: expected a HiddenMarkov"),
        (lambda: score(hmm.GaussianHMM(2), [0]), "not fitted"),
        (lambda: HiddenMarkov(np.transpose(STICKY), COIN.emission), "transpose it"),
        (lambda: HiddenMarkov(np.eye(3), COIN.emission), r"shape \[2, 2\]"),
        (lambda: HiddenMarkov(np.eye(2), COIN.emission), "give the initial law"),
        (lambda: Gaussian([0, 1], [1, 0]), "not positive definite"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
