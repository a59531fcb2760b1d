"""`fit` on tables as people have them, and on bad input."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import veridic
from veridic.cli import main
from veridic.fitting import fit as module

ACTIVITIES = Path(__file__).parents[3] / "shared/data/activities"
QUICK = {"agents": ["a", "b", "c"], "group": "machine", "faults": 1, "models": "gaussian"}


@pytest.fixture(scope="module")
def table(recordings):
    return recordings(groups=3).with_row_index("time")


@pytest.fixture(scope="module")
def clean(table):
    return veridic.fit(table, **QUICK)


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code, *capsys.readouterr()


def test_the_command_writes_a_scenario_that_runs(table, clean, tmp_path, capsys):
    data, output = tmp_path / "log.csv", tmp_path / "out.toml"
    table.rename({"label": "state", "episode": "run", "a": "a_x"}).write_csv(data)
    options = "--label state --episode run --group machine --agent a=a_* --agent b --agent c --faults 1"
    arguments = ["fit", data, *options.split(), "--model", "gaussian", "-o", output]
    status, shown, _ = command(capsys, *arguments)
    assert status == 0
    assert "60 episodes in 3 groups (machine)" in shown
    assert "up to 12 steps" in " ".join(shown.split())
    assert (
        json.loads(command(capsys, *arguments, "--json")[1])["expected"]["decided"] == clean.expected.decided
    )
    result = veridic.run(output, data)
    assert (result.guarantee, len(result.episodes), result.episodes[1].truth) == ("calibrated", 60, "load")


def test_the_result_holds_what_charts_need(clean):
    assert np.sum(clean.confusion, axis=1) == pytest.approx([20, 20, 20], abs=0.05)
    assert np.trace(clean.confusion) / 60 == pytest.approx(clean.expected.best_right, abs=0.001)
    assert [point.error for point in clean.curve] == [0.05, 0.1, 0.2, 0.3]
    assert np.mean(list(clean.by_label.values())) == pytest.approx(clean.expected.ruled_out)
    assert list(clean.by_group) == ["m0", "m1", "m2"]
    assert clean.to_frame()["agent"].to_list() == ["a", "b", "c"]


def long(table, folder):
    return table.unpivot(list("abc"), index=["time", "episode", "machine", "label"], variable_name="agent")


def per_agent(table, folder):
    for agent in "abc":
        table.select("time", "episode", "machine", "label", value=agent).write_csv(folder / f"{agent}.csv")
    return folder


def per_episode(table, folder):
    for (episode,), rows in table.group_by("episode"):
        rows.drop("episode").write_csv(folder / f"{episode:03}.csv")
    return folder


def respelled(table, folder):
    shout = pl.when(pl.col("time") % 5 == 4).then(pl.col("label").str.to_uppercase()).otherwise("label")
    table.with_columns(label=shout).rename(str.upper).write_csv(
        folder / "log.csv", separator=";", decimal_comma=True
    )
    return folder / "log.csv"


def labelled_once(table, folder):
    first = pl.col("time") % 12 == 0
    return table.with_columns(
        pl.when(first).then(name).alias(name) for name in ("label", "episode", "machine")
    )


@pytest.mark.parametrize("layout", [long, per_agent, per_episode, respelled, labelled_once])
def test_every_layout_gives_the_clean_result(layout, table, clean, tmp_path):
    source = layout(table, tmp_path)
    result = veridic.fit(source, **QUICK)
    assert (result.hypotheses, result.calibration, result.expected) == (
        clean.hypotheses,
        clean.calibration,
        clean.expected,
    )
    assert len(veridic.run(result.scenario, source).episodes) == 60


def test_globs_find_several_columns_in_a_long_table_and_in_one_file_per_agent(table, tmp_path):
    shared, options = (
        ["time", "episode", "machine", "label"],
        QUICK | {"agents": {"p": "p_*", "q": "q_*"}, "faults": 0},
    )
    parts = {"p": table.select(*shared, x="a", y="b"), "q": table.select(*shared, x="c", y=pl.col("a") ** 2)}
    wide = table.select(*shared, p_x="a", p_y="b", q_x="c", q_y=pl.col("a") ** 2)
    for agent, part in parts.items():
        part.write_csv(tmp_path / f"{agent}.csv")
    stacked = pl.concat(part.with_columns(agent=pl.lit(agent)) for agent, part in parts.items()).sort("time")
    expected = veridic.fit(wide, **options).expected
    for source in (tmp_path, stacked, wide.rename({"p_x": "P x"})):
        assert veridic.fit(source, **options).expected == expected


def test_a_log_with_no_episodes_is_cut_within_stretches_of_one_label(recordings):
    log = recordings(groups=4, episodes=3, steps=105).drop("episode")
    result = veridic.fit(log, length=20, where={"machine": ["m0", "m1", "m3"]}, **QUICK)
    made = result.calibration
    assert (made.episodes, made.steps, made.groups) == (45, 20, 3)
    assert result.scenario.data.episode is None
    assert veridic.fit(log, **QUICK).calibration.steps == 10


def test_a_long_table_is_sampled(recordings, monkeypatch):
    monkeypatch.setattr(module, "ROWS", (4000, 4000))
    result = veridic.fit(recordings(groups=10, episodes=300, steps=5), **QUICK)
    assert "of 15,000 rows" in result.notes[0]
    assert 800 <= result.calibration.episodes <= 803


@pytest.mark.parametrize("agents", [["a", "b", "dead"], ["dead"]])
def test_an_agent_with_a_constant_reading_stays_and_gives_no_evidence(table, agents):
    result = veridic.fit(table.with_columns(dead=0.5), agents=agents, models="gaussian")
    assert "dead gives no evidence: dead (constant)." in result.notes
    assert result.agents["dead"].adds == 0
    assert (result.expected.decided > 0.5) == (len(agents) > 1)


def changed(column, row, value):
    return lambda table: table.with_columns(
        pl.when(pl.col("time") == row).then(pl.lit(value)).otherwise(column).alias(column)
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            None,
            {"error": 0.01},
            "log.csv: an error of 0.01 needs at least 99 episodes, and there are 60, .* 0.017",
        ),
        (None, {"error": 0}, "error: must be a chance"),
        (None, {"faults": 2}, "2 is too many for 3 agents"),
        (None, {"label": "lable"}, "unknown column 'lable'; did you mean 'label'"),
        (None, {"agents": {"a": "x_*"}, "faults": 0}, r"no column matches 'x_\*' for agent a"),
        (None, {"agents": {"a": "label"}, "faults": 0}, "column label is the label"),
        (None, {"models": "gausian"}, "did you mean 'gaussian'"),
        (None, {"models": "categorical"}, "agent a: none of the models asked for"),
        (None, {"length": 0}, "length must be between"),
        (None, {"label": "time"}, "more than 200 different labels"),
        (None, {"where": {"label": ["idle"]}}, "at least two different labels; it holds only idle"),
        (changed("b", 4, np.inf), {}, "log.csv, row 6, column b: inf is not a finite number"),
        (changed("b", 4, "broken"), {}, "log.csv, row 6, column b: 'broken' is not a number"),
        (changed("label", 4, "idel"), {}, "log.csv, row 6, column label: .*'idel'"),
        (changed("episode", 30, 0), {}, "episode '0' .* not together"),
        (lambda table: table.with_columns(b=None), {}, r"agent b has no column to learn from: b \(empty\)"),
        (lambda table: table.clear(), {}, "the table is empty"),
    ],
)
def test_bad_input_names_its_cause_and_keeps_the_old_file(table, tmp_path, change, options, message):
    (change(table) if change else table).write_csv(tmp_path / "log.csv")
    (output := tmp_path / "out.toml").write_text("old")
    with pytest.raises(veridic.InputError, match=message):
        veridic.fit(tmp_path / "log.csv", output=output, **QUICK | options)
    assert output.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_the_output_cannot_replace_the_data(table, tmp_path):
    table.write_csv(tmp_path / "log.csv")
    for source in (tmp_path / "log.csv", tmp_path / "*.csv", tmp_path):
        with pytest.raises(veridic.InputError, match="overwrite"):
            veridic.fit(source, output=tmp_path / "log.csv", **QUICK)


@pytest.mark.skipif(not ACTIVITIES.is_dir(), reason="the recordings are not beside the checkout")
def test_activities_of_new_people():
    agents = {unit: f"{unit}_*" for unit in ("torso", "right_arm", "left_arm", "right_leg", "left_leg")}
    options = {"agents": agents, "label": "activity", "group": "subject", "faults": 1}
    scenario = veridic.fit(ACTIVITIES / "train.csv.gz", **options).scenario
    for liars, least in (({}, 0.94), ({"left_leg": "rival"}, 0.92)):
        rows = veridic.run(scenario, ACTIVITIES / "test.csv.gz", liars=liars).to_frame().filter("honest")
        lost = rows.group_by("episode").agg(lost=(~pl.col("remaining").list.contains(pl.col("truth"))).any())
        assert lost["lost"].mean() <= 0.06
        assert (rows["best"] == rows["truth"]).mean() >= least
        assert liars or rows["decision"].is_not_null().mean() >= 0.7
