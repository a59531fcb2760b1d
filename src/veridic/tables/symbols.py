"""Match what users wrote to the names and symbols that they meant."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal

NUMBER = r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,4})?"
# Either a thousand and more, or a little over one.
COMMA_IN_DOUBT = r"[-+]?[1-9][0-9]{0,2},[0-9]{3}"

_TRUTH = {"true": "1", "false": "0"}


def fold(text: str) -> str:
    """`text` without letter case or padding, and with one code for each letter."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def as_number(text: str) -> Decimal | None:
    """The number that `text` spells beyond doubt. Exact, so that long identifiers stay apart."""
    text = fold(text).replace("−", "-")
    text = _TRUTH.get(text, text)
    if not re.fullmatch(NUMBER, text) or re.fullmatch(COMMA_IN_DOUBT, text):
        return None
    return Decimal(text.replace(",", "."))


def identity(text: str) -> Hashable:
    """What all spellings of one value share: "1.0" and "1", or "East" and "east"."""
    number = as_number(text)
    return fold(text) if number is None else number


def _match(text: str, choices: Sequence[str], *spellings: Callable[[str], Hashable]) -> int | None:
    if text in choices:
        return choices.index(text)
    for spell in spellings:
        wanted = spell(text)
        found = [index for index, choice in enumerate(choices) if spell(choice) == wanted]
        if found and wanted is not None:
            return found[0] if len(found) == 1 else None
    return None


def match_symbol(label: str, symbols: Sequence[str]) -> int | None:
    """The index of the symbol that a cell means, or None if there is none or more than one.

    An exact match wins, then one that ignores letter case, then the same number ("1.0" and "1").
    """
    return _match(label, symbols, str.strip, fold, as_number)


def find_name(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that is `name`, ignoring padding and letter case unless that is ambiguous."""
    index = _match(name, names, str.strip, fold, lambda text: re.sub("[ -]", "_", fold(text)))
    return None if index is None else names[index]
