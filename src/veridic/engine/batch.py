"""B runs of one rule, side by side. Simulation and replay both feed it log-likelihoods."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.engine.cast import MOST_STORIES, Attack, Cast
from veridic.engine.job import Job, Lane
from veridic.engine.loop import Channel, Chunk, Loop, State, loop_for
from veridic.networks.links import Graphs, Links
from veridic.noise import substream

# A chunk of steps this large stays in the processor's cache, and still outweighs the Python around it.
CHUNK_BYTES = 4 * 2**20

# What takes the agents' steps. `swarm` puts real processes in place of the compiled loop.
LOOP: ContextVar[Callable[[Job, Cast], Loop]] = ContextVar("loop", default=lambda job, _: loop_for(job.rule))


class Steps(NamedTuple):
    """What an observer is shown after each chunk of C steps."""

    batch: "Batch"
    runs: Ints
    first: int
    counts: Ints
    """[rows]: how many of the steps each run took."""
    columns: dict[str, Floats]
    """What the rule reports, each [Q, rows, C, n, m]."""
    links: Links


Observer = Callable[[Steps], None]


class Verdicts(NamedTuple):
    """Where B runs stand. An agent has decided once it has on every question."""

    decision: Ints
    """[B, n, Q], -1 for a question still open."""
    decided_at: Ints
    """[B, n], 0 if undecided."""
    steps: Ints


class Opinions(NamedTuple):
    best: Ints
    """[B, n, Q]"""
    remaining: Bools
    """[B, n, Q, m]"""
    suspects: Bools
    """[B, n]: whom any honest agent suspects."""


def new_state(lane: Lane, runs: int, size: int) -> State:
    layout, each = lane.layout, (runs, size)
    return State(
        np.zeros((*each, layout.rows, lane.team.hypotheses)),
        np.zeros((*each, layout.notes), np.int64),
        np.zeros((*each, layout.flags), np.uint8),
        np.zeros((runs, layout.board)),
        np.zeros(layout.scratch),
        np.zeros((runs, 2, size, layout.width), layout.message_type),
        np.full(each, -1),
        np.zeros(each, np.int64),
        np.zeros(runs, np.int64),
        np.full(runs, size),
        np.zeros(runs, np.int64),
    )


def stories_for(agent_keys: Ints) -> Ints:
    """Which of a two-faced liar's stories each agent is told. It goes by name, so order does not matter."""
    return np.argsort(np.argsort(agent_keys)) % MOST_STORIES


