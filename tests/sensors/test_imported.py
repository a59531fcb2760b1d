import numpy as np
import polars as pl
import pytest
from oracles.hidden_markov import HMMLEARN_KINDS, hmmlearn_model
from scipy.special import softmax

import veridic
from veridic.hmm.model import Categorical, Gaussian, Mixture


def scenario_of(models, **options):
    chain, sensor = veridic.from_hmmlearn(models, "gait", **options)
    return veridic.Scenario(hypotheses=list(models), faults=0, chains={"gait": chain}, agents={"a": sensor})


def final_belief(scenario, table, folder):
    veridic.run(scenario, table, rule="local", trace=folder / "trace.csv")
    return pl.read_csv(folder / "trace.csv")["local"].to_numpy()[-len(scenario.hypotheses) :]


@pytest.mark.parametrize("kind", HMMLEARN_KINDS)
def test_a_saved_import_of_unequal_models_scores_as_hmmlearn_does(kind, tmp_path):
    random, columns = np.random.default_rng(0), ["x", "y"] if "-" in kind else ["x"]
    models = {f"h{states}": hmmlearn_model(kind, states, random, len(columns)) for states in (1, 2, 5)}
    readings = models["h2"].sample(12, random_state=0)[0]
    scenario_of(models, columns=columns).save(tmp_path / "gait.toml")
    belief = final_belief(
        veridic.load(tmp_path / "gait.toml"), pl.DataFrame(readings, schema=columns), tmp_path
    )
    np.testing.assert_allclose(
        belief, softmax([model.score(readings) for model in models.values()]), rtol=1e-6
    )


@pytest.mark.parametrize(
    "emissions",
    [
        [Categorical([[0.5, 0.5]]), Categorical([[0.2, 0.3, 0.5]])],
        [
            Mixture([[0.3, 0.7]], Gaussian([0, 1], 1)),
            Mixture([[0.2, 0.3, 0.5]], Gaussian([0, 2, 3], [1, 2, 3])),
        ],
        [Mixture([[1]], Gaussian([0], 1)), Mixture([[1]], Gaussian([1], 2))],
    ],
)
def test_models_may_differ_in_symbols_and_components(emissions, tmp_path):
    models = {f"h{index}": veridic.HiddenMarkov([[1]], one) for index, one in enumerate(emissions)}
    belief = final_belief(scenario_of(models), pl.DataFrame({"a": [0, 1, 1]}), tmp_path)
    np.testing.assert_allclose(belief, softmax(veridic.score(models, [0, 1, 1])[0]), rtol=1e-6)


def pair(first, second=None, columns=1):
    random = np.random.default_rng(1)
    return {
        name: hmmlearn_model(kind, 2, random, columns)
        for name, kind in (("p", first), ("q", second or first))
    }


def test_an_import_proves_nothing_unless_declared_exact():
    assert veridic.run(scenario_of(pair("poisson"))).guarantee == "none"
    assert veridic.run(scenario_of(pair("poisson"), exact=True)).guarantee == "proven"


@pytest.mark.parametrize(
    ("models", "options", "cause"),
    [
        ([], {}, "a dict with a model for each hypothesis"),
        ({"p": "model"}, {}, r"models\['p'\]: expected a HiddenMarkov"),
        (pair("poisson", "categorical"), {}, "one kind and width"),
        (pair("gaussian-diag", columns=2), {}, "columns: the models read 2"),
        (pair("poisson", columns=2), {"columns": ["x", "y"]}, "a poisson sensor reads one"),
        (pair("categorical"), {"symbols": ["x"]}, "symbols: the models have 4, not 1"),
    ],
)
def test_bad_input_names_its_cause(models, options, cause):
    with pytest.raises(veridic.InputError, match=cause):
        veridic.from_hmmlearn(models, **options)
