"""Find a labelled table's episodes, in a first pass that reads no sensor's column."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from veridic.arrays import Ints
from veridic.errors import InputError, listing
from veridic.tables import Table, Text
from veridic.tables.symbols import identity

MOST_HYPOTHESES = 200
MOST_EPISODES = 5000
# A long log is cut into about this many windows, enough to estimate an error of a few percent.
WINDOWS = 400
WINDOW_STEPS = (10, 200)


class Vocabulary:
    """Numbers the values of a text column across batches. Spellings of one value share a number."""

    def __init__(self) -> None:
        self._codes: dict[Hashable, int] = {}
        self._spellings: list[Counter[str]] = []

    def __len__(self) -> int:
        return len(self._codes)

    def encode(self, text: Text) -> Ints:
        """The number of each cell, or -1 where it is missing."""
        counts = np.bincount(text.codes + 1, minlength=len(text.labels) + 1)[1:]
        codes = np.full(len(text.labels) + 1, -1)
        for index in np.flatnonzero(counts):
            label = text.labels[index]
            codes[index] = self._codes.setdefault(identity(label), len(self))
            if codes[index] == len(self._spellings):
                self._spellings.append(Counter())
            self._spellings[codes[index]][label] += counts[index]
        return codes[text.codes]

    def names(self) -> list[str]:
        """The commonest spelling of each value."""
        return [spellings.most_common(1)[0][0] for spellings in self._spellings]

    def in_order(self) -> tuple[list[str], Ints]:
        """The names sorted, numbers by size, and the place of each code among them. -1 stays -1."""
        keys, names = list(self._codes), self.names()
        order = sorted(range(len(keys)), key=lambda code: (isinstance(keys[code], str), keys[code]))
        return [names[code] for code in order], np.append(np.argsort(order), -1).astype(int)


@dataclass(frozen=True)
class Episodes:
    """Stretches of rows that each have one label, in the order of the table."""

    hypotheses: list[str]
    group_names: list[str]
    first_rows: Ints
    lengths: Ints
    labels: Ints
    groups: Ints
    windowed: bool = False
    """Whether they were cut from longer stretches, so that neighbours resemble each other."""

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, chosen: np.ndarray) -> "Episodes":
        parts = {name: getattr(self, name)[chosen] for name in ("first_rows", "lengths", "labels", "groups")}
        return replace(self, **parts)

    @property
    def starts(self) -> Ints:
        """Where each begins once they are laid end to end."""
        return self.lengths.cumsum() - self.lengths

    def per_row(self, values: np.ndarray) -> np.ndarray:
        return values.repeat(self.lengths, axis=0)


def positions(counts: Ints) -> Ints:
    """0, 1, … up to each count in turn."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)


def find_episodes(
    table: Table, label: str, episode: str | None, group: str | None, notes: list[str]
) -> Episodes:
    """Every stretch of one label within one episode and group."""
    vocabularies = [Vocabulary() for _ in range(3)]
    firsts, keys, total = [], [], 0
    for batch in table.batches([], [name for name in (label, episode, group) if name]):
        codes = np.zeros((len(batch), 3), np.int32)
        for index, name in enumerate((label, episode, group)):
            if name:
                codes[:, index] = vocabularies[index].encode(batch.texts[name])
        if len(vocabularies[0]) > MOST_HYPOTHESES:
            raise InputError(
                f"{table.name}: column {label} holds more than {MOST_HYPOTHESES} different labels; "
                "a label names a hypothesis, so put measured values into classes first"
            )
        changes = np.flatnonzero(_changes(codes))
        firsts.append(changes + total)
        keys.append(codes[changes])
        total += len(batch)
    first_rows, runs = np.concatenate(firsts), np.concatenate(keys)

    # An empty cell continues the episode and group above it, and within an episode the label too.
    for column in (1, 2):
        runs[:, column] = _fill(runs[:, column], np.zeros(len(runs), bool))
    if episode:
        begins = _changes(runs[:, 1:])
        _require_together(table, episode, runs[begins, 1:], vocabularies[1])
        runs[:, 0] = _fill(runs[:, 0], begins)
        runs[:, 0] = _fill(runs[::-1, 0], _changes(runs[::-1, 1:]))[::-1]
    distinct = _changes(runs)
    first_rows, runs = first_rows[distinct], runs[distinct]

    hypotheses, places = vocabularies[0].in_order()
    if len(hypotheses) < 2:
        raise InputError(
            f"{table.name}: column {label} must hold at least two different labels; "
            f"it holds {'only ' + listing(hypotheses) if hypotheses else 'none'}"
        )
    lengths = np.diff(first_rows, append=total)
    found = Episodes(hypotheses, vocabularies[2].names(), first_rows, lengths, places[runs[:, 0]], runs[:, 2])
    known = (runs >= 0).all(axis=1)
    if not known.any():
        raise InputError(
            f"{table.name}: no row has a value in each of {listing(filter(None, (label, episode, group)))}"
        )
    if not known.all():
        notes.append(f"{lengths[~known].sum():,} rows without a label, episode or group were left out.")
    changing = not episode or not _changes(runs[known, 1:]).all()
    if changing and episode:
        notes.append("The label changes within episodes, so they were cut into windows of one label.")
    return replace(found[known], windowed=changing)


