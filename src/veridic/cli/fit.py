import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import veridic
from veridic.cli import common

Column = str | None


def fit(
    *data: Annotated[
        str, Parameter(help="A labelled table, several, or - for standard input.", required=True)
    ],
    agent: Annotated[
        list[str],
        Parameter(help="NAME=COLUMN,GLOB,...; repeat it for each agent. NAME alone reads that column."),
    ],
    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The scenario file to write.")],
    label: Annotated[str, Parameter(help="The column of the true hypothesis.")] = "label",
    episode: Annotated[Column, Parameter(help="The column that splits the table into runs.")] = None,
    group: Annotated[
        Column, Parameter(help="The column of the people, days or machines that will be new in use.")
    ] = None,
    faults: Annotated[int, Parameter(help="The most agents that may lie.")] = 0,
    error: Annotated[float, Parameter(help="The allowed chance of ruling out the truth.")] = 0.05,
    length: Annotated[int | None, Parameter(help="Cut the table into episodes of this many steps.")] = None,
    model: Annotated[
        list[str] | None,
        Parameter(help="Choose only among these: categorical, gaussian, classifier, mixture, hidden-markov."),
    ] = None,
    where: common.WhereOption = None,
    time: Annotated[
        Column, Parameter(help="The time column of a long table, or of one file per agent.")
    ] = None,
    agent_column: Annotated[
        Column, Parameter(help="The column of a long table that names the agent.")
    ] = None,
    value: Annotated[Column, Parameter(help="The column of the readings in either of those layouts.")] = None,
    json: common.JsonOption = False,
    report: common.ReportOption = None,
) -> None:
    """Fit a sensor per agent to labelled data, and calibrate the error."""
    common.prepare(report=report)
    entries = (entry if "=" in entry else f"{entry}={entry}" for entry in agent)
    result = veridic.fit(
        data[0] if len(data) == 1 else data,
        agents={
            name: common.commas(own) for name, own in common.pairs("--agent", entries, "NAME=COLUMNS").items()
        },
        label=label,
        episode=episode,
        group=group,
        faults=faults,
        error=error,
        length=length,
        models=model and common.commas(",".join(model)),
        where=common.parse_where(where),
        time=time,
        agent_column=agent_column,
        value=value,
        output=output,
        progress=lambda message: print(message, file=sys.stderr) if sys.stderr.isatty() else None,
    )
    common.show(result, json, report)
    print(f"Wrote {output}", file=sys.stderr)
