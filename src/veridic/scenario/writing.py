"""TOML that a person can read: a row of numbers stays on one line."""

import re
from typing import Any

import tomli_w

# tomli-w puts each entry of an array on a line of its own, and never breaks a line inside a string.
_ROW = re.compile(r"\[\n((?: +[^\s\[\]{].*,\n)+) *\]")


def to_toml(table: dict[str, Any]) -> str:
    def on_one_line(row: re.Match[str]) -> str:
        return "[" + " ".join(line.lstrip(" ") for line in row[1].split("\n")[:-1]).removesuffix(",") + "]"

    return _ROW.sub(on_one_line, tomli_w.dumps(table))
