from typing import Annotated

from cyclopts import Parameter

import veridic
from veridic.cli import common


def reproduce(
    study: Annotated[str | None, Parameter(help="two-observers or uav; by default both.")] = None,
    /,
    *,
    trials: Annotated[int | None, Parameter(help="Replaces the study's own number of runs.")] = None,
    seed: common.SeedOption = 0,
    json: common.JsonOption = False,
    report: common.ReportOption = None,
) -> None:
    """Rerun a published study, and show its figures beside the paper's."""
    common.prepare(report=report)
    common.show(veridic.reproduce(study, trials=trials, seed=seed), json, report)
