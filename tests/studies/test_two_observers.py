import json

import numpy as np
import pytest

import veridic
from veridic.studies import two_observers
from veridic.studies.two_observers_rounds import Blocks, play_all


@pytest.fixture(scope="module")
def scenario():
    return veridic.load("two-observers")


@pytest.fixture(scope="module")
def result():
    return veridic.reproduce("two-observers", trials=3000)


def test_the_bundled_scenario_is_the_shared_one(scenario, shared):
    assert veridic.load(shared / "scenarios" / "two-observers.toml").to_table() == scenario.to_table()


def test_table_one_matches_the_paper(scenario):
    (outcomes,) = play_all([scenario], 100_000, seed=1)
    table = two_observers.table_one(outcomes)
    assert [row.runs for row in table] == [10, 100, 1000, 10_000, 100_000]
    assert table[-1].value_of_information == pytest.approx(0.220, abs=0.003)
    assert table[-1].net_value_of_information == pytest.approx(0.066, abs=0.002)
    assert outcomes.wrong.mean() == pytest.approx(0.169, abs=0.004)
    assert outcomes.rounds.mean() == pytest.approx(1.82, abs=0.02)
    missed = (outcomes.first_choices != outcomes.truth[:, None]).mean(axis=0)
    assert missed == pytest.approx([0.311, 0.270], abs=0.005)


@pytest.mark.parametrize(
    "changes",
    [{}, {"network": {"flip": 0.2}}, {"rule": {"name": "consensus", "block": 10, "message": "log-odds"}}],
)
def test_playing_by_blocks_gives_what_the_engine_gives_by_steps(scenario, changes):
    changed = scenario.replace(**changes)
    (outcomes,), entry = (
        play_all([changed], 500, seed=3),
        veridic.compare(changed, trials=500, seed=3).results[0],
    )
    by_blocks = outcomes.wrong.mean(), outcomes.rounds.mean() * changed.rule.block + 1, outcomes.bits.mean()
    assert by_blocks == pytest.approx((entry.wrong, entry.steps_mean, entry.bits_mean), rel=1e-12)


def test_richer_messages_err_less_in_no_more_readings(scenario):
    tuning = Blocks(scenario, 10, np.arange(8000), 1, "tuning")
    richer = [two_observers.tuned(scenario, message, 7, tuning) for message in ("risk", "log-odds")]
    for outcomes in play_all(richer, 20_000, seed=1):
        assert outcomes.wrong.mean() <= 0.10
        assert 10 * outcomes.rounds.mean() <= 91


def test_beliefs_converge_and_costs_fall(result):
    assert all(
        path[0] == pytest.approx(0.6) and path[-1] > 0.9 for path in result.information_state.beliefs.values()
    )
    for costs, first in zip(result.falling_cost.costs.values(), (2.0, 3.6), strict=True):
        assert costs[0] == pytest.approx(first)
        assert (np.diff(costs[::2]) < 0).all()
        assert costs[-1] < first / 15


def test_flips_bring_errors_and_false_agreements(result):
    clean, *noisy = result.channel
    assert (clean.error, clean.false_agreement, clean.split) == (result.consensus_error, 0, 0)
    assert all(0 < point.split < point.false_agreement for point in noisy)
    assert (np.diff([point.error for point in result.channel]) > 0).all()


def test_the_joint_filter_beats_every_message(result):
    assert result.joint_filter.error < min(point.error for point in result.messages)
    assert set(result.to_frame()["part"]) == {"table", "channel", "messages", "joint_filter"}


def test_the_command_prints_a_table_or_json(cli):
    figures = json.loads(cli("reproduce", "two-observers", "--trials", 10, "--json").out)
    assert figures["table"][0]["published"] == 0.2181
    assert {"value_of_information", "net_value_of_information", "consensus_error", "mean_rounds"} < set(
        figures
    )
    assert "Table 1" in cli("reproduce", "two-observers", "--trials", 10).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["two-observer"], "did you mean 'two-observers'"),
        (["two-observers", "--trials", 10**9], "trials must be"),
    ],
)
def test_the_command_refuses_bad_input(cli, arguments, cause):
    outcome = cli("reproduce", *arguments)
    assert outcome.status == 2
    assert cause in outcome.err


def test_an_unknown_option_is_refused():
    with pytest.raises(veridic.InputError, match="has no option 'runs'"):
        veridic.reproduce("two-observers", runs=5)
