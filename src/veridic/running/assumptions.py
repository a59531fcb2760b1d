"""Whether recorded readings plainly break the independence that the proof of `ledger` assumes.

Each test uses only the order and the ties of an agent's evidence within an episode, so it needs no label,
and an outlier or a wrong model cannot set it off.
"""

import math

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.errors import listing
from veridic.noise import branch, name_keys, uniforms
from veridic.running.recording import Rows
from veridic.scenario.setting import Setting

# The chance that one kind of test fires on a log that keeps the assumptions.
FALSE_ALARM = 1e-5
# A long log shows departures too slight to matter; this is the least excess of agreements that is reported.
LEAST_EXCESS = 0.03
LAG = 5
MOST_FOR_PAIRS = 2000
REMEMBERED_ROWS = 8192


def _surprise(balance: Floats, count: Floats) -> Floats:
    """Chernoff's bound, in nats, on `count` fair signs adding up to `balance` or more."""
    excess = np.clip(balance / np.maximum(count, 1), 0, 1 - 1e-12)
    divergence = (1 + excess) * np.log1p(excess) + (1 - excess) * np.log1p(-excess)
    return np.where(excess >= LEAST_EXCESS, count * divergence / 2, 0)


class Repeats:
    """An independent reading is as likely to equal, or be nearer to, the one LAG before it as the last."""

    def __init__(self, agents: int) -> None:
        self.balance, self.count = np.zeros((2, agents)), np.zeros((2, agents))
        self._tails = [(np.empty(0), np.empty(0, np.int64))] * agents

    def watch(self, evidence: Floats, episodes: Ints) -> None:
        for agent, column in enumerate(evidence.T):
            present, (old_values, old_owners) = ~np.isnan(column), self._tails[agent]
            values, owners = np.append(old_values, column[present]), np.append(old_owners, episodes[present])
            self._tails[agent] = values[-LAG:].copy(), owners[-LAG:].copy()
            now, within = values[LAG:], owners[LAG:] == owners[:-LAG]
            near, far = np.abs(now - values[LAG - 1 : -1]), np.abs(now - values[:-LAG])
            closer, further = (near < far) & within, (near > far) & within
            for kind, signs in enumerate([(closer, further), (closer & (near == 0), further & (far == 0))]):
                ups, downs = map(np.count_nonzero, signs)
                self.balance[kind, agent] += ups - downs
                self.count[kind, agent] += ups + downs

    def culprits(self, independent: bool) -> Bools:
        """Those whose readings show it. Where only the team's do, those that lean that way."""
        alone = (_surprise(self.balance, self.count) > math.log(self.count.size / FALSE_ALARM)).any(axis=0)
        pooled = _surprise(self.balance.sum(axis=1), self.count.sum(axis=1)) > math.log(2 / FALSE_ALARM)
        if alone.any() or not independent:
            return np.asarray(alone)
        return np.asarray((self.balance[pooled] > 0).any(axis=0))


class Comovement:
    """From an odd step to the next, independent agents rise or fall like so many fair coins."""

    def __init__(self, agents: int) -> None:
        paired = agents if agents <= MOST_FOR_PAIRS else 0
        self.balance, self.count = np.zeros((paired, paired)), np.zeros((paired, paired))
        self.squares, self.tosses = 0.0, 0
        self._last = np.full((1, agents), np.nan)

    def watch(self, evidence: Floats, steps: Ints) -> None:
        rows = np.flatnonzero(steps % 2 == 0)
        change = evidence[rows] - np.concatenate([self._last, evidence])[rows]
        self._last = evidence[-1:].copy()
        signs = (change > 0).astype(float) - (change < 0)
        moved = np.abs(signs)
        if len(self.count):
            self.balance += signs.T @ signs
            self.count += moved.T @ moved
        movers = moved.sum(axis=1)
        self.squares += float((signs.sum(axis=1)[movers > 1] ** 2 / movers[movers > 1]).sum())
        self.tosses += int(np.count_nonzero(movers > 1))

    def culprits(self) -> Bools:
        """The agents of each pair that moves together, or everyone if only the team as a whole shows it."""
        agents = self._last.shape[1]
        # The moment generating function of `squares` is at most that of a chi-square with `tosses` degrees.
        ratio = max(self.squares / max(self.tosses, 1), 1.0)
        whole = self.tosses * (ratio - 1 - math.log(ratio)) / 2 > -math.log(FALSE_ALARM)
        pairs = _surprise(np.abs(self.balance), self.count) > math.log(agents**2 / FALSE_ALARM)
        np.fill_diagonal(pairs, False)
        return pairs.sum(axis=1) > 0 if pairs.any() else np.full(agents, whole and ratio > 1 + LEAST_EXCESS)


