import numpy as np
import pytest
from scipy import stats

import veridic
from veridic.engine.cast import run_keys, simulated_cast
from veridic.engine.evidence import Simulator
from veridic.noise import Noise

COVARIANCE = [[2.0, 0.6], [0.6, 1.0]]
SENSORS = {
    "categorical": veridic.Categorical(
        symbols=["x", "y", "z"], probabilities={"a": [0.5, 0.5, 0], "b": [0.1, 0.2, 0.7]}
    ),
    "gaussian": veridic.Gaussian(columns=["u", "v"], mean={"a": [0, 1], "b": [1, -1]}, covariance=COVARIANCE),
    "poisson": veridic.Poisson(rate={"a": 0.5, "b": 3}),
    "scipy": veridic.Distribution({"a": stats.laplace(0), "b": stats.laplace(1, 2)}),
    "scipy-counts": veridic.Distribution({"a": stats.binom(5, 0.3), "b": stats.binom(5, 0.6)}),
}


def scenario(sensor):
    return veridic.Scenario(hypotheses=["a", "b"], faults=0, agents={"s": sensor})


def scores(sensor, readings):
    model = scenario(sensor).setting.groups[0].model
    return model.log_likelihood(np.array(readings, float), np.arange(len(readings)) + 1)


def test_gaussian_matches_scipy_and_marginalises_a_gap():
    whole, gap, nothing = scores(SENSORS["gaussian"], [[0.3, 2], [np.nan, 2], [np.nan, np.nan]])
    assert whole == pytest.approx(
        [stats.multivariate_normal(mean, COVARIANCE).logpdf([0.3, 2]) for mean in ([0, 1], [1, -1])]
    )
    assert gap == pytest.approx(stats.norm([1, -1], 1).logpdf(2))
    assert not nothing.any()


def test_poisson_matches_scipy():
    assert scores(SENSORS["poisson"], [[4]])[0] == pytest.approx(stats.poisson([0.5, 3]).logpmf(4))


def test_probabilities_are_divided_by_the_training_prior():
    sensor = veridic.Scores(scale="probability", training_prior={"a": 0.8, "b": 0.2})
    assert scores(sensor, [[0.8, 0.2], [0.5, 0.5]]) == pytest.approx(np.log([[1, 1], [0.625, 2.5]]))


@pytest.mark.parametrize("kind", SENSORS)
def test_a_missing_reading_is_no_evidence(kind):
    assert not scores(SENSORS[kind], [[np.nan] * SENSORS[kind].width]).any()


@pytest.mark.parametrize("kind", SENSORS)
def test_samples_follow_the_likelihood(kind):
    """Under `b`, the mean of p(y | a) / p(y | b) is 1 wherever `b` covers `a`. A wrong sampler misses that."""
    model, steps = scenario(SENSORS[kind]).setting.groups[0].model, np.arange(40_000)
    drawn = {
        law: model.sample(np.full(len(steps), law), steps, Noise(run_keys(law, steps))) for law in (0, 1)
    }
    posterior = {
        law: 1 / (1 + np.exp(np.diff(model.log_likelihood(drawn[law], steps)).clip(-99, 99)))
        for law in (0, 1)
    }
    # The bounded form of that identity: the mean posterior over both laws is the prior.
    assert (posterior[0].mean() + posterior[1].mean()) / 2 == pytest.approx(0.5, abs=0.004)
    assert posterior[0].mean() > 0.55


def test_the_categorical_shortcut_draws_what_the_model_does():
    team = veridic.load("swarm-12")
    cast = simulated_cast(team, run_keys(0, np.arange(5)), veridic.Liar.parse("mimic"))
    quick, runs = Simulator(team.setting, cast), np.array([0, 3, 4])
    readings = quick.sampler.draw(team.setting.groups, runs, 7, 20)
    slow = quick.scorer.score(readings, runs, 7, quick.scorer.empty(3, 20))
    assert np.array_equal(quick.log_likelihood(runs, 7, 20), slow)


def test_scores_are_not_proven_unless_declared_exact():
    data = {"s_a": [-1.0] * 9, "s_b": [-2.0] * 9}
    assert veridic.run(scenario(veridic.Scores()), data).guarantee == "none"
    exact = veridic.run(scenario(veridic.Scores(exact=True)), data)
    assert (exact.guarantee, exact.episodes[0].agents["s"].decision) == ("proven", "a")
    with pytest.raises(veridic.InputError, match="cannot be simulated"):
        veridic.run(scenario(veridic.Scores()))
