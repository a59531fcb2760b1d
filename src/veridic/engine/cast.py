"""Who lies in each run, about what, and what they claim at each step."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veridic.arrays import Bools, Bytes, Floats, Ints, Keys
from veridic.engine.loop import CLAIMS, FOLLOWS_RULE, MUTE
from veridic.errors import InputError, at
from veridic.hypotheses import Compromised, Named
from veridic.liars.base import Liar, View
from veridic.noise import Noise, branch, name_keys, substream, uniforms
from veridic.scenario import Scenario
from veridic.scenario.setting import Setting

# A two-faced liar has this many stories, and a larger team's listeners share them.
MOST_STORIES = 16
BELIEF_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Cast:
    """B runs, each with L liars."""

    keys: Keys
    truth: Ints
    """[B, Q]; -1 on recorded data with no label."""
    liars: Ints
    """[B, L]"""
    kinds: tuple[Liar, ...]
    """[L]"""
    targets: Ints
    """[B, L, Q]"""
    size: int

    @cached_property
    def liar_slot(self) -> Ints:
        """[B, n]: each agent's place in `liars`, or -1."""
        slots = np.full((len(self.keys), self.size), -1)
        np.put_along_axis(slots, self.liars, np.arange(len(self.kinds)), axis=1)
        return slots

    @property
    def honest(self) -> Bools:
        return self.liar_slot < 0


def story_count(kinds: tuple[Liar, ...], size: int) -> int:
    return min(size, MOST_STORIES) if any(kind.two_faced for kind in kinds) else min(len(kinds), 1)


def run_keys(seed: int, labels: Ints, purpose: str = "trials") -> Keys:
    """The random stream of each run."""
    return branch(name_keys([f"{purpose} {seed}"]), labels)[0]


def choose_liars(scenario: Scenario, given: Mapping[str, Any] | None, simulated: bool) -> dict[str, Liar]:
    """The liars of a run, by agent. Where simulated hypotheses are sets of liars, they are the truth."""
    setting, simulation = scenario.setting, scenario.simulation
    liars = simulation.liars if simulated else {}
    if given is not None:
        liars = {}
        for name, kind in given.items():
            with at(f"the liar {name}"):
                setting.context.index(name)
                liars[str(name)] = Liar.parse(kind)
    elif simulated and isinstance(setting.space, Compromised) and simulation.truth is not None:
        members = setting.space.members(setting.space.parse(simulation.truth))
        named = [name for name, member in zip(setting.agents, members, strict=True) if member]
        if set(liars) - set(named):
            raise InputError(
                f"{scenario.source}: simulation: the liars must be the compromised agents of the truth"
            )
        liars = {name: liars.get(name) or Liar.parse("random") for name in named}
    if len(liars) == len(setting.agents):
        raise InputError("every agent is a liar, so nobody is left to decide")
    return dict(liars)


def named_cast(setting: Setting, keys: Keys, truth: Ints, liars: Mapping[str, Liar]) -> Cast:
    """The same liars in every run."""
    return _cast(setting, keys, truth, *_in_every_run(setting, liars, len(keys)))


def _in_every_run(setting: Setting, liars: Mapping[str, Liar], runs: int) -> tuple[Ints, tuple[Liar, ...]]:
    agents = np.array([setting.context.index(name) for name in liars], np.int64)
    return np.tile(agents, (runs, 1)), tuple(liars.values())


def simulated_cast(scenario: Scenario, keys: Keys, liars: Mapping[str, Liar] | Liar) -> Cast:
    """Draw the truth unless the scenario names it. A single kind of liar is given to `faults` agents, drawn anew."""
    setting, space, named = scenario.setting, scenario.setting.space, scenario.simulation.truth
    agents: Ints
    if isinstance(liars, Liar):
        draws = uniforms(branch(substream(keys, "liars"), setting.agent_keys))
        agents, kinds = np.argsort(draws, axis=1)[:, : scenario.faults].copy(), (liars,) * scenario.faults
    else:
        agents, kinds = _in_every_run(setting, liars, len(keys))
    if isinstance(space, Compromised):
        members = np.zeros((len(keys), len(setting.agents)), bool)
        np.put_along_axis(members, agents, True, axis=1)
        truth = space.encode(members)
    elif named is None and isinstance(space, Named):
        truth = space.draw(substream(keys, "truth"))
    else:
        truth = np.tile(space.parse(str(named)), (len(keys), 1))
    return _cast(setting, keys, truth, agents, kinds)


