import json

import numpy as np
import polars as pl
import pytest
from oracles.mobile import apart, cell_of

import veridic
from veridic.errors import InputError
from veridic.noise import Noise, branch
from veridic.studies.uav import WINDOW, variant
from veridic.studies.uav_fleets import random_fleet
from veridic.studies.uav_result import Figure, judge


def measured(scenario, trials):
    results = veridic.compare(scenario, ["adht", "ledger"], trials=trials, workers=1).results
    assert [(entry.wrong, entry.undecided) for entry in results] == [(0, 0), (0, 0)]
    return [entry.steps_mean for entry in results]


@pytest.mark.parametrize("liar", [None, "silent"])
def test_the_five_uavs_find_the_compromised_one_in_six_steps(liar):
    assert measured(variant("uav", liar), 50) == pytest.approx([6, 6], abs=0.3)


@pytest.mark.parametrize(("liar", "rate"), [(None, 0.0), ("silent", 0.0), ("silent", 0.1)])
def test_ledger_needs_at_most_half_of_adhts_steps_on_twelve_uavs(liar, rate):
    adht, ledger = measured(variant("uav-12", liar, miss=rate, false_alarm=rate), 4)
    assert ledger <= adht / 2


def test_the_liars_are_the_truth(cli):
    episode = json.loads(cli("run", "uav", "--liar", "u1=silent", "--json").out)["episodes"][0]
    assert episode["truth"] == "u1"
    assert {agent["decision"] for agent in episode["agents"].values() if agent["honest"]} == {"u1"}
    assert veridic.run("uav", liars={}).episodes[0].agents["u3"].decision == "none"


def test_a_liar_that_the_truth_calls_honest_is_refused():
    scenario = veridic.load("uav").replace(simulation={"truth": "u3", "liars": {"u1": "silent"}})
    with pytest.raises(InputError, match="liars must be the compromised agents"):
        veridic.run(scenario)


@pytest.mark.parametrize("form", ["joint", "factored"])
def test_ledger_keeps_its_error_with_poor_cameras_under_every_attack(form):
    scenario = variant("uav", sigma=3.0, miss=0.4, false_alarm=0.3)
    scenario = scenario.replace(hypotheses={"kind": "compromised", "form": form}, error=0.2)
    for entry in veridic.compare(scenario, "ledger", "all", trials=100, workers=1).results:
        assert entry.wrong <= 0.2 and entry.undecided < 0.5, entry.liars


def test_a_fleet_too_large_for_the_joint_form_runs_in_the_factored_one():
    table = random_fleet(24, 2)
    assert veridic.run(veridic.Scenario(**table)).episodes[0].agents["u0"].decision == "u22+u23"
    with pytest.raises(InputError, match='use form = "factored"'):
        veridic.Scenario(**table, rule="adht")


@pytest.mark.parametrize(("example", "truth"), [("uav", "u3"), ("search", "29")])
def test_recorded_readings_lead_to_their_truth(example, truth, tmp_path):
    scenario, steps, columns = veridic.load(example), np.arange(1, 201), {}
    setting = scenario.setting
    answers = np.tile(setting.space.parse(truth), (len(steps), 1)).squeeze()
    for name, group in zip(setting.agents, setting.groups, strict=True):
        readings = group.model.sample(answers, steps, Noise(branch(setting.agent_keys[group.agents], steps)))
        columns |= dict(zip(group.columns(name), readings.T.astype(int), strict=True))
    pl.DataFrame(columns).with_columns(label=pl.lit(truth)).write_csv(tmp_path / "log.csv")
    (episode,) = veridic.run(scenario, tmp_path / "log.csv").episodes
    assert episode.truth == truth
    assert {agent.decision for name, agent in episode.agents.items() if name != truth} == {truth}


def test_a_recorded_cell_off_the_grid_is_named():
    names = [f"u{one}_u{other}" for one in range(5) for other in range(5) if one != other]
    table = pl.DataFrame({name: [None, None] for name in names} | {"u2_u4": [None, 100]})
    with pytest.raises(InputError, match=r"u2_u4.*a cell from 0 to 99, or -1"):
        veridic.run("uav", table)


@pytest.mark.parametrize("example", ["uav-12", "search"])
def test_a_saved_example_runs_as_before(example, tmp_path):
    veridic.load(example).save(tmp_path / "copy.toml")
    assert veridic.run(tmp_path / "copy.toml").episodes == veridic.run(example).episodes


@pytest.mark.parametrize(
    ("first", "verdict"),
    [
        ((5, 4, 6), "holds"),
        ((15, 14, 16), "does not hold"),
        ((5, 0, 10), "tie"),
        ((9.6, 9.6, 9.6), "tie"),
    ],
)
def test_a_claim_needs_a_clear_and_sizeable_gap(first, verdict):
    assert judge(Figure("a", first[0], first[1:], 9), Figure("b", 10, (9.9, 10.1), 9)) == verdict


@pytest.fixture(scope="module")
def study():
    return veridic.reproduce("uav", trials=60, examples=["uav"])


def test_on_five_uavs_the_rules_converge_alike_and_averaging_is_slower(study):
    assert [claim.verdict for claim in study.claims] == ["holds", "tie", "tie", "tie", "does not hold"]
    assert study.claims[-1].ledger.value == pytest.approx(12, abs=1)
    assert study.to_frame().height == 14 and "does not hold" in str(study)
    assert all(history.actual[-1] > 0.99 for history in study.histories)


def test_sdht_is_counted_as_sharing_when_it_has_enough_sources_in_range(study):
    scenario = veridic.load("uav")
    network, sources = (
        scenario.network.to_table(),
        np.array([one.model.sources for one in scenario.setting.groups]),
    )
    expected = []
    for step in range(1, WINDOW + 1):
        cells = [cell_of(network, agent, agent == 3, step) for agent in range(5)]
        heard = [[apart(cells[agent], cell, 10) <= 4 for cell in cells] for agent in (0, 1, 2, 4)]
        expected.append(np.mean([(sources[row].sum(axis=0) >= 3).all() for row in heard]))
    assert next(one for one in study.histories if one.rule == "sdht").shared == pytest.approx(expected)
