from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import veridic
from veridic.cli import BAD_INPUT, common


def agent(
    scenario: common.ScenarioArgument,
    /,
    *,
    key: Annotated[Path, Parameter(help="This agent's secret key file, from keygen.")],
    mission: Annotated[
        str, Parameter(help="The same for the whole team, and never used twice with the same keys.")
    ],
    new: Annotated[
        bool, Parameter(help="Start with no saved state. Only once per mission.", show_default=False)
    ] = False,
    roster: Annotated[Path | None, Parameter(help="By default roster.toml beside the key.")] = None,
    state: Annotated[Path | None, Parameter(help="By default AGENT.MISSION.state beside the key.")] = None,
    linger: Annotated[
        float | None, Parameter(help="Stop this many seconds after the input ends, and not only when told.")
    ] = None,
    acknowledge: Annotated[
        bool, Parameter(help="Print an event for each reading, with the best guess.", show_default=False)
    ] = False,
    rule: common.RuleOption = None,
    faults: common.FaultsOption = None,
    error: common.ErrorOption = None,
    plugin: common.PluginOption = None,
) -> int:
    """Run one live agent: readings in on standard input, events out as JSON lines.

    Each line of input is {"step": 1, "reading": VALUE} or STEP,VALUE, with steps counting from 1.
    """
    common.prepare(plugin)
    refused = veridic.agent(
        scenario,
        key,
        mission=mission,
        roster=roster,
        state=state,
        new=new,
        linger=linger,
        acknowledge=acknowledge,
        rule=rule,
        faults=faults,
        error=error,
    )
    return BAD_INPUT if refused else 0
