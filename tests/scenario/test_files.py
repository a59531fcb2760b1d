from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import veridic

PERIMETER = veridic.examples("perimeter")


@pytest.mark.parametrize("name", veridic.examples())
def test_every_example_survives_saving(name, tmp_path):
    scenario = veridic.load(name)
    scenario.save(tmp_path / "copy.toml")
    assert veridic.load(tmp_path / "copy.toml") == scenario


def test_the_reference_scenarios_load_unchanged(shared):
    files = sorted((shared / "scenarios").glob("*.toml"))
    assert files
    for file in files:
        assert veridic.load(file).agents == veridic.load(file.stem).agents


def test_a_file_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "s.toml").write_bytes(b"\xef\xbb\xbf" + PERIMETER.replace("\n", "\r\n").encode())
    assert veridic.load(tmp_path / "s.toml") == veridic.load("perimeter")


def test_built_in_python_with_arrays_and_a_graph(tmp_path):
    odd = ['a "quoted",\n name', "b ]", "[c"]
    sensor = veridic.Gaussian(mean={"low": np.float64(0), "high": 1}, std=np.array(1.0))
    scenario = veridic.Scenario(
        hypotheses=("low", "high"),
        prior=np.array([0.25, 0.75]),
        faults=np.int64(1),
        agents=dict.fromkeys(odd, sensor),
        network=nx.path_graph(odd, nx.DiGraph),
        simulation={"liars": {odd[2]: "fixed:low"}, "truth": "high"},
    )
    scenario.save(tmp_path / "s.toml")
    again = veridic.load(tmp_path / "s.toml")
    assert again.network.directed
    assert veridic.run(again).episodes == veridic.run(scenario).episodes


def test_paths_follow_the_file(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    (tmp_path / "out").mkdir()
    (tmp_path / "in/links.csv").write_text("gate,fence\nfence,heat\n")
    start, stop = PERIMETER.index("edges = "), PERIMETER.index("loss =")
    (tmp_path / "in/s.toml").write_text(PERIMETER[:start] + 'file = "links.csv"\n' + PERIMETER[stop:])
    monkeypatch.chdir(tmp_path)
    veridic.load("in/s.toml").save("out/s.toml")
    assert 'file = "../in/links.csv"' in (tmp_path / "out/s.toml").read_text()
    assert len(veridic.load("out/s.toml").setting.topology.fixed.senders) == 4


def test_a_sensor_that_exists_only_in_python_is_not_saved(tmp_path):
    sensor = veridic.Distribution({"a": stats.t(3), "b": stats.t(3, 1)})
    (tmp_path / "s.toml").write_text("precious")
    with pytest.raises(veridic.InputError, match="only in Python"):
        veridic.Scenario(hypotheses=["a", "b"], faults=0, agents={"x": sensor}).save(tmp_path / "s.toml")
    assert (tmp_path / "s.toml").read_text() == "precious"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[0.6, 0.4] }", "[0.6, 0.5] }", ["agents.gate", "probabilities.intruder", "sum to 1.1"]),
        ("[0.6, 0.4] }", "[nan, 0.4] }", ["agents.gate", "NaN"]),
        ("[0.6, 0.4] }", "[1.4, -0.4] }", ["agents.gate", "negative"]),
        ("[0.6, 0.4] }", "[1] }", ["agents.gate", "expected 2 numbers"]),
        ("std = 1.0", "std = 0", ["agents.ground", "std", "positive"]),
        ("std = 1.0", "sdt = 1.0", ["agents.ground", "'sdt'", "did you mean 'std'"]),
        ("std = 1.0", 'std = "1"', ["agents.ground", "std", "expected numbers"]),
        ('"gaussian"', '"gausian"', ["agents.ground", "did you mean 'gaussian'"]),
        ("animal = 0.6,", "animals = 0.6,", ["agents.ground", "mean", "did you mean 'animal'"]),
        ("faults = 1", "faults = 3", ["faults", "too many for 5 agents", "at most 2"]),
        ("faults = 1", "faults = -1", ["faults", "0 or more"]),
        ("faults = 1", "faults = 1.5", ["faults", "expected int"]),
        ("faults = 1", "", ["'faults' is required"]),
        ("faults = 1", "faults = 1\nrule = 'leger'", ["rule", "did you mean 'ledger'"]),
        ("faults = 1", "faults = 1\nrule = {name = 'adht', threshold = nan}", ["rule", "threshold"]),
        ("faults = 1", "faults = ", ["not valid TOML", "line 4"]),
        ("error = 0.01", "eror = 0.01", ["did you mean 'error'"]),
        ("error = 0.01", "error = nan", ["error", "above 0 and below 1"]),
        ("error = 0.01", "error = 1", ["error", "above 0 and below 1"]),
        ("quiet = 0.6, animal = 0.3", "quiet = 0.9, animal = 0", ["prior", "'animal'", "positive"]),
        ("quiet = 0.6,", "quiet = 0.7,", ["prior", "sum to 1.1"]),
        ('"animal", "intruder"]', '"quiet", "intruder"]', ["hypotheses", "'quiet' is listed twice"]),
        ('["sound", "gate"]', '["sound", "gait"]', ["network", "edges", "unknown agent 'gait'"]),
        ("loss = 0.2", "loss = 20", ["network", "loss", "from 0 to 1"]),
        ("loss = 0.2", "loss = nan", ["network", "loss"]),
        ("steps = 1000", "steps = 0", ["simulation", "steps"]),
        ('truth = "intruder"', 'truth = "thief"', ["simulation", "truth", "unknown hypothesis"]),
        ("{ heat =", "{ hot =", ["simulation", "unknown agent 'hot'"]),
        ("fixed:quiet", "fixed:calm", ["liars.heat", "unknown hypothesis 'calm'"]),
        ("fixed:quiet", "fxed", ["liars.heat", "did you mean 'fixed'"]),
    ],
)
def test_a_flaw_gets_one_message_with_file_place_and_cause(old, new, words, tmp_path, cli):
    assert old in PERIMETER
    (tmp_path / "bad.toml").write_text(PERIMETER.replace(old, new, 1))
    status, out, err = cli("run", tmp_path / "bad.toml")
    assert (status, out, err.count("\n")) == (2, "", 0)
    assert all(word in err for word in ["bad.toml", *words]), err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "'hypotheses' is required"),
        (PERIMETER.encode("utf-16"), "UTF-8"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
    ],
    ids=["empty", "utf-16", "nested"],
)
def test_unreadable_files(content, words, tmp_path):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(veridic.InputError, match=f"bad.toml: .*{words}"):
        veridic.load(tmp_path / "bad.toml")


STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("file", sorted(STORED.glob("*.toml")), ids=lambda file: file.name)
def test_scenarios_fitted_by_each_release_keep_their_calibration(file):
    result = veridic.run(file, STORED / "log.csv")
    assert result.guarantee == "calibrated"
    assert [one.agents["heat"].decision for one in result.episodes] == ["fine", "loose"] * 2


def test_a_named_episode_column_that_is_absent_is_noted():
    result = veridic.run(STORED / "fitted-0.1.toml", {"shake": [0.1], "heat": [1.0], "noise": ["quiet"]})
    assert result.notes == ("The table has no column run, so it was played as one episode.",)


def test_a_saved_matrix_has_a_row_per_line(tmp_path):
    veridic.load("two-observers").save(tmp_path / "s.toml")
    assert "    [0.25, 0.35, 0.4],\n]" in (tmp_path / "s.toml").read_text()
