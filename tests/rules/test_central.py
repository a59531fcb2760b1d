import numpy as np
from oracles.baseline import every_attack, log_odds, rates, team, trials


@every_attack
def test_it_is_the_posterior_of_all_honest_readings(liar):
    liars, gaps = {"0": liar} if liar else {}, [1, 0.5, 0.2]
    alone = log_odds(trials(team("local", gaps), 30, liars=liars))[:, len(liars) :]
    together = log_odds(trials(team("central", gaps), 30, liars=liars))[:, len(liars) :]
    np.testing.assert_allclose(together - alone.sum(axis=1, keepdims=True), 0, atol=1e-9)


def test_the_rate_is_the_sum_of_the_honest_divergences():
    np.testing.assert_allclose(rates(team("central", [2, 1, 1, 0]), liars={"0": "mimic"})[1:], 1.0, rtol=0.03)


def test_error_and_length_are_those_of_wald_s_test():
    verdicts = trials(team("central", [0.1] * 4), 5000, 4000, stops=True).verdicts()
    assert 0.03 < (verdicts.decision == 1).mean() < 0.053
    assert 1.0 < verdicts.steps.mean() / (0.9 * np.log(19) / (4 * 0.1**2 / 2)) < 1.12
