"""The result of the UAV study, and how a claim is judged."""

from typing import TYPE_CHECKING, Literal

import msgspec

from veridic.comparing.result import Entry, Interval
from veridic.result import Result, text_table

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType

Verdict = Literal["holds", "tie", "does not hold"]
# Figures closer than this share of the larger one tie, however many runs tell them apart.
MARGIN = 0.05


class Figure(msgspec.Struct):
    """One rule's figure, with its 95% confidence interval."""

    rule: str
    value: float
    ci: Interval
    trials: int


class Claim(msgspec.Struct):
    claim: str
    example: str
    noise: str
    verdict: Verdict
    unit: Literal["runs right", "steps", "updates shared"]
    figures: list[Figure]
    """In a comparison, the first is of the rule that the claim favours."""
    ledger: Figure | None
    """The same figure for `ledger`, which has no shared belief."""


class Measurement(msgspec.Struct):
    """One rule on one example, with the example's own liars."""

    example: str
    noise: str
    sigma: float
    entry: Entry


class History(msgspec.Struct, kw_only=True):
    """The first steps of a rule's runs. Each list has a mean per step, over runs and honest agents."""

    example: str
    noise: str
    rule: str
    trials: int
    local: list[float]
    """The local belief in the truth."""
    actual: list[float]
    """The actual belief in the truth."""
    shared: list[float]
    """The share of hypotheses that were updated from shared beliefs, by case one."""
    shared_overall: Figure


def judge(smaller: Figure, larger: Figure) -> Verdict:
    """The claim that the first figure is the smaller. Intervals that overlap are a tie."""
    close = abs(smaller.value - larger.value) <= MARGIN * max(smaller.value, larger.value)
    if close or max(smaller.ci[0], larger.ci[0]) <= min(smaller.ci[1], larger.ci[1]):
        return "tie"
    return "holds" if smaller.value < larger.value else "does not hold"


class UavStudy(Result, kw_only=True):
    seed: int
    claims: list[Claim]
    measurements: list[Measurement]
    histories: list[History]

    @property
    def headline(self) -> str:
        verdicts = [claim.verdict for claim in self.claims]
        return (
            f"The claims of Wu et al. were tested {len(verdicts)} times. Holds: {verdicts.count('holds')}; "
            f"tie: {verdicts.count('tie')}; does not hold: {verdicts.count('does not hold')}."
        )

    def to_frame(self) -> "pl.DataFrame":
        """A row per claim, example and rule."""
        import polars as pl

        return pl.DataFrame(
            {key: getattr(claim, key) for key in ("claim", "example", "noise", "verdict", "unit")}
            | {
                "rule": one.rule,
                "value": one.value,
                "low": one.ci[0],
                "high": one.ci[1],
                "trials": one.trials,
            }
            for claim in self.claims
            for one in filter(None, [*claim.figures, claim.ledger])
        )

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        rows: list[list[object]] = [
            [
                claim.claim,
                claim.example,
                claim.verdict,
                claim.unit,
                "\n".join(f"{one.rule} {_shown(one, claim.unit)}" for one in claim.figures),
                claim.ledger and _shown(claim.ledger, claim.unit),
            ]
            for claim in self.claims
        ]
        note = (
            "Ranges are 95% confidence intervals over n runs. Steps are until the last honest UAV decides. "
            f"Figures tie if their intervals overlap or they are within {MARGIN:.0%}. "
            "Noise is low unless the claim says otherwise."
        )
        table = text_table(["claim", "example", "verdict", "measure", "figures", "ledger"], rows)
        return Group(Text(self.headline, style="bold"), table, Text(note, style="dim"))


def _shown(figure: Figure, unit: str) -> str:
    value, low, high = (
        format(one, ",.1f" if unit == "steps" else ".1%") for one in (figure.value, *figure.ci)
    )
    return f"{value} (n={figure.trials:,})" if low == high else f"{value} ({low}-{high}, n={figure.trials:,})"
