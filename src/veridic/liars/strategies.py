"""The built-in attacks."""

from typing import ClassVar

import numpy as np

from veridic.arrays import Bools, Floats
from veridic.liars.base import Liar, View


class Silent(Liar, frozen=True):
    """Sends nothing."""

    kind: ClassVar[str] = "silent"
    needs_target: ClassVar[bool] = False


class Random(Liar, frozen=True):
    """Sends a fresh belief each step, uniform on the simplex: the adversary of Wu et al."""

    kind: ClassVar[str] = "random"
    needs_target: ClassVar[bool] = False

    def claim(self, view: View) -> Floats:
        weights = -np.log(view.noise.uniform(view.hypotheses))
        return weights / weights.sum(axis=1, keepdims=True)


class Fixed(Liar, frozen=True):
    """Sends certainty in the target."""

    kind: ClassVar[str] = "fixed"

    def claim(self, view: View) -> Floats:
        return view.certain(view.target)


class Mimic(Liar, frozen=True):
    """Sends what an honest agent would make of its own readings if the target were true."""

    kind: ClassVar[str] = "mimic"
    fakes_readings: ClassVar[bool] = True

    def follows_rule(self, view: View) -> Bools:
        return np.ones(len(view.step), bool)


class Split(Liar, frozen=True):
    """Backs the false hypotheses in turn from listener to listener, and never twice with the same odds."""

    kind: ClassVar[str] = "split"
    two_faced: ClassVar[bool] = True

    def claim(self, view: View) -> Floats:
        size = view.hypotheses
        turn = (view.target - view.truth - 1 + view.listener) % size % (size - 1)
        backed = np.where(view.truth < 0, view.target + view.listener, view.truth + 1 + turn) % size
        return np.maximum(view.certain(backed), np.exp(-300.0 - 20 * view.listener)[:, None])


class Sleeper(Fixed, frozen=True):
    """Tells the truth at first, and then acts as `fixed`."""

    kind: ClassVar[str] = "sleeper"

    after: int = 10
    """The last step at which it is heard telling the truth."""

    def follows_rule(self, view: View) -> Bools:
        return view.step <= self.after


class Rival(Liar, frozen=True):
    """Sees all honest evidence, and sends certainty in the strongest false hypothesis."""

    kind: ClassVar[str] = "rival"
    watches: ClassVar[bool] = True

    def claim(self, view: View) -> Floats:
        false = np.arange(view.hypotheses) != view.truth[:, None]
        strongest = np.where(false, np.maximum(view.evidence, -1e300), -np.inf).argmax(axis=1)
        return view.certain(np.where(view.truth < 0, view.target, strongest))


class Garbage(Liar, frozen=True):
    """Sends beliefs that hold NaN, are negative or do not sum to 1, which receivers treat as not sent."""

    kind: ClassVar[str] = "garbage"
    needs_target: ClassVar[bool] = False

    def claim(self, view: View) -> Floats:
        flawed = np.zeros((3, view.hypotheses))
        flawed[:, :2] = [[np.nan, 1.0], [-1.0, 2.0], [3.0, 4.0]]
        return flawed[(view.noise.uniform()[:, 0] * len(flawed)).astype(int)]
