"""Follow the number of people in a room, with and without a liar, beside a central model.

Usage: python benchmarks/occupancy.py [FILE]

Three days have occupants. Each is followed in turn by models fitted on the other two.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import veridic
from veridic.running.tracking import Change, track

LABEL = "Room_Occupancy_Count"
DAYS = ["2017/12/22", "2017/12/23", "2018/01/10"]
NODES = [f"S{node}" for node in range(1, 8)]


def changes_of(values):
    rows = np.flatnonzero(np.diff(values, prepend=-1))
    return [Change(int(row) + 1, str(values[row])) for row in rows]


def central(train, test, liar=None):
    """One LDA on all 16 columns, row by row. A lying node sends its readings of a step with another count."""
    columns = [name for name in train.columns if name.startswith("S")]
    model = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.05))
    model.fit(train[columns].to_numpy(), train[LABEL].to_numpy())
    readings, truth = test[columns].to_numpy().copy(), test[LABEL].to_numpy()
    if liar:
        own = [index for index, name in enumerate(columns) if name.startswith(liar)]
        typical = train.group_by(LABEL).agg(pl.col(columns).median()).sort(LABEL)[columns].to_numpy()
        readings[:, own] = typical[(truth + 2) % len(typical)][:, own]
    return track([(changes_of(truth), changes_of(model.predict(readings)), len(truth))])


def row(day, method, scores):
    """The mean of `scores`, with the lowest accuracy where there are several."""
    delays = [one.delay for one in scores if one.delay is not None]
    worst = f" ({min(one.accuracy for one in scores):.1%})" if len(scores) > 1 else ""
    cells = [
        f"{np.mean([one.accuracy for one in scores]):.1%}{worst}",
        f"{np.mean([one.undecided for one in scores]):.1%}",
        f"{np.mean(delays):.1f}" if delays else "-",
        f"{np.mean([one.missed for one in scores]):.1f}",
        f"{np.mean([one.false_switches for one in scores]):.1f}",
    ]
    print(f"| {day} | {method} | {' | '.join(cells)} |", flush=True)


def main(path):
    log = pl.read_csv(path, infer_schema_length=None)
    print("| Day (changes) | Method | Accuracy (worst liar) | Undecided | Delay | Missed | False switches |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for day in DAYS:
        others = [other for other in DAYS if other != day]
        agents = {node: f"{node}_*" for node in NODES}
        team = veridic.fit(path, agents=agents, label=LABEL, group="Date", faults=1, where={"Date": others})

        def follow(scenario=team.scenario, day=day, **options):
            return veridic.run(scenario, path, where={"Date": [day]}, follow=True, **options).tracking

        train, test = log.filter(pl.col("Date").is_in(others)), log.filter(pl.col("Date") == day)
        title = f"{day} ({len(changes_of(test[LABEL].to_numpy())) - 1})"
        row(title, "`--follow`", [follow()])
        row("", "`--follow --no-checks`", [follow(checks=False)])
        row("", "`--follow`, a `fixed` liar", [follow(liars={node: "fixed"}) for node in NODES])
        row("", "central LDA", [central(train, test)])
        row("", "central LDA, a lying node", [central(train, test, node) for node in NODES])


if __name__ == "__main__":
    default = Path(__file__).parents[2] / "shared/data/occupancy/Occupancy_Estimation.csv"
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else default)
