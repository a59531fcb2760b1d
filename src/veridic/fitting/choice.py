"""Choose an agent's model by how well it tells the labels of groups that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product, takewhile
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from veridic.arrays import Floats, Ints
from veridic.context import Context
from veridic.errors import InputError, listing
from veridic.fitting.episodes import Episodes, positions
from veridic.fitting.families import Candidate, Fitted
from veridic.fitting.readings import Readings
from veridic.hmm import forward
from veridic.hypotheses import Named
from veridic.noise import name_keys

FOLDS = 5
# The bounds tried on one reading's evidence, in nats before tempering.
CLIPS = (4.0, 12.0, 36.0)
LEAST_TEMPER = 1e-6
# A model must beat a simpler one by this many standard errors, and by twice that from another family.
MARGIN = 1.0
LEAST_GAIN = 1e-3
# After this many episodes, a model with this many times the leader's loss is dropped.
RACE_EPISODES = 50
FAR_BEHIND = 1.25


def assign_folds(episodes: Episodes, notes: list[str]) -> Ints:
    """A fold per episode. A group stays in one fold, and every label is in at least two."""
    _, firsts, groups = np.unique(episodes.groups, return_index=True, return_inverse=True)
    # Dealing the groups in order of label spreads those that have only one.
    folds = (np.argsort(np.lexsort((firsts, episodes.labels[firsts]))) % FOLDS)[groups]
    count = min(len(firsts), FOLDS) if len(firsts) > 1 else FOLDS
    confined = []
    for label, name in enumerate(episodes.hypotheses):
        members = np.flatnonzero(episodes.labels == label)
        if np.ptp(folds[members]) == 0:
            # Blocks keep neighbouring episodes, which resemble each other, on the same side.
            folds[members] = np.arange(len(members)) * count // len(members)
            confined.append(name)
    if confined and len(firsts) > 1:
        notes.append(
            f"Checked only within a group, since too few groups show them: {listing(map(repr, confined))}. "
            "Expect more errors on these labels in a new group."
        )
    return folds


def log_likelihoods(fitted: Fitted, readings: Readings, episodes: Episodes) -> Floats:
    """Each step's log-likelihoods [N, m], less the largest, with any chain restarted at each episode."""
    hypotheses, states = episodes.hypotheses, len(fitted.chain.states) if fitted.chain else 0
    space = Named(hypotheses, np.full(len(hypotheses), 1 / len(hypotheses)))
    model = fitted.sensor.bind(Context({"agent": 0}, name_keys(["agent"]), space, states=states))
    scores = model.log_likelihood(readings.values, np.ones(len(readings.values), int))
    if fitted.chain:
        chain, emissions = fitted.chain.bind(hypotheses), scores.reshape(len(scores), len(hypotheses), states)
        scores = np.empty(emissions.shape[:2])
        for length in np.unique(episodes.lengths):
            rows = episodes.starts[episodes.lengths == length, None] + np.arange(length)
            out = np.empty((*rows.shape, len(hypotheses)))
            forward.advance(chain.transition, forward.start(chain.initial, len(rows)), emissions[rows], out)
            scores[rows] = out
    return scores - scores.max(axis=1, keepdims=True)


class Use(NamedTuple):
    """The best way to add up a model's log-likelihoods over an episode, and how well that does."""

    temper: float
    clip: float
    losses: Floats
    """Per episode, the log-loss, weighted so that every label counts alike."""
    right: float
    """The share of episodes whose label it ranks first."""


@dataclass(frozen=True)
class Trial:
    """A candidate's record out of group."""

    candidate: Candidate
    readings: Readings
    scores: Floats
    """[N, m]: the log-likelihoods under models that never saw the row's fold."""
    use: Use

    @property
    def evidence(self) -> Floats:
        """The scores as the rule gets them."""
        return np.maximum(self.use.temper * self.scores, -self.use.clip)

    def beats(self, other: "Trial") -> bool:
        errors = MARGIN * (1 if self.candidate.family == other.candidate.family else 2)
        return _clearly_less(self.use.losses, other.use.losses, errors)


