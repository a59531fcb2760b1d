"""Scenario files, and the bundled examples."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, overload

import tomli  # Compiled, so twice as fast as tomllib on a large team's file.

from veridic import limits
from veridic.declaration import convert
from veridic.errors import InputError, at, listing, unknown
from veridic.scenario.schema import Scenario

Source = Scenario | Mapping[str, Any] | str | os.PathLike[str]
EXAMPLES = Path(__file__).parent.parent / "examples"


def _bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(EXAMPLES.glob("*.toml"), key=lambda path: path.stem)}


@overload
def examples() -> dict[str, str]: ...
@overload
def examples(name: str) -> str: ...
def examples(name: str | None = None) -> dict[str, str] | str:
    """The bundled examples' names with a line on each, or the TOML text of one."""
    bundled = _bundled()
    if name is None:
        return {name: examples(name).partition("\n")[0].lstrip("# ") for name in bundled}
    if name.removesuffix(".toml") not in bundled:
        raise unknown("example", name, bundled)
    return bundled[name.removesuffix(".toml")].read_text(encoding="utf-8")


def load(source: Source) -> Scenario:
    """A scenario from a file, the name of a bundled example, or the table that a file would hold."""
    if isinstance(source, Scenario | Mapping):
        return convert(source, Scenario)
    name = os.fspath(source)
    path = Path(name) if Path(name).is_file() else _bundled().get(name, Path(name))
    with at(name):
        table = _read(path)
        _move_paths(table, lambda file: str(path.absolute().parent / file))
        if isinstance(table.get("agents"), dict):
            # Agents with the same sensor share one model, which large teams need.
            distinct: dict[str, Any] = {}
            table["agents"] = {
                key: distinct.setdefault(repr(one), one) for key, one in table["agents"].items()
            }
        return convert(table, Scenario).named(name)


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > limits.SCENARIO_FILE:
            raise InputError(f"the file is past the limit of {limits.SCENARIO_FILE >> 20} MB")
        return tomli.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(
            f"no such file or bundled example; the examples are {listing(_bundled(), 24)}"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None


def _move_paths(table: dict[str, Any], move: Any) -> None:
    network = table.get("network")
    if isinstance(network, dict) and isinstance(network.get("file"), str):
        network["file"] = move(network["file"])


def save(scenario: Scenario, path: str | os.PathLike[str]) -> None:
    from veridic.scenario.writing import to_toml
    from veridic.tables.writing import atomic

    table = scenario.to_table()
    _move_paths(
        table, lambda file: os.path.relpath(Path(file).resolve(), Path(path).absolute().parent.resolve())
    )
    with atomic(Path(path)) as temporary:
        temporary.write_text(to_toml(table), encoding="utf-8")
