import numpy as np
import pytest
from scipy import stats

from veridic.hmm import densities


@pytest.mark.parametrize(("laws", "columns", "shared"), [(3, 1, 0), (20, 1, 0), (3, 4, 0), (3, 4, 1)])
def test_gaussian_matches_scipy_on_the_columns_present(laws, columns, shared):
    random = np.random.default_rng(0)
    means, roots = random.normal(size=(laws, columns)), random.normal(size=(laws, columns, columns))
    covariances = (roots @ roots.mT + np.eye(columns))[[0] * laws if shared else slice(None)]
    readings = np.where(random.random((150, columns)) < 0.2, np.nan, random.normal(size=(150, columns)))
    scores = densities.gaussian(readings, means, covariances[0] if shared else covariances)
    for row, reading in list(enumerate(readings))[::7]:
        seen = ~np.isnan(reading)
        for law in range(laws):
            part = reading[seen], means[law, seen], covariances[law][np.ix_(seen, seen)]
            expected = stats.multivariate_normal.logpdf(*part) if seen.any() else 0
            assert scores[row, law] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("columns", [1, 2])
def test_an_outlier_is_never_impossible(columns):
    scores = densities.gaussian(np.full((1, columns), 1e308), np.zeros((2, columns)), np.eye(columns) / 9)
    assert np.isfinite(scores).all()


def test_poisson_matches_scipy():
    counts, rates = np.array([0, 1, 255, 256, 10**6, -1, 0.5]), np.array([0, 0.3, 400])
    np.testing.assert_allclose(densities.poisson(counts, rates), stats.poisson.logpmf(counts[:, None], rates))
    assert not densities.poisson(np.array([np.nan]), rates).any()
