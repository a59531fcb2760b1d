"""The result of `compare`. Every interval is a 95% confidence interval."""

import math
from typing import TYPE_CHECKING, Any

import msgspec

from veridic.comparing.tally import Tally, curve_steps
from veridic.engine.guarantee import Kind
from veridic.result import Result, text_table

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType

Interval = tuple[float, float]
Z = 1.959964
FIGURES = ("wrong", "undecided", "steps_mean", "bits_mean")


def share_interval(count: int, trials: int) -> Interval:
    """Wilson's score interval."""
    middle = (count + Z * Z / 2) / (trials + Z * Z)
    reach = Z * math.sqrt(count * (trials - count) / trials + Z * Z / 4) / (trials + Z * Z)
    return (middle - reach if count else 0.0), (middle + reach if count < trials else 1.0)


def mean_interval(total: int, squares: int, trials: int) -> Interval:
    """Student's interval. One trial says nothing of the spread."""
    from scipy.special import stdtrit

    if trials < 2:
        return 0.0, math.inf
    variance = (trials * squares - total * total) / (trials * (trials - 1))
    reach = float(stdtrit(trials - 1, 0.975)) * math.sqrt(variance / trials)
    return max(total / trials - reach, 0.0), total / trials + reach


class Curve(msgspec.Struct):
    steps: list[int]
    decided: list[float]
    """The share of honest agents that have decided by each step."""
    decided_ci: list[Interval]
    error: list[float]
    """The share of trials in which some honest agent is wrong or still undecided."""
    error_ci: list[Interval]


class Entry(msgspec.Struct, kw_only=True):
    """One rule under one attack and setting."""

    rule: str
    liars: str
    set: dict[str, Any]
    """The swept keys' values."""
    trials: int = 0
    wrong: float | None = None
    """The share of trials in which any honest agent decided wrongly."""
    wrong_ci: Interval | None = None
    undecided: float | None = None
    """The share of trials in which some honest agent never decided."""
    undecided_ci: Interval | None = None
    steps_mean: float | None = None
    """The step at which the last honest agent decided, or the horizon if one never did."""
    steps_mean_ci: Interval | None = None
    bits_mean: float | None = None
    """Delivered to honest agents until then."""
    bits_mean_ci: Interval | None = None
    error: float
    """What the scenario allows."""
    guarantee: Kind = "none"
    threshold: float | None = None
    matched: bool | None = None
    """With `match_error`, whether some threshold met the error. If none did, the rule keeps its own."""
    skipped: str | None = None
    curve: Curve | None = None

    def record(self, tally: Tally, horizon: int, honest: int) -> None:
        self.trials = trials = tally.trials
        if not trials:
            return
        sums = tally.sums
        self.wrong, self.wrong_ci = sums["wrong"] / trials, share_interval(sums["wrong"], trials)
        self.undecided, self.undecided_ci = (
            sums["undecided"] / trials,
            share_interval(sums["undecided"], trials),
        )
        self.steps_mean, self.steps_mean_ci = (
            sums["steps"] / trials,
            mean_interval(sums["steps"], sums["steps²"], trials),
        )
        self.bits_mean, self.bits_mean_ci = (
            sums["bits"] / trials,
            mean_interval(sums["bits"], sums["bits²"], trials),
        )
        decided, squares, right = tally.curves.tolist()
        bands = [mean_interval(*both, trials) for both in zip(decided, squares, strict=True)]
        self.curve = Curve(
            curve_steps(horizon).tolist(),
            [count / (trials * honest) for count in decided],
            [(low / honest, min(high / honest, 1.0)) for low, high in bands],
            [1 - count / trials for count in right],
            [share_interval(trials - count, trials) for count in right],
        )


class Comparison(Result, kw_only=True):
    seed: int
    interrupted: bool
    results: list[Entry]

    def to_frame(self) -> "pl.DataFrame":
        """A row per entry, with a column per swept key, and `_low` and `_high` for each interval."""
        import polars as pl

        rows = []
        for entry in self.results:
            row = {"rule": entry.rule, "liars": entry.liars, **entry.set, "trials": entry.trials}
            for figure in FIGURES:
                low, high = getattr(entry, f"{figure}_ci") or (None, None)
                row |= {figure: getattr(entry, figure), f"{figure}_low": low, f"{figure}_high": high}
            rows.append(
                row | {key: getattr(entry, key) for key in ("guarantee", "threshold", "matched", "skipped")}
            )
        return pl.DataFrame(rows, infer_schema_length=None, strict=False)

    @property
    def headline(self) -> str:
        """Which rule is quickest in its worst case, of those whose error is not shown to be too high."""
        by_rule: dict[str, list[Entry]] = {}
        for entry in self.results:
            by_rule.setdefault(entry.rule, []).append(entry)
        worst = {
            rule: max(entry.steps_mean or 0 for entry in entries)
            for rule, entries in by_rule.items()
            if rule != "central" or len(by_rule) == 1
            if all(
                entry.wrong_ci and entry.wrong_ci[0] <= entry.error and (entry.undecided or 0) < 0.5
                for entry in entries
            )
        }
        start = "Interrupted; these are the trials finished so far. " if self.interrupted else ""
        if not worst:
            return f"{start}No rule both kept its error and decided in most trials, in every case."
        rule = min(worst, key=worst.__getitem__)
        case = " in its worst case" if len(by_rule[rule]) > 1 else ""
        if len(by_rule) == 1:
            return f"{start}{rule} takes {worst[rule]:,.0f} steps on average{case}."
        among = "Of the rules that a team can run and that kept their error"
        return f"{start}{among}, {rule} is quickest: {worst[rule]:,.0f} steps on average{case}."

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        keys, tuned = list(self.results[0].set), any(entry.matched is not None for entry in self.results)
        header = [*keys, "liars", "rule", "trials", "wrong", "undecided", "steps", "bits", "guarantee"]
        rows = [
            [*entry.set.values(), entry.liars, entry.rule, *_figures(entry), *[_threshold(entry)] * tuned]
            for entry in self.results
        ]
        reasons = dict.fromkeys(f"Skipped: {entry.skipped}." for entry in self.results if entry.skipped)
        return Group(
            Text(self.headline, style="bold"),
            text_table(header + ["threshold"] * tuned, rows),
            *map(Text, reasons),
            Text(
                "Ranges and ± are 95% confidence intervals. Steps are until the last honest agent decides.",
                style="dim",
            ),
        )


def _figures(entry: Entry) -> list[object]:
    if not (entry.wrong_ci and entry.undecided_ci and entry.steps_mean_ci and entry.bits_mean_ci):
        return ["skipped" if entry.skipped else 0, None, None, None, None, None]
    steps, bits = entry.steps_mean or 0, entry.bits_mean or 0
    return [
        f"{entry.trials:,}",
        "{:.2%} ({:.2%}-{:.2%})".format(entry.wrong or 0, *entry.wrong_ci),
        "{:.1%} ({:.1%}-{:.1%})".format(entry.undecided or 0, *entry.undecided_ci),
        f"{steps:,.1f} ± {entry.steps_mean_ci[1] - steps:,.1f}",
        f"{bits:.3g} ± {(entry.bits_mean_ci[1] - bits) / (bits or 1):.0%}",
        entry.guarantee,
    ]


def _threshold(entry: Entry) -> str | None:
    if entry.matched is None:
        return None
    return f"{entry.threshold:.2f}" if entry.matched else "none meets the error"
