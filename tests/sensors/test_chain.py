import numpy as np
import polars as pl
import pytest
from oracles.hidden_markov import running_log_likelihood
from scipy import stats
from scipy.special import softmax

import veridic
from veridic.engine.cast import run_keys, simulated_cast
from veridic.engine.evidence import Sampler, Simulator
from veridic.rules.base import Rule

MOVES = {
    "sticky": [[0.95, 0.05], [0.05, 0.95]],
    "restless": [[0.0, 1.0], [0.7, 0.3]],
    "fair": [[0.5, 0.5], [0.5, 0.5]],
}
START = [0.25, 0.75]
SEEN = [[0.9, 0.1], [0.2, 0.8]]
# Each kind of sensor, and the log-likelihood [steps, states] of its readings [steps, 1].
SENSORS = {
    "symbol": (
        {"sensor": "categorical", "symbols": [0, 1], "probabilities": SEEN},
        lambda y: stats.bernoulli.logpmf(y, [0.1, 0.8]),
    ),
    "level": ({"sensor": "gaussian", "mean": [0, 2], "std": 1}, lambda y: stats.norm.logpdf(y, [0, 2])),
    "count": ({"sensor": "poisson", "rate": [0.5, 4]}, lambda y: stats.poisson.logpmf(y, [0.5, 4])),
}


def watchers(shared=True, hypotheses=3, sensors=None, **keys):
    sensors = sensors or {name: table for name, (table, _) in SENSORS.items()}
    moves = dict(list(MOVES.items())[:hypotheses])
    chain = {"states": ["low", "high"], "transition": moves, "initial": START}
    agents = {name: table | {"chain": "common" if shared else name} for name, table in sensors.items()}
    chains = {table["chain"]: chain for table in agents.values()}
    return veridic.Scenario(hypotheses=list(moves), chains=chains, agents=agents, **{"faults": 0} | keys)


def recording():
    random = np.random.default_rng(0)
    values = np.where(random.random((3, 31)) < 0.2, np.nan, random.integers(2, size=(3, 31)))
    table = pl.DataFrame(dict(zip(SENSORS, values, strict=True))).fill_nan(None)
    return table.with_columns(episode=pl.Series(np.repeat(["1", "2", "3", "4"], [9, 1, 16, 5])))


def log_likelihoods(episode, agents):
    """[steps, hypotheses], of these agents' readings up to each step, if they watch one chain."""
    emissions = sum(np.nan_to_num(SENSORS[name][1](episode[name].to_numpy()[:, None])) for name in agents)
    return np.transpose([running_log_likelihood(START, moves, emissions) for moves in MOVES.values()])


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("rule", ["local", "central"])
def test_recorded_episodes_match_the_plain_filter(rule, shared, tmp_path):
    veridic.run(watchers(shared), recording(), rule=rule, trace=tmp_path / "trace.csv")
    trace = pl.read_csv(tmp_path / "trace.csv")
    for (name,), episode in recording().group_by("episode"):
        apart = {agent: log_likelihoods(episode, [agent]) for agent in SENSORS}
        joint = log_likelihoods(episode, SENSORS) if shared else sum(apart.values())
        for agent in SENSORS:
            beliefs = trace.filter(episode=int(name), agent=agent)["actual"].to_numpy().reshape(-1, 3)
            expected = softmax(joint if rule == "central" else apart[agent], axis=1)
            np.testing.assert_allclose(beliefs, expected, rtol=1e-6)


def test_the_joint_filter_leaves_liars_out(tmp_path):
    episode = recording().filter(episode="3")
    veridic.run(
        watchers(faults=1), episode, rule="central", liars={"level": "silent"}, trace=tmp_path / "t.csv"
    )
    beliefs = pl.read_csv(tmp_path / "t.csv").filter(agent="count")["actual"].to_numpy().reshape(-1, 3)
    np.testing.assert_allclose(
        beliefs, softmax(log_likelihoods(episode, ["symbol", "count"]), axis=1), rtol=1e-6
    )


@pytest.mark.parametrize("shared", [True, False])
def test_agents_see_one_path_only_if_they_share_the_chain(shared):
    scenario = watchers(shared, simulation={"truth": "sticky"})
    sampler = Sampler(scenario.setting, simulated_cast(scenario, run_keys(0, np.arange(400)), {}))
    drawn = sampler.draw(scenario.setting.groups, np.arange(400), 1, 200)
    symbol, level, _ = (readings[:, :, 0, 0] for _, readings in drawn)
    assert symbol[:, 0].mean() == pytest.approx(0.625, abs=0.07)
    assert np.cov(symbol[:, 50:].ravel(), level[:, 50:].ravel())[0, 1] == pytest.approx(
        0.35 * shared, abs=0.03
    )
    assert np.cov(symbol[:, 50:-1].ravel(), symbol[:, 51:].ravel())[0, 1] == pytest.approx(0.11, abs=0.01)


