"""Hypothesis spaces.

A space asks Q questions with m options each, and a hypothesis is one answer to each: an integer
array [Q]. Named hypotheses are a single question. Rules see one question at a time.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from veridic.arrays import Bools, Floats, Ints, Keys
from veridic.errors import InputError, unknown
from veridic.noise import branch, name_keys, uniforms
from veridic.tables.symbols import match_symbol

MOST_JOINT = 16
MOST_LISTED = 4096


class Space(ABC):
    """What a team can conclude."""

    questions: int
    options: int
    log_prior: Floats
    """Over the options of each question, with shape [m]."""

    @abstractmethod
    def name(self, answers: Ints) -> str:
        """The name of the hypothesis that gives these answers."""

    @abstractmethod
    def parse(self, name: str) -> Ints:
        """The answers [Q] of the hypothesis of this name."""

    @abstractmethod
    def draw_false(self, keys: Keys, truth: Ints) -> Ints:
        """A hypothesis [B, Q] per key, other than that row's truth."""

    def labels(self, question: int = 0) -> list[str]:
        """The names of one question's options."""
        return [self.name(np.array([option])) for option in range(self.options)]

    def names(self, allowed: Bools) -> list[str]:
        """The hypotheses whose every answer is `allowed` [Q, m]."""
        options = [np.flatnonzero(row) for row in allowed]
        return [self.name(np.array(answers)) for answers in itertools.product(*options)]


class Named(Space):
    """A list of named hypotheses with a prior."""

    def __init__(self, names: Sequence[str], prior: Floats) -> None:
        self.hypotheses = list(names)
        self.questions, self.options, self.log_prior = 1, len(names), np.log(prior)

    def name(self, answers: Ints) -> str:
        return self.hypotheses[answers[0]]

    def names(self, allowed: Bools) -> list[str]:
        return list(itertools.compress(self.hypotheses, allowed[0].tolist()))

    def parse(self, name: str) -> Ints:
        index = match_symbol(str(name).strip(), self.hypotheses)
        if index is None:
            raise unknown("hypothesis", name, self.hypotheses)
        return np.array([index])

    def draw(self, keys: Keys) -> Ints:
        """A hypothesis [B, 1] per key, from the prior."""
        return np.searchsorted(np.exp(self.log_prior).cumsum()[:-1], uniforms(keys))[:, None]

    def draw_false(self, keys: Keys, truth: Ints) -> Ints:
        shift = 1 + (uniforms(keys) * (self.options - 1)).astype(np.int64)
        return (truth + shift[:, None]) % self.options


class Compromised(Space):
    """Which of the agents are compromised, under a uniform prior.

    The joint form is one question whose option has bit j set when agent j is compromised. The factored
    form is one question per agent, with option 1 for compromised. A name is `none` or `a+b`.
    """

    def __init__(self, agents: Sequence[str], factored: bool) -> None:
        if not factored and len(agents) > MOST_JOINT:
            raise InputError(
                f"the joint form takes up to {MOST_JOINT} agents, and {len(agents)} would need "
                f'2^{len(agents)} hypotheses; use form = "factored"'
            )
        for agent in agents:
            if "+" in agent or "," in agent or agent.strip().lower() == "none":
                raise InputError(
                    f"rename the agent {agent!r}, since sets of agents are written 'none' or 'a+b'"
                )
        self.agents, self.factored = list(agents), factored
        self.questions, self.options = (len(agents), 2) if factored else (1, 2 ** len(agents))
        self.log_prior = np.full(self.options, -np.log(self.options))

    @cached_property
    def _bits(self) -> Ints:
        return 1 << np.arange(len(self.agents))

    def members(self, answers: Ints) -> Bools:
        """Who is compromised [..., n] under each hypothesis [..., Q]."""
        return answers == 1 if self.factored else answers & self._bits != 0

    def encode(self, members: Bools) -> Ints:
        """The inverse of `members`."""
        return members.astype(np.int64) if self.factored else (members @ self._bits)[..., None]

    def name(self, answers: Ints) -> str:
        return "+".join(itertools.compress(self.agents, self.members(answers))) or "none"

    def parse(self, name: str) -> Ints:
        parts = [] if name.strip().lower() == "none" else name.replace(",", "+").split("+")
        members = np.zeros(len(self.agents), bool)
        for part in parts:
            index = match_symbol(part.strip(), self.agents)
            if index is None:
                raise unknown("agent", part.strip(), ["none", *self.agents])
            members[index] = True
        return self.encode(members)

    def draw_false(self, keys: Keys, truth: Ints) -> Ints:
        draws = uniforms(branch(keys, name_keys(self.agents)))
        flipped = (draws < 0.5) | (draws == draws.min(axis=1, keepdims=True))
        return self.encode(self.members(truth) ^ flipped)

    def labels(self, question: int = 0) -> list[str]:
        agent = self.agents[question]
        return [f"{agent} honest", f"{agent} compromised"] if self.factored else super().labels()

    def names(self, allowed: Bools) -> list[str]:
        """Past MOST_LISTED hypotheses, the factored form gives one pattern: `a+b?` means b is still open."""
        if not self.factored or allowed.sum(axis=1).prod(dtype=float) <= MOST_LISTED:
            return super().names(allowed)
        marked = (
            agent + "?" * bool(honest) for agent, honest in zip(self.agents, allowed[:, 0], strict=True)
        )
        return ["+".join(itertools.compress(marked, allowed[:, 1]))]
