"""Options and output that several commands share."""

import sys
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_loader
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from veridic.errors import InputError

if TYPE_CHECKING:
    from veridic.result import Result

ScenarioArgument = Annotated[str, Parameter(help="A scenario file, or the name of a bundled example.")]
RuleOption = Annotated[str | None, Parameter(help="Replaces the scenario's rule.")]
LiarOption = Annotated[
    list[str] | None,
    Parameter(
        help="AGENT=KIND[:HYPOTHESIS]; repeat it for more. Replaces the file's liars, and 'none' removes them."
    ),
]
FaultsOption = Annotated[int | None, Parameter(help="The most agents that may lie.")]
ErrorOption = Annotated[float | None, Parameter(help="The allowed chance of a wrong decision.")]
SeedOption = Annotated[int, Parameter(help="Fixes every random draw.")]
JsonOption = Annotated[bool, Parameter(help="Print JSON in place of a table.", show_default=False)]
ReportOption = Annotated[Path | None, Parameter(help="Write a self-contained HTML page here.")]
WhereOption = Annotated[
    list[str] | None, Parameter(help="COLUMN=V1,V2: use only the rows with these values.")
]
PluginOption = Annotated[
    list[Path] | None, Parameter(help="A Python file that defines your own rules, sensors or liars.")
]


def pairs(option: str, entries: Iterable[str] | None, form: str) -> dict[str, str]:
    """The KEY=VALUE entries of a repeated option."""
    found: dict[str, str] = {}
    for entry in entries or ():
        key, _, value = (part.strip() for part in entry.partition("="))
        if not key or not value:
            raise InputError(f"{option} {entry}: expected {form}")
        if key in found:
            raise InputError(f"{option}: {key!r} is given twice")
        found[key] = value
    return found


def commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def parse_liars(entries: list[str] | None) -> dict[str, str] | None:
    if entries is None:
        return None
    return {} if entries == ["none"] else pairs("--liar", entries, "AGENT=KIND or AGENT=KIND:HYPOTHESIS")


def parse_where(entries: list[str] | None) -> dict[str, list[str]]:
    return {column: commas(values) for column, values in pairs("--where", entries, "COLUMN=V1,V2").items()}


def _load_plugin(file: Path) -> None:
    """As a module that stays imported: kinds are found among living classes, and kernels by module."""
    if not file.is_file():
        raise InputError(f"--plugin {file}: no such file")
    # Dask's workers import it by name, so it keeps its own unless that would hide another module.
    name = file.stem.replace(".", "_")
    while (other := find_spec(name)) and Path(other.origin or "").resolve() != file.resolve():
        name += "_plugin"
    loader = SourceFileLoader(name, str(file.resolve()))
    spec: Any = spec_from_loader(loader.name, loader)
    module = sys.modules[loader.name] = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except SyntaxError as error:
        raise InputError(f"--plugin {file}: not valid Python: {error}") from None


def require_folder(path: Path | None) -> None:
    """Refuse an output file that could not be written, before the work is done."""
    if path is not None and (path.is_dir() or not path.absolute().parent.is_dir()):
        cause = "it is a folder" if path.is_dir() else f"the folder {path.parent} does not exist"
        raise InputError(f"{path}: cannot write it: {cause}")


def prepare(plugins: list[Path] | None = None, report: Path | None = None) -> None:
    """Before the work: load plugins, check that the report can be written, and say so if compiling starts."""
    from veridic.compiled import on_first_compile

    on_first_compile(lambda: print("Compiling; this happens once for each rule and sensor.", file=sys.stderr))
    require_folder(report)
    if report is not None:
        from veridic.report import checked_suffix

        checked_suffix(report)
    for plugin in plugins or ():
        _load_plugin(plugin)


def show(result: "Result", json: bool, report: Path | None = None) -> None:
    if json:
        print(result.to_json())
    else:
        from rich.console import Console

        width = None if sys.stdout.isatty() else 160
        result.show(Console(markup=False, emoji=False, highlight=False, width=width))
    if report is not None:
        result.report(report)
