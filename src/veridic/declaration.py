"""Declarations: the one class that serves a kind's constructor, its TOML table and its docs."""

import pkgutil
import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Self, TypeVar

import msgspec

from veridic.errors import InputError, unknown

S = TypeVar("S", bound=msgspec.Struct)


def convert(table: Any, declared: type[S]) -> S:
    """Build a declaration from plain data, or say which key is wrong and why."""
    if isinstance(table, declared):
        return table
    if not isinstance(table, Mapping):
        raise InputError(f"expected a table of keys, not {table!r}")
    for key in table:
        if key not in declared.__struct_fields__:
            raise unknown("key", key, declared.__struct_fields__)
    try:
        return msgspec.convert(table, declared)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        cause = re.sub(r"Object missing required field `(.*)`", r"the key '\1' is required", cause)
        cause = cause.replace("Expected", "expected").replace("`", "").replace(" | null", "")
        raise InputError(f"{place.rstrip('`')}: {cause}" if place else cause) from None


@cache
def _import_kinds(package: str) -> None:
    for module in pkgutil.iter_modules(import_module(package).__path__):
        import_module(f"{package}.{module.name}")


class Declaration(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A sensor, network, rule or liar. Defining a subclass with a `kind` is all the registration it needs."""

    kind: ClassVar[str] = ""
    family: ClassVar[str]
    """What error messages call it. The built-in kinds are in the package of this name, in the plural."""
    tag: ClassVar[str]
    """The key that holds the kind in a TOML table."""

    @classmethod
    def _descendants(cls) -> Iterator[type[Self]]:
        for child in cls.__subclasses__():
            yield child
            yield from child._descendants()

    @classmethod
    def kinds(cls) -> dict[str, type[Self]]:
        """Every kind of this family, by name."""
        _import_kinds(f"veridic.{cls.family}s")
        found = {child.kind: child for child in cls._descendants() if vars(child).get("kind")}
        for kind, child in found.items():
            if not isinstance(kind, str):
                raise InputError(
                    f'the {cls.family} {child.__name__}: write kind = "NAME", with no annotation'
                )
        return dict(sorted(found.items()))

    @classmethod
    def parse(cls, value: Any) -> Self:
        """Accept a declaration, its class, the name of a kind, or a table with the kind under `tag`."""
        if isinstance(value, cls):
            return value
        if isinstance(value, type) and issubclass(value, cls):
            return value()
        table = {cls.tag: value} if isinstance(value, str) else value
        if not isinstance(table, Mapping):
            raise InputError(f"expected a {cls.family}, not {value!r}")
        kinds = cls.kinds()
        if cls.tag not in table:
            raise InputError(f"the key {cls.tag!r} is required; choose from {', '.join(kinds)}")
        kind = str(table[cls.tag]).strip().lower()
        if kind not in kinds:
            raise unknown(cls.family, table[cls.tag], kinds)
        return convert({key: entry for key, entry in table.items() if key != cls.tag}, kinds[kind])

    @property
    def name(self) -> str:
        """The kind, or the class name of a user's own that has none."""
        return vars(type(self)).get("kind") or type(self).__name__

    def to_table(self) -> dict[str, Any]:
        """The plain data that `parse` reads back."""
        if not vars(type(self)).get("kind"):
            raise InputError(f"a {self.name} {self.family} exists only in Python, so it cannot be saved")
        return {self.tag: self.kind, **plain(self)}


def plain(value: Any) -> Any:
    """Turn declarations and NumPy values into lists, dicts and numbers."""

    def from_numpy(entry: Any) -> Any:
        if not hasattr(entry, "tolist"):
            raise InputError(f"a {type(entry).__name__} is not plain data, so it cannot be saved")
        return entry.tolist()

    return msgspec.to_builtins(value, enc_hook=from_numpy)
