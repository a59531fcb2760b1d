"""The predicted step of the last honest decision.

No reading is drawn and no rule is run. Each agent's evidence is taken to be a normal random walk with its
sensor's rate and spread, and reaches the others as late as the links make it. The forecast is the mean, over
truths, liars and such walks, of the time at which that evidence passes the rule's levels.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from veridic.analysis import ages
from veridic.analysis.check_result import Bottleneck, Forecast
from veridic.analysis.passage import MODELS
from veridic.analysis.rates import CERTAIN, Rates
from veridic.analysis.separation import FleetSeparation, Separation
from veridic.analysis.teams import TooLong
from veridic.arrays import Bools, Floats, Ints
from veridic.engine.cast import run_keys
from veridic.rules.ledger.checkpoints import checkpoints
from veridic.scenario import Scenario

FEWEST_DRAWS, MOST_DRAWS = 8, 256
FIRST_HORIZON = 32
# This share of the draws may pass the horizon, and count as ending there. More make the mean meaningless.
UNFINISHED = 0.01
# In array operations of about a nanosecond: what a forecast aims to spend, and past which it is not made.
USUAL_WORK, MOST_WORK = 6e8, 1e10
# Links are the bottleneck where they take more than this share of the time.
LINKS_SHARE = 1 / 3


class Draw(NamedTuple):
    truth: Any
    honest: Bools
    when: Ints
    rival: Ints
    linked: int
    """The last honest decision's mark, were everyone always in touch."""


def _to_marks(known: Ints, steps: Ints) -> Ints:
    """The index of the last of `steps` at or before each entry."""
    if steps[-1] > known.size:
        return np.searchsorted(steps, known, "right").astype(np.int32) - 1
    return (np.searchsorted(steps, np.arange(steps[-1] + 1), "right").astype(np.int32) - 1)[known]


