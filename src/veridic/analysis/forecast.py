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
from veridic.arrays import Bools, Ints
from veridic.engine.cast import run_keys
from veridic.networks.contacts import ContactTopology
from veridic.rules.ledger.checkpoints import checkpoints
from veridic.scenario import Scenario

FEWEST_DRAWS, PILOT_DRAWS, MOST_DRAWS = 8, 8, 256
FIRST_HORIZON, LAST_HORIZON = 32, 10**9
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


class Forecaster:
    """`truths` are the named hypotheses to average over, by their prior."""

    def __init__(self, scenario: Scenario, separation: Separation, rates: Rates, truths: Ints) -> None:
        self.scenario, self.separation, self.rates, self.truths = scenario, separation, rates, truths
        self.size, self.space = separation.size, scenario.setting.space
        if 400 * self.size**2 * FEWEST_DRAWS > MOST_WORK:
            raise TooLong
        self.model = MODELS[scenario.rule.name](scenario, separation)
        self.patterns = 1 if self.model.quorums is None else len(self.model.quorums.offsets) - 1

    def forecast(self, liars: str, most_draws: int = MOST_DRAWS) -> Forecast:
        """`liars` is "none", or what `faults` agents drawn at random do: "silent" or "fixed"."""
        horizon, count = FIRST_HORIZON, PILOT_DRAWS
        while True:
            steps = checkpoints(horizon)
            work = self._work(steps)
            if work * FEWEST_DRAWS > MOST_WORK:
                raise TooLong
            count = min(count, max(int(USUAL_WORK // work), FEWEST_DRAWS))
            draws = [self._draw(index, count, steps, liars) for index in range(count)]
            lasts = np.array([draw.when[draw.honest].max() for draw in draws])
            if (lasts == len(steps)).mean() > 0.01 and horizon < self._last_horizon:
                horizon *= 4 if horizon < ages.WINDOW else 32
            elif count == PILOT_DRAWS < min(most_draws, USUAL_WORK / work / 2):
                horizon, count = 2 * int(steps[min(lasts.max(), len(steps) - 1)]), most_draws
            else:
                return self._summary(liars, draws, steps)

    @property
    def _last_horizon(self) -> int:
        recorded = isinstance(self.scenario.setting.topology, ContactTopology) and self.model.talks
        return (
            max(ages.window(self.scenario, LAST_HORIZON), self.scenario.simulation.steps)
            if recorded
            else LAST_HORIZON
        )

    def _work(self, steps: Ints) -> float:
        topology, size = self.scenario.setting.topology, self.size
        links = topology.links_per_step() if topology.fixed is None else len(topology.fixed.senders)
        spreading = (
            ages.window(self.scenario, int(steps[-1])) * (links + size) * (20 + size / 4) * self.patterns
        )
        passing = (
            len(steps)
            * size
            * (100 * self.rates.rivals + size * (30 * self.patterns + 2 * self.rates.rivals))
        )
        return passing + spreading * self.model.talks

    def _draw(self, index: int, count: int, steps: Ints, liars: str) -> Draw:
        generator, honest = np.random.default_rng(index), np.ones(self.size, bool)
        if liars != "none":
            honest[generator.permutation(self.size)[: self.scenario.faults]] = False
        if isinstance(self.separation, FleetSeparation):
            truth, answers = ~honest, self.separation.space.encode(~honest)
            backed = (generator.random(self.size) < 0.5) & self.separation.space.factored
        else:
            weights = np.exp(self.space.log_prior[self.truths]).cumsum()
            answers = self.truths[np.searchsorted(weights, [(index + 0.5) / count * weights[-1]])]
            truth, options = answers.item(), self.space.options
            backed = np.arange(options) == (truth + generator.integers(1, options)) % options
        evidence = self.rates.walk(truth, steps, generator)
        # A `fixed` liar is certain against every rival but the one that it backs.
        evidence[1:, ~honest] = np.where(backed | (liars != "fixed"), -CERTAIN, CERTAIN)
        speaks = honest | (liars == "fixed")
        in_touch = np.maximum(steps - 1, 0)[:, None, None, None] * speaks + np.zeros(
            (self.patterns, self.size, 1), int
        )
        in_touch[:, :, np.arange(self.size), np.arange(self.size)] = steps[:, None, None]
        heard = in_touch
        if self.model.talks:
            keys = run_keys(0, np.array([index]), "forecast")
            heard = ages.news(self.scenario, keys, answers, honest, speaks, steps, self.model.quorums)
        real, ideal = (
            self.model.passage(truth, evidence, np.searchsorted(steps, known, "right") - 1, honest)
            for known in (heard, in_touch)
        )
        return Draw(truth, honest, *real, int(ideal[0][honest].max()))

    def _summary(self, liars: str, draws: list[Draw], steps: Ints) -> Forecast:
        # A decision first seen at a mark fell somewhere since the one before.
        times, agents = np.r_[1, (steps[:-1] + 1 + steps[1:]) / 2, np.inf], self.scenario.setting.agents
        honest = np.array([draw.honest for draw in draws])
        each = np.where(honest, times[[draw.when for draw in draws]], 0.0)
        lasts = each.max(axis=1)
        finished = np.isfinite(lasts)
        # A few draws past the horizon count as ending there, and many make the mean meaningless.
        ceiling = steps[-1] if finished.mean() >= 0.99 else np.inf
        blame: Counter[tuple[str, str]] = Counter()
        laggards: dict[tuple[str, str], Counter[str]] = {}
        by_truth: dict[str, list[float]] = {}
        for draw, agent, last in zip(draws, each.argmax(axis=1), lasts, strict=True):
            pair = self._names(draw.truth, int(draw.rival[agent]))
            blame[pair] += int(min(last, 2 * steps[-1]))
            laggards.setdefault(pair, Counter())[agents[agent]] += 1
            by_truth.setdefault(pair[0], []).append(min(last, ceiling))
        ((pair, _),) = blame.most_common(1)
        mean = float(np.minimum(lasts, ceiling).mean())
        linked = min(float(np.minimum(times[[draw.linked for draw in draws]], steps[-1]).mean()), mean)
        cause = "links" if linked < (1 - LINKS_SHARE) * mean else "evidence"
        totals, counts = np.minimum(each, ceiling).sum(axis=0), honest.sum(axis=0)
        return Forecast(
            liars=liars,
            steps=mean,
            steps_if_linked=linked,
            finished=float(finished.mean()),
            draws=len(draws),
            by_truth={name: float(np.mean(values)) for name, values in by_truth.items()},
            by_agent={agents[one]: float(totals[one] / counts[one]) for one in np.flatnonzero(counts)},
            bottleneck=Bottleneck(*pair, laggards[pair].most_common(1)[0][0], cause),
        )

    def _names(self, truth: Any, rival: int) -> tuple[str, str]:
        if isinstance(self.separation, FleetSeparation):
            return self.separation.flip(rival, truth)
        return self.space.name(np.array([truth])), self.space.name(np.array([rival]))
