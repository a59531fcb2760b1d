"""Scenarios with some keys changed: what `--set` sweeps."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict

from veridic.declaration import convert
from veridic.errors import InputError, at, unknown
from veridic.rules.base import Rule
from veridic.scenario import Scenario


def full_path(scenario: Scenario, rules: list[Rule], key: str) -> list[str]:
    """The parts of a dotted key. A key of the network, the simulation or a rule may leave out its table."""
    path = key.split(".")
    tables = {
        "network": scenario.network.__struct_fields__,
        "simulation": scenario.simulation.__struct_fields__,
        "rule": tuple(dict.fromkeys(field for rule in rules for field in rule.__struct_fields__)),
    }
    if path[0] not in scenario.__struct_fields__:
        homes = [table for table, fields in tables.items() if path[0] in fields]
        if not homes:
            known = [f"{table}.{field}" for table, fields in tables.items() for field in fields]
            raise unknown("key", key, [*scenario.__struct_fields__, *known])
        path = [homes[0], *path]
    if path[0] == "rule" and (len(path) != 2 or path[1] not in tables["rule"]):
        raise InputError(f"none of the rules has the parameter {key!r}")
    return path


def changed(scenario: Scenario, rule: Rule, changes: list[tuple[list[str], Any]]) -> Scenario:
    """The scenario under `rule`, with each path set. A rule ignores the parameters that it lacks."""
    if not changes:
        return scenario.replace(rule=rule)
    table = asdict(scenario) | {"rule": rule}
    for path, value in changes:
        if path[0] != "rule" or path[1] in rule.__struct_fields__:
            with at(f"{'.'.join(path)} = {value}"):
                table = _set(table, path, value)
    with at(scenario.source):
        return convert(table, Scenario).named(scenario.source)


def _set(part: Any, path: list[str], value: Any) -> Any:
    """A copy of a declaration or table. `*` stands for every key of a table."""
    if not path:
        return value
    if isinstance(part, msgspec.Struct):
        return convert(_set(asdict(part), path, value), type(part))
    if not isinstance(part, Mapping):
        raise InputError(f"there is no table to hold the key {path[0]!r}")
    if path[0] != "*" and path[0] not in part:
        raise unknown("key", path[0], part)
    return {
        key: _set(entry, path[1:], value) if path[0] in (key, "*") else entry for key, entry in part.items()
    }
