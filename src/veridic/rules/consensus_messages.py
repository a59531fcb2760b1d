"""What an observer says under `consensus`, as whole numbers of a few bits each.

An *entry* is one observer's word for one round: 1 + a hypothesis, or 0 if there is none, and then

- for `decision`, nothing;
- for `risk`, the chance that this choice is wrong;
- for `log-odds`, how far the log-likelihood of each other hypothesis lies behind that of this one.
"""

import math
from typing import NamedTuple

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.compiled import inlined
from veridic.noise import derive, uniform
from veridic.rules.logs import fill

DECISION, RISK, LOG_ODDS = range(3)
# Expected costs that differ by less than rounding are a tie.
TIE = 1e-12


class Code(NamedTuple):
    kind: int
    words: int
    """The length of an entry."""
    choice_bits: int
    number_bits: int
    reach: float
    """The greatest log-odds that a number can stand for."""
    log_prior: Floats


@inlined
def cheapest(log_belief: Floats, log_costs: Floats) -> int:
    """The first hypothesis of least expected cost, which is the one that it would cost most to overlook."""
    best, top = 0, log_belief[0] + log_costs[0]
    for hypothesis in range(1, len(log_belief)):
        stake = log_belief[hypothesis] + log_costs[hypothesis]
        if stake > top + TIE:
            best, top = hypothesis, stake
    return best


@inlined
def log_odds(log_belief: Floats, hypothesis: int) -> float:
    """Of one hypothesis against all the others."""
    rest = -math.inf
    for other in range(len(log_belief)):
        if other != hypothesis:
            rest = np.logaddexp(rest, log_belief[other])
    return log_belief[hypothesis] - rest


@inlined
def encode(code: Code, log_belief: Floats, log_costs: Floats, entry: Ints, scratch: Floats) -> None:
    levels = 1 << code.number_bits
    if code.kind != LOG_ODDS:
        choice = cheapest(log_belief, log_costs)
        if code.kind == RISK:
            entry[1] = min(int(levels / (1 + math.exp(log_odds(log_belief, choice)))), levels - 1)
    else:
        choice = 0
        for hypothesis in range(len(log_belief)):
            scratch[hypothesis] = log_belief[hypothesis] - code.log_prior[hypothesis]
            choice = hypothesis if scratch[hypothesis] > scratch[choice] else choice
        for word in range(1, code.words):
            gap = scratch[choice] - scratch[(choice + word) % len(log_belief)]
            entry[word] = int(min(gap / code.reach, 1.0) * (levels - 1) + 0.5)
    entry[0] = 1 + choice


@inlined
def is_sound(code: Code, entry: Ints) -> bool:
    sound = 0 < entry[0] <= len(code.log_prior)
    for word in range(1, code.words):
        sound &= 0 <= entry[word] < 1 << code.number_bits
    return sound


@inlined
def decode(code: Code, entry: Ints, log_likelihood: Floats) -> None:
    """The log-likelihoods, up to a constant, that a `risk` or `log-odds` entry stands for."""
    choice, levels = entry[0] - 1, 1 << code.number_bits
    if code.kind == RISK:
        # The middle of its cell, which is never 0 or 1. The other hypotheses share it as in the prior.
        risk = (entry[1] + 0.5) / levels
        fill(log_likelihood, math.log(risk / (1 - risk)) + log_odds(code.log_prior, choice))
    else:
        for word in range(1, code.words):
            log_likelihood[(choice + word) % len(log_likelihood)] = -code.reach * entry[word] / (levels - 1)
    log_likelihood[choice] = 0.0


@inlined
def flip_bits(code: Code, entry: Ints, key: np.uint64, chance: float) -> None:
    """The binary symmetric channel."""
    for word in range(code.words):
        flips = 0
        for bit in range(code.number_bits if word else code.choice_bits):
            flips |= int(uniform(derive(derive(key, word), bit)) < chance) << bit
        entry[word] = entry[word] ^ flips if word else 1 + ((entry[0] - 1) ^ flips)
