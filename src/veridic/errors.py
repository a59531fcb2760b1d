"""The error that users see, and the phrases that its messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, the place in it and the cause."""


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put `place`, a file or a key, before the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names with commas, cutting a long list short."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one if any is near."""
    choices = list(known)
    by_folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f"did you mean {by_folded[near[0]]!r}?" if near else f"choose from {listing(choices, 24)}"
    return InputError(f"unknown {what} {name!r}; {hint}")
