"""What every command's result can do."""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    import polars as pl
    from rich.console import Console, RenderableType
    from rich.table import Table

_CONTROLS = dict.fromkeys({*range(32), *range(127, 160)} - {ord("\n")}, "?")


class Result(msgspec.Struct, kw_only=True, dict=True):
    """A typed result. Its fields are its JSON; anything else is kept as an ordinary attribute."""

    @property
    def headline(self) -> str:
        """The answer in a sentence."""
        raise NotImplementedError

    def to_frame(self) -> "pl.DataFrame":
        """The result as a Polars table."""
        raise NotImplementedError

    def __rich__(self) -> "RenderableType":
        """The result as a person reads it."""
        raise NotImplementedError

    def to_json(self) -> str:
        """What `--json` prints. Infinite figures are null."""
        return msgspec.json.format(msgspec.json.encode(self), indent=1).decode()

    def show(self, console: "Console") -> None:
        """Print it. Names come from users' files, so their control characters must not reach a terminal."""
        from rich.segment import Segment, Segments

        console.print(
            Segments(Segment(part.text.translate(_CONTROLS), part.style) for part in console.render(self))
        )

    def __str__(self) -> str:
        from rich.console import Console

        console = Console(width=120, color_system=None, markup=False, emoji=False, highlight=False)
        with console.capture() as captured:
            self.show(console)
        return "\n".join(line.rstrip() for line in captured.get().splitlines())

    def plot(self, path: str | PathLike[str] | None = None, **options: Any) -> Any:
        """The result's charts, which a notebook displays. A `path` saves them as PNG, SVG, PDF or HTML."""
        # Looked up by name, since `report` sits above the packages that define results.
        return import_module("veridic.report").plot(self, path, **options)

    def report(self, path: str | PathLike[str]) -> None:
        """Write the self-contained page that `--report` writes."""
        import_module("veridic.report").write_page(self, path)


def text_table(header: list[str], rows: list[list[object]]) -> "Table":
    """A plain table whose cells stay text, whatever markup they resemble."""
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(title), overflow="fold") for title in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(Text("-" if cell is None else str(cell)) for cell in row))
    return table
