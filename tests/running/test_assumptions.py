import numpy as np
import pytest
from recordings import small_batches, temperatures, thermometers, yard_log

import veridic
from veridic.running import assumptions


def refusal(scenario, log):
    result = veridic.run(scenario, log)
    assert result.guarantee == "none"
    assert "veridic fit" in result.statement
    return result.statement


@pytest.mark.parametrize("times", [2, 4, 10])
def test_forward_filled_readings(times):
    log = {name: values.repeat(times)[:100] for name, values in yard_log([2] * 50).items()}
    assert "repeat or follow the one before" in refusal("perimeter", log)


def test_one_sensor_with_memory_among_gaps(monkeypatch):
    log = temperatures(np.zeros(2000))
    log["s3"] = np.convolve(log["s3"], np.ones(3) / np.sqrt(3), "same")
    log["s3"][::4] = np.nan
    small_batches(monkeypatch, 31)
    assert "the readings of s3 repeat" in refusal(thermometers(), log)


def test_a_stretch_replayed_after_a_restart():
    log = {name: np.r_[values[:200], values[150:]] for name, values in yard_log([2] * 400).items()}
    assert "a stretch of readings is repeated near data, row 2" in refusal("perimeter", log)


def test_one_episode_given_twice_breaks_nothing():
    log = {name: np.tile(values, 2) for name, values in yard_log([2] * 100).items()}
    assert veridic.run("perimeter", log | {"episode": np.arange(200) // 100}).guarantee == "proven"


def test_a_copied_sensor(monkeypatch):
    log = yard_log([2] * 300)
    small_batches(monkeypatch, 31)
    assert "the sensors gate, fence move together" in refusal("perimeter", log | {"fence": log["gate"]})


def test_common_noise_matters_only_where_independence_is_claimed():
    random = np.random.default_rng(0)
    log = np.sqrt(0.3) * random.normal(size=(150, 1)) + np.sqrt(0.7) * random.normal(size=(150, 12))
    assert "move together" in refusal(thermometers(12), log)
    assert veridic.run(thermometers(12, independent=False), log).guarantee == "proven"


def test_a_truth_that_differs_between_episodes_is_no_dependence():
    truth = np.random.default_rng(0).integers(3, size=2000).repeat(7)
    log = temperatures(3.0 * truth) | {"episode": np.arange(len(truth)) // 7}
    assert veridic.run(thermometers(gap=3.0), log).guarantee == "proven"


def test_false_alarms_keep_to_their_chance(monkeypatch):
    monkeypatch.setattr(assumptions, "FALSE_ALARM", 0.05)
    scenario = veridic.load("perimeter")
    logs = [yard_log([seed % 3] * 200, seed) for seed in range(100)]
    assert np.mean([veridic.run(scenario, log).guarantee != "proven" for log in logs]) <= 0.05
