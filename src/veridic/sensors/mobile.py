"""What the sensors that ride on a route have in common."""

from typing import ClassVar

from veridic.context import Context
from veridic.errors import InputError
from veridic.limits import require_count
from veridic.sensors.base import Sensor


class MobileSensor(Sensor, frozen=True, kw_only=True):
    """Both rates are required: at 0, a single missed or false detection would settle the question."""

    positional: ClassVar[bool] = True

    miss: float
    """The chance of detecting nothing when the target is in range."""
    false_alarm: float
    """The chance of a detection when it is not."""
    range: int | None = None
    """How many rows and columns away it senses; by default the network's range."""

    def checked_reach(self, context: Context) -> int:
        """Check what every such sensor needs, and return its range, cut to the size of the grid."""
        if not hasattr(context.topology, "tracks"):
            raise InputError(f'a {self.name} sensor needs a network with kind = "routes"')
        if context.states:
            raise InputError(f"chain: a {self.name} sensor cannot watch a chain")
        for key, chance in (("miss", self.miss), ("false_alarm", self.false_alarm)):
            if not 0 <= chance < 1:
                raise InputError(f"{key}: must be a chance from 0 to below 1, not {chance}")
        if self.miss + self.false_alarm >= 1:
            raise InputError("miss + false_alarm must be below 1, or a detection is no sign of the target")
        grid = context.topology.grid
        reach = context.topology.reach if self.range is None else self.range
        require_count("range", reach, 10**6, least=0)
        return int(min(reach, max(grid.width, grid.height)))
