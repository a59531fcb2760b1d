"""Users' own classes. None here has a `kind`, which would register it for every other test."""

import subprocess
import sys

import numpy as np
import pytest
from oracles.baseline import path, team

import veridic


class GeometricMean(veridic.PythonRule):
    def update(self, heard):
        return (1 - heard.weights.sum()) * heard.own + heard.weights @ heard.others + heard.log_likelihood


class Normal(veridic.Sensor):
    means: list[float]

    def log_likelihood(self, readings):
        return -((readings - self.means) ** 2) / 2

    def sample(self, hypotheses, noise):
        return np.take(self.means, hypotheses) + noise.normal()[:, 0]


class Certain(veridic.Liar):
    def claim(self, view):
        return view.certain(view.target)


def figures(entry):
    return entry.wrong, entry.undecided, entry.steps_mean, entry.bits_mean


@pytest.mark.parametrize("liar", ["none", "silent", "random", "fixed", "mimic"])
def test_a_plain_rule_gives_what_its_compiled_twin_gives(liar):
    scenario = team("ledger", [1] * 4, path(4), faults=1, loss=0.2)
    own, built_in = veridic.compare(scenario, [GeometricMean, "log-linear"], liar, trials=10).results
    assert figures(own) == figures(built_in)


def test_a_plain_sensor_and_liar_give_what_their_twins_give():
    built_in = team("lfrhe", [0.5] * 4, faults=1)
    own = built_in.replace(agents=dict.fromkeys(built_in.agents, Normal(means=[0, 0.5])))
    found, expected = (
        veridic.compare(own, liars=Certain, trials=50),
        veridic.compare(built_in, liars="fixed", trials=50),
    )
    assert figures(found.results[0]) == figures(expected.results[0])
    assert (
        veridic.run(own, liars={"0": Certain}).episodes
        == veridic.run(built_in, liars={"0": "fixed"}).episodes
    )


@pytest.mark.parametrize("answer", [None, [0.0], [0.0, np.nan], [0.0, np.inf]])
def test_a_rule_that_returns_no_log_belief_is_named(answer):
    class Faulty(veridic.PythonRule):
        def update(self, heard):
            return answer if heard.step == 2 else heard.own

    with pytest.raises(veridic.InputError, match=r"Faulty must return 2 log-beliefs .* at step 2"):
        veridic.run(team(Faulty, [1]))


def test_a_missing_method_is_named():
    with pytest.raises(veridic.InputError, match="must define update"):
        veridic.run(team(veridic.PythonRule(), [1]))
    with pytest.raises(veridic.InputError, match="must define log_likelihood"):
        veridic.run(team("local", [1]).replace(agents={"a": veridic.Sensor()}), {"a": [1.0]})


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def (", "not valid Python"),
        (
            "import veridic\nclass Mine(veridic.PythonRule):\n    kind: str = 'mine'",
            'Mine: write kind = "NAME"',
        ),
    ],
)
def test_a_mistake_in_a_plugin_gets_one_line(tmp_path, code, message):
    (tmp_path / "mine.py").write_text(code)
    command = [sys.executable, "-m", "veridic", "run", "perimeter", "--plugin", tmp_path / "mine.py"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1) and message in ended.stderr
