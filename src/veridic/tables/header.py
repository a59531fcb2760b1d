"""Find the header, and the separator, among the first lines of a table."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from veridic.errors import InputError
from veridic.tables.symbols import NUMBER, fold

SPACES = " "
# A separator that no line holds makes a table of one column.
NONE = "\x1f"
# In order of preference: commas also stand inside numbers, and spaces inside anything.
SEPARATORS = ("\t", ";", "|", ",", NONE, SPACES)

_COMMENT = re.compile(r"\s*(#+|%+|//|```)\s*")
_DATUM = re.compile(rf"{NUMBER}|[0-9]+[-/.:][0-9][-/.:0-9 TZ+]*")
_UNIT = re.compile(r"[(\[].*[)\]]|-|%|°.?|deg ?[CF]?|[kmµ]?(m|s|g|V|A|W|Pa|Hz)(/s[2²]?)?|hPa|ppm|lux|lx|dB|K")


class Header(NamedTuple):
    index: int  # type: ignore[assignment]
    cells: list[str]
    # Greater is likelier; compared between separators.
    score: tuple[float, ...]


def split(line: str, separator: str) -> list[str]:
    """The stripped cells of one line."""
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


def uncomment(line: str) -> str:
    """`line` without a leading comment mark."""
    mark = _COMMENT.match(line)
    return line[mark.end() :] if mark else line


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _looks_like_data(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    if any(_DATUM.fullmatch(cell) for cell in cells):
        return True
    return any(row != cells and a and a == b for row in below for a, b in zip(cells, row, strict=False))


def find_header(
    rows: Sequence[list[str]], words: Collection[str], comments: Collection[int] = ()
) -> Header | None:
    """The row that holds the most of `words`, else the first that is as wide as the table.

    `comments` are the indices of rows that stood behind a comment mark.
    """
    used = [index for index, row in enumerate(rows) if any(row)]
    body = [rows[index] for index in used if index not in comments]
    if not used:
        return None
    # The lower half is clear of title rows.
    lower = body[len(body) // 2 :] or [rows[used[-1]]]
    width, count = Counter(map(len, lower)).most_common(1)[0]
    span = max(map(_filled, lower))

    def fits(index: int) -> bool:
        cells = rows[index]
        # One name may be absent, as over the index that pandas and R write.
        return _filled(cells) >= max(span - 1, min(span, 2)) and _filled(cells) <= width

    wanted = {fold(word) for word in words}
    hits = {index: len(wanted.intersection(map(fold, rows[index]))) for index in used}
    fitting = [index for index in used if fits(index)]
    # A word further down is a cell of a long table, not a name.
    data = next((i for i in fitting if i not in comments and _looks_like_data(rows[i], [])), used[-1])
    best = max(used, key=lambda i: (hits[i] > 0 and fits(i), hits[i], i not in comments, -i))
    if not hits[best] or (best >= data and hits[best] < min(2, _filled(rows[best]))):
        best = next((index for index in fitting if index not in comments), (fitting or used)[-1])
        above = [index for index in fitting if index < best]
        below = [rows[index] for index in used if index > best]
        if _looks_like_data(rows[best], below):
            names = (i for i in fitting[:10] if i > best and not _looks_like_data(rows[i], rows[i + 1 :]))
            if above:
                best = above[-1]
            elif _filled(rows[best]) < span:
                best = next(names, best)
    cells = rows[best]
    is_names = not any(_DATUM.fullmatch(cell) for cell in cells)
    regular = fits(best) and width > 1 and count / len(lower) > 0.5
    return Header(best, cells, (hits[best], is_names, regular, len(cells) == width))


def is_units(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first of the rows under a header gives the units of the numbers below it."""
    if len(rows) < 2 or set(rows[0]) == {"-"}:
        return False
    units = {index: cell for index, cell in enumerate(rows[0]) if cell}
    if not all(_UNIT.fullmatch(cell) for cell in units.values()):
        return False
    numeric = {index for row in rows[1:] for index, cell in enumerate(row) if _DATUM.fullmatch(cell)}
    return bool(numeric & set(units)) and all(i in numeric or cell[0] in "-([" for i, cell in units.items())


def refuse_totals(first_cells: Sequence[str], place: str) -> None:
    """Refuse a last row of totals, which would pass for one more step. `first_cells` end with that row's."""
    words = [fold(cell).rstrip(":") for cell in first_cells]
    if words[-1] in ("total", "totals", "grand total", "sum") and words.count(words[-1]) == 1:
        raise InputError(f"{place}: this looks like a row of totals, not a step; delete it")


def sniff(lines: Sequence[str], words: Collection[str]) -> tuple[str, Header] | None:
    """The separator and header of delimited text, or None if the lines are blank."""
    comments = {index for index, line in enumerate(lines) if is_comment(line)}
    found = []
    for separator in SEPARATORS:
        if separator != NONE and not any(separator in line for line in lines):
            continue
        rows = [split(uncomment(line), separator) for line in lines]
        header = find_header(rows, words, comments)
        if header and (len(header.cells) > 1 or separator == NONE):
            found.append((separator, header))
    return max(found, key=lambda pair: pair[1].score, default=None)
