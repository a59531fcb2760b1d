"""Recognise how the sheets are laid out, and present them as one wide table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from veridic.tables.sheet import Layout, Sheet


@dataclass(frozen=True)
class Roles:
    needed: list[str]
    time: str | None
    agent: str | None
    value: str | None
    episode: str | None

    def header_words(self, where: Iterable[str]) -> list[str]:
        return [*self.needed, *where]


def arrange(name: str, sheets: list[Sheet], roles: Roles, where: Mapping[str, Sequence[str]]) -> Layout:
    if where or len(sheets) > 1:
        raise NotImplementedError
    return sheets[0]
