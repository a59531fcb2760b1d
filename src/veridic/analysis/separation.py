"""Who can tell which hypotheses apart."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from veridic.analysis.teams import TooLong, teams_of
from veridic.arrays import Bools, Ints
from veridic.hypotheses import Compromised, Space
from veridic.rules.sources import MOST_COMPARISONS, find_sources
from veridic.scenario.setting import Setting


class Separation:
    """Named hypotheses. A *rival* is a false hypothesis."""

    def __init__(self, space: Space, classes: Ints) -> None:
        self.space, self.classes, self.size = space, classes, len(classes)

    def sources(self, truth: int) -> Bools:
        """[n, m]: who can tell each rival from the truth."""
        return self.classes != self.classes[:, truth, None]

    @cached_property
    def demands(self) -> dict[int, list[int]]:
        """Rivals with their smallest source sets. One rival stands for all that have the same."""
        if self.classes.size * self.space.options > MOST_COMPARISONS:
            raise TooLong
        pattern, offsets, sets = find_sources(self.classes)
        teams, rivals = teams_of(sets.astype(bool)), np.unique(pattern, return_index=True)[1]
        return {int(rival): teams[offsets[index] : offsets[index + 1]] for index, rival in enumerate(rivals)}

    def source_sets(self) -> Iterator[tuple[int, int]]:
        """Each of those sets once, with a rival that has it, smallest first."""
        rivals = {team: rival for rival, teams in reversed(self.demands.items()) for team in teams}
        return ((rivals[team], team) for team in sorted(rivals, key=int.bit_count))

    def truth_behind(self, rival: int, sources: int) -> int:
        """A hypothesis that exactly these agents can tell from the rival."""
        teams = teams_of(self.sources(rival).T)
        return next(truth for truth, team in enumerate(teams) if team == sources and truth != rival)

    def pair(self, rival: int, sources: int, liars: Bools) -> tuple[str, str]:
        """The names of a truth and the rival, where these are the sources and the liars."""
        return self.space.name(np.array([self.truth_behind(rival, sources)])), self.space.name(
            np.array([rival])
        )

    def indistinguishable(self) -> list[list[str]]:
        """The groups of hypotheses that nobody can tell apart."""
        groups: dict[bytes, list[str]] = {}
        for name, column in zip(self.space.labels(), self.classes.T, strict=True):
            groups.setdefault(column.tobytes(), []).append(name)
        return [group for group in groups.values() if len(group) > 1]


class FleetSeparation(Separation):
    """Sets of compromised agents. The truth is the set of liars, and rival j is the truth with j flipped.

    Any other rival has more sources than these. Nobody is blind to a pair, since each agent knows of itself.
    """

    space: Compromised

    def __init__(self, space: Compromised, classes: Ints) -> None:
        self.space, self.size = space, classes.shape[1]
        flipped = classes[:, :, 1].T if space.factored else classes[0][:, 1 << np.arange(self.size)]
        self.watchers = flipped != classes[:, :, 0].T

    def sources(self, truth: int) -> Bools:
        return self.watchers

    @cached_property
    def demands(self) -> dict[int, list[int]]:
        teams = teams_of(self.watchers.T)
        return {subject: [team] for subject, team in enumerate(teams)} if self.space.factored else {0: teams}

    def pair(self, rival: int, sources: int, liars: Bools) -> tuple[str, str]:
        return self.flip(teams_of(self.watchers.T).index(sources), liars)

    def flip(self, subject: int, liars: Bools) -> tuple[str, str]:
        flipped = liars ^ (np.arange(self.size) == subject)
        return self.space.name(self.space.encode(liars)), self.space.name(self.space.encode(flipped))

    def indistinguishable(self) -> list[list[str]]:
        return []


class Changes(Separation):
    """Only the pairs of which `before` is the rival, which are all that a change detector tests."""

    def __init__(self, separation: Separation, before: int) -> None:
        self.seen, self.before = separation.sources(before), before
        self.whole = separation

    @cached_property
    def demands(self) -> dict[int, list[int]]:
        fleet = isinstance(self.whole, FleetSeparation)
        return {self.before: teams_of(self.seen.T if fleet else np.delete(self.seen.T, self.before, axis=0))}

    def are_named(self) -> bool:
        """Whether each agent tells apart all the changes that it can see."""
        if isinstance(self.whole, FleetSeparation):
            return bool(self.seen.all())
        return all(
            len(set(classes[seen])) == seen.sum()
            for classes, seen in zip(self.whole.classes, self.seen, strict=True)
        )


def separation_of(setting: Setting) -> Separation:
    if isinstance(setting.space, Compromised):
        return FleetSeparation(setting.space, setting.classes)
    return Separation(setting.space, setting.classes[0])
