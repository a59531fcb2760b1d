"""The thresholds that `fit` puts in place of the proven ones, and what they cover."""

import msgspec


class Calibration(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    error: float
    faults: int
    witness: float
    own: float
    team: float

    @property
    def levels(self) -> tuple[float, float, float]:
        return self.witness, self.own, self.team
