from typing import Annotated

from cyclopts import Parameter

import veridic


def examples(name: Annotated[str | None, Parameter(help="The example to print.")] = None, /) -> None:
    """List the bundled scenarios, or print one."""
    if name is not None:
        print(veridic.examples(name), end="")
        return
    listed = veridic.examples()
    for example, summary in listed.items():
        print(f"{example:{max(map(len, listed))}}  {summary}")