class Replays:
    """Finds a stretch of rows that comes twice in an episode, and is too long to do so by chance."""

    def __init__(self) -> None:
        self.place: str | None = None
        self._tail = np.empty(0, np.uint64), np.empty(0, np.uint64)
        self._batches = 0

    def watch(self, evidence: Floats, episodes: Ints, rows: Rows) -> None:
        used = np.flatnonzero(~np.isnan(evidence).all(axis=1))
        if self.place or not len(used):
            return
        weights = branch(name_keys(["columns"]), np.arange(evidence.shape[1]))[0]
        bits = (np.nan_to_num(evidence[used], nan=math.pi) + 0.0).astype(np.float32).view(np.uint32)
        digests = np.append(self._tail[0], branch(bits.astype(np.uint64) @ weights, np.zeros(1, int)))
        owners = np.append(self._tail[1], episodes[used].astype(np.uint64))
        self._tail = digests[-REMEMBERED_ROWS:].copy(), owners[-REMEMBERED_ROWS:].copy()
        self._batches += 1
        # Each row of a window matches with at most the chance of the commonest row, here overestimated.
        commonest = np.unique(digests, return_counts=True)[1].max()
        chance = (commonest + 3 * math.sqrt(commonest)) / len(digests)
        if chance >= 1:
            return
        length = math.ceil(math.log(FALSE_ALARM / (self._batches * len(digests)) ** 2) / math.log(chance))
        windows, width = digests, 1
        while width < length:
            windows, width = windows[:-width] * np.uint64(2 * width + 1) + windows[width:], 2 * width
            windows ^= windows >> np.uint64(29)
        ends = np.flatnonzero(owners[: len(windows)] == owners[width - 1 :])
        keys = windows[ends] + owners[ends]
        ordered = np.sort(keys)
        for key in ordered[1:][ordered[1:] == ordered[:-1]][:1]:
            end = ends[keys == key][-1] + width - 1
            self.place = rows.place(used[max(end - (len(digests) - len(used)), 0)], None)


class Assumptions:
    """Is shown every batch of a recording in order. `watched` [n] leaves out the injected liars."""

    def __init__(self, setting: Setting, watched: Bools) -> None:
        self.setting, self.watched = setting, watched.copy()
        for group in setting.groups:
            # A chain or a route makes one reading resemble the last, and the model allows for that.
            if group.chain or (group.sensor.positional and group.model.can_sample):
                self.watched[group.agents] = False
        self.names = np.array(setting.agents, object)[self.watched]
        self.repeats, self.comovement = Repeats(len(self.names)), Comovement(len(self.names))
        self.replays = Replays()
        # Uneven, so that no two readings with different evidence cancel to one number.
        options = np.arange(setting.space.options)
        contrast = options + uniforms(branch(name_keys(["contrast"]), options)[0]) / 2
        self.contrast = contrast - contrast.mean()
        self._episodes = 0

    def watch(self, rows: Rows) -> None:
        if not len(self.names):
            return
        evidence, episodes = self._evidence(rows), self._episodes + np.cumsum(rows.steps == 1)
        self._episodes = int(episodes[-1])
        self.repeats.watch(evidence, episodes)
        self.replays.watch(evidence, episodes, rows)
        if self.setting.independent:
            self.comovement.watch(evidence, rows.steps)

    def _evidence(self, rows: Rows) -> Floats:
        """[N, watched]: each reading's log-likelihoods as one number; NaN where it is missing."""
        evidence = np.empty((len(rows.steps), len(self.watched)), order="F")
        for group, readings in zip(self.setting.groups, rows.readings, strict=True):
            if self.watched[group.agents].any():
                steps = rows.steps.repeat(len(group.agents))
                scores = np.maximum(
                    group.model.log_likelihood(readings.reshape(len(steps), -1), steps), -1e30
                )
                # Single precision keeps rounding errors from breaking ties.
                numbers = ((scores - scores[:, :1]) @ self.contrast).astype(np.float32)
                missing = np.isnan(readings).all(axis=2)
                evidence[:, group.agents] = np.where(missing, np.nan, numbers.reshape(missing.shape))
        return evidence[:, self.watched]

    def broken(self) -> list[str]:
        """What the readings so far show, a clause each."""
        if not len(self.names):
            return []
        found = []
        if (repeating := self.repeats.culprits(self.setting.independent)).any():
            found.append(f"the readings of {listing(self.names[repeating])} repeat or follow the one before")
        elif self.replays.place:
            found.append(f"a stretch of readings is repeated near {self.replays.place}")
        if (together := self.comovement.culprits()).any():
            found.append(f"the sensors {listing(self.names[together])} move together, so are not independent")
        return found
