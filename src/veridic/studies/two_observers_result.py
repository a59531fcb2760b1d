"""The result of `reproduce two-observers`. Every interval is a 95% confidence interval."""

from typing import TYPE_CHECKING, Any

import msgspec

from veridic.comparing.result import Interval
from veridic.result import Result, text_table

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType


class TableRow(msgspec.Struct):
    """A row of the paper's Table 1."""

    runs: int
    published: float | None
    value_of_information: float
    value_of_information_ci: Interval
    net_value_of_information: float
    net_value_of_information_ci: Interval


class InformationState(msgspec.Struct):
    """Figure 2: each observer's belief in h1 along one run in which it is true."""

    truth: str
    steps: list[int]
    beliefs: dict[str, list[float]]


class Costs(msgspec.Struct):
    """Theorem 3.2: each observer's least expected cost after each block, if it never stopped."""

    runs: int
    readings: list[int]
    costs: dict[str, list[float]]
    costs_ci: dict[str, list[Interval]]


class Performance(msgspec.Struct, kw_only=True):
    error: float
    """The share of runs in which either observer decided wrongly."""
    error_ci: Interval
    readings: float
    """The mean number that each observer takes until both have decided."""
    readings_ci: Interval
    bits: float
    """The mean number sent in a run."""
    undecided: float


class ChannelPoint(Performance, kw_only=True):
    """The paper's rule over a binary symmetric channel."""

    flip: float
    false_agreement: float
    """The share of runs in which an observer stopped on a choice that the other had not made."""
    false_agreement_ci: Interval
    split: float
    """The share of runs that end in two different decisions."""
    split_ci: Interval


class MessagePoint(Performance, kw_only=True):
    """One kind of message, tuned on other runs to at most 90 readings where a threshold allows."""

    message: str
    """decision, risk or log-odds."""
    message_bits: int
    block: int
    threshold: float | None


class TwoObservers(Result, kw_only=True):
    trials: int
    seed: int
    value_of_information: float
    """Equation 15, where α counts every run that ends in a correct consensus, as in Table 1."""
    net_value_of_information: float
    """The same, where α counts only the runs that disagreed at first."""
    consensus_error: float
    mean_rounds: float
    first_block_errors: dict[str, float]
    table: list[TableRow]
    information_state: InformationState
    falling_cost: Costs
    channel: list[ChannelPoint]
    messages: list[MessagePoint]
    joint_filter: Performance
    """The limit: `central`, one filter on both streams, tuned likewise."""

    @property
    def headline(self) -> str:
        last, best = self.table[-1], min(self.messages, key=lambda point: point.error)
        paper = "" if last.published is None else f" (the paper: {last.published})"
        return (
            f"The value of information is {self.value_of_information:.4f} in {self.trials:,} runs{paper}. "
            f"The paper's rule errs in {self.consensus_error:.1%}, in {self.messages[0].readings:.0f} "
            f"readings; the best message here errs in {best.error:.1%}, in {best.readings:.0f}."
        )

    def to_frame(self) -> "pl.DataFrame":
        """A row per line of each table, told apart by the column `part`."""
        import polars as pl

        parts: dict[str, list[Any]] = {
            "table": self.table,
            "channel": self.channel,
            "messages": self.messages,
            "joint_filter": [self.joint_filter],
        }
        rows = [{"part": part, **msgspec.structs.asdict(row)} for part, own in parts.items() for row in own]
        return pl.DataFrame(rows, infer_schema_length=None)

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        parts: list[RenderableType] = [Text(self.headline, style="bold")]
        for title, header, rows in (self._table(), self._convergence(), self._channel(), self._messages()):
            parts += [Text(title), text_table(header, rows)]
        return Group(
            parts[0], Text(), *parts[1:], Text("± is half of a 95% confidence interval.", style="dim")
        )

    def _table(self) -> tuple[str, list[str], list[list[object]]]:
        rows: list[list[object]] = [
            [
                f"{row.runs:,}",
                row.published,
                _about(row.value_of_information, row.value_of_information_ci, 4),
                _about(row.net_value_of_information, row.net_value_of_information_ci, 4),
            ]
            for row in self.table
        ]
        title = "Table 1, the value of information. The net value counts only runs that disagreed at first."
        return title, ["runs", "published", "reproduced", "net"], rows

    def _convergence(self) -> tuple[str, list[str], list[list[object]]]:
        beliefs, costs = self.information_state.beliefs, self.falling_cost.costs
        rows: list[list[object]] = [
            [
                count,
                *(f"{own[count]:.3f}" for own in beliefs.values()),
                *(f"{own[at]:.3f}" for own in costs.values()),
            ]
            for at, count in enumerate(self.falling_cost.readings)
            if at in (0, 1, 2, 4, 10, 20)
        ]
        header = ["readings", *(f"belief, {name}" for name in beliefs), *(f"cost, {name}" for name in costs)]
        return "Figure 2 and Theorem 3.2: belief in the truth along one run, and the mean cost.", header, rows

    def _channel(self) -> tuple[str, list[str], list[list[object]]]:
        rows: list[list[object]] = [
            [point.flip, *_cells(point), f"{point.false_agreement:.3f}", f"{point.split:.3f}"]
            for point in self.channel
        ]
        header = ["flip", "error", "readings", "bits", "false agreement", "split decision"]
        return "The paper's rule over a binary symmetric channel.", header, rows

    def _messages(self) -> tuple[str, list[str], list[list[object]]]:
        rows: list[list[object]] = [
            [one.message, one.message_bits, one.block, *_cells(one)] for one in self.messages
        ]
        rows.append(["one filter on both streams", None, None, *_cells(self.joint_filter)[:2], None])
        header = ["message", "its bits", "block", "error", "readings", "bits"]
        return (
            "Richer messages, tuned on other runs to at most 90 readings where a threshold allows.",
            header,
            rows,
        )


def _about(value: float, interval: Interval, digits: int) -> str:
    return f"{value:.{digits}f} ± {(interval[1] - interval[0]) / 2:.{digits}f}"


def _cells(point: Performance) -> list[str]:
    return [
        _about(point.error, point.error_ci, 3),
        _about(point.readings, point.readings_ci, 1),
        f"{point.bits:.1f}",
    ]
