import json as json_text
import sys
from typing import Annotated, Any

from cyclopts import Parameter

import veridic
from veridic.cli import INTERRUPTED, common


def _value(text: str) -> Any:
    """A number or truth value if the text spells one, else the text."""
    try:
        return json_text.loads("0" + text if text.startswith(".") else text)
    except ValueError:
        return text


def compare(
    scenario: common.ScenarioArgument,
    /,
    *,
    rules: Annotated[
        str | None, Parameter(help="Rule names with commas, or 'all'. By default the scenario's.")
    ] = None,
    liars: Annotated[
        str | None, Parameter(help="Attacks with commas, 'none' or 'all'. By default the scenario's liars.")
    ] = None,
    trials: Annotated[int, Parameter(help="Trials for each rule, attack and setting.")] = 1000,
    match_error: Annotated[
        bool, Parameter(help="Tune rules with no guarantee to the scenario's error.", show_default=False)
    ] = False,
    set: Annotated[
        list[str] | None, Parameter(help="KEY=V1,V2: sweep a key, such as network.loss=0,0.3.")
    ] = None,
    seed: common.SeedOption = 0,
    workers: Annotated[int | None, Parameter(help="Threads. By default one per core.")] = None,
    scheduler: Annotated[str | None, Parameter(help="The address of a Dask scheduler.")] = None,
    json: common.JsonOption = False,
    report: common.ReportOption = None,
    plugin: common.PluginOption = None,
) -> int:
    """Measure rules against attacks, over many simulated trials."""
    common.prepare(plugin, report)
    swept = common.pairs("--set", set, "KEY=V1,V2")
    result = veridic.compare(
        scenario,
        rules,
        liars,
        trials=trials,
        match_error=match_error,
        set={key: [_value(text) for text in common.commas(values)] for key, values in swept.items()},
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        progress=sys.stderr.isatty(),
    )
    common.show(result, json, report)
    return INTERRUPTED if result.interrupted else 0
