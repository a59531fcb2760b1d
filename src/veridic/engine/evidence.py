"""From readings, drawn or recorded, to the log-likelihoods [Q, rows, C, n, m] that rules take."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.engine.cast import Cast
from veridic.errors import InputError
from veridic.hmm import forward
from veridic.hmm.chains import walk
from veridic.hmm.restarts import advance_with_restarts
from veridic.noise import Noise, branch, substream, uniforms
from veridic.scenario.setting import Group, Setting
from veridic.sensors.categorical import CategoricalBank, CategoricalModel
from veridic.sensors.gaussian import GaussianBank

# A group's readings [rows, C, agents, columns].
Readings = Iterable[tuple[Group, Floats]]


class Scorer:
    """Keeps the forward filters of B runs. With `pool` [B, n], all get those agents' joint evidence."""

    def __init__(self, setting: Setting, runs: int, pool: Bools | None = None) -> None:
        self.setting, self.runs, self.pool = setting, runs, pool
        self.filters: dict[object, Floats] = {}
        """[B, agents, m, S] by group, or when pooled by chain. Each is made at its first use."""
        watched = Counter(group.sensor.chain for group in setting.groups if group.chain for _ in group.agents)
        self.joint = {name for name, count in watched.items() if count > 1}

    def empty(self, rows: int, count: int) -> Floats:
        space = self.setting.space
        return np.empty((space.questions, rows, count, len(self.setting.agents), space.options))

    def score(self, readings: Readings, runs: Ints, first: Ints | int, out: Floats) -> Floats:
        """Fill in `out` for the groups of `readings`, and pool it if asked. `first` may be per run."""
        questions, rows, count, _, options = out.shape
        shared: dict[str | None, tuple[Group, Floats]] = {}
        for group, values in readings:
            shape = values.shape[:3]
            steps = np.broadcast_to(np.reshape(first, (-1, 1, 1)) + np.arange(count)[:, None], shape).ravel()
            scores = group.model.log_likelihood(values.reshape(len(steps), -1), steps).reshape(*shape, -1)
            if group.sensor.chain in self.joint and self.pool is not None:
                # Agents on one chain share one filter, whose emission is the product of theirs.
                total = scores.sum(axis=2, keepdims=True, where=self.pool[runs][:, None, group.agents, None])
                shared[group.sensor.chain] = group, total + shared.get(group.sensor.chain, (group, 0.0))[1]
                scores = np.zeros((*shape, options))
            elif group.chain:
                scores = self._filter(group, group, scores, runs)
            scores = scores.reshape(rows, count, -1, questions, options)
            if group.sensor.temper != 1:
                scores = scores * group.sensor.temper
            if group.sensor.clip is not None:
                top = scores.max(axis=-1, keepdims=True)
                scores = np.maximum(scores, top - group.sensor.clip)
            out[:, :, :, group.agents] = scores.transpose(3, 0, 1, 2, 4)
        if self.pool is not None:
            total = out.sum(axis=3, keepdims=True, where=self.pool[runs][:, None, :, None])
            out[...] = total + sum(self._filter(name, *both, runs) for name, both in shared.items())
        return out

    def start(self, key: object, group: Group, agents: int) -> None:
        """Make the filters of `key` if need be. To detect a change, each ends with its statistic."""
        if group.chain and key not in self.filters:
            first = np.pad(group.chain.initial, [(0, 0), (0, int(self.setting.baseline is not None))])
            self.filters[key] = forward.start(first, self.runs * agents).reshape(-1, agents, *first.shape)

    def _filter(self, key: object, group: Group, emissions: Floats, runs: Ints) -> Floats:
        assert group.chain
        (rows, count, agents, _), shape = emissions.shape, group.chain.initial.shape
        self.start(key, group, agents)
        predicted = self.filters[key][runs].reshape(rows * agents, shape[0], -1)
        by_agent = np.ascontiguousarray(emissions.swapaxes(1, 2)).reshape(-1, count, *shape)
        out = np.empty(by_agent.shape[:3])
        initial, transition, before = group.chain.initial, group.chain.transition, self.setting.baseline
        if before is None:
            forward.advance(transition, predicted, by_agent, out)
        else:
            advance_with_restarts(
                initial, transition, before, predicted, by_agent, out, np.empty(2 * shape[1])
            )
        self.filters[key][runs] = predicted.reshape(rows, agents, shape[0], -1)
        return out.reshape(rows, agents, count, -1).swapaxes(1, 2)


