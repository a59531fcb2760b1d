"""Which agents and hypotheses of an episode get drawn, however many there are."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.errors import InputError, unknown
from veridic.hypotheses import Space
from veridic.report.figure import GREY, PALETTE, colours, labels
from veridic.running.result import Episode

MOST_PANELS = 12
MOST_LIAR_PANELS = 3
MOST_LINES = len(PALETTE) - 1
OTHERS = "range of the others"


class Lines:
    """The hypotheses that get a line. A *cell* is an option of a question, numbered question × m + option."""

    def __init__(self, space: Space, episode: Episode, truth: Ints | None, pushed: Ints) -> None:
        """`pushed` [k, Q] holds the hypotheses that liars argue for."""
        self.space = space
        guesses = Counter(agent.decision or agent.best for agent in episode.honest.values())
        self.notable = [] if truth is None else [space.name(truth)]
        """The truth, and then the honest agents' conclusions, the commonest first."""
        self.notable += [name for name, _ in guesses.most_common(MOST_LINES)]
        answers = np.array([space.parse(name) for name in self.notable])
        starts = np.arange(space.questions) * space.options
        self.cells, self.others = self._choose(starts + answers, starts + pushed)
        self.true = np.isin(self.cells, starts + answers[0]) & (truth is not None)
        names = [self._name(cell) for cell in self.cells.tolist()]
        marked = labels(
            (f"{name} (true)" if true else name for name, true in zip(names, self.true, strict=True)),
            [OTHERS],
        )
        self.colours = colours(marked.values())
        """By the line's name in the legend."""
        self.colour_of = dict(zip(names, self.colours.values(), strict=False))
        self.colours |= {OTHERS: GREY} if len(self.others) else {}

    def _choose(self, concluded: Ints, pushed: Ints) -> tuple[Ints, Ints]:
        if self.space.questions == 1:
            wanted, rivals = np.r_[concluded, pushed].ravel(), np.arange(self.space.options)
        else:
            # Most agents are honest, so a line for each "honest" that holds would bury the rest.
            accused = np.flatnonzero((concluded % 2).any(axis=0))
            wanted, rivals = (2 * accused[:, None] + [1, 0]).ravel(), concluded[0] ^ 1
        cells = np.union1d(wanted, rivals)
        if len(cells) > MOST_LINES:
            cells = np.array(list(dict.fromkeys(wanted.tolist()))[:MOST_LINES], np.int64)
        return cells, np.setdiff1d(rivals, cells)

    def _name(self, cell: int) -> str:
        question, option = divmod(cell, self.space.options)
        return (
            self.space.labels(question)[option]
            if self.space.questions > 1
            else self.space.name(np.array([cell]))
        )

    def pick(self, values: Floats) -> Floats:
        """From [Q, T, agents, m] to [T, agents, lines]. Any others follow as their least and their greatest."""
        cells = values.transpose(1, 2, 0, 3).reshape(*values.shape[1:3], -1)
        others = cells[..., self.others]
        extremes = [
            extreme(others, axis=-1, keepdims=True) for extreme in (np.min, np.max) if len(self.others)
        ]
        return np.concatenate([cells[..., self.cells], *extremes], axis=-1)


def choose_agents(episode: Episode, wanted: Sequence[str] | None) -> list[str]:
    """All agents if they fit. Otherwise some liars, some who went wrong, and a spread from first to last to decide."""
    if wanted is not None:
        names = list(dict.fromkeys([wanted] if isinstance(wanted, str) else wanted))
        if not 0 < len(names) <= 4 * MOST_PANELS:
            raise InputError(f"agents: name from 1 to {4 * MOST_PANELS}, not {len(names):,}")
        for name in names:
            if name not in episode.agents:
                raise unknown("agent", name, episode.agents)
        return names
    honest = episode.honest
    if len(episode.agents) <= MOST_PANELS:
        return list(episode.agents)
    liars = chain((name for name in episode.agents if name not in honest), episode.suspects)
    wrong = (
        name
        for name, agent in honest.items()
        if episode.truth and agent.decision not in (None, episode.truth)
    )
    chosen = dict.fromkeys(chain(islice(liars, MOST_LIAR_PANELS), islice(wrong, MOST_LIAR_PANELS)))
    rest = sorted(
        (name for name in honest if name not in chosen), key=lambda name: honest[name].decided_at or np.inf
    )
    places = np.linspace(0, len(rest) - 1, min(MOST_PANELS - len(chosen), len(rest))).round().astype(int)
    return [*(rest[place] for place in places), *chosen]
