"""The charts of `reproduce`: a module per study."""

from collections.abc import Iterator

from veridic import report
from veridic.report.figure import Figure
from veridic.studies import Reproductions


def figures(result: Reproductions) -> Iterator[Figure]:
    for study, own in result.studies.items():
        for figure in report.figures(own):
            yield figure._replace(name=f"{study}/{figure.name}", title=f"{figure.title} ({study})")
