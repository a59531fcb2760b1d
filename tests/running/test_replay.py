import json

import numpy as np
import polars as pl
import pytest
from recordings import CASES, decisions, small_batches, temperatures, thermometers, yard_log

import veridic
from veridic import InputError

HEADER = "gate,fence,ground,heat,sound"
ROW = "still,still,0.1,10,silence"


def episodes_log(lengths, truths):
    truth = np.repeat(truths, lengths)
    names = np.repeat([f"e{index}" for index in range(len(lengths))], lengths)
    return pl.DataFrame(yard_log(truth) | {"episode": names, "label": CASES[truth]})


@pytest.mark.parametrize("steps", [None, 25])
def test_episodes_run_alike_alone_together_and_in_any_batches(monkeypatch, steps):
    log = episodes_log([90, 1, 40, 200, 7], [2, 0, 1, 0, 2])
    options = {"liars": {"heat": "random"}, "steps": steps}
    together = veridic.run("perimeter", log, **options).episodes
    assert [one.steps for one in together] == np.minimum([90, 1, 40, 200, 7], steps or 999).tolist()
    assert [one.truth for one in together] == ["intruder", "quiet", "animal", "quiet", "intruder"]
    parts = log.partition_by("episode", maintain_order=True)
    assert [veridic.run("perimeter", part, **options).episodes[0] for part in parts] == together
    small_batches(monkeypatch, 13)
    assert veridic.run("perimeter", log, **options).episodes == together


def test_local_decides_where_the_posterior_passes_the_threshold():
    log = temperatures(np.full(200, 2.0))
    result = veridic.run(thermometers(rule="local"), log)
    for name, readings in log.items():
        odds = np.exp(-np.cumsum((readings[:, None] - np.arange(3)) ** 2 / 2 - 1, axis=0))
        posterior = odds / odds.sum(axis=1, keepdims=True)
        assert result.episodes[0].agents[name].decided_at == np.argmax(posterior.max(axis=1) >= 0.95) + 1


def test_the_rule_never_sees_the_label():
    log = yard_log([2] * 300)
    plain = veridic.run("perimeter", log).episodes[0]
    mislabelled = veridic.run("perimeter", log | {"label": ["Quiet"] * 300}).episodes[0]
    assert (plain.truth, mislabelled.truth) == (None, "quiet")
    assert plain.agents == mislabelled.agents


def test_episode_and_label_may_be_written_once_and_in_any_case(monkeypatch):
    small_batches(monkeypatch, 2)
    names = {"episode": ["A", None, "a", "2", "2.0"], "label": [None, None, "WARM", "cold", None]}
    result = veridic.run(thermometers(), temperatures(np.zeros(5)) | names)
    assert [(one.episode, one.truth, one.steps) for one in result.episodes] == [
        ("A", "warm", 3),
        ("2", "cold", 2),
    ]


def test_a_label_that_is_no_hypothesis_is_kept_and_pointed_out():
    result = veridic.run("perimeter", yard_log([0] * 9) | {"label": ["storm"] * 9}, liars={"heat": "fixed"})
    assert result.episodes[0].truth == "storm"
    assert "holds 'storm', which no hypothesis covers" in str(result)


def test_array_columns_follow_the_agents_even_if_some_share_a_sensor():
    one, other = (veridic.Gaussian(mean={"a": mean, "b": mean + 3}, std=1) for mean in (0, 100))
    scenario = veridic.Scenario(hypotheses=["a", "b"], faults=0, agents={"x": one, "y": other, "z": one})
    readings = np.random.default_rng(0).normal([3, 103, 3], size=(20, 3))
    assert decisions(veridic.run(scenario, readings)) == dict.fromkeys("xyz", "b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\n", "log.csv: the table is empty"),
        ("gate,fence,ground,sound\nstill,still,0,silence\n", "log.csv: unknown column 'heat'"),
        (
            f"{HEADER}\n{ROW}\nratle,still,0,10,silence\n",
            "row 3, column gate: unknown symbol 'ratle'; did you",
        ),
        (
            f"{HEADER}\n{ROW}\nstill,still,inf,10,silence\n",
            "row 3, column ground: inf is not a finite number",
        ),
        (f"{HEADER}\n{ROW}\nstill,still,0,hot,silence\n", "row 3, column heat: 'hot' is not a number"),
        (f"{HEADER},label\n{ROW},quiet\n{ROW},animal\n", "within an episode; use --follow"),
        (
            f"{HEADER},episode\n{ROW},1\n{ROW},2\n{ROW},1\n",
            "row 4, column episode: the episode '1' comes back",
        ),
        (f"{HEADER},episode\n{ROW},\n{ROW},2\n", "row 2, column episode: the first row names no episode"),
    ],
)
def test_a_bad_table_gets_one_message(cli, tmp_path, text, message):
    (tmp_path / "log.csv").write_text(text)
    status, out, err = cli("run", "perimeter", tmp_path / "log.csv")
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


def test_an_impossible_history_names_agent_and_row(monkeypatch):
    small_batches(monkeypatch, 2)
    lamp = veridic.Categorical(
        symbols=["r", "g", "y"], probabilities={"a": [0.5, 0, 0.5], "b": [0, 0.5, 0.5]}
    )
    scenario = veridic.Scenario(hypotheses=["a", "b"], faults=0, agents={"lamp": lamp})
    with pytest.raises(InputError, match=r"row 4: the readings of the agent 'lamp' .* impossible"):
        veridic.run(scenario, {"lamp": ["r", "y", "y", "g"]})


def test_where_and_json_from_the_command_line(cli, tmp_path):
    episodes_log([300, 20], [2, 0]).write_csv(tmp_path / "log.csv")
    result = json.loads(cli("run", "perimeter", tmp_path / "log.csv", "--where", "episode=e0", "--json").out)
    (episode,) = result["episodes"]
    assert result["guarantee"] == "proven"
    assert list(episode) == ["episode", "truth", "steps", "suspects", "agents"]
    assert list(episode["agents"]["gate"]) == ["honest", "decision", "decided_at", "best", "remaining"]
    assert {agent["decision"] for agent in episode["agents"].values()} == {"intruder"}
