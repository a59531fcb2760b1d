"""Fleets of any size, with random routes at the density of the `uav-12` example."""

from typing import Any

import numpy as np

CELLS_PER_UAV = 30 * 30 / 12
RANGE = 6


def random_fleet(
    size: int,
    compromised: int,
    seed: int = 0,
    *,
    liar: str = "fixed:none",
    rate: float = 0.0,
    sigma: float = 0.2,
) -> dict[str, Any]:
    """A scenario's table. The last UAVs are compromised, and `rate` is that of misses and of false alarms.

    As in `uav-12`, a route crosses the grid from one side to the opposite one, and its alternative has
    ends a cell or two away.
    """
    generator = np.random.default_rng(seed)
    side = round((size * CELLS_PER_UAV) ** 0.5)
    names = [f"u{index}" for index in range(size)]
    routes, alternatives = {}, {}
    for name in names:
        ends = np.column_stack([generator.permutation([0, side - 1]), generator.integers(side, size=2)])
        ends = shifted = ends[:, generator.permutation(2)]
        while (shifted == ends).all():
            shifted = np.clip(ends + generator.integers(-2, 3, (2, 2)), 0, side - 1)
        routes[name], alternatives[name] = (ends @ [side, 1]).tolist(), (shifted @ [side, 1]).tolist()
    liars = names[size - compromised :]
    grid = {"width": side, "height": side, "range": RANGE}
    return {
        "hypotheses": {"kind": "compromised"},
        "faults": compromised,
        "error": 0.01,
        "network": {"kind": "routes", **grid, "routes": routes, "alternatives": alternatives},
        "agents": {
            name: {"sensor": "sighting", "sigma": sigma, "miss": rate, "false_alarm": rate} for name in names
        },
        "simulation": {
            "steps": 1000,
            "truth": "+".join(liars) or "none",
            "liars": dict.fromkeys(liars, liar),
        },
    }
