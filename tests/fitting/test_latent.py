import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from veridic.fitting.episodes import Episodes
from veridic.fitting.latent import Smoother, fit_latent


def episodes(lengths, labels):
    lengths, labels = np.array(lengths), np.array(labels)
    return Episodes(["a", "b"], [], lengths.cumsum() - lengths, lengths, labels, 0 * labels)


def test_the_smoother_matches_a_round_of_hmmlearn():
    initial, transition = np.array([0.3, 0.7]), np.array([[0.9, 0.1], [0.4, 0.6]])
    emission, lengths = np.array([[0.8, 0.2], [0.3, 0.7]]), [7, 30, 1, 12]
    symbols = np.random.default_rng(0).integers(2, size=(sum(lengths), 1))
    oracle = CategoricalHMM(2, n_iter=1, init_params="", params="t", transmat_prior=1.5)
    oracle.startprob_, oracle.transmat_, oracle.emissionprob_ = initial, transition, emission
    smoother = Smoother(episodes(lengths, [0] * 4))
    posterior, moved, total = smoother(initial[None], transition[None], emission.T[symbols[:, 0]])
    assert posterior == pytest.approx(oracle.predict_proba(symbols, lengths))
    assert total == pytest.approx(oracle.score(symbols, lengths))
    assert moved[0] == pytest.approx(oracle.fit(symbols, lengths).transmat_)


@pytest.mark.parametrize("chained", [False, True])
def test_known_parameters_are_recovered_through_gaps(chained):
    generator = np.random.default_rng(0)
    states = np.concatenate([(generator.random(3000) < switch).cumsum() % 2 for switch in (0.05, 0.6)])
    numbers = generator.normal(2 * states - 1, 0.4)[:, None]
    numbers[generator.random(6000) < 0.1] = np.nan
    model = fit_latent(numbers, numbers[:, :0], [], episodes([3000, 3000], [0, 1]), 2, chained)
    assert model.means.ravel() == pytest.approx([-1, 1, -1, 1], abs=0.05)
    assert model.covariances.ravel() == pytest.approx(0.16, abs=0.03)
    if chained:
        assert model.transition[:, 0, 1] == pytest.approx([0.05, 0.6], abs=0.03)
