"""One episode, played again and thinned as it goes, so that memory does not grow with its length."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.engine.batch import Batch, Steps
from veridic.errors import InputError
from veridic.networks.links import Graphs
from veridic.report.figure import is_early
from veridic.report.run.focus import Lines
from veridic.running.result import Episode, RunResult, episodes_of
from veridic.scenario import Scenario

MOST_STEPS = 300
MOST_NODES = 300
MOST_LINKS = 1500


class Frame(NamedTuple):
    """The network at one step, among the agents of `History.nodes` and numbered as they are there."""

    links: Ints
    """[k, 2]: sender and listener."""
    positions: Floats | None


class History:
    """An observer of the engine. It keeps `steps`, for the agents of `names` and the hypotheses of `lines`."""

    batch: Batch
    lines: Lines
    ruled_out_at: Ints
    """[agents, lines]: the exact step, or 0. The others count as ruled out once all of them are."""

    def __init__(
        self, scenario: Scenario, episode: Episode, names: list[str], extra_step: int | None
    ) -> None:
        self.scenario, self.episode, self.names = scenario, episode, names
        self.agents = np.array([scenario.setting.context.index(name) for name in names])
        self.truth: Ints | None = None
        # A recording's label may be none of the hypotheses.
        with suppress(InputError):
            self.truth = None if episode.truth is None else scenario.setting.space.parse(episode.truth)
        last_decision = max(agent.decided_at or 0 for agent in episode.honest.values())
        self.logarithmic = is_early(last_decision, episode.steps)
        spread = (np.geomspace if self.logarithmic else np.linspace)(1, episode.steps, MOST_STEPS)
        exact = filter(
            None, [*(episode.agents[name].decided_at for name in names), last_decision, extra_step]
        )
        self.steps: Ints = np.unique(np.r_[spread.round(), list(exact)].astype(np.int64))
        self.frames: list[Frame] = []
        self.nodes: Ints = np.empty(0, np.int64)
        self.links_left_out = False
        self.run = -1
        self._chunks: dict[str, list[Floats]] = defaultdict(list)
        self._graph: tuple[Graphs | None, int] = None, 0

    def __contains__(self, column: str) -> bool:
        return column in self._chunks

    def __getitem__(self, column: str) -> Floats:
        """[steps, agents, lines] for a column of the trace, and [steps, agents] for `remaining`."""
        return np.concatenate(self._chunks[column])

    def __call__(self, chunk: Steps) -> None:
        if self.run < 0:
            names = chunk.batch.names or [self.episode.episode]
            if self.episode.episode not in names:
                return
            self._begin(chunk.batch, names.index(self.episode.episode))
        if chunk.batch is self.batch:
            for row in np.flatnonzero((chunk.runs == self.run) & (chunk.counts > 0)):
                self._keep(chunk, int(row), int(chunk.counts[row]))

    def _begin(self, batch: Batch, run: int) -> None:
        self.batch, self.run = batch, run
        pushed = batch.cast.targets[run, [kind.needs_target for kind in batch.cast.kinds]]
        self.lines = Lines(self.scenario.setting.space, self.episode, self.truth, pushed)
        self.ruled_out_at = np.zeros((len(self.agents), len(self.lines.colours)), np.int64)

    def _keep(self, chunk: Steps, row: int, count: int) -> None:
        offsets = (
            self.steps[slice(*np.searchsorted(self.steps, [chunk.first, chunk.first + count]))] - chunk.first
        )
        if "ruled_out" in chunk.columns:
            self._note_rulings(chunk.columns["ruled_out"][:, row, :count], chunk.first)
        if not len(offsets):
            return
        for name, column in chunk.columns.items():
            values = column[:, row, offsets[:, None], self.agents]
            self._chunks[name].append(self.lines.pick(values))
            if name == "ruled_out":
                left = (1 - values).sum(axis=-1)
                self._chunks["remaining"].append(left[0] if len(left) == 1 else (left > 1).sum(axis=0))
        for graph in chunk.links.shown[row, offsets].tolist():
            positions = chunk.links.positions
            self._keep_frame(chunk.links.graphs, graph, None if positions is None else positions[graph])

    def _note_rulings(self, ruled_out: Floats, first: int) -> None:
        def picked(values: Floats) -> Floats:
            return self.lines.pick(values[:, :, self.agents])[..., : self.ruled_out_at.shape[1]]

        fresh = (picked(ruled_out[:, -1:])[0] > 0) & (self.ruled_out_at == 0)
        if fresh.any():
            self.ruled_out_at[fresh] = first + picked(ruled_out).argmax(axis=0)[fresh]

    def _keep_frame(self, graphs: Graphs, graph: int, positions: Floats | None) -> None:
        if self._graph[0] is graphs and self._graph[1] == graph:
            self.frames.append(self.frames[-1])
            return
        self._graph, size = (graphs, graph), self.batch.cast.size
        offsets = graphs.offsets[graph * size : (graph + 1) * size + 1]
        if not self.frames:
            self.nodes = _neighbourhood(self.agents, offsets, graphs.senders)
        number = np.full(size, -1)
        number[self.nodes] = np.arange(len(self.nodes))
        heard = [number[graphs.senders[offsets[node] : offsets[node + 1]]] for node in self.nodes]
        listeners = np.arange(len(heard)).repeat([len(senders) for senders in heard])
        links = np.stack([np.concatenate(heard), listeners], axis=1)
        links = links[links[:, 0] >= 0]
        # Thinning goes by pair of agents, so that it never makes a two-way link look one-way.
        pairs = np.unique(links.min(axis=1) * size + links.max(axis=1), return_inverse=True)[1]
        if pairs.max(initial=0) >= MOST_LINKS:
            self.links_left_out = True
            links = links[np.random.default_rng(0).permutation(pairs.max() + 1)[pairs] < MOST_LINKS]
        self.frames.append(
            Frame(links.astype(np.int16), None if positions is None else positions[self.nodes])
        )


def _neighbourhood(seeds: Ints, offsets: Ints, senders: Ints) -> Ints:
    """The agents to put on the map: all of a small team, or else the seeds and whoever is fewest hops away."""
    size = len(offsets) - 1
    if size <= MOST_NODES:
        return np.arange(size)
    found = seeds.tolist()
    for agent in found:
        if len(found) >= MOST_NODES:
            break
        found += np.setdiff1d(senders[offsets[agent] : offsets[agent + 1]], found).tolist()
    return np.sort(np.r_[found, np.setdiff1d(np.arange(MOST_NODES), found)][:MOST_NODES])


def record(result: RunResult, episode: Episode, names: list[str], extra_step: int | None = None) -> History:
    """Play the run again as far as the end of `episode`."""
    history = History(vars(result)["scenario"], episode, names, extra_step)
    for batch in vars(result)["rerun"](history):
        if history.run >= 0 and batch is history.batch:
            again = next(one for one in episodes_of(batch) if one.episode == episode.episode)
            if _outline(again) == _outline(episode):
                return history
            break
    raise InputError(
        f"the data has changed since the run, so episode {episode.episode!r} cannot be drawn; run it again"
    )


def _outline(episode: Episode) -> tuple[object, ...]:
    return episode.steps, [
        (agent.decision or agent.withheld, agent.best) for agent in episode.agents.values()
    ]
