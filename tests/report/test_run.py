"""What is kept of a run, against its full trace."""

import subprocess
import sys
import tracemalloc

import networkx as nx
import numpy as np
import polars as pl
import pytest

import veridic
from veridic import InputError, report
from veridic.engine import batch
from veridic.report import network
from veridic.report.run import follow, history
from veridic.report.run.focus import choose_agents
from veridic.running.tracking import Change


def team(size=3, hypotheses=2, **more):
    means = {f"h{place}": place / 2 for place in range(hypotheses)}
    sensor = {"sensor": "gaussian", "mean": means, "std": 1.0}
    return {
        "hypotheses": list(means),
        "faults": 1,
        "agents": {f"a{place}": sensor for place in range(size)},
        **more,
    }


def log(lengths, label="h1", mean=0.5):
    readings = np.random.default_rng(1).normal(mean, size=(sum(lengths), 3))
    episodes = np.arange(len(lengths)).repeat(lengths)
    return pl.DataFrame(readings, ["a0", "a1", "a2"]).with_columns(episode=episodes, label=pl.lit(label))


def recorded(result, episode=0):
    chosen = result.episodes[episode]
    return history.record(result, chosen, choose_agents(chosen, None))


@pytest.mark.parametrize(
    ("scenario", "options", "episode", "column"),
    [
        ("perimeter", {"steps": 700}, 0, "evidence"),
        ("search", {}, 0, "team"),
        ("uav-12", {}, 0, "evidence"),
        ("uav", {"rule": "adht"}, 0, "actual"),
        (team(), {"data": log([5, 40, 900, 7])}, 1, "evidence"),
        (team(), {"data": log([5, 40, 900, 7])}, 2, "team"),
    ],
    ids=["thinned", "many hypotheses", "factored", "joint", "short episode", "long episode"],
)
def test_the_history_is_a_sample_of_the_trace(tmp_path, monkeypatch, scenario, options, episode, column):
    result = veridic.run(scenario, trace=tmp_path / "trace.csv", **options)
    monkeypatch.setattr(batch, "CHUNK_BYTES", 50_000)
    kept, chosen = recorded(result, episode), result.episodes[episode]
    trace = pl.read_csv(tmp_path / "trace.csv", infer_schema=False).filter(episode=chosen.episode)
    lines, shape = kept.lines, (chosen.steps, len(chosen.agents), -1)

    def full(name):
        return trace[name].cast(float).to_numpy().reshape(shape)[:, kept.agents]

    sample = full(column)[kept.steps - 1]
    assert {1, chosen.steps, *(one.decided_at or 1 for one in chosen.agents.values())} <= set(kept.steps)
    assert kept[column][..., : len(lines.cells)] == pytest.approx(sample[..., lines.cells])
    assert list(lines.colour_of) == trace["hypothesis"].gather(lines.cells).to_list()
    if len(lines.others):
        assert kept[column][..., -2] == pytest.approx(sample[..., lines.others].min(axis=-1))
        assert kept[column][..., -1] == pytest.approx(sample[..., lines.others].max(axis=-1))
    if result.rule == "ledger":
        out = full("ruled_out")[..., lines.cells]
        assert out.any()
        assert (kept.ruled_out_at[:, : len(lines.cells)] == (out.argmax(axis=0) + 1) * out.any(axis=0)).all()


def test_memory_does_not_grow_with_the_run():
    def peak(steps):
        result = veridic.run("perimeter", steps=steps)
        tracemalloc.start()
        kept = recorded(result)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert kept.logarithmic and len(kept.steps) == len(kept.frames) <= history.MOST_STEPS + 6
        return size

    assert 1.2 * peak(20_000) > peak(200_000)


