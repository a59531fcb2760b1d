"""Twelve `veridic agent` processes on loopback, all linked, each given 100 readings a second.

Usage: python benchmarks/live.py [--seconds 40] [--rules ledger,adht] [--rate 100]

Latency runs from the moment that a reading is due until its `read` event has been read back. That event follows
the save and the rulings that the reading caused. The first reading counts like any other. Linux only.
"""

import argparse
import json
import os
import selectors
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import veridic

SCENARIO, TRUTH = "swarm-12", "h1"
# With more readings than this in its pipe, an agent and this script could each wait for the other.
MOST_BACKLOG = 500


class Process:
    def __init__(self, stack, key, rule):
        options = ["--key", key, "--mission", rule, "--rule", rule, "--new", "--acknowledge", "--linger", "0"]
        command = [sys.executable, "-m", "veridic", "agent", SCENARIO, *options]
        self.process = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        )
        stack.callback(self.process.kill)
        self.rest, self.peers, self.decision, self.written, self.latencies = b"", set(), None, [], []

    def write(self, symbol, due):
        self.written.append(due)
        self.process.stdin.write(b'{"step": %d, "reading": %d}\n' % (len(self.written), symbol))

    def read(self):
        data, now = self.process.stdout.read(2**16), time.perf_counter()
        if not data:
            sys.exit("An agent has stopped.")
        *lines, self.rest = (self.rest + data).split(b"\n")
        for event in map(json.loads, lines):
            if event["event"] == "read":
                self.latencies.append(now - self.written[event["step"] - 1])
            elif event["event"] == "peer_up":
                self.peers.add(event["peer"])
            elif event["event"] == "decided":
                self.decision = event["hypothesis"]

    def usage(self):
        """Resident megabytes, their peak, and seconds of CPU."""
        folder = Path(f"/proc/{self.process.pid}")
        status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
        ticks = sum(map(int, (folder / "stat").read_text().split()[13:15]))
        return *(int(status[key].split()[0]) / 1024 for key in ("VmRSS", "VmHWM")), ticks / os.sysconf(
            "SC_CLK_TCK"
        )


def measure(keys, rule, seconds, rate):
    sensors, random, steps = veridic.load(SCENARIO).agents, np.random.default_rng(0), round(seconds * rate)
    symbols = random.random((steps, len(keys))) < [one.probabilities[TRUTH][1] for one in sensors.values()]
    phases = np.sort(random.random(len(keys)))
    # Compile here, so that no agent's memory includes the compiler's.
    spare = veridic.Agent(veridic.load(SCENARIO).replace(rule=rule), next(iter(keys)))
    spare.step(None, step=2), spare.state
    with ExitStack() as stack:
        team, selector = [Process(stack, key, rule) for key in keys.values()], selectors.SelectSelector()
        for one in team:
            selector.register(one.process.stdout, selectors.EVENT_READ, one)

        def listen(timeout):
            for ready, _ in selector.select(timeout):
                ready.data.read()

        while any(len(one.peers) < len(team) - 1 for one in team):
            listen(1)
        usage, start = [], time.perf_counter()
        for step in range(steps):
            if step in (0, steps // 10):
                usage.append([one.usage() for one in team])
            for one, phase, symbol in zip(team, phases, symbols[step], strict=True):
                due = start + (step + phase) / rate
                listen(0)
                while (wait := due - time.perf_counter()) > 0 or step - len(one.latencies) > MOST_BACKLOG:
                    listen(wait if wait > 0 else 1)
                one.write(symbol, due)
        while any(len(one.latencies) < steps for one in team):
            listen(1)
        first, early, last = np.array([*usage, [one.usage() for one in team]])
    latencies = 1000 * np.array([one.latencies for one in team])
    return [
        rule,
        f"{sum(one.decision == TRUTH for one in team)} of {len(team)}",
        *(f"{np.percentile(latencies, share):.1f}" for share in (50, 99, 100)),
        f"{np.percentile(latencies[:, : round(rate)], 99):.1f}",
        f"{last[:, 1].max():.0f}",
        f"{(last - early)[:, 0].max():.1f}",
        f"{(last - first)[:, 2].sum() / seconds:.2f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--rules", default="ledger,adht")
    parser.add_argument("--rate", type=float, default=100)
    arguments = parser.parse_args()
    header = ["rule", "decided rightly", "median, ms", "p99, ms", "worst, ms", "p99 of the first second, ms"]
    header += ["peak MB per agent", "MB grown after the first tenth", "cores in all"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    with tempfile.TemporaryDirectory() as folder:
        keys = veridic.keygen(SCENARIO, folder, port=0).keys
        for rule in arguments.rules.split(","):
            print(f"| {' | '.join(measure(keys, rule, arguments.seconds, arguments.rate))} |", flush=True)


if __name__ == "__main__":
    main()
