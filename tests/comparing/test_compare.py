import json
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from scipy import stats

import veridic
from veridic.comparing import tally
from veridic.comparing.result import mean_interval, share_interval
from veridic.comparing.tally import Experiment


def test_figures_are_those_of_the_single_runs():
    scenario = veridic.load("perimeter").replace(
        simulation={"steps": 40, "liars": {"heat": "fixed"}}, error=0.3
    )
    for seed in range(12):
        (entry,) = veridic.compare(scenario, "adht", trials=1, seed=seed).results
        episode = veridic.run(scenario, rule="adht", seed=seed).episodes[0]
        honest = episode.honest.values()
        assert entry.wrong == any(agent.decision not in (None, episode.truth) for agent in honest)
        assert entry.undecided == any(agent.decision is None for agent in honest)
        assert entry.steps_mean == max(agent.decided_at or 40 for agent in honest)
        assert entry.curve.decided[-1] == np.mean([agent.decision is not None for agent in honest])


def test_intervals_match_scipy():
    assert share_interval(3, 40) == pytest.approx(
        tuple(stats.binomtest(3, 40).proportion_ci(method="wilson"))
    )
    values = [4, 9, 7, 12, 8]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval(sum(values), sum(value**2 for value in values), 5) == pytest.approx(tuple(expected))


def test_a_seed_fixes_the_result_whatever_the_threads_or_blocks(monkeypatch):
    def measure(**options):
        return veridic.compare("swarm-5", "ledger,adht", "random,split,rival", trials=30, **options).results

    first = measure(workers=1)
    monkeypatch.setattr(tally, "MOST_PER_BLOCK", 7)
    assert measure(workers=3) == first
    assert measure(seed=1) != first


def test_rules_see_the_same_trials():
    twins = [{"name": "adht"}, {"name": "adht", "threshold": np.log(99).item()}]
    one, other = veridic.compare("swarm-5", twins, "random", trials=50).results
    assert one.rule != other.rule
    assert (one.steps_mean, one.bits_mean) == (other.steps_mean, other.bits_mean)


def test_matching_brings_the_error_to_the_scenarios_and_leaves_ledger_alone():
    scenario = veridic.load("swarm-5").replace(error=0.1)
    before, after = (
        veridic.compare(scenario, "adht,ledger", "fixed", trials=1500, match_error=match).results
        for match in (False, True)
    )
    assert before[0].wrong_ci[0] > 0.12
    assert 0.065 < after[0].wrong < 0.125
    assert after[0].matched
    assert after[1] == before[1]


def test_matching_tunes_on_other_trials():
    reported = Experiment(veridic.load("swarm-5"), {}, 0)
    assert reported.tally(0, 9).sums != Experiment(reported.scenario, {}, 0, "tuning").tally(0, 9).sums


def test_a_rule_that_no_threshold_saves_says_so():
    scenario = veridic.load("perimeter").replace(error=0.2, simulation={"steps": 60})
    (entry,) = veridic.compare(scenario, "log-linear", "fixed", trials=40, match_error=True).results
    assert (entry.matched, entry.wrong) == (False, 1)


def test_json_sweeps_and_skips(cli):
    status, out, _ = cli(
        "compare",
        "perimeter",
        "--rules",
        "ledger,vote",
        "--liars",
        "none,fixed",
        "--set",
        "loss=0,.5",
        "--set",
        "agents.heat.std=1",
        "--trials",
        20,
        "--json",
    )
    results = json.loads(out)["results"]
    assert (status, len(results)) == (0, 8)
    assert [entry["set"]["loss"] for entry in results] == [0] * 4 + [0.5] * 4
    for entry in results:
        assert bool(entry["skipped"]) == (entry["rule"] == "vote") == (entry["steps_mean"] is None)
    low, high = results[0]["steps_mean_ci"]
    assert low < results[0]["steps_mean"] < high
    assert veridic.compare("perimeter", "ledger,vote", trials=3).to_frame()["trials"].to_list() == [3, 0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--rules", "adth"], "did you mean 'adht'"),
        (["--liars", "fixed:thief"], "unknown hypothesis"),
        (["--set", "los=1"], "unknown key 'los'"),
        (["--set", "loss=2"], "from 0 to 1"),
        (["--set", "loss"], "KEY=V1,V2"),
        (["--set", "faults=3"], "too many"),
        (["--set", "rule.block=3"], "none of the rules"),
        (["--trials", "0"], "trials must be"),
        (["--workers", "0"], "workers must be"),
        (["--rules", "adht", "--match-error", "--set", "error=1e-9"], "past the limit"),
    ],
)
def test_bad_options(options, words, cli):
    status, out, err = cli("compare", "perimeter", *options)
    assert (status, out) == (2, "")
    assert words in err


def test_ctrl_c_prints_the_trials_finished_so_far(tmp_path):
    plugin = tmp_path / "announce.py"
    plugin.write_text(
        "import sys\nfrom veridic.comparing.tally import Tally\nadd = Tally.add\n"
        "Tally.add = lambda *both: (add(*both), print('block', file=sys.stderr, flush=True))\n"
    )
    command = [
        sys.executable,
        "-m",
        "veridic",
        "compare",
        "swarm-5",
        "--trials",
        "100000000",
        "--json",
        "--plugin",
        plugin,
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            assert "block\n" in iter(process.stderr.readline, "")
            process.send_signal(signal.SIGINT)
            result = json.loads(process.communicate(timeout=60)[0])
        finally:
            process.kill()
    assert (process.returncode, result["interrupted"]) == (130, True)
    assert 0 < result["results"][0]["trials"] < 10**6


def test_a_cluster_that_loses_a_worker_gives_the_same_result(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(tally, "MOST_PER_BLOCK", 20)

    class Stubborn(veridic.Liar, frozen=True):
        def claim(self, view):
            return view.certain(view.target)

    options = {"rules": "ledger", "liars": [Stubborn()], "trials": 800}
    expected = veridic.compare("swarm-5", **options).results
    midway, add = threading.Event(), tally.Tally.add

    def add_and_kill(total, block):
        add(total, block)
        if total.trials >= 200 and not midway.is_set():
            midway.set()
            os.kill(next(iter(cluster.workers.values())).pid, signal.SIGKILL)

    monkeypatch.setattr(tally.Tally, "add", add_and_kill)
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert veridic.compare("swarm-5", scheduler=cluster.scheduler_address, **options).results == expected
    assert midway.is_set()
