import veridic
from veridic.cli import common

UNSOLVABLE = 1


def check(
    scenario: common.ScenarioArgument,
    /,
    *,
    rule: common.RuleOption = None,
    faults: common.FaultsOption = None,
    error: common.ErrorOption = None,
    json: common.JsonOption = False,
    report: common.ReportOption = None,
    plugin: common.PluginOption = None,
) -> int:
    """Say whether the team can learn every truth whichever members lie, and how soon. Exits with 1 if not."""
    common.prepare(plugin, report)
    result = veridic.check(scenario, rule=rule, faults=faults, error=error)
    common.show(result, json, report)
    return UNSOLVABLE if result.solvable is False else 0
