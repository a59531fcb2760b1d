"""A detector on a moving agent, which fires when the target is near."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from veridic.arrays import Bools, Floats, Ints, Keys
from veridic.compiled import kernel
from veridic.context import Context, by_hypothesis
from veridic.errors import InputError, at
from veridic.limits import require_memory
from veridic.noise import Noise, derive, uniform
from veridic.sensors.base import Model
from veridic.sensors.mobile import MobileSensor


class Proximity(MobileSensor, frozen=True, kw_only=True):
    """Reads 1 with chance 1 - `miss` when a target is in range, and with chance `false_alarm` otherwise."""

    kind: ClassVar[str] = "proximity"

    targets: dict[str, Any] | None = None
    """Per hypothesis, the target's cell, or a list of none or several. By default its name is the cell."""

    def bind(self, context: Context) -> Model:
        self.require_one_column()
        reach = self.checked_reach(context)
        grid, targets = context.topology.grid, self.target_cells(context)
        visited, stops = np.unique(context.topology.assigned[context.agent], return_inverse=True)
        cells, owners = np.concatenate(targets), np.arange(len(targets)).repeat([len(row) for row in targets])
        require_memory(
            32 * len(visited) * len(cells), "this route's view of the targets", "use fewer of either"
        )
        near = np.zeros((len(visited), len(targets)), bool)
        places, seen = np.nonzero(grid.separation(visited[:, None], cells) <= reach)
        near[places, owners[seen]] = True
        return ProximityModel(near, stops, self.miss, self.false_alarm)

    def target_cells(self, context: Context) -> list[Ints]:
        grid, names = context.topology.grid, context.hypotheses
        if self.targets is None:
            for name in names:
                if not name.isdecimal():
                    raise InputError(
                        f"the hypothesis {name!r} is no cell's number, so 'targets' must place it"
                    )
            with at("hypotheses"):
                return list(grid.cells([int(name) for name in names])[:, None])
        with at("targets"):
            entries = by_hypothesis(self.targets, names)
        targets = []
        for name, entry in zip(names, entries, strict=True):
            with at(f"targets.{name}"):
                targets.append(grid.cells(entry))
        return targets


class ProximityModel(Model):
    symbols = (("0", "1"),)

    def __init__(self, near: Bools, stops: Ints, miss: float, false_alarm: float) -> None:
        """`near` [places, m] says which targets are in range; `stops` [period] is the place at each step."""
        self._near, self._stops, self.laws, self.period = near, stops, near.shape[1], len(stops)
        self.chances = np.array([[1 - false_alarm, miss], [false_alarm, 1 - miss]])
        """p(reading | target in range), by reading and then by whether it is."""
        with np.errstate(divide="ignore"):
            # The extra row is the missing reading.
            self._log_chances = np.vstack([np.log(self.chances), np.zeros(2)])

    def near(self, steps: Ints) -> Bools:
        """Whether each hypothesis puts a target in range [N, m] at `steps` [N]."""
        return self._near[self._stops[(steps - 1) % self.period]]

    @cached_property
    def contrasts(self) -> Floats:
        """KL(a ‖ b) [2, 2] between one reading's laws, where 1 is in range and 0 is not."""
        from scipy.special import rel_entr

        return rel_entr(self.chances[:, :, None], self.chances[:, None, :]).sum(axis=0)

    def divergences(self, steps: Ints, truth: int) -> Floats:
        """KL(truth ‖ θ) [N, m] of the reading at each of `steps` [N]."""
        near = self.near(steps).astype(np.intp)
        return self.contrasts[near[:, truth, None], near]

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        scores = self._log_chances[np.where(np.isnan(readings[:, 0]), -1, readings[:, 0]).astype(np.intp)]
        return np.where(self.near(steps), scores[:, 1:], scores[:, :1])

    def sample(self, laws: Ints, steps: Ints, noise: Noise) -> Floats:
        near = self._near[self._stops[(steps - 1) % self.period], laws]
        return (noise.uniform() < self.chances[1, near.astype(np.intp), None]).astype(float)

    def simulate(self, keys: Keys, truth: Ints, first_step: int, out: Floats) -> None:
        _simulate(
            self._near, self._stops, self.chances[1], self._log_chances, keys, truth, first_step, out[0]
        )

    def law_classes(self) -> Ints:
        return np.unique(np.packbits(self._near.T, axis=1), axis=0, return_inverse=True)[1]


@kernel
def _simulate(
    near: Bools,
    stops: Ints,
    firing: Floats,
    log_chances: Floats,
    keys: Keys,
    truth: Ints,
    first: int,
    out: Floats,
) -> None:
    for run in range(out.shape[0]):
        for offset in range(out.shape[1]):
            step = first + offset
            here = near[stops[(step - 1) % len(stops)]]
            fired = uniform(derive(derive(keys[run], step), 0)) < firing[np.int64(here[truth[run, 0]])]
            far_score, near_score = log_chances[np.int64(fired), 0], log_chances[np.int64(fired), 1]
            for hypothesis in range(len(here)):
                out[run, offset, hypothesis] = near_score if here[hypothesis] else far_score
