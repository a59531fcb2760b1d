import math

import numpy as np
import pytest
from oracles.mobile import apart, bound, divergence, shuttle_cell

from veridic.errors import InputError
from veridic.noise import Noise, branch
from veridic.sensors.proximity import Proximity

TARGETS = {"near": 8, "far": 28, "absent": [], "both": [8, 20], "twin": 8}
STEPS = np.arange(1, 41)


def make(hypotheses=TARGETS, **keys):
    context = bound(list(hypotheses), width=7, height=5, range=1, routes={"a": [0, 20]})
    return Proximity(**{"miss": 0.2, "false_alarm": 0.1, "targets": TARGETS, **keys}).bind(context)


def law(step, target):
    near = any(apart(shuttle_cell([0, 20], 7, step), cell, 7) <= 1 for cell in np.atleast_1d(target))
    return {0: 0.2, 1: 0.8} if near else {0: 0.9, 1: 0.1}


def test_scores_and_divergences_match_the_definition():
    model = make()
    for reading in (0, 1):
        expected = [[math.log(law(step, target)[reading]) for target in TARGETS.values()] for step in STEPS]
        assert model.log_likelihood(np.full((40, 1), float(reading)), STEPS) == pytest.approx(
            np.array(expected)
        )
    assert not model.log_likelihood(np.full((40, 1), np.nan), STEPS).any()
    expected = [
        [divergence(law(step, 8), law(step, target)) for target in TARGETS.values()] for step in STEPS
    ]
    assert model.divergences(STEPS, 0) == pytest.approx(np.array(expected))


def test_targets_that_are_always_sensed_alike_share_a_class():
    near, far, absent, both, twin = make().law_classes()
    assert near == twin and far == absent and len({near, far, both}) == 3


def test_simulation_follows_the_law_and_equals_sampling_then_scoring():
    model, keys, truth = make(), np.arange(2000, dtype=np.uint64), np.full((2000, 1), 3)
    steps = np.tile(STEPS, 2000)
    readings = model.sample(truth.repeat(40), steps, Noise(branch(keys, STEPS)))
    assert readings.reshape(2000, 40).mean(axis=0) == pytest.approx(
        [law(t, [8, 20])[1] for t in STEPS], abs=0.04
    )
    out = np.empty((1, 2000, 40, 2, 5))[:, :, :, 1]
    model.simulate(keys, truth, 1, out)
    assert np.array_equal(out.reshape(-1, 5), model.log_likelihood(readings, steps))


def test_a_hypothesis_may_be_named_by_its_cell():
    assert np.array_equal(make(["8", "28"], targets=None).near(STEPS), make().near(STEPS)[:, :2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"targets": None}, "'near' is no cell's number"),
        ({"targets": {**TARGETS, "far": 35}}, "targets.far: cell 35 is off the grid"),
        ({"targets": {"near": 1}}, "no entry for the hypothesis 'far'"),
        ({"miss": math.nan}, "miss: must be a chance"),
        ({"miss": 0.9}, "must be below 1"),
        ({"range": -2}, "range must be"),
    ],
)
def test_bad_keys_are_named(change, message):
    with pytest.raises(InputError, match=message):
        make(**change)
