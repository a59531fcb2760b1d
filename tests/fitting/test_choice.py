"""Each family is chosen on data that only it can tell apart."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import veridic
from veridic.fitting.choice import assign_folds
from veridic.fitting.episodes import Episodes

STEPS, EPISODES = 20, 120
EPISODE = np.arange(EPISODES).repeat(STEPS)
SECOND = EPISODE % 2 == 1


def shifted(random):
    return {"x": random.normal(0.5 * SECOND), "y": random.normal(size=len(SECOND))}


def spread(random):
    return {"x": random.normal(0, np.where(SECOND, 1.6, 1))}


def two_peaks(random):
    peaks = 0.95 * random.choice([-1, 1], len(SECOND)) + random.normal(0, 0.31, len(SECOND))
    return {"x": np.where(SECOND, peaks, random.normal(size=len(SECOND)))}


def switching(random):
    return (random.random(len(SECOND)) < np.where(SECOND, 0.1, 0.5)).cumsum() % 2


def sticky_numbers(random):
    return {"x": random.normal(3 * switching(random))}


def sticky_symbols(random):
    return {"x": np.array(["off", "on"])[switching(random)]}


def symbols(random):
    return {"x": np.where(random.random(len(SECOND)) < np.where(SECOND, 0.7, 0.4), "on", "off")}


def codes(random):
    return {
        "x": np.where(
            random.random(len(SECOND)) < np.where(SECOND, 0.6, 0.3), 2, random.choice([1, 3], len(SECOND))
        )
    }


def table(make, seed):
    return {"episode": EPISODE, "label": np.where(SECOND, "second", "first")} | make(
        np.random.default_rng(seed)
    )


def right(scenario, data):
    return np.mean([one.agents["one"].best == one.truth for one in veridic.run(scenario, data).episodes])


@pytest.mark.parametrize(
    ("make", "model"),
    [
        (shifted, "gaussian"),
        (spread, "gaussian, own covariances"),
        (two_peaks, "mixture"),
        (sticky_numbers, "hidden-markov"),
        (sticky_symbols, "hidden-markov"),
        (symbols, "categorical"),
        (codes, "categorical"),
    ],
)
def test_the_right_family_is_chosen_saved_and_works_on_new_data(make, model, tmp_path):
    result = veridic.fit(table(make, 0), agents={"one": "[xy]"}, output=tmp_path / "fitted.toml")
    assert result.agents["one"].model.startswith(model)
    assert right(tmp_path / "fitted.toml", table(make, 1)) > 0.8


def untidy(random):
    x = random.normal(0.7 * SECOND)
    x[random.random(len(x)) < 0.2] = np.nan
    return {
        "x": x,
        "mode": symbols(random)["x"],
        "firmware": np.full(len(x), 7),
        "spare": np.full(len(x), np.nan),
    }


@pytest.mark.parametrize("family", ["gaussian", "classifier", "mixture", "hidden-markov"])
def test_every_family_takes_text_gaps_constants_and_new_symbols(family, tmp_path):
    path, columns = tmp_path / "fitted.toml", ["mode", "x", "firmware", "spare"]
    result = veridic.fit(table(untidy, 0), agents={"one": columns}, models=family, output=path)
    assert result.agents["one"].model.startswith(family)
    assert result.agents["one"].columns == ["x", "mode"]
    assert "one leaves out firmware (constant), spare (empty)." in result.notes
    fresh = table(untidy, 1)
    fresh["mode"][::4] = "new"
    assert veridic.run(path, fresh).episodes == veridic.run(result.scenario, fresh).episodes
    assert veridic.load(path).digest == result.calibration.digest
    assert right(path, fresh) > 0.85


def test_any_scikit_learn_classifier_can_compete(tmp_path):
    def crossed(random):
        x, y = random.normal(size=(2, len(SECOND)))
        return {"x": x, "y": np.abs(y) * np.sign(x) * np.where(SECOND, 1, -1)}

    options = {"agents": {"one": ["x", "y"]}, "models": ["classifier", KNeighborsClassifier()]}
    result = veridic.fit(table(crossed, 0), **options)
    assert result.agents["one"].model == "KNeighborsClassifier"
    assert right(result.scenario, table(crossed, 1)) > 0.95
    with pytest.raises(veridic.InputError, match="cannot be saved"):
        veridic.fit(table(crossed, 0), output=tmp_path / "fitted.toml", **options)


def test_a_column_that_only_identifies_the_group_earns_no_trust():
    random, group = np.random.default_rng(0), EPISODE // 4
    label = np.where(group % 2, "second", "first")
    data = {"episode": EPISODE, "label": label, "day": group, "one": random.normal(size=30)[group]}
    data["one"] = data["one"] + random.normal(0, 0.001, len(group))
    result = veridic.fit(data, agents=["one"], group="day")
    assert result.agents["one"].right_alone < 0.75
    assert result.expected.decided < 0.4


def test_folds_keep_groups_whole_unless_a_label_has_only_one():
    groups, notes = np.arange(70) // 10, []
    labels = np.where(groups == 6, 2, np.arange(70) % 2)
    ones = np.ones(70, int)
    folds = assign_folds(Episodes(["a", "b", "rare"], [], ones, ones, labels, groups), notes)
    assert [len(set(folds[groups == group])) for group in range(7)] == [1, 1, 1, 1, 1, 1, 5]
    assert "too few groups show them: 'rare'" in notes[0]
