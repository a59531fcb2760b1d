"""From readings, drawn or recorded, to the log-likelihoods [Q, rows, C, n, m] that rules take."""

from collections.abc import Iterable, Iterator

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.engine.cast import Cast
from veridic.errors import InputError
from veridic.hmm import forward
from veridic.hmm.chains import walk
from veridic.noise import Noise, branch, substream, uniforms
from veridic.scenario.setting import Group, Setting
from veridic.sensors.categorical import CategoricalBank, CategoricalModel

# A group's readings [rows, C, agents, columns].
Readings = Iterable[tuple[Group, Floats]]


class Scorer:
    """Keeps the forward filters of B runs. With `pool` [B, n], every agent gets those agents' joint evidence."""

    def __init__(self, setting: Setting, runs: int, pool: Bools | None = None) -> None:
        self.setting, self.runs, self.pool = setting, runs, pool
        self.filters: dict[object, Floats] = {}
        """[B, agents, m, S] by group, or when pooled by chain. Each is made at its first use."""

    def empty(self, rows: int, count: int) -> Floats:
        space = self.setting.space
        return np.empty((space.questions, rows, count, len(self.setting.agents), space.options))

    def score(self, readings: Readings, runs: Ints, first: int, out: Floats) -> Floats:
        """Fill in `out` for the groups of `readings`, and pool it if asked."""
        questions, rows, count, _, options = out.shape
        shared: dict[str | None, tuple[Group, Floats]] = {}
        for group, values in readings:
            shape = values.shape[:3]
            steps = np.broadcast_to(np.arange(first, first + count)[:, None], shape).ravel()
            scores = group.model.log_likelihood(values.reshape(len(steps), -1), steps).reshape(*shape, -1)
            if group.chain and self.pool is not None:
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

    def _filter(self, key: object, group: Group, emissions: Floats, runs: Ints) -> Floats:
        assert group.chain
        (rows, count, agents, _), shape = emissions.shape, group.chain.initial.shape
        if key not in self.filters:
            self.filters[key] = forward.start(group.chain.initial, self.runs * agents).reshape(
                -1, agents, *shape
            )
        predicted = self.filters[key][runs].reshape(-1, *shape)
        by_agent = np.ascontiguousarray(emissions.swapaxes(1, 2)).reshape(-1, count, *shape)
        out = np.empty(by_agent.shape[:3])
        forward.advance(group.chain.transition, predicted, by_agent, out)
        self.filters[key][runs] = predicted.reshape(rows, agents, *shape)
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
        cells = np.ix_(runs, agents)
        answers = np.repeat(np.maximum(self.cast.truth[runs, None], 0), len(agents), axis=1)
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
            laws = np.broadcast_to(
                self.answers(runs, group.agents)[:, None], (*shape, self.cast.truth.shape[1])
            )
            if group.chain:
                name = str(group.sensor.chain)
                if name not in paths:
                    paths[name] = self._paths(name, runs, steps)
                cells = np.ix_(runs, group.agents)
                which = np.where(self.fakes[cells], 1 + self.cast.liar_slot[cells], 0)
                states = np.take_along_axis(paths[name], which[:, None], axis=2)
                laws = laws * group.chain.initial.shape[1] + states[..., None]
            laws = laws.reshape(-1, laws.shape[-1])
            noise = Noise(branch(self.keys[np.ix_(runs, group.agents)], steps).swapaxes(1, 2))
            at_steps = np.broadcast_to(steps[:, None], shape).ravel()
            readings = group.model.sample(laws[:, 0] if laws.shape[1] == 1 else laws, at_steps, noise)
            yield group, readings.reshape(*shape, -1)

    def _paths(self, name: str, runs: Ints, steps: Ints) -> Ints:
        """[rows, C, 1 + L]: the chain's true path, then the one that each faking liar imagines."""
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
        return paths.transpose(1, 2, 0)


class Simulator:
    """Samples and scores, by a sensor's own shortcut where it has one."""

    def __init__(self, setting: Setting, cast: Cast, pooled: bool = False) -> None:
        self.sampler = Sampler(setting, cast)
        self.sampler.require_sampling(setting.groups, "the scenario cannot be simulated; give it data")
        self.scorer = Scorer(setting, len(cast.keys), cast.honest if pooled else None)
        banked, self.direct, self.others = [], [], []
        for group in setting.groups:
            model, plain = group.model, not group.chain and group.sensor.is_unaltered
            if (
                plain
                and type(model) is CategoricalModel
                and len(model.log_table) <= CategoricalBank.MOST_SYMBOLS
            ):
                banked.append((model, group.agents))
            else:
                (self.direct if plain and hasattr(model, "simulate") else self.others).append(group)
        self.bank = CategoricalBank(*map(list, zip(*banked, strict=True))) if banked else None
        everyone = np.arange(len(cast.keys)), np.arange(cast.size)
        self.laws = np.ascontiguousarray(self.sampler.answers(*everyone)[..., 0])

    def log_likelihood(self, runs: Ints, first: int, count: int) -> Floats:
        out, keys = self.scorer.empty(len(runs), count), self.sampler.keys[runs]
        if self.bank:
            self.bank.simulate(keys, self.laws[runs], first, out[0])
        for group in self.direct:
            for agent, answers in zip(
                group.agents, self.sampler.answers(runs, group.agents).swapaxes(0, 1), strict=True
            ):
                group.model.simulate(keys[:, agent].copy(), answers.copy(), first, out[:, :, :, agent])  # type: ignore[attr-defined]
        return self.scorer.score(self.sampler.draw(self.others, runs, first, count), runs, first, out)
