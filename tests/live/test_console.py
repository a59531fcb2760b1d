"""`veridic agent`, as real processes."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from threading import Timer

import numpy as np
import pytest
from live.teams import yard

import veridic

SENSORS = {"a": yard().agents["a"], "b": yard().agents["a"], "c": veridic.Gaussian(mean=0.0, std=1.0)}


@pytest.fixture
def start(enrol, tmp_path):
    scenario = yard(agents=SENSORS)
    scenario.save(tmp_path / "yard.toml")
    keys = enrol(scenario)
    with ExitStack() as stack:

        def launch(name, *options, stdin=subprocess.PIPE):
            command = [
                "-m",
                "veridic",
                "agent",
                tmp_path / "yard.toml",
                "--key",
                keys[name],
                "--mission",
                "m/1",
            ]
            pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = stack.enter_context(
                subprocess.Popen([sys.executable, *command, *options], **pipes, bufsize=0)
            )
            limit = Timer(120, process.kill)
            limit.start()
            stack.callback(limit.cancel)
            stack.callback(process.kill)
            return process

        yield launch


def until(process, kind):
    events = [json.loads(process.stdout.readline())]
    while events[-1]["event"] != kind:
        events.append(json.loads(process.stdout.readline()))
    return events


def lines(seed):
    values = np.random.default_rng(seed).normal(0.6, 1, 400)
    return "".join(
        json.dumps({"step": step, "reading": value}) + "\n" for step, value in enumerate(values, 1)
    ).encode()


def test_a_killed_agent_resumes_and_the_team_decides(start):
    blind, steady, frail = start("c", "--new"), start("b", "--new"), start("a", "--new", "--acknowledge")
    until(blind, "peer_up"), until(blind, "peer_up")
    steady.stdin.write(lines(0))
    steady.stdin.close()
    resumed_at = [0]
    for life in (1, 3):
        # Other values for the steps that it has taken, which it must ignore, and then ten new steps.
        frail.stdin.write(b"".join(lines(life).splitlines(keepends=True)[: resumed_at[-1] + 10]))
        assert until(frail, "read")[-1]["step"] == resumed_at[-1] + 1
        time.sleep(0.3 * (life - 1))
        frail.kill()
        frail.wait()
        frail = start("a", "--acknowledge")
        resumed_at.append(until(frail, "started")[-1]["step"])
    assert resumed_at[-1] > 0
    frail.stdin.write(lines(4))
    for process in (blind, steady, frail):
        events = until(process, "decided")
        assert (events[-1]["hypothesis"], events[-1]["guarantee"]) == ("mid", "proven")
        assert "suspect" not in [event["event"] for event in events]
    for process in (blind, steady):
        process.terminate()
        assert process.wait() == 0


def test_lines_in_every_form_and_bad_ones(start, tmp_path):
    good = ['\ufeff{"step": 1, "reading": 0.5}', '{"step": 2.0, "a": "0.5"}', "", "3;0,5\r", "5\t", "4,0.5"]
    bad = ["0.5", "6,abc", '{"reading": 1}', '{"step": 6', "x,1", "6," + "1" * 2**21]
    path = tmp_path / "readings"
    path.write_text("\n".join([*good, *bad, "time,A,Step", "noon,0.5,7"]), "utf-8")
    with path.open() as file:
        process = start("a", "--new", "--acknowledge", "--linger", "0", stdin=file)
        out, errors = process.communicate()
    events = [json.loads(line) for line in out.splitlines()]
    assert [event["step"] for event in events if event["event"] == "read"] == [1, 2, 3, 5, 7]
    places = [line.split(": ")[1] for line in errors.decode().splitlines() if line.startswith("veridic")]
    assert places == [f"standard input, line {number}" for number in range(7, 13)]
    assert process.returncode == 2