def test_a_large_team_is_shown_by_its_liar_and_a_spread_of_the_rest():
    ring = nx.relabel_nodes(nx.circulant_graph(2000, [1, 2]), "a{}".format)
    scenario = team(2000, network=ring, simulation={"truth": "h0"})
    result = veridic.run(scenario, rule="adht", liars={"a1234": "silent"}, steps=40)
    kept, moments = recorded(result), [one.decided_at for one in result.episodes[0].honest.values()]
    assert len(kept.names) == 12 and "a1234" in kept.names
    assert result.episodes[0].agents[kept.names[0]].decided_at == min(filter(None, moments))
    assert len(kept.nodes) == history.MOST_NODES and {1232, 1233, 1234, 1235} <= set(kept.nodes)
    drawn = {frozenset(f"a{node}" for node in link) for link in kept.nodes[kept.frames[0].links]}
    assert drawn == set(map(frozenset, ring.subgraph(f"a{node}" for node in kept.nodes).edges))


def test_only_one_way_links_get_an_arrow():
    rows = network.link_rows(np.array([[0, 1], [1, 0], [1, 2]]), np.array([[0.0, 0], [1, 0], [1, 1]]))
    assert rows.fill_nan(None).rows() == [(0, 0, 1, 0, None), (1, 0, 1, 1, 180)]


def test_data_that_changed_since_the_run_is_refused(tmp_path):
    log([50]).write_csv(tmp_path / "log.csv")
    result = veridic.run(team(), tmp_path / "log.csv")
    log([50], mean=0).write_csv(tmp_path / "log.csv")
    with pytest.raises(InputError, match="has changed since the run"):
        result.plot()


def test_a_misfit_under_a_label_that_no_hypothesis_covers_is_marked(tmp_path):
    veridic.run(team(), log([80], "strange", mean=9)).plot(tmp_path / "a.svg", chart="evidence")
    drawn = (tmp_path / "a.svg").read_text()
    assert "a0: decision withheld" in drawn and "misfit: " in drawn and "(true)" not in drawn


def test_standard_input_is_drawn_too(tmp_path):
    veridic.load(team()).save(tmp_path / "team.toml")
    command = [sys.executable, "-m", "veridic", "run", "team.toml", "-", "--report", "out.html"]
    subprocess.run(command, input=log([20, 20]).write_csv().encode(), cwd=tmp_path, check=True)
    assert "against each hypothesis, in episode 0" in (tmp_path / "out.html").read_text()


@pytest.mark.parametrize(("rule", "names"), [("local", "belief local"), ("cusum", "statistic local network")])
def test_a_rule_gets_the_charts_of_what_it_reports(rule, names):
    drawn = report.figures(veridic.run(team(), rule=rule, steps=20))
    assert [one.name for one in drawn] == names.split()


def test_stretches_are_exact_for_few_changes_and_bounded_for_many():
    few = follow.stretches([Change(4, "a"), Change(9, None), Change(10, "b")], 12)
    assert few.rows() == [(1, None, 4), (4, "a", 9), (9, None, 10), (10, "b", 13)]
    many = follow.stretches([Change(step, str(step // 7)) for step in range(7, 70_000, 7)], 70_000)
    assert len(many) <= follow.MOST_STRETCHES
    assert all(decision == str(start // 7) for start, decision, _ in many.rows()[1:-1])


def test_names_that_look_like_formulas_stay_text_in_the_trace(tmp_path):
    scenario = team()
    scenario["agents"]["=1+1"] = scenario["agents"].pop("a0")
    veridic.run(scenario, steps=1, trace=tmp_path / "trace.csv")
    assert set(pl.read_csv(tmp_path / "trace.csv")["agent"]) == {"'=1+1", "a1", "a2"}


def test_contacts_are_drawn_at_their_own_steps(tmp_path):
    (tmp_path / "contacts.txt").write_text("1 a0 a1\n3 a1 a2\n")
    result = veridic.run(team(network={"kind": "contacts", "file": str(tmp_path / "contacts.txt")}), steps=4)
    assert [frame.links.tolist() for frame in recorded(result).frames] == [
        [[1, 0], [0, 1]],
        [],
        [[2, 1], [1, 2]],
        [],
    ]
    assert "Pale links" in report.figures(result)[-1].caption
