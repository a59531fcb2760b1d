"""Reproductions of published studies. A module here with a function `reproduce` is one."""

import inspect
import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from veridic.errors import InputError, listing, unknown
from veridic.result import Result

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType


class Reproductions(Result, kw_only=True):
    studies: dict[str, Any]
    """Each study's result, by name."""

    @property
    def headline(self) -> str:
        return " ".join(result.headline for result in self.studies.values())

    def to_frame(self) -> "pl.DataFrame":
        """The studies' tables one below the other, told apart by the column `study`."""
        import polars as pl

        frames = [
            one.to_frame().select(pl.lit(name).alias("study"), pl.all()) for name, one in self.studies.items()
        ]
        return pl.concat(frames, how="diagonal_relaxed")

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        titled = [
            (Text(f"\n{name}", style="bold underline"), result) for name, result in self.studies.items()
        ]
        return Group(*(part for both in titled for part in both))


def _studies() -> dict[str, Callable[..., Result]]:
    modules = {
        module.name: import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)
    }
    return {
        name.replace("_", "-"): one.reproduce for name, one in modules.items() if hasattr(one, "reproduce")
    }


def reproduce(study: str | None = None, **options: Any) -> Result:
    """Rerun a published study, such as "two-observers" or "uav", or by default all of them.

    `options` go to the study. Every one takes `trials` and `seed`, and None leaves its default.
    """
    studies = _studies()
    options = {key: value for key, value in options.items() if value is not None}
    if study is not None:
        name = str(study).strip().lower().replace("_", "-")
        if name not in studies:
            raise unknown("study", study, studies)
        studies = {name: studies[name]}
    for name, function in studies.items():
        known = inspect.signature(function).parameters
        for key in sorted(options.keys() - known.keys()):
            raise InputError(f"the study {name} has no option {key!r}; it takes {listing(known)}")
    results = {name: function(**options) for name, function in studies.items()}
    return Reproductions(studies=results) if study is None else results[name]
