"""A camera on a moving agent, which sees where the other agents are (the UAV study of Wu et al.)."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from veridic.arrays import Bools, Floats, Ints, Keys
from veridic.compiled import inlined, kernel
from veridic.context import Context
from veridic.errors import InputError
from veridic.hypotheses import Compromised
from veridic.limits import require_count
from veridic.noise import Noise, branch, derive
from veridic.sensors.base import Model
from veridic.sensors.mobile import MobileSensor
from veridic.sensors.sighting_view import (
    NOTHING,
    Camera,
    divergence,
    draw_sighting,
    find_sources,
    log_chance,
    make_camera,
    view_from,
)

if TYPE_CHECKING:
    from veridic.networks.routes import Tracks

# Finding the sources compares every two routes.
MOST_AGENTS = 1000


class Sighting(MobileSensor, frozen=True, kw_only=True):
    """One independent reading per other agent, by default in the column `AGENT_OTHER`: a cell, or -1.

    An agent in range at x is missed, or else seen at a cell s of the view with a chance proportional to
    exp(-|s-x|²/2σ²). A false alarm is uniform over the view.
    """

    kind: ClassVar[str] = "sighting"

    sigma: float
    """The blur of a sighting, in cells."""

    def bind(self, context: Context) -> Model:
        if not isinstance(context.space, Compromised):
            raise InputError('a sighting sensor needs hypotheses = { kind = "compromised" }')
        reach, others = self.checked_reach(context), len(context.agents) - 1
        require_count(
            "the number of agents in a team with sighting sensors", others + 1, MOST_AGENTS, least=2
        )
        if not 1e-6 <= self.sigma <= 1e6:
            raise InputError(f"sigma: must be positive, from 1e-6 to 1e6, not {self.sigma}")
        if self.columns and self.width != others:
            raise InputError(f"columns: expected one per other agent ({others}), not {self.width}")
        grid = context.topology.grid
        camera = make_camera(grid.width, grid.height, reach, self.miss, self.false_alarm, self.sigma)
        return SightingModel(
            camera, context.topology.tracks, context.space, context.agent, context.agent_keys
        )


class SightingModel(Model):
    """The agent knows that it is honest, and so that it is on its assigned route.

    A compromised agent's readings are drawn from that route too. They are its cover story: what a liar
    that follows the rule would have to show.
    """

    def __init__(
        self, camera: Camera, tracks: "Tracks", space: Compromised, agent: int, agent_keys: Keys
    ) -> None:
        self.camera, self.tracks, self.space, self.agent = camera, tracks, space, agent
        self.agent_keys, self.size = agent_keys, len(agent_keys)
        self.laws = space.questions * space.options
        self.columns = [
            f"{space.agents[agent]}_{other}" for other in space.agents if other != space.agents[agent]
        ]
        self.symbols = (None,) * (self.size - 1)
        self.domain = f"a cell from 0 to {camera.width * camera.height - 1}, or -1 for nothing"

    def outside_domain(self, readings: Floats) -> Bools:
        cells = self.camera.width * self.camera.height
        return (readings < NOTHING) | (readings >= cells) | (np.floor(readings) < readings)

    def terms(self, readings: Floats, steps: Ints) -> Floats:
        """[N, n, 2]: the log-likelihood that each agent is honest, and that it is compromised."""
        terms = np.empty((len(readings), self.size, 2))
        _score(
            self.camera, self.tracks, self.agent, np.ascontiguousarray(readings, float), _whole(steps), terms
        )
        return terms

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        terms = self.terms(readings, steps)
        if self.space.factored:
            return terms.reshape(len(terms), self.laws)
        joint = np.empty((1, len(terms), self.laws))
        _combine(terms.swapaxes(0, 1)[:, None], joint, np.empty(self.laws))
        return joint[0]

    def sample(self, laws: Ints, steps: Ints, noise: Noise) -> Floats:
        members = self.space.members(laws.reshape(len(laws), self.space.questions))
        readings = np.empty((len(laws), self.size - 1))
        _draw(
            self.camera,
            self.tracks,
            self.agent,
            self.agent_keys,
            noise.keys,
            members,
            _whole(steps),
            readings,
        )
        return readings

    def simulate(self, keys: Keys, truth: Ints, first_step: int, out: Floats) -> None:
        (_, runs, count, _), members = out.shape, self.space.members(truth)
        terms = out if self.space.factored else np.empty((self.size, runs, count, 2))
        scene = self.camera, self.tracks, self.agent, self.agent_keys
        _simulate(*scene, branch(keys, np.arange(first_step, first_step + count)), members, first_step, terms)
        if not self.space.factored:
            _combine(terms, out[0], np.empty(self.laws))

    @cached_property
    def sources(self) -> Bools:
        """The agents [n] whose two routes this one can tell apart, itself included."""
        sources = np.arange(self.size) == self.agent
        find_sources(self.camera, *self.tracks, self.agent, sources)
        return sources

    def law_classes(self) -> Ints:
        if self.space.factored:
            return np.outer(self.sources, [0, 1]).ravel()
        return np.unique(np.arange(self.laws) & self.space.encode(self.sources), return_inverse=True)[1]

    def period_with(self, other: int) -> int:
        """After how many steps the laws of the readings of `other` repeat."""
        return math.lcm(*self.tracks.periods[[2 * self.agent, 2 * other, 2 * other + 1]].tolist())

    def divergences(self, steps: Ints) -> Floats:
        """[N, n, 2]: per step and agent, KL(honest ‖ compromised) and KL(compromised ‖ honest)."""
        out = np.empty((len(steps), self.size, 2))
        _diverge(self.camera, self.tracks, self.agent, _whole(steps), out)
        out[:, self.agent] = np.inf
        return out


def _whole(steps: Ints) -> Ints:
    return np.ascontiguousarray(steps, np.int64)


@inlined
def _place(tracks: "Tracks", track: int, step: int) -> tuple[int, int]:
    index = np.uint64(tracks.starts[track]) + np.uint64(step - 1) % np.uint64(tracks.periods[track])
    return tracks.rows[index], tracks.columns[index]


@kernel
def _draw(
    camera: Camera,
    tracks: "Tracks",
    agent: int,
    names: Keys,
    keys: Keys,
    members: Bools,
    steps: Ints,
    out: Floats,
) -> None:
    for index, step in enumerate(steps):
        own = _place(tracks, 2 * agent, step)
        view = view_from(camera, own[0], own[1])
        for slot in range(out.shape[1]):
            other = slot + (slot >= agent)
            row, column = _place(tracks, 2 * other + members[index, other], step)
            out[index, slot] = draw_sighting(camera, view, row, column, derive(keys[index], names[other]))


@kernel
def _score(
    camera: Camera, tracks: "Tracks", agent: int, readings: Floats, steps: Ints, terms: Floats
) -> None:
    for index, step in enumerate(steps):
        own = _place(tracks, 2 * agent, step)
        view = view_from(camera, own[0], own[1])
        terms[index, agent, 0], terms[index, agent, 1] = 0.0, -np.inf
        for slot in range(readings.shape[1]):
            other, seen = slot + (slot >= agent), readings[index, slot]
            for status in range(2):
                row, column = _place(tracks, 2 * other + status, step)
                score = 0.0 if np.isnan(seen) else log_chance(camera, view, row, column, int(seen))
                terms[index, other, status] = score


@kernel
def _combine(terms: Floats, out: Floats, joint: Floats) -> None:
    """Sum `terms` [n, B, C, 2] into `out` [B, C, 2^n], doubling the scratch table `joint` once per agent."""
    for run in range(out.shape[0]):
        for offset in range(out.shape[1]):
            joint[0] = 0.0
            for other in range(len(terms)):
                honest, compromised = terms[other, run, offset, 0], terms[other, run, offset, 1]
                half = np.uint64(1 << other)
                for low in range(half):
                    joint[half + low] = joint[low] + compromised
                    joint[low] += honest
            for hypothesis in range(len(joint)):
                out[run, offset, hypothesis] = joint[hypothesis]


@kernel
def _simulate(
    camera: Camera,
    tracks: "Tracks",
    agent: int,
    names: Keys,
    keys: Keys,
    members: Bools,
    first: int,
    terms: Floats,
) -> None:
    """Fill `terms` [n, B, C, 2], given the key [B, C] of each run's step."""
    for other in range(len(terms)):
        for offset in range(keys.shape[1]):
            step = first + offset
            own = _place(tracks, 2 * agent, step)
            assigned, alternative = _place(tracks, 2 * other, step), _place(tracks, 2 * other + 1, step)
            view = view_from(camera, own[0], own[1])
            for run in range(len(keys)):
                honest, compromised = 0.0, -np.inf
                if other != agent:
                    row, column = alternative if members[run, other] else assigned
                    seen = draw_sighting(camera, view, row, column, derive(keys[run, offset], names[other]))
                    honest = log_chance(camera, view, assigned[0], assigned[1], seen)
                    compromised = log_chance(camera, view, alternative[0], alternative[1], seen)
                terms[other, run, offset, 0], terms[other, run, offset, 1] = honest, compromised


@kernel
def _diverge(camera: Camera, tracks: "Tracks", agent: int, steps: Ints, out: Floats) -> None:
    for index, step in enumerate(steps):
        own = _place(tracks, 2 * agent, step)
        view = view_from(camera, own[0], own[1])
        for track in range(len(tracks.starts)):
            one, twin = _place(tracks, track, step), _place(tracks, track ^ 1, step)
            out[index, track // 2, track % 2] = divergence(camera, view, one[0], one[1], twin[0], twin[1])
