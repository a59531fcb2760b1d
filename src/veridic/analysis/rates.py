"""What one reading says against each rival: the mean of its log-likelihood ratio (the KL rate), and its spread."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.engine.cast import named_cast, run_keys
from veridic.engine.evidence import Sampler, Scorer
from veridic.hypotheses import Compromised
from veridic.scenario.setting import Group, Setting
from veridic.sensors.categorical import CategoricalModel
from veridic.sensors.gaussian import GaussianModel
from veridic.sensors.poisson import PoissonModel
from veridic.sensors.proximity import ProximityModel

# Stands for infinite evidence, in nats, so that sums and differences stay numbers.
CERTAIN = 1e9
MOST_FACTORS = 8
SAMPLES = 2**15
# Sampled in all, over every sensor and truth.
MOST_SAMPLED_NUMBERS = 4 * 10**7
# A chain's filter forgets its start during the first of these steps, and its memory is shorter than a block.
STRETCH, BLOCK = 512, 32
FLEET_STEPS, MOST_FLEET_SIGHTINGS = 2048, 2 * 10**6


class Moments(NamedTuple):
    """Of one reading's log p(truth) - log p(rival), for each rival."""

    mean: Floats
    """[m], over the readings that leave it finite."""
    factors: Floats
    """[K, m]: the ratio is about its mean plus these times K standard normal numbers."""
    hazard: Floats
    """[m]: the chance that it is infinite."""

    @property
    def rate(self) -> Floats:
        return np.where(self.hazard > 0, np.inf, self.mean)


def _moments(ratios: Floats, weights: Floats) -> Moments:
    """From the ratios [N, m] of readings that have these `weights` [N]."""
    finite = np.isfinite(ratios)
    shares = weights @ finite
    mean = weights @ np.where(finite, ratios, 0.0) / np.maximum(shares, 1e-300)
    deviations = np.where(finite, ratios - mean, 0.0) * np.sqrt(weights)[:, None]
    return Moments(mean, _factors(deviations), weights @ ~finite)


def _factors(deviations: Floats) -> Floats:
    """At most MOST_FACTORS rows with the same column norms, and nearly the same inner products."""
    if len(deviations) > deviations.shape[1]:
        deviations = np.asarray(np.linalg.qr(deviations, mode="r"))
    if len(deviations) <= MOST_FACTORS:
        return deviations
    _, sizes, directions = np.linalg.svd(deviations, full_matrices=False)
    factors = (sizes[:, None] * directions)[:MOST_FACTORS]
    return factors * np.linalg.norm(deviations, axis=0) / np.maximum(np.linalg.norm(factors, axis=0), 1e-300)


def _nodes(group: Group, truth: int) -> tuple[Floats, Floats] | None:
    """Readings [N, columns] and weights [N] over which the mean log-likelihood ratio is exact."""
    model = None if group.chain else group.model
    if type(model) is CategoricalModel:
        possible = np.flatnonzero(model.probabilities[truth])
        return possible[:, None].astype(float), model.probabilities[truth, possible]
    if type(model) is GaussianModel and group.sensor.clip is None:
        width = model.means.shape[1]
        reach = max(width, 3)
        offsets = np.sqrt(reach) * np.vstack([model.roots[truth].T, -model.roots[truth].T, np.zeros(width)])
        return model.means[truth] + offsets, np.r_[np.full(2 * width, 0.5 / reach), 1 - width / reach]
    if type(model) is PoissonModel:
        from scipy.special import pdtr

        rate = model.rates[truth]
        counts = np.arange(max(0, int(rate - 9 * np.sqrt(rate))), int(rate + 9 * np.sqrt(rate) + 30))
        chances = np.diff(pdtr(counts, rate), prepend=0.0)
        return counts[chances > 0, None].astype(float), chances[chances > 0]
    return None


