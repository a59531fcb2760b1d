import json
import subprocess
import sys
import tracemalloc

import numpy as np
import polars as pl
import pytest

import veridic
from veridic.engine import batch


def test_json_has_the_documented_shape(cli):
    status, out, err = cli("run", "perimeter", "--json")
    result = json.loads(out)
    assert (status, err, result["rule"], result["error"], result["guarantee"]) == (
        0,
        "",
        "ledger",
        0.01,
        "proven",
    )
    (episode,) = result["episodes"]
    assert (episode["episode"], episode["truth"], episode["suspects"]) == ("1", "intruder", ["heat"])
    gate = {"honest": True, "decision": "intruder", "best": "intruder", "remaining": ["intruder"]}
    assert gate.items() <= episode["agents"]["gate"].items()
    assert episode["steps"] == max(
        agent["decided_at"] for agent in episode["agents"].values() if agent["honest"]
    )


def test_options_replace_the_files(cli):
    out = cli(
        "run", "perimeter", "--liar", "gate=silent", "--steps", 77, "--error", 0.2, "--rule", "ADHT", "--json"
    ).out
    result = json.loads(out)
    (episode,) = result["episodes"]
    assert (result["rule"], result["error"], result["guarantee"], episode["steps"]) == (
        "adht",
        0.2,
        "none",
        77,
    )
    assert [name for name, agent in episode["agents"].items() if not agent["honest"]] == ["gate"]


@pytest.mark.parametrize("rule", ["ledger", "adht"])
def test_trace(rule, cli, tmp_path):
    assert cli("run", "perimeter", "--rule", rule, "--steps", 9, "--trace", tmp_path / "t.csv").status == 0
    trace = pl.read_csv(tmp_path / "t.csv")
    assert trace.columns[:6] == ["episode", "step", "agent", "hypothesis", "local", "actual"]
    assert len(trace) == 9 * 5 * 3
    assert np.allclose(trace.group_by("step", "agent").agg(pl.sum("local"))["local"], 1)
    assert trace["actual"].null_count() == (len(trace) if rule == "ledger" else 0)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere.toml"], "nowhere.toml: no such file"),
        (["perimeter", "--rule", "best"], "unknown rule 'best'"),
        (["perimeter", "--liar", "gate"], "AGENT=KIND"),
        (["perimeter", "--liar", "door=fixed"], "unknown agent 'door'"),
        (["perimeter", "--faults", "3"], "too many"),
        (["perimeter", "--steps", "0"], "steps must be"),
        (["perimeter", "--steps", "many"], "many"),
        (["perimeter", "--sead", "1"], "--sead"),
        (["perimeter", "--trace", "no/such/t.csv"], "does not exist"),
    ],
)
def test_bad_arguments(arguments, words, cli):
    status, out, err = cli("run", *arguments)
    assert (status, out) == (2, "")
    assert words in err


def test_examples_lists_and_prints(cli):
    assert {"perimeter", "swarm-12"} <= {line.split()[0] for line in cli("examples").out.splitlines()}
    assert cli("examples", "perimeter").out == veridic.examples("perimeter")
    assert cli("examples", "perimter").status == 2


def test_names_that_look_like_markup_stay_text():
    sensor = veridic.Poisson(rate={"[/b]": 1, ":smile:": 9})
    text = str(
        veridic.run(
            veridic.Scenario(hypotheses=["[/b]", ":smile:"], faults=0, agents={"[red]x": sensor}),
            steps=1,
            error=1e-40,
        )
    )
    assert all(name in text for name in ("[/b]", ":smile:", "[red]x"))


def test_help_imports_nothing_heavy():
    code = (
        "import sys, veridic.cli as cli; cli.build(); print({'numpy', 'numba', 'polars'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "set()\n"
    )


@pytest.mark.parametrize("rule", ["ledger", "adht"])
def test_chunk_length_changes_nothing(rule, monkeypatch):
    expected = veridic.run("swarm-12", rule=rule, liars={"a1": "rival"}).episodes
    monkeypatch.setattr(batch, "CHUNK_BYTES", 4000)
    assert veridic.run("swarm-12", rule=rule, liars={"a1": "rival"}).episodes == expected


@pytest.mark.parametrize("rule", ["ledger", "adht"])
def test_a_long_run_stays_finite_in_flat_memory(rule):
    def peak(steps):
        tracemalloc.start()
        episode = veridic.run("swarm-5", rule=rule, steps=steps).episodes[0]
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert {agent.best for agent in episode.agents.values()} == {episode.truth}
        return size

    veridic.run("swarm-5", rule=rule)
    assert peak(500_000) < 1.2 * peak(50_000)


@pytest.mark.parametrize("victim", ["s.toml", "logs/day.csv"])
def test_a_trace_never_overwrites_an_input(victim, cli, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "s.toml").write_text(veridic.examples("perimeter"))
    (tmp_path / "logs/day.csv").write_text("gate,fence,ground,heat,sound\nstill,still,0,10,silence\n")
    before = (tmp_path / victim).read_text()
    status, _, err = cli("run", tmp_path / "s.toml", tmp_path / "logs", "--trace", tmp_path / victim)
    assert (status, "would overwrite" in err, (tmp_path / victim).read_text()) == (2, True, before)


def test_control_characters_in_names_do_not_reach_the_terminal(cli, tmp_path):
    (tmp_path / "s.toml").write_text(veridic.examples("swarm-5").replace("agents.a0", 'agents."a\\u001b[2J"'))
    out = cli("run", tmp_path / "s.toml").out
    assert "a?[2J" in out
    assert "\x1b" not in out


def test_a_simulated_change_does_not_void_the_guarantee_of_a_recording():
    scenario = veridic.load("swarm-5").replace(simulation={"change": 5})
    assert veridic.run(scenario).guarantee == "none"
    assert veridic.run(scenario, {name: ["0"] for name in scenario.agents}).guarantee == "proven"