def try_candidate(
    candidate: Candidate, readings: Readings, episodes: Episodes, folds: Ints, leader: Trial | None = None
) -> Trial | None:
    """Score it on every fold, or return None once it is far behind `leader` or, if slow, not ahead."""
    scores = np.empty((len(readings.values), len(episodes.hypotheses)))
    for fold in np.unique(folds):
        held, done = folds == fold, folds <= fold
        rows = episodes.per_row(held)
        fitted = candidate.fit(readings[~rows], episodes[~held])
        scores[rows] = log_likelihoods(fitted, readings[rows], episodes[held])
        if leader and not done.all() and done.sum() >= RACE_EPISODES:
            ours = _best_use(scores[episodes.per_row(done)], episodes[done]).losses
            theirs = _best_use(leader.scores[episodes.per_row(done)], episodes[done]).losses
            behind = ours.mean() > FAR_BEHIND * theirs.mean() and _clearly_less(theirs, ours, 3)
            if behind or (candidate.slow and ours.mean() > theirs.mean() - LEAST_GAIN):
                return None
            leader = leader if candidate.slow else None
    return Trial(candidate, readings, scores, _best_use(scores, episodes))


def _clearly_less(losses: Floats, others: Floats, errors: float) -> bool:
    gains = others - losses
    return bool(gains.mean() > max(errors * gains.std() / np.sqrt(len(gains)), LEAST_GAIN))


def _best_use(scores: Floats, episodes: Episodes) -> Use:
    # The first quarter counts too, since models that all end up right still differ in speed.
    early = positions(episodes.lengths) < episodes.per_row((episodes.lengths + 3) // 4)
    uses = []
    for clip in CLIPS:
        clipped = np.maximum(scores, -clip)
        totals = np.add.reduceat(clipped, episodes.starts)
        temper, losses = _tempered(totals, episodes.labels)
        losses += _tempered(np.add.reduceat(clipped * early[:, None], episodes.starts), episodes.labels)[1]
        temper, right = float(f"{temper:.3g}"), float(np.mean(totals.argmax(axis=1) == episodes.labels))
        uses.append(Use(temper, float(f"{temper * clip:.3g}"), losses / 2, right))
    return min(uses, key=lambda use: use.losses.mean())


def _tempered(totals: Floats, labels: Ints) -> tuple[float, Floats]:
    """The factor, at most 1, that makes `totals` [E, m] the best log-odds, and each episode's loss then."""
    totals = totals - totals.max(axis=1, keepdims=True)
    truth = totals[np.arange(len(labels)), labels]
    weights = len(labels) / totals.shape[1] / np.bincount(labels)[labels]

    def losses(log_factor: float) -> Floats:
        factor = np.exp(log_factor)
        return weights * (np.log(np.exp(factor * totals).sum(axis=1)) - factor * truth)

    bounds = (np.log(LEAST_TEMPER), 0.0)
    found = minimize_scalar(
        lambda x: losses(x).mean(), bounds=bounds, method="bounded", options={"xatol": 0.02}
    )
    best = 0.0 if losses(0.0).mean() <= found.fun else found.x
    return float(np.exp(best)), losses(best)


def choose(
    ladders: Sequence[Sequence[Candidate]], readings: Readings, episodes: Episodes, folds: Ints
) -> tuple[Trial, dict[str, float | None]]:
    """The winning trial, and the loss of each candidate: None for one that was dropped early."""
    forms = [form for form in (readings.with_codes_as_symbols(), readings) if form]
    best: Trial | None = None
    losses: dict[str, float | None] = {}
    for ladder, form in product(ladders, forms):
        below = None
        for candidate in takewhile(lambda rung: rung.applies(form, episodes), ladder):  # noqa: B023
            trial = try_candidate(candidate, form, episodes, folds, best)
            losses[candidate.describe(form)] = float(trial.use.losses.mean()) if trial else None
            if trial and (best is None or trial.beats(best)):
                best = trial
            if not trial or (below and not trial.beats(below)) or (best and best.beats(trial)):
                break
            below = trial
    if best is None:
        kinds = "numbers" if readings.numeric else "text"
        raise InputError(
            f"none of the models asked for suits its {len(readings.columns)} column(s) of {kinds}"
        )
    return best, losses
