"""Planned routes against lawnmower sweeps and random walks, on random maps like the `search` example.

Every figure is the measured mean step of the last honest decision under `ledger`, with a silent liar. Each kind
of sweep gets the best of its lane spacings and directions that pass `check`.

Usage: python benchmarks/plan.py [MAPS [FIRST_SEED]]
"""

import itertools
import multiprocessing
import sys
import time

import numpy as np
from msgspec import structs

import veridic
from veridic.analysis.verdict import Case
from veridic.networks.grid import Grid

# The planner was developed on seeds below 1,000.
FRESH_SEED = 10_000
HORIZON, TRIALS, SCREENING_TRIALS, WALKS, WALK_STEPS = 3000, 200, 32, 4, 1500


def random_map(seed):
    generator = np.random.default_rng(seed)
    width, height = generator.integers(8, 15, 2).tolist()
    while True:
        corners = generator.choice(width * (height - 1), width * height // 25, replace=False)
        obstacles = np.unique(np.r_[corners, corners + generator.choice([1, width], len(corners))]).tolist()
        grid = Grid(width, height, obstacles)
        free = np.flatnonzero(grid.free)
        if np.isfinite(grid.moves_from(free[0])[free]).all():
            break
    targets = generator.choice(free, int(len(free) * generator.uniform(0.25, 0.75)), replace=False)
    names = [f"d{index}" for index in range(generator.integers(5, 8))]
    rates = {"miss": generator.uniform(0.1, 0.3), "false_alarm": generator.uniform(0.02, 0.1)}
    network = {"kind": "routes", "width": width, "height": height, "range": 3, "obstacles": obstacles}
    network["patrol"] = generator.choice(free, 2, replace=False).tolist()
    return veridic.load(
        {
            "hypotheses": [str(cell) for cell in np.sort(targets)],
            "faults": 1,
            "error": 0.01,
            "network": network | {"routes": dict.fromkeys(names, int(free[0]))},
            "agents": {name: {"sensor": "proximity", "range": 1, **rates} for name in names},
            "simulation": {"steps": HORIZON},
        }
    )


def flying(scenario, loops):
    routes = {name: {"loop": list(loop)} for name, loop in zip(scenario.agents, loops, strict=True)}
    return scenario.replace(network=structs.replace(scenario.network, routes=routes))


def measured(scenario, trials=TRIALS, seed=0):
    """Over the trials that finish, if all but the few in which the truth was ruled out do."""
    (entry,) = veridic.compare(scenario, liars="silent", trials=trials, seed=seed, workers=1).results
    if entry.undecided > 0.05:
        return entry.steps_mean
    return (entry.steps_mean - entry.undecided * HORIZON) / (1 - entry.undecided)


def lanes(grid, spacing, offset, across):
    """The free cells of a boustrophedon, in order. It is not held to the patrol cells."""
    cells = np.arange(grid.size).reshape(grid.height, grid.width)
    cells = cells if across else cells.T
    rows = list(range(offset, len(cells), spacing))
    rows += [len(cells) - 1] * (rows[-1] < len(cells) - 2)
    way = np.concatenate([cells[row, :: 1 - 2 * (index % 2)] for index, row in enumerate(rows)])
    return way[grid.free[way]].tolist()


def sweeps(scenario, spacings, together):
    """Every agent sweeps the whole map, since a pair needs 2f+1 sources: in one convoy, or evenly spaced."""
    grid, size = scenario.setting.topology.grid, len(scenario.agents)
    closings = [grid.loop] if together else [grid.loop, grid.shuttle]
    for (spacing, offset), across, close in itertools.product(spacings, [True, False], closings):
        period = close(lanes(grid, spacing, offset, across))
        shifts = [0 if together else agent * len(period) // size for agent in range(size)]
        yield flying(scenario, [np.roll(period, -shift).tolist() for shift in shifts])


def best_sweep(scenario, together):
    """Lanes on every row are tried only if no wider ones tell all targets apart."""
    for spacings in ([(2, 0), (2, 1), (3, 1)], [(1, 0)]):
        if passing := [
            one for one in sweeps(scenario, spacings, together) if Case.of(one).verdict().solvable
        ]:
            return measured(min(passing, key=lambda sweep: measured(sweep, SCREENING_TRIALS, seed=1)))
    return np.inf


def random_walks(scenario, seed):
    grid, generator = scenario.setting.topology.grid, np.random.default_rng(seed)
    sides, steps = [row[row >= 0].tolist() for row in grid.neighbours], []
    for draw in range(WALKS):
        walks = [[int(generator.choice(np.flatnonzero(grid.free)))] for _ in scenario.agents]
        for walk in walks:
            for chance in generator.random(WALK_STEPS):
                walk.append(sides[walk[-1]][int(chance * len(sides[walk[-1]]))])
        steps.append(measured(flying(scenario, walks), TRIALS // WALKS // 4, draw))
    return np.mean(steps)


def contest(seed):
    """A map's description and figures, or None if obstacles hide the difference between two of its targets."""
    scenario, started = random_map(seed), time.process_time()
    result = veridic.plan(scenario)
    if result.reason.startswith("No routes can pass"):
        return None
    seconds, planned = time.process_time() - started, measured(result.scenario)
    sweep, walks, convoy = (
        best_sweep(scenario, False),
        random_walks(scenario, seed),
        best_sweep(scenario, True),
    )
    gains = min(sweep, walks) / planned, convoy, convoy / planned
    sizes = f"{seed} | {result.width}×{result.height} | {len(result.targets)} | {len(scenario.agents)}"
    return sizes, [planned, result.after.predicted_steps, sweep, walks, *gains, seconds]


def main(count=20, first=FRESH_SEED):
    titles = [
        "Planned",
        "Predicted",
        "Sweep",
        "Random walks",
        "Speed-up",
        "Convoy sweep",
        "Speed-up",
        "CPU s",
    ]
    print("| Map | Grid | Targets | Drones |", " | ".join(titles), "|\n" + "|---" * (4 + len(titles)) + "|")
    rows = []
    with multiprocessing.Pool() as pool:
        for sizes, row in itertools.islice(
            filter(None, pool.imap(contest, range(first, first + 9 * count))), count
        ):
            rows.append(row)
            print("|", sizes, "|", " | ".join(f"{value:.3g}" for value in row), "|", flush=True)
    print("| Median | | | |", " | ".join(f"{value:.3g}" for value in np.median(rows, axis=0)), "|")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
