"""The calibrated ledger against a plain oracle, and its error on groups that the fit never saw."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import veridic
from veridic.engine.job import teams
from veridic.fitting.episodes import Episodes
from veridic.fitting.statistics import Records

AGENTS = list("abcde")
NAMES = ["x", "y", "z"]
LEVELS = {"team": np.inf, "floor": 0.7, "cap": 1.5, "witness": np.inf, "suspect": 3.0}


def scored(evidence, faults=1, **levels):
    """A calibrated scenario that reads evidence [steps, agents, hypotheses] as it stands, and its table."""
    scenario = veridic.Scenario(
        hypotheses=NAMES,
        faults=faults,
        calibration={"error": 0.05, "faults": faults, "steps": len(evidence)} | LEVELS | levels,
        agents={agent: veridic.Scores(clip=2.0) for agent in AGENTS},
    )
    table = {f"{AGENTS[agent]}_{NAMES[h]}": evidence[:, agent, h] for agent, h in np.ndindex(5, 3)}
    return scenario, table | {"label": ["x"] * len(evidence)}


def plain_statistic(totals, faults, liars=(), floor=0.7, cap=1.5):
    """The most evidence against x over the steps of totals [steps, agents, hypotheses], and both rivals."""
    sums = []
    for step in totals:
        for rival in (1, 2):
            terms = [
                cap if j in liars else min(max(own[rival] - own[0], -floor), cap)
                for j, own in enumerate(step)
            ]
            sums.append(sum(sorted(terms)[: len(terms) - faults]))
    return float(max(sums))


def random_evidence(seed, steps=10):
    return np.random.default_rng(seed).uniform(-0.6, 0, (steps, 5, 3))


@pytest.mark.parametrize("faults", [0, 1, 2])
def test_the_statistic_that_is_calibrated_is_that_of_the_worst_liars(faults):
    for seed in range(10):
        evidence = random_evidence(seed)
        one = Episodes(NAMES, [], *np.array([[0], [10], [0], [0]]))
        records = Records(teams(scored(evidence, faults)[0], 10)[0], evidence, one)
        worst = max(
            plain_statistic(evidence.cumsum(0), faults, bad) for bad in combinations(range(5), faults)
        )
        assert records.team(records.under_worst_liars(), 0.7, 1.5).max() == pytest.approx(worst)
        totals = evidence.cumsum(0)
        own = np.log(np.exp(totals[..., 1:] - totals[..., :1]).mean(axis=2)).max(initial=0)
        assert records.own_against_truth() == pytest.approx([own])


@pytest.mark.parametrize("liars", [{}, {"c": "fixed:y"}])
def test_the_ledger_rules_out_exactly_at_the_oracle_s_statistic(liars):
    for seed in range(6):
        # A last step with no evidence lets the records of the one before arrive.
        evidence = np.vstack([random_evidence(seed), np.zeros((1, 5, 3))])
        evidence[:-1, :, 0] -= 0.1
        reached = plain_statistic(evidence.cumsum(0), 1, [2] if liars else [])
        for level, survives in ((reached + 1e-6, True), (reached - 1e-6, False)):
            agent = veridic.run(*scored(evidence, team=level), liars=liars).episodes[0].agents["a"]
            if survives or len(agent.remaining) > 1:
                assert ("x" in agent.remaining) == survives


def test_a_claim_beyond_the_clip_exposes_its_signer_and_leaves_the_best_guess_alone():
    evidence = np.zeros((10, 5, 3))
    evidence[:, :, 1:] = -0.01
    for kind in ("fixed", "sleeper", "rival"):
        liar = {"kind": kind, "hypothesis": "y"} | ({"after": 3} if kind == "sleeper" else {})
        episode = veridic.run(*scored(evidence), liars={"c": liar}).episodes[0]
        assert episode.suspects == ["c"]
        assert {agent.best for agent in episode.honest.values()} == {"x"}


def test_a_plausible_dissenter_sways_the_best_guess_little_and_is_suspected_once_the_rest_decide():
    evidence = np.zeros((10, 5, 3))
    evidence[:, :, 1:] = -0.15
    evidence[:, 2] = [-2, 0, -2]
    undecided = veridic.run(*scored(evidence)).episodes[0]
    assert (undecided.agents["a"].best, undecided.suspects) == ("x", [])
    decided = veridic.run(*scored(evidence, team=2.0)).episodes[0]
    assert (decided.agents["a"].decision, decided.suspects) == ("x", ["c"])


def lost(result):
    return np.mean(
        [any(one.truth not in agent.remaining for agent in one.honest.values()) for one in result.episodes]
    )


def test_the_error_holds_in_new_groups_where_the_models_at_face_value_break_it(recordings):
    options = {"agents": AGENTS, "offset": 0.7, "steps": 20}
    train, fresh = recordings(1, 30, 6, **options), recordings(2, 200, 3, **options)
    fitted = veridic.fit(train, agents=AGENTS, group="machine", faults=1, error=0.1, models="gaussian")
    for kind in ("fixed", "rival", "split", "mimic"):
        result = veridic.run(fitted.scenario, fresh, liars={"b": kind})
        assert result.guarantee == "calibrated"
        assert lost(result) <= 0.1
    honest = veridic.run(fitted.scenario, fresh).to_frame()
    assert honest["decision"].is_not_null().mean() == pytest.approx(fitted.expected.decided, abs=0.1)
    assert fitted.expected.decided > 0.6
    assert honest.select(pl.col("best") == pl.col("truth")).mean().item() > 0.85

    table = fitted.scenario.to_table()
    del table["calibration"]
    for sensor in table["agents"].values():
        del sensor["clip"]
        sensor["temper"] = 1.0
    face_value = veridic.run(table, fresh, liars={"b": "rival"})
    assert face_value.guarantee == "none"
    assert lost(face_value) > 0.15


def test_nothing_is_claimed_beyond_what_was_calibrated(recordings):
    scenario = veridic.fit(
        recordings(), agents=list("abc"), group="machine", faults=1, models="gaussian"
    ).scenario
    longer = recordings(1, 1, 3, steps=13)
    assert veridic.run(scenario, longer, steps=12).guarantee == "calibrated"
    beyond = veridic.run(scenario, longer)
    assert beyond.guarantee == "none"
    assert "up to 12 steps, not 13" in beyond.statement
    for change in ({"error": 0.01}, {"faults": 0}):
        assert veridic.run(scenario, longer, steps=12, **change).guarantee == "none"


def test_an_edit_to_the_models_voids_the_calibration_and_a_new_name_does_not(recordings):
    log = recordings(groups=2)
    scenario = veridic.fit(log, agents=list("abc"), models="gaussian").scenario

    def claim(edit):
        table = scenario.to_table()
        edit(table, table["agents"])
        return veridic.run(table, log.with_columns(new="a").head(12)).guarantee

    assert claim(lambda table, agents: agents.update(first=agents.pop("a"))) == "calibrated"
    assert claim(lambda table, agents: agents["a"].update(columns=["new"], envelope=None)) == "calibrated"
    assert claim(lambda table, agents: agents.pop("c")) == "none"
    assert claim(lambda table, agents: agents["a"].update(temper=2.0)) == "none"
    assert claim(lambda table, agents: agents["a"]["mean"].update(idle=[0.0])) == "none"
    assert claim(lambda table, agents: table.update(prior=[0.8, 0.1, 0.1])) == "none"


def test_the_digest_that_saved_scenarios_hold_does_not_drift():
    sensor = {"sensor": "gaussian", "mean": {"x": 0, "y": 1.5}, "std": 1, "clip": 2}
    assert (
        veridic.Scenario(hypotheses=["x", "y"], faults=0, agents={"a": sensor}).digest == "cb6af80cfd16bc4f"
    )
