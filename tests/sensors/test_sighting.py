import itertools
import math

import numpy as np
import pytest
from oracles.mobile import apart, bound, cell_of, divergence, random_shuttles, sighting_law
from scipy.stats import chisquare

from veridic.errors import InputError
from veridic.noise import Noise, branch
from veridic.sensors.base import Sensor
from veridic.sensors.sighting import Sighting

NETWORK, AGENT, OTHERS = random_shuttles(3), 1, (0, 2, 3)
NOISY = {"sigma": 1.3, "miss": 0.2, "false_alarm": 0.1}
EXACT = {"sigma": 0.7, "miss": 0.0, "false_alarm": 0.0}


def make(form="joint", network=NETWORK, **keys):
    return Sighting(**{**NOISY, **keys}).bind(bound(form, AGENT, **network))


def law(other, compromised, step, camera):
    own, seen = cell_of(NETWORK, AGENT, False, step), cell_of(NETWORK, other, compromised, step)
    return sighting_law(own, seen, 7, 5, 2, **camera)


@pytest.mark.parametrize("camera", [NOISY, EXACT])
def test_likelihoods_match_the_definition_in_both_forms(camera):
    generator, joint, factored = np.random.default_rng(0), make(**camera), make("factored", **camera)
    for step in range(1, 40):
        seen = {other: generator.choice([-1] * 9 + list(law(other, 0, step, camera))) for other in OTHERS}
        chances = np.array(
            [
                [1, 0] if j == AGENT else [law(j, bad, step, camera)[seen[j]] for bad in (0, 1)]
                for j in range(4)
            ]
        )
        readings = np.array([list(seen.values())], float), np.array([step])
        assert np.exp(factored.log_likelihood(*readings))[0] == pytest.approx(
            chances.ravel(), rel=1e-9, abs=0
        )
        products = [math.prod(chances[j, option >> j & 1] for j in range(4)) for option in range(16)]
        assert np.exp(joint.log_likelihood(*readings))[0] == pytest.approx(products, rel=1e-9, abs=0)


def test_gaps_and_cells_out_of_view_are_no_evidence():
    hidden = next(cell for cell in range(35) if cell not in law(0, 0, 1, NOISY))
    terms = make().terms(np.array([[np.nan, hidden, np.nan]]), np.array([1]))
    assert terms[0].tolist() == [[0, 0], [0, -np.inf], [0, 0], [0, 0]]


@pytest.mark.parametrize("step", [1, 4, 9])
def test_samples_follow_the_law(step):
    count = 30_000
    readings = make().sample(
        np.full(count, 0b0100), np.full(count, step), Noise(branch(np.uint64([step]), np.arange(count)))
    )
    for column, other in zip(readings.T, OTHERS, strict=True):
        expected = law(other, other == 2, step, NOISY)
        counts = [(column == reading).sum() for reading in expected]
        assert chisquare(counts, count * np.array(list(expected.values()))).pvalue > 1e-3


@pytest.mark.parametrize("form", ["joint", "factored"])
def test_simulation_equals_sampling_then_scoring(form):
    model, keys, steps = make(form), np.arange(6, dtype=np.uint64), np.arange(5, 35)
    space = model.space
    truth = space.encode(np.random.default_rng(0).random((6, 4)) < 0.4)
    readings = model.sample(truth.repeat(30, axis=0), np.tile(steps, 6), Noise(branch(keys, steps)))
    out = np.empty((space.questions, 6, 30, 4, space.options))[:, :, :, AGENT]
    model.simulate(keys, truth, 5, out)
    assert np.array_equal(
        np.moveaxis(out, 0, 2).reshape(180, -1), model.log_likelihood(readings, np.tile(steps, 6))
    )


@pytest.mark.parametrize("camera", [NOISY, EXACT])
def test_divergences_match_the_definition(camera):
    found = make(**camera).divergences(np.arange(1, 21))
    for step, other, bad in itertools.product(range(1, 21), OTHERS, (0, 1)):
        expected = divergence(law(other, bad, step, camera), law(other, 1 - bad, step, camera))
        assert found[step - 1, other, bad] == pytest.approx(expected, abs=1e-12)


def test_sources_match_a_walk_through_the_whole_period():
    outcomes = []
    for seed in range(60):
        network = random_shuttles(seed, reach=seed % 4)
        # Routes that share a start, or are the same, often coincide just when they are in range.
        network["alternatives"]["u0"][0] = network["routes"]["u0"][0]
        network["alternatives"]["u3"] = network["routes"]["u3"]
        model = make(network=network)
        for other in OTHERS:
            steps = range(1, model.period_with(other) + 1)
            walk = (
                [cell_of(network, *who, t) for who in ((AGENT, 0), (other, 0), (other, 1))] for t in steps
            )
            source = any(a != b and min(apart(own, a, 7), apart(own, b, 7)) <= seed % 4 for own, a, b in walk)
            assert model.sources[other] == source
            outcomes.append(source)
        mask = sum(1 << j for j in range(4) if model.sources[j])
        classes = model.law_classes()
        assert all((classes[a] == classes[b]) == (not (a ^ b) & mask) for a in range(16) for b in range(16))
        pairs = make("factored", network).law_classes().reshape(4, 2)
        assert np.array_equal(pairs[:, 0] != pairs[:, 1], model.sources) and model.sources[AGENT]
    assert 30 < sum(outcomes) < 120


def test_a_uav_seen_only_where_its_routes_coincide_is_no_source():
    routes, alternatives = {"u0": [0, 3], "u1": 0}, {"u0": [0, 21]}
    network = {"width": 7, "height": 5, "range": 0, "routes": routes, "alternatives": alternatives}
    assert make(network=network).sources.tolist() == [False, True]
    assert make(network={**network, "alternatives": {"u0": [0, 14]}}).sources.tolist() == [True, True]


def test_both_rates_are_required():
    with pytest.raises(InputError, match="'miss' is required"):
        Sensor.parse({"sensor": "sighting", "sigma": 1, "false_alarm": 0})


@pytest.mark.parametrize(
    ("change", "message"),
    [({"sigma": 0}, "sigma: must be positive"), ({"columns": ["a"]}, r"one per other agent \(3\)")],
)
def test_bad_keys_are_named(change, message):
    with pytest.raises(InputError, match=message):
        make(**change)
