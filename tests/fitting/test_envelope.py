import numpy as np
import polars as pl
import pytest

import veridic

AGENTS = {name: f"{name}_*" for name in "abcde"}


def machine_log(levels, seed, steps=30):
    """An episode per level. Every agent reads a temperature and a load that both rise with it."""
    random, level = np.random.default_rng(seed), np.repeat(levels, steps)
    columns = {"episode": np.arange(len(level)) // steps, "label": level}
    for name in AGENTS:
        offset = random.normal(0, 0.2, len(levels)).repeat(steps)
        columns[f"{name}_heat"] = random.normal(20 + 2 * level + offset)
        columns[f"{name}_load"] = random.normal(level + offset)
    return pl.DataFrame(columns)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    path = tmp_path_factory.mktemp("envelope") / "machine.toml"
    veridic.fit(machine_log([0, 1, 2] * 40, 0), agents=AGENTS, faults=1, models="gaussian", output=path)
    return veridic.load(path)


def test_new_episodes_like_the_old_raise_no_alarm(fitted):
    result = veridic.run(fitted, machine_log([0, 1, 2] * 300, 1))
    assert (result.guarantee, result.notes) == ("calibrated", ())


@pytest.mark.parametrize(
    ("spoiled", "cause"),
    [
        (pl.col("c_heat") * 1.8 + 32, "range"),
        (pl.col("c_heat", "c_load") / 1000, "range"),
        (pl.col("c_heat", "c_load").first().over("episode"), "stuck"),
        (pl.col("c_heat", "c_load") * np.nan, "dead"),
    ],
)
def test_one_broken_sensor_is_named_and_the_others_decide(fitted, spoiled, cause):
    result = veridic.run(fitted, machine_log([0, 1, 2] * 10, 2).with_columns(spoiled))
    assert all(
        [(one.agent, one.cause) for one in episode.misfits] == [("c", cause)] for episode in result.episodes
    )
    assert np.mean([one.agents["a"].decision == one.truth for one in result.episodes]) > 0.8
    assert cause == "dead" or not any(one.agents["c"].decision for one in result.episodes)
    assert result.guarantee == "calibrated"
    assert "in 30 of 30 episodes (0, 1, 2 and 27 more): c " in result.notes[0]


def test_a_broken_sensor_beside_a_liar_is_more_than_the_calibration_covers(fitted):
    log = machine_log([0, 1, 2], 2).with_columns(pl.col("c_heat") * 10)
    assert veridic.run(fitted, log, liars={"a": "fixed"}).guarantee == "none"


def test_a_new_state_gets_no_decision(fitted):
    log = machine_log([5] * 10, 3)
    assert veridic.run(fitted, log, checks=False).to_frame()["decision"].null_count() == 0
    result = veridic.run(fitted, log)
    assert result.to_frame()["decision"].null_count() == 50
    assert result.guarantee == "none"


def test_a_damaged_envelope_is_refused(fitted):
    table = fitted.to_table()
    table["agents"]["a"]["envelope"]["knee"] = [0.0]
    with pytest.raises(veridic.InputError, match=r"agents\.a.*one number per column"):
        veridic.Scenario(**table)