def _changes(rows: Ints) -> np.ndarray:
    return np.append(True, (rows[1:] != rows[:-1]).any(axis=1))


def _fill(codes: Ints, fresh: np.ndarray) -> Ints:
    """Carry each code forward over the missing ones, but not into a `fresh` place."""
    return codes[np.maximum.accumulate(np.where((codes >= 0) | fresh, np.arange(len(codes)), 0))]


def _require_together(table: Table, column: str, pairs: Ints, names: Vocabulary) -> None:
    """Interleaved episodes would pass for many short ones."""
    distinct, counts = np.unique(pairs, axis=0, return_counts=True)
    if counts.max() > 1:
        name = names.names()[distinct[counts.argmax(), 0]]
        raise InputError(
            f"{table.name}: the rows of episode {name!r} (column {column}) are not together; "
            "sort the table by episode, or give each episode a name of its own"
        )


def cut(episodes: Episodes, length: int | None) -> Episodes:
    """Windows of `length` steps, where it is given or the log has no episodes of one label.

    A shorter stretch stays whole. What is left at the end of a longer one is dropped.
    """
    if length is None:
        if not episodes.windowed:
            return episodes
        wanted = np.clip(episodes.lengths.sum() // WINDOWS, *WINDOW_STEPS)
        length = int(min(wanted, np.median(episodes.lengths)))
    counts = np.maximum(episodes.lengths // length, 1)
    windows = episodes[np.arange(len(episodes)).repeat(counts)]
    return replace(
        windows,
        first_rows=windows.first_rows + positions(counts) * length,
        lengths=np.minimum(windows.lengths, length),
        windowed=episodes.windowed or counts.max() > 1,
    )


def require_two_each(table: Table, column: str, episodes: Episodes) -> None:
    """Every label needs an episode to learn from and another to check. A lone one is often a typing slip."""
    sizes = np.bincount(episodes.labels, minlength=len(episodes.hypotheses))
    rare = sizes.argmin()
    if sizes[rare] >= 2:
        return
    place = table.name
    for row in episodes.first_rows[episodes.labels == rare]:
        for batch in table.batches([], [column]):
            if 0 <= row < len(batch):
                place = batch.place(row, column)
            row -= len(batch)
    raise InputError(
        f"{place}: the label {episodes.hypotheses[rare]!r} is in {sizes[rare]} of the episodes, and needs two; "
        "correct it, record more, leave it out with --where, or cut shorter episodes with --length"
    )


def sample(episodes: Episodes, most_rows: int, least: int, notes: list[str]) -> Episodes:
    """About `most_rows` rows of them, in at least `least` episodes if there are so many."""
    total, wanted = int(episodes.lengths.sum()), max(least, WINDOWS)
    # One long episode must not widen what the calibration claims to cover.
    longest = 4 * int(np.median(episodes.lengths))
    if total > most_rows:
        longest = min(longest, max(1, most_rows // min(wanted, len(episodes))))
    kept = replace(episodes, lengths=np.minimum(episodes.lengths, longest))
    share = min(most_rows / kept.lengths.sum(), max(MOST_EPISODES, wanted) / len(kept))
    if share < 1:
        generator, chosen = np.random.default_rng(0), []
        for members in (np.flatnonzero(kept.labels == label) for label in range(len(kept.hypotheses))):
            chosen.append(generator.permutation(members)[: max(10, int(np.ceil(share * len(members))))])
        kept = kept[np.sort(np.concatenate(chosen))]
    if kept.lengths.sum() < total:
        notes.append(
            f"Fitted on {kept.lengths.sum():,} of {total:,} rows: {len(kept):,} of {len(episodes):,} "
            f"episodes, up to step {kept.lengths.max():,} of each."
        )
    return kept
