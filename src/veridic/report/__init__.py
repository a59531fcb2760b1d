"""Charts of results, and the self-contained page that `--report` writes."""

from importlib import import_module
from inspect import signature
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

import altair as alt
from altair.utils.schemapi import debug_mode

from veridic.errors import InputError, listing, unknown
from veridic.report import images, page
from veridic.report.figure import Figure, stacked
from veridic.result import Result
from veridic.tables.writing import atomic

# The module that draws each type of result. By name, so that a page imports only its own command.
_DRAWN_BY = {
    "RunResult": "run",
    "Comparison": "compare",
    "FitResult": "fit",
    "CheckResult": "check",
    "PlanResult": "plan",
    "Reproductions": "studies",
    "TwoObservers": "studies.two_observers",
    "UavStudy": "studies.uav",
}


def _drawer(result: Result) -> ModuleType:
    """It has `figures(result, **options)`, and perhaps `caveats(result)`, which stand under a page's headline."""
    module = _DRAWN_BY.get(type(result).__name__)
    if module is None:
        raise InputError(f"a {type(result).__name__} has no charts; use its to_frame()")
    return import_module(f"{__name__}.{module}")


def figures(result: Result, **options: Any) -> list[Figure]:
    """The result's charts, in the order of its page."""
    draw = _drawer(result).figures
    known = ["chart", *list(signature(draw).parameters)[1:]]
    for option in options.keys() - known:
        raise unknown("option", option, known)
    # Altair would check every part of a chart against its schema, which takes longer than drawing it.
    with debug_mode(False):
        return list(draw(result, **options))


def plot(
    result: Result,
    path: str | PathLike[str] | None = None,
    chart: str | list[str] | None = None,
    **options: Any,
) -> alt.TopLevelMixin:
    """One Altair chart of all the result's figures, or of those that `chart` names, saved at any `path`."""
    suffix = None if path is None else checked_suffix(path)
    chosen = _choose(figures(result, **options), chart)
    combined = stacked(chosen)
    if path is not None:
        _save(path, images.render(combined, suffix) if suffix in images.FORMATS else _page(result, chosen))
    return combined


def write_page(result: Result, path: str | PathLike[str]) -> None:
    """Write the whole page or, if the name is an image's, all its charts."""
    if checked_suffix(path) in images.FORMATS:
        plot(result, path)
    else:
        _save(path, _page(result, figures(result)))


def checked_suffix(path: str | PathLike[str]) -> str:
    """Other endings are refused, so that a slip cannot overwrite a scenario or a table. None at all is a page."""
    suffix = Path(path).suffix.lower()
    if suffix not in ("", ".html", ".htm", *images.FORMATS):
        raise InputError(f"{path}: the name must end in one of {listing(['.html', *images.FORMATS])}")
    return suffix


def _page(result: Result, drawn: list[Figure]) -> bytes:
    drawer = _drawer(result)
    return page.render(result, drawer.caveats(result) if hasattr(drawer, "caveats") else [], drawn)


def _choose(drawn: list[Figure], wanted: str | list[str] | None) -> list[Figure]:
    if not drawn:
        raise InputError("this result has nothing to draw")
    by_name = {figure.name: figure for figure in drawn}
    names = [wanted] if isinstance(wanted, str) else wanted or list(by_name)
    for name in names:
        if name not in by_name:
            raise unknown("chart", name, by_name)
    return [by_name[name] for name in dict.fromkeys(names)]


def _save(path: str | PathLike[str], content: bytes) -> None:
    with atomic(Path(path)) as temporary:
        temporary.write_bytes(content)