def test_simulation_does_not_depend_on_how_steps_and_runs_are_cut():
    scenario = watchers(faults=1)
    cast = simulated_cast(scenario, run_keys(0, np.arange(20)), veridic.Liar.parse("mimic"))
    whole, cut = Simulator(scenario.setting, cast), Simulator(scenario.setting, cast)
    some = np.array([3, 17])
    parts = [cut.log_likelihood(some, first, count) for first, count in ((1, 1), (2, 12), (14, 17))]
    np.testing.assert_array_equal(
        np.concatenate(parts, 2), whole.log_likelihood(np.arange(20), 1, 30)[:, some]
    )


@pytest.mark.parametrize(
    "rule", [kind for kind, rule in Rule.kinds().items() if "veridic" in rule.__module__]
)
def test_every_rule_finds_the_truth_behind_a_chain(rule):
    own = {"name": "adaptive", "threshold": 0.6} if rule == "adaptive" else rule
    for truth in ["restless"] if rule == "cusum" else ["sticky", "restless"]:
        scenario = watchers(hypotheses=2, error=0.001, rule=own, simulation={"truth": truth})
        entry = veridic.compare(scenario, trials=40, workers=1).results[0]
        assert entry.undecided == 0
        assert entry.wrong <= 0.1


def test_ledger_keeps_its_bound_when_many_agents_share_a_chain():
    """Adding up their evidence, as `belief-consensus` does, would not."""
    sensors = {
        f"a{index}": SENSORS["symbol"][0] | {"probabilities": np.eye(2) * 0.98 + 0.01} for index in range(9)
    }
    scenario = watchers(sensors=sensors, faults=1, error=0.05)
    ledger, summed = veridic.compare(scenario, "ledger,belief-consensus", "none", trials=400).results
    attacked = veridic.compare(scenario, "ledger", "rival", trials=400).results[0]
    assert ledger.guarantee == "proven"
    assert max(ledger.wrong, attacked.wrong) <= 0.05 < summed.wrong
    assert attacked.undecided == 0


def relabelled_scenario(**agents):
    """Under `swapped` the chain's states have each other's names, and it starts elsewhere."""
    moves = np.array([[0.9, 0.1], [0.3, 0.7]])
    transition = {"plain": moves, "swapped": moves[::-1, ::-1], "fair": MOVES["fair"]}
    chain = veridic.Chain(states=["low", "high"], transition=transition, initial=[1, 0])
    return veridic.Scenario(hypotheses=list(transition), faults=0, chains={"c": chain}, agents=agents)


def test_sources_go_by_the_long_run_law_of_the_readings():
    def coins(*chances):
        return [stats.bernoulli(chance) for chance in chances]

    scenario = relabelled_scenario(
        fooled=veridic.Gaussian(mean={"plain": [0, 2], "swapped": [2, 0], "fair": [0, 2]}, std=1, chain="c"),
        sharp=veridic.Gaussian(mean=[0, 2], std=1, chain="c"),
        blind=veridic.Poisson(rate=3, chain="c"),
        coin=veridic.Distribution(
            {"plain": coins(0.5, 0.5), "swapped": coins(0.1, 0.9), "fair": coins(0.25, 0.75)}, chain="c"
        ),
    )
    assert scenario.setting.classes[0].tolist() == [[0, 0, 1], [0, 1, 2], [0, 0, 0], [0, 1, 0]]


def test_check_reports_a_pair_that_nobody_can_tell_apart():
    sensor = veridic.Gaussian(mean={"plain": [0, 2], "swapped": [2, 0], "fair": [0, 2]}, std=1, chain="c")
    result = veridic.check(relabelled_scenario(a=sensor))
    assert result.indistinguishable == [["plain", "swapped"]]
    assert result.solvable is False


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ({"transition": [[0.9, 0.3], [0.1, 0.7]]}, "chains.common: transition: .* row 1 sum to 1.2"),
        ({"transition": np.eye(2)}, "initial.sticky: the chain has no single stationary law"),
        ({"transition": MOVES, "initial": "unifrom"}, "did you mean 'uniform'"),
        ({"transition": np.eye(3)}, "expected 2 × 2 numbers"),
    ],
)
def test_a_bad_chain_is_refused(chain, cause):
    with pytest.raises(veridic.InputError, match=cause):
        watchers().replace(chains={"common": {"states": ["low", "high"], **chain}})
