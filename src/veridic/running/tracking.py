"""How well a list of decision changes tracks the changes of a label."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np


class Change(msgspec.Struct, gc=False):
    step: int
    decision: str | None
    """None where a misfit made the agent drop its decision."""


class Tracking(msgspec.Struct):
    """Figures over the labelled steps of one or more agents."""

    accuracy: float
    """The share of steps at which the decision is the label. No decision counts as wrong."""
    undecided: float
    delay: float | None
    """The mean steps from a change of label to the decision that matches it, where one came in time."""
    missed: float
    """Changes of label that the decision did not match before the next, per agent."""
    false_switches: float
    """Switches to a hypothesis other than the label at that step, per agent."""


def track(logs: Iterable[tuple[Sequence[Change], Sequence[Change], int]], agents: int = 1) -> Tracking | None:
    """Pool `logs` of (the label's changes, an agent's changes, steps), which come from this many agents."""
    total = right = undecided = missed = false = 0
    delays: list[int] = []
    for labels, changes, steps in logs:
        if not labels:
            continue
        label_steps, own_steps = [one.step for one in labels], [0, *(one.step for one in changes)]
        moments = np.union1d(label_steps, own_steps)
        moments = moments[moments >= label_steps[0]]
        stretch = np.searchsorted(label_steps, moments, side="right") - 1
        truth = np.array([one.decision for one in labels], object)[stretch]
        held = np.array([None, *(one.decision for one in changes)], object)
        held = held[np.searchsorted(own_steps, moments, side="right") - 1]
        lengths, matches, decided = np.diff(moments, append=steps + 1), held == truth, held.astype(bool)
        total += int(lengths.sum())
        right += int(lengths[matches].sum())
        undecided += int(lengths[~decided].sum())
        false += int((np.isin(moments, own_steps) & decided & ~matches).sum())
        # The first label is where the log begins, and no change.
        later = matches & (stretch > 0)
        reached, first = np.unique(stretch[later], return_index=True)
        delays += (moments[later][first] - np.array(label_steps)[reached]).tolist()
        missed += len(labels) - 1 - len(reached)
    if not total:
        return None
    delay = float(np.mean(delays)) if delays else None
    return Tracking(right / total, undecided / total, delay, missed / agents, false / agents)
