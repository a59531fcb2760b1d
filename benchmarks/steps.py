"""Steps to a decision: `ledger` at its proven thresholds against rules tuned to the same measured error.

python benchmarks/steps.py swarms|fresh|office [--trials N] [--contacts FILE]
"""

import argparse

import numpy as np
from swarms import fresh_swarm

import veridic

SWARMS = ["swarm-5", "swarm-12", "swarm-12-two-liars", "swarm-30"]
PEERS = ["sdht", "adht", "sdht-avg", "adht-avg"]
OTHERS = ["lfrhe", "pairwise", "vote", "central"]
SEED = 2027


def table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def cell(entry):
    if entry.skipped:
        return "n/a"
    notes = [f"{entry.wrong:.1%} wrong"] * (entry.wrong_ci[0] > entry.error)
    notes += [f"{entry.undecided:.0%} undecided"] * (entry.undecided >= 0.005)
    return f"{entry.steps_mean:,.0f}" + (f" ({', '.join(notes)})" if notes else "")


def best_peer(entries):
    return min(
        (entry for entry in entries if entry.rule in PEERS and entry.matched), key=lambda e: e.steps_mean
    )


def swarms(options):
    """Every attack on each swarm, then the headline table.

    Each peer is tuned once, against `fixed` liars, since a team cannot know which attack will come.
    """
    rules, columns = ["ledger", *PEERS, *OTHERS], []
    for name in SWARMS:
        tuned = veridic.compare(
            name, rules, "fixed", trials=options.trials, match_error=True, seed=SEED
        ).results
        attacks(name, tuned, options.trials // 4)
        ours, best = tuned[0], best_peer(tuned)
        columns.append(
            [
                f"{e.steps_mean:,.0f} ± {e.steps_mean_ci[1] - e.steps_mean:.0f} ({e.wrong:.1%})"
                for e in tuned[:5]
            ]
            + [
                f"{best.steps_mean / ours.steps_mean:.2f}x",
                f"{ours.bits_mean / 1e6:.3g} / {best.bits_mean / 1e6:.3g}",
            ]
        )
    titles = [*(f"`{rule}`" for rule in rules[:5]), "best peer ÷ `ledger`", "Mbit, `ledger` / best peer"]
    table(["", *SWARMS], zip(titles, *columns, strict=True))


def attacks(name, tuned, trials):
    rules = ["ledger", *({"name": e.rule, "threshold": e.threshold} for e in tuned[1:])]
    entries = veridic.compare(name, rules, "all", trials=trials, seed=SEED).results
    rows = [entries[start : start + len(rules)] for start in range(0, len(entries), len(rules))]
    table([name, *(f"`{e.rule}`" for e in tuned)], [[f"`{row[0].liars}`", *map(cell, row)] for row in rows])


def fresh(options):
    """Against `adht` alone, the best peer on every bundled swarm."""
    rows = []
    for name in SWARMS:
        ratios = []
        for draw in range(options.draws):
            scenario = fresh_swarm(name, SEED + draw)
            ours, peer = veridic.compare(
                scenario, "ledger,adht", "fixed", trials=options.trials, match_error=True, seed=SEED
            ).results
            ratios.append(peer.steps_mean / ours.steps_mean)
        rows.append([name, f"{np.median(ratios):.2f}x", f"{min(ratios):.2f}x", f"{max(ratios):.2f}x"])
    table(["drawn like", "median", "least", "most"], rows)


def office(options):
    """The people of a contact file, each with a sensor like the swarms', and a step per 20 s slot."""
    contacts = np.loadtxt(options.contacts, dtype=int)
    people, random = np.unique(contacts[:, 1:]), np.random.default_rng(SEED)
    sensors = list(veridic.load("swarm-30").agents.values())
    scenario = veridic.load("swarm-30").replace(
        agents={str(person): sensors[random.integers(len(sensors))] for person in people},
        network={"kind": "contacts", "file": options.contacts, "slot": 20},
        simulation={"steps": int(np.ptp(contacts[:, 0]) // 20 + 1)},
    )
    entries = veridic.compare(
        scenario, ["ledger", *PEERS, "local"], "fixed", trials=options.trials, seed=SEED
    ).results
    points = [-19, -15, -13, -11, -9, -5, -1]
    rows = [
        [f"`{e.rule}`", *(f"{e.curve.decided[p]:.0%}" for p in points), f"{e.wrong:.0%}"] for e in entries
    ]
    table(["step", *(f"{entries[0].curve.steps[p]:,}" for p in points), "trials with a wrong agent"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["swarms", "fresh", "office"])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--contacts", help="rows of `t i j`, 20 s apart")
    arguments = parser.parse_args()
    globals()[arguments.table](arguments)