class Batch:
    def __init__(
        self, job: Job, cast: Cast, observer: Observer | None = None, names: list[str] | None = None
    ) -> None:
        self.job, self.cast, self.observer, self.names = job, cast, observer, names
        setting, network, size = job.setting, job.scenario.network, cast.size
        self.loop = LOOP.get()(job, cast)
        self.attack = Attack(setting, cast)
        self.states = [new_state(lane, len(cast.keys), size) for lane in job.lanes]
        for lane, state in zip(job.lanes, self.states, strict=True):
            state.waiting[:] -= len(cast.kinds)
            self.loop.begin(lane.setup, state)
        self.links = (
            setting.topology.stream(substream(cast.keys, "links"), cast.truth)
            if job.rule.talks
            else self._no_links
        )
        layouts = [lane.layout for lane in job.lanes]
        garbled: Floats = np.zeros(
            (size if network.flip else 0, max(one.width for one in layouts)), layouts[0].message_type
        )
        self.channel = Channel(
            substream(cast.keys, "loss"),
            setting.agent_keys,
            float(network.loss),
            float(network.flip),
            cast.liars,
            cast.liar_slot,
            stories_for(setting.agent_keys),
            np.empty(size, np.int32),
            np.empty(size),
            garbled,
        )
        self._weighed: tuple[Graphs | None, Graphs | None] = None, None

    def _no_links(self, runs: Ints, first: int, count: int) -> Links:
        nobody = Graphs(np.zeros(self.cast.size + 1, np.int64), np.empty(0, np.int32), np.empty(0))
        return Links(nobody, np.zeros((len(runs), count), np.int64))

    def chunk_length(self, rows: int) -> int:
        """The most steps to take at once with this many runs."""
        # Questions take turns, and each turn fetches its state anew, so a large state needs long turns.
        room = max(CHUNK_BYTES, rows * self.job.bytes_per_run // 16)
        return max(1, room // (rows * self.job.bytes_per_step))

    def advance(
        self,
        runs: Ints,
        first: int,
        counts: Ints,
        log_likelihood: Floats,
        stops: bool,
        links: Links | None = None,
    ) -> None:
        """Take `counts` steps from `first` on in each of `runs`, given log-likelihoods [Q, rows, C, n, m].

        With `stops`, a run ends once every honest agent has decided. `links` replaces the scenario's own.
        """
        job, (questions, rows, count, size, options) = self.job, log_likelihood.shape
        links = self.links(runs, first, count) if links is None else links
        graphs = self._weigh(links.graphs) if job.rule.weighted else links.graphs
        conduct, claims = self.attack.messages(runs, first, log_likelihood)
        trace = np.zeros(
            (questions, rows, count, size, job.rule.traced_rows if self.observer else 0, options)
        )
        for question, (lane, state) in enumerate(zip(job.lanes, self.states, strict=True)):
            inputs = log_likelihood[question], graphs, links.shown, conduct[question], claims[question]
            chunk = Chunk(runs, int(first), counts, stops, *inputs, trace[question])
            self.loop.advance(lane.setup, state, self.channel, chunk)
        if self.observer:
            self.observer(self._steps(runs, first, trace, links))

    def _weigh(self, graphs: Graphs) -> Graphs:
        if self._weighed[0] is not graphs:
            self._weighed = graphs, graphs.weighted(self.cast.size)
        return self._weighed[1] or graphs

    def _steps(self, runs: Ints, first: int, trace: Floats, links: Links) -> Steps:
        reports = []
        for lane, state, values in zip(self.job.lanes, self.states, trace, strict=True):
            # A question that has been settled stands still while the others go on.
            for row, run in enumerate(runs):
                values[row, max(state.steps[run] - first + 1, 0) :] = state.values[run, :, : values.shape[3]]
            reports.append(self.job.rule.report(lane.team, values))
        columns = {name: np.stack([report[name] for report in reports]) for name in reports[0]}
        return Steps(self, runs, first, self.steps[runs] - first + 1, columns, links)

    @property
    def steps(self) -> Ints:
        return np.max([state.steps for state in self.states], axis=0)

    @property
    def waiting(self) -> Bools:
        """[B]: whether some honest agent has yet to decide."""
        return np.any([state.waiting for state in self.states], axis=0)

    def verdicts(self) -> Verdicts:
        moments = np.array([state.decided_at for state in self.states])
        decision = np.stack([state.decision for state in self.states], axis=-1)
        return Verdicts(decision, moments.max(axis=0) * moments.all(axis=0), self.steps)

    def opinions(self) -> Opinions:
        shape = (len(self.states), *self.cast.liar_slot.shape)
        best, remaining = np.zeros(shape, np.int64), np.zeros((*shape, self.job.setting.space.options), bool)
        suspects = np.zeros((2, *shape[1:]), bool)
        for question, (lane, state) in enumerate(zip(self.job.lanes, self.states, strict=True)):
            self.loop.finish(
                lane.setup, state, self.cast.liar_slot, best[question], remaining[question], suspects
            )
        return Opinions(best.transpose(1, 2, 0), remaining.transpose(1, 2, 0, 3), suspects[0])

    def bits(self) -> Floats:
        """[B]: the bits that honest agents have received."""
        honest, total = self.cast.honest[:, :, None], np.zeros(len(self.cast.keys))
        for lane, state in zip(self.job.lanes, self.states, strict=True):
            total += self.job.rule.bits(lane.team, state.heard, state.notes.sum(axis=1, where=honest))
        return total