class Rates:
    """The evidence of a team's sensors, for named hypotheses. `truths` is how many will be asked about."""

    def __init__(self, setting: Setting, truths: int) -> None:
        self.setting, self.size, self.rivals = setting, len(setting.agents), setting.space.options
        self.moving = [group for group in setting.groups if isinstance(group.model, ProximityModel)]
        self.steady = [group for group in setting.groups if not isinstance(group.model, ProximityModel)]
        self.unknown = [
            int(one) for group in self.steady if not group.model.can_sample for one in group.agents
        ]
        """The agents whose sensors do not say what readings to expect."""
        self.estimated: set[int] = set()
        """The agents whose rates so far come from a sample."""
        sampled = [group.model for group in self.steady if not _nodes(group, 0)]
        numbers = truths * sum(model.laws * len(model.symbols) for model in sampled)
        self._samples = int(np.clip(MOST_SAMPLED_NUMBERS // max(numbers, 1), 2 * STRETCH, SAMPLES))
        self._known: dict[int, Moments] = {}

    def per_step(self, truth: Any) -> Floats:
        """[n, m]: each agent's KL rate from the truth to each rival; NaN where it is not known."""
        rates = self._steady(truth).rate.copy()
        rates[self.unknown] = np.nan
        for tour in self._tours:
            rates[tour.agent] = tour.per_step(truth)
        return rates

    def walk(self, truth: Any, steps: Ints, generator: np.random.Generator) -> Floats:
        """[G, n, m]: the evidence against each rival by each of `steps`, drawn as a random walk from step 0."""
        mean, factors, hazard = self._steady(truth)
        spans = np.diff(steps, prepend=0)[:, None, None]
        noise = generator.standard_normal((self.size, len(steps), factors.shape[1])) @ factors
        gains = spans * mean + np.sqrt(spans) * noise.swapaxes(0, 1)
        if hazard.any():
            gains += CERTAIN * (generator.random((len(steps), self.size, 1)) >= (1 - hazard) ** spans)
        for tour in self._tours:
            gains[:, tour.agent] = tour.gains(truth, steps, generator)
        return gains.cumsum(axis=0)

    @cached_property
    def _tours(self) -> list["Tour"]:
        return [Tour(group) for group in self.moving]

    def _steady(self, truth: int) -> Moments:
        """With a leading axis of agents."""
        if truth not in self._known:
            found = [(group, self._of(group, truth)) for group in self.steady if group.model.can_sample]
            most = max((len(one.factors) for _, one in found), default=0)
            shape = (self.size, self.rivals)
            mean, factors, hazard = np.zeros(shape), np.zeros((self.size, most, self.rivals)), np.zeros(shape)
            for group, one in found:
                classes = self.setting.classes[0, group.agents[0]]
                source = classes != classes[truth]
                mean[group.agents], hazard[group.agents] = (
                    one.mean * source,
                    np.minimum(one.hazard, 1) * source,
                )
                factors[group.agents, : len(one.factors)] = one.factors * source
            self._known[truth] = Moments(mean, factors, hazard)
        return self._known[truth]

    def _of(self, group: Group, truth: int) -> Moments:
        nodes = _nodes(group, truth)
        if nodes is not None:
            readings, weights = nodes
            return _moments(self._ratios(group, truth, readings[None, :, None])[0], weights)
        self.estimated.update(group.agents.tolist())
        runs, alone = np.arange(self._samples // STRETCH), _alone(group)
        cast = named_cast(self.setting, run_keys(0, runs, "rates"), np.full((len(runs), 1), truth), {})
        _, readings = next(Sampler(self.setting, cast).draw([alone], runs, 1, STRETCH))
        ratios = self._ratios(group, truth, readings)[:, BLOCK if group.chain else 0 :].reshape(
            -1, self.rivals
        )
        moments = _moments(ratios, np.full(len(ratios), 1 / len(ratios)))
        deviations = np.where(np.isfinite(ratios), ratios - moments.mean, 0.0)
        if group.chain:
            blocks = deviations.reshape(-1, BLOCK, self.rivals).sum(axis=1)
            moments = moments._replace(factors=_factors(blocks / np.sqrt(len(ratios))))
        if group.sensor.is_unaltered:
            moments = moments._replace(mean=moments.mean - _sampling_error(ratios, deviations))
        return moments

    def _ratios(self, group: Group, truth: int, readings: Floats) -> Floats:
        """[runs, steps, m], as the engine would score readings [runs, steps, 1, columns]."""
        runs, out = np.arange(len(readings)), np.empty((1, *readings.shape[:3], self.rivals))
        only = Group(group.sensor, group.model, np.array([0]), group.chain)
        scores = Scorer(self.setting, len(runs)).score([(only, readings)], runs, 1, out)[0, :, :, 0]
        with np.errstate(invalid="ignore"):
            return scores[..., truth, None] - scores


def _alone(group: Group) -> Group:
    return Group(group.sensor, group.model, group.agents[:1], group.chain)


def _sampling_error(ratios: Floats, deviations: Floats) -> Floats:
    """The part of the sample mean's error that exp(-ratio), whose true mean is 1, gives away.

    A weak sensor's rate is far smaller than its spread, and would be lost in the noise without this.
    """
    control = np.expm1(-np.maximum(ratios, -50))
    excess, variance = control.mean(axis=0), np.maximum(control.var(axis=0), 1e-300)
    # Its mean is below 1 where the rival allows readings that the truth does not.
    usable = excess**2 * len(ratios) < 16 * variance
    return np.where(usable, excess * (control * deviations).mean(axis=0) / variance, 0.0)


class Tour:
    """A proximity sensor's route, as the places at which it sees different targets."""

    def __init__(self, group: Group) -> None:
        model: Any = group.model
        self.agent, self.period = int(group.agents[0]), model.period
        self.near, stops = np.unique(model.near(np.arange(1, model.period + 1)), axis=0, return_inverse=True)
        self.times = [np.flatnonzero(stops == place) for place in range(len(self.near))]
        self.mean, self.deviation, self.hazard = detection_moments(group)
        self._visits: dict[bytes, Floats] = {}

    def per_step(self, truth: int) -> Floats:
        inside, shares = self.near[:, truth].astype(int), np.array(list(map(len, self.times))) / self.period
        differs = self.near != self.near[:, truth, None]
        return np.where(self.hazard[inside] @ differs > 0, np.inf, (shares * self.mean[inside]) @ differs)

    def gains(self, truth: int, steps: Ints, generator: np.random.Generator) -> Floats:
        inside, visits = self.near[:, truth].astype(int), self.visits(steps)
        noise = np.sqrt(visits) * self.deviation[inside] * generator.standard_normal(visits.shape)
        gains = visits * self.mean[inside] + noise
        if self.hazard.any():
            gains += CERTAIN * (generator.random(visits.shape) >= (1 - self.hazard[inside]) ** visits)
        return gains @ (self.near != self.near[:, truth, None])

    def visits(self, steps: Ints) -> Floats:
        """[G, places]: how often it is at each place between one of `steps` and the next."""
        if steps.tobytes() not in self._visits:
            rounds, rest = np.divmod(steps, self.period)
            totals = np.column_stack(
                [rounds * len(times) + np.searchsorted(times, rest) for times in self.times]
            )
            self._visits[steps.tobytes()] = np.diff(totals, axis=0, prepend=0).astype(float)
        return self._visits[steps.tobytes()]


def detection_moments(group: Group) -> tuple[Floats, Floats, Floats]:
    """The mean, deviation and hazard [2] of a proximity reading that tells a pair apart, by whether the true
    target is in range."""
    chances, sensor, rows = group.model.chances, group.sensor, []  # type: ignore[attr-defined]
    for inside in (0, 1):
        possible = chances[chances[:, inside] > 0]
        with np.errstate(divide="ignore"):
            ratios = sensor.temper * np.log(possible[:, [inside]] / possible[:, [1 - inside]])
        limit = sensor.clip or np.inf
        mean, factors, hazard = _moments(ratios.clip(-limit, limit), possible[:, inside])
        rows.append((mean[0], np.linalg.norm(factors), min(hazard[0], 1.0)))
    mean, deviation, hazard = np.array(rows).T
    return mean, deviation, hazard


class FleetRates(Rates):
    """For sets of compromised agents. A truth says who is [n], and rival j is the truth with j flipped."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self.size, self.rivals = setting, len(setting.agents), len(setting.agents)
        self.unknown = [
            int(one)
            for group in setting.groups
            if not hasattr(group.model, "period_with")
            for one in group.agents
        ]
        self.window = int(np.clip(MOST_FLEET_SIGHTINGS // self.size**2, 1, FLEET_STEPS))
        """Routes repeat together too rarely to follow them all the way, so these first steps stand for all."""
        self.estimated = set(range(self.size))
        self._gains: dict[bytes, Floats] = {}

    @cached_property
    def _totals(self) -> Floats:
        """[window + 1, n, n, 2]: the KL divergence so far, by watcher, subject and the subject's status."""
        totals = np.zeros((self.window + 1, self.size, self.size, 2))
        for group in self.setting.groups:
            if group.agents[0] not in self.unknown:
                each = group.model.divergences(np.arange(1, self.window + 1))  # type: ignore[attr-defined]
                totals[1:, group.agents[0]] = np.minimum(
                    each * group.sensor.temper, group.sensor.clip or CERTAIN
                )
        return totals.cumsum(axis=0)

    def per_step(self, truth: Any) -> Floats:
        totals = np.where(truth, self._totals[-1, ..., 1], self._totals[-1, ..., 0])
        rates = np.where(totals >= CERTAIN, np.inf, totals / self.window)
        rates[self.unknown] = np.nan
        return rates

    def walk(self, truth: Bools, steps: Ints, generator: np.random.Generator) -> Floats:
        if steps.tobytes() not in self._gains:
            rounds, rest = np.divmod(steps, self.window)
            totals = rounds[:, None, None, None] * self._totals[-1] + self._totals[rest]
            self._gains = {steps.tobytes(): np.diff(totals, axis=0, prepend=0).clip(0)}
        both = self._gains[steps.tobytes()]
        mean = np.where(truth, both[..., 1], both[..., 0])
        # A normal log-likelihood ratio has a variance of twice its mean.
        return (mean + np.sqrt(2 * mean) * generator.standard_normal(mean.shape)).cumsum(axis=0)


def rates_of(setting: Setting, truths: int) -> Rates:
    return FleetRates(setting) if isinstance(setting.space, Compromised) else Rates(setting, truths)