class Forecaster:
    def __init__(self, scenario: Scenario, separation: Separation, rates: Rates) -> None:
        self.scenario, self.separation, self.rates = scenario, separation, rates
        self.size, self.space = separation.size, scenario.setting.space
        self.patterns = 1
        if self.size**2 * 1000 * FEWEST_DRAWS > MOST_WORK:
            raise TooLong
        self.model = MODELS[scenario.rule.name](scenario, separation)
        if self.model.quorums is not None:
            self.patterns = len(self.model.quorums.offsets) - 1

    def forecast(self, liars: str, truths: Ints) -> Forecast:
        """`faults` agents drawn at random are "silent" or "fixed", or there are "none".

        Named `truths` are weighted by their prior. A few draws find the horizon, and then as many as are cheap.
        """
        horizon, is_pilot, last = FIRST_HORIZON, True, ages.last_horizon(self.scenario)
        while True:
            steps = checkpoints(min(horizon, last))
            work = self._work(steps)
            if work * FEWEST_DRAWS > MOST_WORK:
                raise TooLong
            affordable = int(np.clip(USUAL_WORK // work, FEWEST_DRAWS, MOST_DRAWS))
            count = FEWEST_DRAWS if is_pilot else affordable
            draws = [self._draw(index, count, steps, liars, truths) for index in range(count)]
            lasts = np.array([draw.when[draw.honest].max() for draw in draws])
            if (lasts == len(steps)).mean() > UNFINISHED and horizon < last:
                horizon *= 4 if horizon < ages.WINDOW else 32
            elif is_pilot and affordable > count:
                horizon, is_pilot = 2 * int(steps[min(lasts.max(), len(steps) - 1)]), False
            else:
                return self._summary(liars, draws, steps)

    def _work(self, steps: Ints) -> float:
        """Of one draw."""
        topology, size, rivals = self.scenario.setting.topology, self.size, self.rates.rivals
        links = topology.links_per_step() if topology.fixed is None else len(topology.fixed.senders)
        spreading = ages.window(self.scenario, int(steps[-1])) * (links + size) * (20 + size / 4)
        passing = size * (100 * rivals + size * (30 * self.patterns + self.model.effort * rivals))
        return len(steps) * passing + spreading * self.patterns * self.scenario.rule.talks

    def _draw(self, index: int, count: int, steps: Ints, liars: str, truths: Ints) -> Draw:
        generator, honest = np.random.default_rng(index), np.ones(self.size, bool)
        if liars != "none":
            honest[generator.permutation(self.size)[: self.scenario.faults]] = False
        truth: Any
        if isinstance(self.separation, FleetSeparation):
            truth, answers = ~honest, self.separation.space.encode(~honest)
            backed = (generator.random(self.size) < 0.5) & self.separation.space.factored
        else:
            weights = np.exp(self.space.log_prior[truths]).cumsum()
            answers = truths[np.searchsorted(weights, [(index + 0.5) / count * weights[-1]])]
            truth, options = answers.item(), self.space.options
            backed = np.arange(options) == (truth + generator.integers(1, options)) % options
        evidence = self.rates.walk(truth, steps, generator)
        # A `fixed` liar is certain against every rival but the one that it backs.
        evidence[1:, ~honest] = np.where(backed | (liars != "fixed"), -CERTAIN, CERTAIN)
        speaks = honest | (liars == "fixed")
        # Both tables hold the latest mark up to which each agent knows each other's readings.
        marks, everyone = np.arange(len(steps)), np.arange(self.size)
        in_touch = np.empty((len(steps), self.patterns, self.size, self.size), np.int32)
        in_touch[...] = np.maximum(marks - 1, 0)[:, None, None, None] * speaks
        in_touch[:, :, everyone, everyone] = marks[:, None, None]
        heard: Ints = in_touch
        if self.scenario.rule.talks:
            keys = run_keys(0, np.array([index]), "forecast")
            known = ages.news(self.scenario, keys, answers, honest, speaks, steps, self.model.quorums)
            heard = _to_marks(known, steps)
        real, ideal = (self.model.passage(truth, evidence, table, honest) for table in (heard, in_touch))
        return Draw(truth, honest, *real, int(ideal[0][honest].max()))

    def _summary(self, liars: str, draws: list[Draw], steps: Ints) -> Forecast:
        # A decision first seen at a mark fell somewhere since the one before.
        times, agents = np.r_[1, (steps[:-1] + 1 + steps[1:]) / 2, np.inf], self.scenario.setting.agents
        honest = np.array([draw.honest for draw in draws])
        each = np.where(honest, times[[draw.when for draw in draws]], 0.0)
        lasts = each.max(axis=1)
        finished = np.isfinite(lasts)
        ceiling = steps[-1] if (~finished).mean() <= UNFINISHED else np.inf
        laggards, by_truth = each.argmax(axis=1).tolist(), dict[str, list[float]]()
        pairs = [
            self._names(draw.truth, int(draw.rival[agent]))
            for draw, agent in zip(draws, laggards, strict=True)
        ]
        for (truth, _), last in zip(pairs, lasts, strict=True):
            by_truth.setdefault(truth, []).append(min(last, ceiling))
        worst = _typical_of_the_wait(pairs, laggards, np.minimum(lasts, 2 * steps[-1]))
        lying = [agents[one] for one in np.flatnonzero(~honest[worst])]
        mean = float(np.minimum(lasts, ceiling).mean())
        linked = min(float(np.minimum(times[[draw.linked for draw in draws]], steps[-1]).mean()), mean)
        cause = "links" if linked < (1 - LINKS_SHARE) * mean else "evidence"
        totals, counts = np.minimum(each, ceiling).sum(axis=0), honest.sum(axis=0)
        return Forecast(
            liars=liars,
            steps=mean,
            steps_if_linked=linked,
            finished=float(finished.mean()),
            horizon=int(steps[-1]),
            draws=len(draws),
            by_truth={name: float(np.mean(values)) for name, values in by_truth.items()},
            by_agent={agents[one]: float(totals[one] / counts[one]) for one in np.flatnonzero(counts)},
            bottleneck=Bottleneck(*pairs[worst], agents[laggards[worst]], lying, cause),
        )

    def _names(self, truth: Any, rival: int) -> tuple[str, str]:
        if isinstance(self.separation, FleetSeparation):
            return self.separation.flip(rival, truth)
        return self.space.name(np.array([truth])), self.space.name(np.array([rival]))


def _typical_of_the_wait(pairs: list[tuple[str, str]], laggards: list[int], waits: Floats) -> int:
    """The slowest draw of the pair that accounts for most waiting, and of the agent most often last on it."""
    blame: Counter[tuple[str, str]] = Counter()
    for pair, wait in zip(pairs, waits, strict=True):
        blame[pair] += int(wait)
    ((worst, _),) = blame.most_common(1)
    draws = [index for index, pair in enumerate(pairs) if pair == worst]
    ((agent, _),) = Counter(laggards[index] for index in draws).most_common(1)
    return max((index for index in draws if laggards[index] == agent), key=waits.__getitem__)