def _cast(setting: Setting, keys: Keys, truth: Ints, agents: Ints, kinds: tuple[Liar, ...]) -> Cast:
    space = setting.space
    named = [kind.hypothesis for kind in kinds if kind.hypothesis is not None]
    targets = np.empty((len(keys), len(kinds), space.questions), np.int64)
    drawn = space.draw_false(substream(keys, "target"), np.maximum(truth, 0)) if kinds else truth
    for slot, kind in enumerate(kinds):
        target = kind.hypothesis or next(iter(named), None)
        with at(f"the {kind.name} liar"):
            if target is None and kind.needs_target and (truth < 0).any():
                raise InputError(f"the data has no label, so name its hypothesis, as {kind.name}:HYPOTHESIS")
            targets[:, slot] = drawn if target is None else space.parse(target)
    return Cast(keys, truth, agents, kinds, targets, len(setting.agents))


class Attack:
    """Asks the liars, a chunk of steps at a time, what they send."""

    def __init__(self, setting: Setting, cast: Cast) -> None:
        self.cast, self.space = cast, setting.space
        self.stories = max(story_count(cast.kinds, cast.size), 1)
        own = branch(substream(cast.keys, "claims"), setting.agent_keys) if cast.kinds else cast.liars
        self.keys = np.take_along_axis(own, cast.liars, axis=1).astype(np.uint64)
        watches = any(kind.watches for kind in cast.kinds)
        shape = (self.space.questions, len(cast.keys), 1)
        self.evidence = np.tile(self.space.log_prior, shape) if watches else None

    def messages(self, runs: Ints, first: int, log_likelihood: Floats) -> tuple[Bytes, Floats]:
        """Each liar's conduct [Q, rows, C, L, V] and claimed log-belief [Q, rows, C, L, V, m]."""
        questions, rows, count, _, options = log_likelihood.shape
        kinds = self.cast.kinds
        conduct = np.empty((questions, rows, count, len(kinds), self.stories), np.uint8)
        claims = np.empty((*conduct.shape, options))
        evidence = self._watch(runs, log_likelihood)
        for kind in {id(kind): kind for kind in kinds}.values():
            slots = [slot for slot, other in enumerate(kinds) if other is kind]
            shape = (questions, rows, count, len(slots), self.stories if kind.two_faced else 1)
            view = self._view(runs, first, slots, shape, evidence if kind.watches else None)
            beliefs = np.asarray(kind.claim(view), float)
            if beliefs.shape != (len(view.step), options):
                beliefs = np.full((len(view.step), options), np.nan)
            with np.errstate(divide="ignore", invalid="ignore"):
                logs = np.log(beliefs)
                # The product with ones is a sum along short rows, which NumPy's own does slowly.
                sound = np.abs((beliefs + 0 * np.sqrt(beliefs)) @ np.ones(options) - 1) <= BELIEF_TOLERANCE
            acts = np.where(sound, CLAIMS, MUTE).reshape(shape)
            follows = np.reshape(kind.follows_rule(view), shape)[..., :1]
            conduct[:, :, :, slots] = np.where(follows, FOLLOWS_RULE, acts)
            claims[:, :, :, slots] = logs.reshape(*shape, options)
        return conduct, claims

    def _watch(self, runs: Ints, log_likelihood: Floats) -> Floats | None:
        """[Q, rows, C, m]: the honest agents' joint log-posterior before each step."""
        if self.evidence is None:
            return None
        gains = log_likelihood.sum(axis=3, where=self.cast.honest[runs][:, None, :, None])
        totals = np.concatenate([self.evidence[:, runs, None], gains], axis=2).cumsum(axis=2)
        self.evidence[:, runs] = totals[:, :, -1]
        return totals[:, :, :-1]

    def _view(
        self, runs: Ints, first: int, slots: list[int], shape: tuple[int, ...], evidence: Floats | None
    ) -> View:
        def spread(values: Ints) -> Ints:
            return np.broadcast_to(values, shape).ravel()

        questions, _, count, _, stories = shape
        steps, options = np.arange(first, first + count), self.space.options
        labels = np.arange(questions)[:, None] * MOST_STORIES + np.arange(stories)
        keys = branch(branch(self.keys[runs][:, slots], steps), labels).transpose(3, 0, 2, 1, 4)
        watched = np.zeros((1, options)) if evidence is None else evidence[:, :, :, None, None]
        return View(
            options,
            spread(steps[:, None, None]),
            spread(np.arange(stories)),
            spread(self.cast.truth[runs].T[:, :, None, None, None]),
            spread(self.cast.targets[runs][:, slots].transpose(2, 0, 1)[:, :, None, :, None]),
            np.broadcast_to(watched, (*shape, options)).reshape(-1, options),
            Noise(keys),
        )
