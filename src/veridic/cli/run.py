from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import veridic
from veridic.cli import common


def run(
    scenario: common.ScenarioArgument,
    /,
    *data: Annotated[
        str,
        Parameter(
            help="A table with one row per step, several, or - for standard input.",
            allow_leading_hyphen=False,
        ),
    ],
    rule: common.RuleOption = None,
    liar: common.LiarOption = None,
    faults: common.FaultsOption = None,
    error: common.ErrorOption = None,
    steps: Annotated[
        int | None, Parameter(help="Simulate exactly this many steps, or play so many rows of each episode.")
    ] = None,
    seed: common.SeedOption = 0,
    where: common.WhereOption = None,
    follow: Annotated[
        bool,
        Parameter(
            help="Keep testing after each decision, to track a truth that changes.", show_default=False
        ),
    ] = False,
    checks: Annotated[
        bool,
        Parameter(help="Look in the data for misfits and broken assumptions.", negative="--no-checks"),
    ] = True,
    json: common.JsonOption = False,
    trace: Annotated[
        Path | None, Parameter(help="Write every agent's state at every step to this CSV file.")
    ] = None,
    report: common.ReportOption = None,
    plugin: common.PluginOption = None,
) -> None:
    """Simulate a scenario, or play recorded data through it."""
    common.prepare(plugin, report)
    result = veridic.run(
        scenario,
        data[0] if len(data) == 1 else data or None,
        rule=rule,
        liars=common.parse_liars(liar),
        faults=faults,
        error=error,
        steps=steps,
        seed=seed,
        where=common.parse_where(where),
        follow=follow,
        checks=checks,
        trace=trace,
    )
    common.show(result, json, report)
