"""Dates and times in the spellings that people and spreadsheets use."""

from functools import cached_property

import polars as pl

from veridic.errors import InputError
from veridic.tables.cells import MISSING_TEXT, as_text
from veridic.tables.sheet import Chunk, Layout

DAY = 86_400_000_000
"""Microseconds, the unit of every moment here."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_WORD = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_DAY_OF_MONTH = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_EITHER_WAY = rf"(?P<day>[0-9]{{1,2}})[-/](?P<month>[0-9]{{1,2}})[-/]{_YEAR}"
_DATES = (
    r"(?P<year>[0-9]{4})[-/.](?P<month>[0-9]{1,2})[-/.](?P<day>[0-9]{1,2})",
    r"(?P<year>(?:19|20)[0-9]{2})(?P<month>[0-9]{2})(?P<day>[0-9]{2})",
    rf"(?P<day>[0-9]{{1,2}})\. ?(?P<month>[0-9]{{1,2}})\. ?{_YEAR}",
    rf"{_DAY_OF_MONTH}[-/. ]*(?P<month>{_MONTH_WORD})[-/., ]*{_YEAR}",
    rf"(?P<month>{_MONTH_WORD})[-/. ]*{_DAY_OF_MONTH}[-/, ]+{_YEAR}",
    _EITHER_WAY,
)
_CLOCK = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])(?::(?P<second>(?:[0-5][0-9]|60)(?:[.,][0-9]+)?))?"
    r"\s*(?P<half>[ap]m)? *(?:z|utc|gmt)?(?:(?P<zone_hours>[-+][0-9]{2}):?(?P<zone_minutes>[0-9]{2})?)?"
)


def _field(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _day_number(swap: bool) -> pl.Expr:
    """Days since 1970 from the matched fields, null for a date that does not exist."""
    by_name = pl.col("month").str.head(3).replace_strict(_MONTHS, range(1, 13), default=None)
    month, day, year = _field("month").fill_null(by_name), _field("day"), _field("year")
    if swap:
        month, day = day, month
    year = pl.when(year >= 100).then(year).when(year >= 69).then(year + 1900).otherwise(year + 2000)
    return pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64)


def _clock_fields() -> list[pl.Expr]:
    hour, half = _field("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    clock = (hour * 60 + _field("minute")) * 60_000_000 + (second * 1e6).round().cast(pl.Int64)
    sign = 1 - 2 * pl.col("zone_hours").str.starts_with("-")
    zone = (_field("zone_hours") * 60 + sign * _field("zone_minutes").fill_null(0)) * 60_000_000
    return [clock.alias("clock"), zone.fill_null(0).alias("zone")]


def read_moments(text: pl.Series, month_first: bool = False) -> pl.DataFrame:
    """The `day`, the `clock` within it and the `zone` offset of each cell; null where it has none."""
    left = text.str.to_lowercase().to_frame("text").with_row_index("index").drop_nulls()
    parts = [pl.DataFrame(schema={"index": pl.UInt32, "day": pl.Int64, "clock": pl.Int64, "zone": pl.Int64})]
    for date in (*_DATES, None):
        pattern = rf"^{_WEEKDAY}{date}(?:[t_, ]+{_CLOCK})?$" if date else f"^{_CLOCK}$"
        matches = left["text"].str.contains(pattern)
        if matches.any():
            fields = left.filter(matches).select("index", pl.col("text").str.extract_groups(pattern))
            day = _day_number(month_first and date == _EITHER_WAY) if date else pl.lit(None, pl.Int64)
            part = fields.unnest("text").select("index", day.alias("day"), *_clock_fields())
            parts.append(part.drop_nulls("day") if date else part)
            left = left.filter(~matches)
    everyone = pl.DataFrame({"index": pl.int_range(len(text), dtype=pl.UInt32, eager=True)})
    return everyone.join(pl.concat(parts), on="index", how="left", maintain_order="left").drop("index")


def day_and_month(text: pl.Series) -> pl.DataFrame:
    """The first two fields, `day` and `month`, of cells such as 01/02/2024 that can be read either way."""
    fields = text.str.extract_groups(rf"(?i)^{_WEEKDAY}{_EITHER_WAY}").struct.unnest()
    return fields.select(_field("day"), _field("month"))


class Calendar:
    """Reads one column's dates, taking the order of day and month from the whole column."""

    def __init__(self, layout: Layout, column: str) -> None:
        self._layout, self._column = layout, column

    @cached_property
    def month_first(self) -> bool | None:
        """None if no cell settles it."""
        for chunk in self._layout.chunks([self._column]):
            fields = day_and_month(as_text(chunk.frame[self._column]).unique(maintain_order=True))
            telling = fields.filter((pl.col("day") > 12) | (pl.col("month") > 12))
            if telling.height:
                return bool(telling["month"][0] > 12)
        return None

    def moments(self, chunk: Chunk) -> pl.DataFrame:
        """As `read_moments`, with `text`. A date that could be either of two days is an error."""
        text = as_text(chunk.frame[self._column])
        distinct = text.unique(maintain_order=True)
        fields = day_and_month(distinct)
        open_order = (fields["day"] != fields["month"]).fill_null(False)
        if open_order.any() and self.month_first is None:
            cell = distinct.filter(open_order)[0]
            raise InputError(
                f"{chunk.locate((text == cell).arg_true()[0], self._column)}: {cell!r} may give the day "
                "or the month first; write dates as YYYY-MM-DD"
            )
        moments = read_moments(distinct, bool(open_order.any() and self.month_first))
        moments = moments.with_columns(text=distinct)
        return text.to_frame("text").join(moments, on="text", how="left", maintain_order="left")


def is_missing(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).is_nan().fill_null(True)
    return as_text(cells).is_in(sorted(MISSING_TEXT)).fill_null(True)
