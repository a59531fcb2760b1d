import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from live.teams import LINE, NAMES, readings, yard
from oracles.harness import LIARS

import veridic
from veridic.engine.batch import LOOP
from veridic.live.swarm import Lockstep
from veridic.live.swarm_member import Part

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
ROAMING = {"kind": "waypoint", "range": 0.5, "speed": 0.1, "loss": 0.3}


def in_memory(job):
    names = job.setting.agents
    parts = [Part(job, keys) for keys in veridic.Keyring.generate(names).values()]

    def team(orders):
        sent = [part.speak(order) for part, order in zip(parts, orders, strict=True)]
        return [
            part.step(order, {names[sender]: sent[sender][name] for sender in order.senders})
            for name, part, order in zip(names, parts, orders, strict=True)
        ]

    return team


def assert_lockstep_is_exact(folder, scenario, **options):
    simulated = veridic.run(scenario, trace=folder / "simulated.csv", **options)
    token = LOOP.set(Lockstep(in_memory))
    try:
        live = veridic.run(scenario, trace=folder / "live.csv", **options)
    finally:
        LOOP.reset(token)
    assert live == simulated
    assert (folder / "live.csv").read_bytes() == (folder / "simulated.csv").read_bytes()


@pytest.mark.parametrize("liar", [*LIARS, {"kind": "sleeper", "after": 45}])
def test_ledger_in_lockstep_is_the_simulator_at_every_step(tmp_path, liar):
    assert_lockstep_is_exact(tmp_path, yard(network=ROAMING), liars={"c": liar}, steps=70, seed=1)


@pytest.mark.parametrize("liar", ["split", "garbage"])
@pytest.mark.parametrize("rule", ["sdht", "adht", "log-linear", {"name": "consensus", "block": 7}, "cusum"])
def test_other_rules_in_lockstep_are_the_simulator(tmp_path, rule, liar):
    assert_lockstep_is_exact(tmp_path, yard(rule, network=ROAMING), liars={"c": liar}, steps=40)


@pytest.mark.parametrize(
    "scenario",
    [
        "uav",
        "two-observers",
        yard(network=LINE | {"directed": True}, simulation={"steps": 60}),
        yard({"name": "consensus", "block": 3, "message": "log-odds"}, network={"flip": 0.05}),
    ],
)
def test_questions_chains_directed_links_and_flipped_bits_in_lockstep(tmp_path, scenario):
    assert_lockstep_is_exact(tmp_path, scenario)


def test_real_processes_print_the_json_of_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = "perimeter", "--json", "--seed", 3, "--liar", "fence=split"
    outcome = cli("swarm", *options)
    assert outcome == cli("run", *options)
    assert json.loads(outcome.out)["episodes"][0]["suspects"] == ["fence"]
    assert (multiprocessing.active_children(), list(tmp_path.iterdir())) == ([], [])


def test_a_swarm_writes_the_report(cli, tmp_path):
    assert cli("swarm", "perimeter", "--report", tmp_path / "page.html").status == 0
    assert "Every honest agent decided intruder" in (tmp_path / "page.html").read_text("utf-8")


def test_real_processes_play_each_episode_of_a_table():
    table = readings(90) | {"episode": ["x"] * 10 + ["y"] * 70 + ["z"] * 10}
    options = {"liars": {"a": "fixed:low"}, "error": 0.1}
    result = veridic.swarm(yard(), table, **options)
    assert result == veridic.run(yard(), table, **options)
    assert result.episodes[1].agents["b"].decision == "mid"


def test_what_cannot_run_live_is_refused():
    for scenario, options, cause in [
        (yard("central"), {}, "no agent can run it"),
        (yard(names=range(65)), {}, "between 1 and 64"),
        (yard(), {"data": readings(5), "follow": True}, "one question per mission"),
    ]:
        with pytest.raises(veridic.InputError, match=cause):
            veridic.swarm(scenario, **options)


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("victim", "status"), [("group", 130), ("parent", -9), ("child", 2)])
def test_no_process_is_left_behind(victim, status):
    command = [sys.executable, "-m", "veridic", "swarm", "perimeter", "--steps", "1000000"]
    # A shell ignores SIGINT in its background jobs, and children would inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(
        command, start_new_session=True, preexec_fn=heed, stderr=subprocess.PIPE, text=True
    ) as parent:
        try:
            deadline, children = time.monotonic() + 120, []
            while len(children) < len(NAMES) and time.monotonic() < deadline:
                time.sleep(0.05)
                children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
            if victim == "group":
                os.killpg(parent.pid, signal.SIGINT)
            else:
                os.kill(parent.pid if victim == "parent" else int(children[2]), signal.SIGKILL)
            assert "Traceback" not in parent.communicate(timeout=60)[1]
        finally:
            parent.kill()
    while any(map(is_alive, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (parent.returncode, len(children), any(map(is_alive, children))) == (status, 5, False)
