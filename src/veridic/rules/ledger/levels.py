"""How α is spent: the levels, in nats, at which the tests fire. All of it is fixed before any reading."""

import math
from typing import NamedTuple

import numpy as np

from veridic.arrays import Floats
from veridic.rules.team import Team

# The part of the witness test's α that covers the f agents outside the fixed honest set.
OUTSIDE_SHARE = 0.1
MIXTURE_WEIGHTS = (0.5, 0.4, 0.1)


class Levels(NamedTuple):
    witness: float
    """For f+1 agents' evidence."""
    own: float
    """For one agent's: its own, or a suspect's."""
    team: float


class Calibrated(NamedTuple):
    """What else a calibrated scenario fixes. See `calibrated.py`."""

    active: bool
    floor: float
    cap: float
    suspect: float
    clips: Floats
    """[n]: the most evidence that one reading of each agent can give."""


def find_calibrated(team: Team) -> Calibrated:
    made, clips = team.calibration, np.full(team.size, np.inf) if team.clips is None else team.clips
    if made is None:
        return Calibrated(False, 0.0, 0.0, math.inf, clips)
    return Calibrated(True, float(made.floor), float(made.cap), float(made.suspect), clips)


def find_levels(team: Team) -> Levels:
    if team.calibration is not None:
        witness = float(team.calibration.witness)
        return Levels(witness, witness, float(team.calibration.team))
    witness_error = team.error * _witness_share(team)
    team_error = team.error - witness_error
    team_level = -math.log(team_error) if team_error else math.inf
    members, faults = len(team.members), team.faults
    if not 0 < faults < members:
        level = math.log(max(members, 1) / witness_error)
        return Levels(level, level, team_level)
    # (k - f) / witness + f / own <= α₁, with own >= witness.
    witness = min(members, (members - faults) / (1 - OUTSIDE_SHARE)) / witness_error
    own = max(witness, faults / (witness_error - (members - faults) / witness))
    return Levels(math.log(witness), math.log(own), team_level)


def _witness_share(team: Team) -> float:
    """The team test is the quicker one, unless liars can leave it one honest term or none."""
    if not team.independent:
        return 1.0
    if len(team.members) <= 2 * team.faults + 1:
        return 0.8
    return 0.5 if team.sources.fewest.min() <= 2 * team.faults else 0.1


def mixtures(members: int, faults: int) -> Floats:
    """[members + 1, 3]: the stakes 1 - λ for each number of sources.

    With f terms of log λ from the liars and s - 2f honest ones, (s - 2f) / (s - f) loses least. A
    higher stake suits fewer liars, and a lower one an agent that has heard from few.
    """
    sources = np.arange(members + 1)
    best = np.maximum(sources - 2 * faults, 1) / np.maximum(sources - faults, 1)
    return np.column_stack([best, (1 + best) / 2, best / 4])
