from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import veridic
from veridic.cli import common


def keygen(
    scenario: common.ScenarioArgument,
    /,
    *,
    output: Annotated[
        Path, Parameter(name=["--output", "-o"], help="The folder for the keys and the roster.")
    ] = Path("keys"),
    address: Annotated[
        list[str] | None,
        Parameter(help="AGENT=HOST[:PORT]; repeat it for more. The other agents are on loopback."),
    ] = None,
    port: Annotated[
        int, Parameter(help="The first agent's port, from which the others count up. 0 picks free ones.")
    ] = 7400,
    json: common.JsonOption = False,
    plugin: common.PluginOption = None,
) -> None:
    """Write a secret key for each live agent, and the team's public roster."""
    common.prepare(plugin)
    addresses = common.pairs("--address", address, "AGENT=HOST or AGENT=HOST:PORT")
    common.show(veridic.keygen(scenario, output, addresses=addresses, port=port), json)
