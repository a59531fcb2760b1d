from functools import wraps
from typing import Any

from veridic.cli.run import run


@wraps(run, assigned=["__annotations__"])
def swarm(*arguments: Any, **options: Any) -> None:
    """As run, with each agent a real process, over authenticated links on loopback."""
    from veridic.live.swarm import as_processes

    with as_processes(options.get("follow", False)):
        run(*arguments, **options)
