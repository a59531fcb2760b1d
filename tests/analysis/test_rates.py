import math

import numpy as np
import pytest
from scipy import stats

import veridic


def checked(sensor, **more):
    return veridic.check(
        {"hypotheses": ["p", "q"], "faults": 0, "rule": "local", "agents": {"a": sensor}, **more}
    )


def rate(sensor, **more):
    (pair,) = (pair for pair in checked(sensor, **more).pairs if pair.truth == "p")
    return pair.rates[0]


def coin(p, q, **more):
    return {
        "sensor": "categorical",
        "symbols": [0, 1],
        "probabilities": {"p": [1 - p, p], "q": [1 - q, q]},
        **more,
    }


def test_built_in_sensors_have_exact_rates():
    assert rate(coin(0.1, 0.4)) == pytest.approx(stats.entropy([0.9, 0.1], [0.6, 0.4]))
    assert rate(coin(0.1, 0.4, temper=0.5)) == pytest.approx(stats.entropy([0.9, 0.1], [0.6, 0.4]) / 2)
    assert rate(coin(0.1, 0.0)) == math.inf
    assert rate(coin(0.1, 0.0, clip=3.0)) == pytest.approx(0.3 + 0.9 * math.log(0.9))
    assert rate({"sensor": "poisson", "rate": {"p": 3, "q": 5}}) == pytest.approx(3 * math.log(3 / 5) + 2)


@pytest.mark.parametrize("width", [1, 2, 5])
def test_normal_rates_match_the_formula(width):
    generator = np.random.default_rng(width)
    shift, (ours, theirs) = (
        generator.normal(size=width),
        (np.atleast_2d(np.cov(generator.normal(size=(width, 20)))) for _ in "pq"),
    )
    inverse = np.linalg.inv(theirs)
    expected = (
        np.trace(inverse @ ours) + shift @ inverse @ shift - width - np.linalg.slogdet(inverse @ ours)[1]
    ) / 2
    laws = {"mean": {"p": 0.0, "q": shift}, "covariance": {"p": ours, "q": theirs}}
    assert rate(veridic.Gaussian(columns=list("abcde"[:width]), **laws)) == pytest.approx(expected)


def test_a_weak_sensor_of_the_users_is_estimated_closely():
    sensor = veridic.Distribution({"p": stats.laplace(0), "q": stats.laplace(0.05)})
    assert rate(sensor) == pytest.approx(0.05 + math.exp(-0.05) - 1, rel=0.03)
    assert any("estimated" in note for note in checked(sensor).notes)
    assert rate(
        veridic.Distribution({"p": stats.uniform(0, 1), "q": stats.uniform(0, 1.1)})
    ) == pytest.approx(math.log(1.1))


def test_a_chain_seen_without_noise_has_the_rate_of_its_transitions():
    ours, theirs = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[0.8, 0.2], [0.6, 0.4]])
    chains = {"c": {"states": ["x", "y"], "transition": {"p": ours, "q": theirs}}}
    sensor = {"sensor": "categorical", "chain": "c", "symbols": [0, 1], "probabilities": np.eye(2)}
    assert rate(sensor, chains=chains) == pytest.approx(
        [0.75, 0.25] @ stats.entropy(ours, theirs, axis=1), rel=0.03
    )


def test_chains_that_differ_only_at_the_start_are_indistinguishable():
    chains = {
        "c": {"states": ["x", "y"], "transition": [[0.5, 0.5]] * 2, "initial": {"p": [1, 0], "q": [0, 1]}}
    }
    result = checked({"sensor": "gaussian", "chain": "c", "mean": [0, 1], "std": 1}, chains=chains)
    assert (result.solvable, result.indistinguishable) == (False, [["p", "q"]])
    assert "Nobody can tell these apart: p, q." in str(result)


def test_a_moving_sensors_rate_is_its_mean_over_the_route():
    scenario = veridic.load("search")
    group, result = scenario.setting.groups[0], veridic.check(scenario, rule="adht-avg")
    steps = np.arange(1, group.model.period + 1)
    pairs = [pair for pair in result.pairs[:60] if pair.sources[0] == "d0"]
    assert pairs
    for pair in pairs:
        truth, rival = map(result.hypotheses.index, (pair.truth, pair.rival))
        assert pair.rates[0] == pytest.approx(group.model.divergences(steps, truth)[:, rival].mean())


def test_scores_get_a_verdict_but_no_rates():
    result = checked({"sensor": "scores"})
    assert (result.solvable, result.predicted_steps, result.pairs[0].rates) == (True, None, [None])
    assert result.to_frame()["rate"].to_list() == [None, None]
