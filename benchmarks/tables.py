"""Time and peak memory of reading a log, by format and layout, and of `run` on it, beside plain Polars.

Usage: python benchmarks/tables.py [ROWS ...]

Each case is a process of its own. `--follow` gets a tenth of the rows.
"""

import gzip
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

AGENTS = ["gate", "east", "west", "heat"]
CASES = {
    "Polars `read_csv`, whole file": "wide.csv",
    "CSV": "wide.csv",
    "gzip": "wide.csv.gz",
    "gzip on standard input": "-",
    "Parquet": "wide.parquet",
    "long, sorted by agent": "long.csv",
    "one file per agent": "agents",
    "`run`": "wide.csv",
    "`run --no-checks`": "wide.csv",
    "`run --follow`": "wide.csv",
}


def write_logs(folder: Path, rows: int) -> None:
    """The same number of rows in every layout."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    readings = {agent: random.normal(size=rows).round(3) for agent in AGENTS}
    wide = pl.DataFrame({"time": np.arange(rows), **readings}).with_columns(label=pl.lit("calm"))
    wide.write_csv(folder / "wide.csv")
    wide.write_parquet(folder / "wide.parquet")
    with (folder / "wide.csv").open("rb") as plain, gzip.open(folder / "wide.csv.gz", "wb", 1) as packed:
        shutil.copyfileobj(plain, packed)
    steps = wide.head(rows // len(AGENTS))
    steps.unpivot(AGENTS, index=["time", "label"], variable_name="agent").write_csv(folder / "long.csv")
    (folder / "agents").mkdir()
    for agent in AGENTS:
        steps.select("time", "label", value=agent).write_csv(folder / "agents" / f"{agent}.csv")


def read_log(case: str, source: str, rows: int) -> None:
    import polars as pl

    import veridic
    from veridic.tables import open_table

    if case.startswith("`run"):
        sensor = veridic.Gaussian(mean={"calm": 0, "windy": 1, "storm": 2}, std=1)
        agents = dict.fromkeys(AGENTS, sensor)
        team = veridic.Scenario(hypotheses=["calm", "windy", "storm"], faults=1, agents=agents)
        options = {"checks": "--no-checks" not in case, "follow": "--follow" in case}
        veridic.run(team, {agent: [0.0] for agent in AGENTS}, **options)  # Loads the kernels.
    start = time.process_time()
    if case.startswith("Polars"):
        steps = pl.read_csv(source).height
    elif case.startswith("`run"):
        result = veridic.run(team, source, steps=rows // 10 if options["follow"] else None, **options)
        steps = result.episodes[0].steps
        assert result.episodes[0].agents["gate"].decision == "calm" and not result.notes
    else:
        steps = sum(map(len, open_table(source, needed=[*AGENTS, "label"]).batches(AGENTS, ["label"])))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{steps:,} | {time.process_time() - start:.1f} | {peak:.0f} |")


def main(sizes: list[int]) -> None:
    print("| Input | Rows | Steps | CPU s | Peak MB |\n|---|--:|--:|--:|--:|")
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            # A child inherits its parent's peak memory, so the parent stays small.
            subprocess.run([sys.executable, __file__, "write", folder, str(rows)], check=True)
            for case, source in CASES.items():
                print(f"| {case} | {rows:,} | ", end="", flush=True)
                with Path(folder, "wide.csv.gz").open("rb") as piped:
                    command = [sys.executable, str(Path(__file__).resolve()), "read", case, source, str(rows)]
                    subprocess.run(command, stdin=piped, cwd=folder, check=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", folder, rows]:
            write_logs(Path(folder), int(rows))
        case ["read", case, source, rows]:
            read_log(case, source, int(rows))
        case sizes:
            main([int(size) for size in sizes] or [1_000_000, 10_000_000])
