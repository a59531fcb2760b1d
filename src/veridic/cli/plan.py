from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import veridic
from veridic.cli import common

NO_PLAN = 1


def plan(
    scenario: common.ScenarioArgument,
    /,
    *,
    output: Annotated[
        Path | None, Parameter(name=["--output", "-o"], help="Write the planned scenario to this TOML file.")
    ] = None,
    rule: common.RuleOption = None,
    faults: common.FaultsOption = None,
    error: common.ErrorOption = None,
    effort: Annotated[float, Parameter(help="Multiplies the length of the search.")] = 1.0,
    seed: common.SeedOption = 0,
    json: common.JsonOption = False,
    report: common.ReportOption = None,
    plugin: common.PluginOption = None,
) -> int:
    """Find periodic routes that pass check and decide sooner. Exits with 1 if there are none."""
    common.prepare(plugin, report)
    common.require_folder(output)
    result = veridic.plan(scenario, output, rule=rule, faults=faults, error=error, effort=effort, seed=seed)
    common.show(result, json, report)
    return 0 if result.found else NO_PLAN
