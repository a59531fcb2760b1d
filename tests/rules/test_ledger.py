import math

import numpy as np
import pytest
from oracles.harness import LIARS, play, random_world
from oracles.ledger import Oracle

import veridic
from veridic.engine.cast import run_keys, simulated_cast, story_count
from veridic.engine.job import Job, teams
from veridic.engine.simulate import simulate
from veridic.rules import ledger
from veridic.rules.ledger.levels import Levels, find_levels


@pytest.mark.parametrize("liar", [None, *LIARS])
@pytest.mark.parametrize(
    ("agents", "faults", "density", "zeros"), [(7, 1, 0.3, False), (9, 2, 0.02, False), (4, 0, 0.2, True)]
)
def test_matches_the_oracle(liar, agents, faults, density, zeros):
    seed = [None, *LIARS].index(liar)
    world = random_world(
        seed,
        "ledger",
        agents=agents,
        faults=faults,
        liar=liar,
        density=density,
        zeros=zeros,
        steps=36,
        error=0.1,
    )
    played = play(world)
    ruled_out, convicted = Oracle(world).run(played)
    assert ruled_out[-1].any()
    assert np.array_equal(played.columns["ruled_out"], ruled_out)
    suspects = set(np.flatnonzero(played.batch.opinions().suspects[0]))
    assert set().union(*(convicted[agent] for agent in world.honest)) <= suspects


@pytest.mark.parametrize("liar", [None, *LIARS])
def test_shortcuts_change_no_ruling(liar):
    """A traced run computes every statistic, and an untraced one skips those that cannot fire."""
    for seed in range(6):
        world = random_world(
            seed,
            "ledger",
            agents=10,
            hypotheses=3 + 2 * seed,
            faults=seed % 3,
            liar=liar,
            steps=150,
            density=0.1,
        )
        exact, quick = play(world), play(world, traced=False)
        rulings = [each.batch.states[0].values[0, :, ledger.RULED_OUT_AT] for each in (exact, quick)]
        assert rulings[0].any()
        assert np.array_equal(*rulings)


def team(size=5, faults=1, **more):
    coin = veridic.Categorical(symbols=[0, 1], probabilities={"a": [0.6, 0.4], "b": [0.4, 0.6]})
    agents = {f"s{index}": coin for index in range(size)}
    return veridic.Scenario(hypotheses=["a", "b"], faults=faults, error=0.2, agents=agents, **more)


def share_that_loses_the_truth(scenario, liar, trials=1500, steps=120):
    kind = veridic.Liar.parse(liar)
    job = Job(scenario, steps, story_count((kind,), len(scenario.agents)))
    cast = simulated_cast(scenario, run_keys(1, np.arange(trials)), kind)
    remaining = simulate(job, cast, steps, stops=False).opinions().remaining[:, :, 0]
    kept = np.take_along_axis(remaining, cast.truth[:, None], axis=2)[..., 0]
    return (~kept & cast.honest).any(axis=1).mean()


@pytest.mark.parametrize("liar", LIARS)
def test_the_bound_holds_under_every_liar(liar):
    assert share_that_loses_the_truth(team(), liar, trials=600) <= 0.2
    assert share_that_loses_the_truth(team(independent=False), liar, trials=600) <= 0.2


@pytest.mark.parametrize("independent", [True, False])
def test_halved_levels_break_the_bound(monkeypatch, independent):
    monkeypatch.setattr(
        ledger, "find_levels", lambda team: Levels(*(level / 2 for level in find_levels(team)))
    )
    assert share_that_loses_the_truth(team(independent=independent), "fixed") > 0.24


@pytest.mark.parametrize(("size", "faults"), [(1, 0), (3, 1), (4, 1), (12, 2), (30, 3), (31, 15), (400, 7)])
def test_the_levels_spend_no_more_than_the_error(size, faults):
    witness, own, team_level = find_levels(teams(team(size, faults))[0])
    assert own >= witness
    spent = (size - faults) * math.exp(-witness) + faults * math.exp(-own) + math.exp(-team_level)
    assert 0.19 < spent <= 0.2 * (1 + 1e-12)


def test_evidence_grows_at_the_sum_of_the_honest_rates_less_the_largest():
    divergence = 0.2 * math.log(1.5)
    scenario = team(9, 2)
    loose, strict = veridic.compare(
        scenario, liars="fixed", trials=100, set={"error": [1e-30, 1e-90]}
    ).results
    rate = math.log(1e60) / (strict.steps_mean - loose.steps_mean)
    assert rate == pytest.approx((9 - 2 * 2) * divergence, rel=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_perimeter(seed):
    episode = veridic.run("perimeter", seed=seed).episodes[0]
    assert {agent.decision for agent in episode.honest.values()} == {"intruder"}
    assert episode.suspects == ["heat"]
    under_adht = veridic.run("perimeter", rule="adht", seed=seed)
    assert None in {agent.decision for agent in under_adht.episodes[0].honest.values()}
    assert "undecided" in str(under_adht)


def test_a_two_faced_liar_is_convicted_without_any_decision():
    episode = veridic.run(team(), liars={"s2": "split"}, steps=4, error=1e-9).episodes[0]
    assert episode.suspects == ["s2"]
    assert not any(agent.decision for agent in episode.honest.values())
