"""`ledger`: with probability 1 - α no honest agent ever rules out the truth. The proof is in docs/ledger.md."""

from typing import Any, ClassVar

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.rules.base import Layout, Rule
from veridic.rules.ledger import update
from veridic.rules.ledger.assess import assess as assess_agent
from veridic.rules.ledger.checkpoints import CARRIED, carried, checkpoints
from veridic.rules.ledger.levels import find_calibrated, find_levels, mixtures
from veridic.rules.ledger.state import (
    HANDLE,
    LIKELIHOOD,
    NOTES,
    PEAK,
    RECORDS,
    RIVALS,
    ROWS,
    RULED_OUT_AT,
    TEAM,
    Setup,
)
from veridic.rules.logs import probabilities
from veridic.rules.team import Team

SIGNATURE_BITS = 512
INDEX_BITS = 16


class Ledger(Rule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "ledger"
    proves: ClassVar[bool] = True
    traced_rows: ClassVar[int] = 4

    start: ClassVar[Any] = staticmethod(update.start)
    step: ClassVar[Any] = staticmethod(update.step)
    forge: ClassVar[Any] = staticmethod(update.forge)
    assess: ClassVar[Any] = staticmethod(assess_agent)

    def setup(self, team: Team) -> Setup:
        members, prior = team.members, np.exp(team.log_prior)
        member_of = np.full(team.size, -1)
        member_of[members] = np.arange(len(members))
        steps = checkpoints(team.horizon)
        return Setup(
            team.faults,
            team.log_prior,
            prior,
            np.log(_outside(prior, np.arange(len(prior)))),
            team.classes,
            np.log([_outside(prior, classes) for classes in team.classes]),
            members,
            member_of,
            np.ascontiguousarray(team.classes[members].T),
            steps,
            carried(len(steps)),
            1 + team.stories,
            mixtures(len(members), team.faults),
            find_levels(team),
            find_calibrated(team),
            team.traced,
        )

    def layout(self, team: Team) -> Layout:
        members, options, count = len(team.members), team.hypotheses, len(checkpoints(team.horizon))
        return Layout(
            rows=ROWS,
            width=members,
            notes=NOTES,
            # Even, so that the handles at the end are aligned.
            flags=(count * (members + 2) + members * (options + 2) + 1) // 2 * 2,
            board=count * ((1 + team.stories) * members * (2 * options + 1) + members + RIVALS),
            scratch=2 * options + 2 * members + team.faults + RIVALS,
            message_type=HANDLE,
        )

    def bits(self, team: Team, messages: Ints, notes: Ints) -> Floats:
        """Each message says which checkpoint the sender holds of each member; records go where they are news."""
        record = SIGNATURE_BITS + 2 * INDEX_BITS + 64.0 * team.hypotheses * (CARRIED + 1)
        return messages * INDEX_BITS * len(team.members) + notes[:, RECORDS] * record

    def report(self, team: Team, values: Floats) -> dict[str, Floats]:
        """`evidence` and `team` are the running maxima, in nats, that the two tests hold against their levels."""
        return {
            "local": probabilities(values[..., LIKELIHOOD, :] + team.log_prior),
            "evidence": values[..., PEAK, :],
            "team": values[..., TEAM, :],
            "ruled_out": (values[..., RULED_OUT_AT, :] > 0).astype(float),
        }


def _outside(prior: Floats, classes: Ints) -> Floats:
    """The prior mass outside each hypothesis's class, or 1 if there is none."""
    masses = np.bincount(classes, prior)
    outside = masses.sum() - masses
    # Subtracting would lose a small mass beside a large one.
    outside[masses.argmax()] = np.delete(masses, masses.argmax()).sum() or 1.0
    return outside[classes]