class Sampler:
    """Draws readings under each run's truth or, for a liar that fakes them, under its target."""

    def __init__(self, setting: Setting, cast: Cast) -> None:
        self.setting, self.cast = setting, cast
        self.keys = branch(substream(cast.keys, "readings"), setting.agent_keys)
        self.fakes = np.array([kind.fakes_readings for kind in cast.kinds] + [False])[cast.liar_slot]
        self.states: dict[tuple[str, int], Ints] = {}

    def answers(self, runs: Ints, agents: Ints) -> Ints:
        """[rows, agents, Q]: the hypothesis behind each agent's readings."""
        answers = np.repeat(np.maximum(self.cast.truth[runs, None], 0), len(agents), axis=1)
        if not self.cast.kinds:
            return answers
        cells = np.ix_(runs, agents)
        rows, columns = np.nonzero(self.fakes[cells])
        answers[rows, columns] = self.cast.targets[runs[rows], self.cast.liar_slot[cells][rows, columns]]
        return answers

    def require_sampling(self, groups: Iterable[Group], advice: str) -> None:
        for group in groups:
            if not group.model.can_sample:
                name = self.setting.agents[group.agents[0]]
                raise InputError(
                    f"agents.{name}: a {group.sensor.name} sensor cannot draw readings, so {advice}"
                )

    def draw(
        self, groups: Iterable[Group], runs: Ints, first: int, count: int
    ) -> Iterator[tuple[Group, Floats]]:
        """Call this once per stretch of steps, in order, since hidden chains move on."""
        steps = np.arange(first, first + count)
        paths: dict[str, Ints] = {}
        for group in groups:
            shape = (len(runs), count, len(group.agents))
            answers, cells = self.answers(runs, group.agents), (runs[:, None], group.agents)
            laws = np.broadcast_to(answers[:, None], (*shape, answers.shape[2]))
            if group.chain:
                name = str(group.sensor.chain)
                if name not in paths:
                    paths[name] = self._paths(name, runs, steps)
                which = np.where(self.fakes[cells], 1 + self.cast.liar_slot[cells], 0)
                states = paths[name][which, np.arange(len(runs))[:, None]]
                offsets = answers * group.chain.initial.shape[1]
                if type(group.model) is CategoricalModel:
                    streams = self.keys[cells].ravel(), offsets.ravel(), states.reshape(-1, count)
                    readings = group.model.sample_along(*streams, int(first))
                    yield group, readings.reshape(*states.shape, 1).swapaxes(1, 2)
                    continue
                laws = (offsets + states).swapaxes(1, 2)[..., None]
            laws = laws.reshape(-1, laws.shape[-1])
            noise = Noise(branch(self.keys[cells], steps).swapaxes(1, 2))
            at_steps = np.broadcast_to(steps[:, None], shape).ravel()
            readings = group.model.sample(laws[:, 0] if laws.shape[1] == 1 else laws, at_steps, noise)
            yield group, readings.reshape(*shape, -1)

    def _paths(self, name: str, runs: Ints, steps: Ints) -> Ints:
        """[1 + L, rows, C]: the chain's true path, then the one that each faking liar imagines."""
        chain, cast = self.setting.chains[name], self.cast
        paths = np.zeros((1 + len(cast.kinds), len(runs), len(steps)), np.int64)
        for which in [0, *(1 + slot for slot, kind in enumerate(cast.kinds) if kind.fakes_readings)]:
            hypothesis = cast.targets[runs, which - 1, 0] if which else np.maximum(cast.truth[runs, 0], 0)
            states = self.states.setdefault((name, which), np.full(len(cast.keys), -1))
            keys = substream(cast.keys[runs], f"{'imagined' if which else 'true'} chain {name}")
            current = states[runs]
            walk(
                chain.initial,
                chain.transition,
                hypothesis,
                current,
                uniforms(branch(keys, steps)),
                paths[which],
            )
            states[runs] = current
        return paths


Shortcuts = tuple[list[Any], list[Group], list[Group]]
# Every batch of a setting has the same, and for a large team they cost more than a short batch.
_SHORTCUTS: WeakKeyDictionary[Setting, Shortcuts] = WeakKeyDictionary()


def _shortcuts(groups: list[Group]) -> Shortcuts:
    """The banks, the groups that simulate themselves, and the others."""
    plain = [group for group in groups if not group.chain and group.sensor.is_unaltered]
    direct = [group for group in plain if hasattr(group.model, "simulate")]
    banks, served = [], set(direct)
    for bank in (CategoricalBank, GaussianBank):
        taken: list[Any] = [group for group in plain if bank.takes(group.model)]
        if taken:
            banks.append(bank([group.model for group in taken], [group.agents for group in taken]))
            served.update(taken)
    return banks, direct, [group for group in groups if group not in served]


class Simulator:
    """Samples and scores, by a sensor's own shortcut where it has one."""

    def __init__(self, setting: Setting, cast: Cast, pooled: bool = False) -> None:
        self.sampler = Sampler(setting, cast)
        self.sampler.require_sampling(setting.groups, "the scenario cannot be simulated; give it data")
        self.scorer = Scorer(setting, len(cast.keys), cast.honest if pooled else None)
        if setting not in _SHORTCUTS:
            _SHORTCUTS[setting] = _shortcuts(setting.groups)
        self.banks, self.direct, self.others = _SHORTCUTS[setting]
        everyone = np.arange(len(cast.keys)), np.arange(cast.size)
        self.laws = np.ascontiguousarray(self.sampler.answers(*everyone)[..., 0])

    def log_likelihood(self, runs: Ints, first: int, count: int) -> Floats:
        out, keys = self.scorer.empty(len(runs), count), self.sampler.keys[runs]
        for bank in self.banks:
            bank.simulate(keys, self.laws[runs], first, out[0])
        for group in self.direct:
            for agent, answers in zip(
                group.agents, self.sampler.answers(runs, group.agents).swapaxes(0, 1), strict=True
            ):
                group.model.simulate(keys[:, agent].copy(), answers.copy(), first, out[:, :, :, agent])  # type: ignore[attr-defined]
        return self.scorer.score(self.sampler.draw(self.others, runs, first, count), runs, first, out)


class ChangingSimulator:
    """Readings follow the baseline until `simulation.change`, and then the truth, whose chains start anew."""

    def __init__(self, setting: Setting, cast: Cast, pooled: bool = False) -> None:
        unchanged = replace(cast, truth=np.full_like(cast.truth, setting.baseline or 0))
        self.before, self.after = Simulator(setting, unchanged, pooled), Simulator(setting, cast, pooled)
        self.before.scorer, self.change = self.after.scorer, setting.change

    def log_likelihood(self, runs: Ints, first: int, count: int) -> Floats:
        early = min(max(self.change - first, 0), count)
        stretches = (self.before, first, early), (self.after, first + early, count - early)
        parts = [
            simulator.log_likelihood(runs, start, steps) for simulator, start, steps in stretches if steps
        ]
        return np.concatenate(parts, axis=2)
