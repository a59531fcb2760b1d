"""A digest of everything that turns readings into evidence, by which a calibration notices edits.

Saved scenarios hold it, so it must not change between releases. Keys at their defaults are left out, which
lets sensors gain new ones. The names and order of agents, columns and chains do not count.
"""

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from veridic.sensors.base import Sensor

if TYPE_CHECKING:
    from veridic.scenario.schema import Scenario

_NO_EFFECT = {"columns", "chain", "costs", "exact", "envelope"}


def models_digest(scenario: "Scenario") -> str:
    agents = (
        plain_digest([_sensor(sensor), _given(scenario.chains[sensor.chain]) if sensor.chain else None])
        for sensor in scenario.agents.values()
    )
    return plain_digest([scenario.hypotheses, scenario.prior, sorted(agents)])[:16]


def _given(declared: msgspec.Struct) -> dict[str, Any]:
    given = {}
    for field in msgspec.structs.fields(declared):
        value, default = getattr(declared, field.name), field.default
        usual = isinstance(value, str | int | float | None) and value == default
        if not usual and not (isinstance(value, dict | list) and not value):
            given[field.name] = value
    return given


def _sensor(sensor: Sensor) -> dict[str, Any]:
    keys = {key: value for key, value in _given(sensor).items() if key not in _NO_EFFECT}
    if "parts" in keys:
        keys["parts"] = [_sensor(Sensor.parse(part)) for part in keys["parts"]]
    if isinstance(keys.get("symbols"), Mapping):
        keys["symbols"] = [keys["symbols"].get(column) for column in sensor.columns or ()]
    return keys | {"sensor": sensor.name}


def plain_digest(value: Any) -> str:
    """Equal for 1 and 1.0, for lists and arrays, and for tables in any order."""
    if isinstance(value, Mapping):
        content = repr(sorted((str(key), plain_digest(entry)) for key, entry in value.items())).encode()
    elif (numbers := _as_numbers(value)) is not None:
        content = repr(numbers.shape).encode() + (numbers + 0.0).astype("<f8").tobytes()
    elif isinstance(value, list | tuple):
        content = repr([plain_digest(entry) for entry in value]).encode()
    else:
        # Of an object that exists only in Python, such as an estimator, only the class can be told.
        content = repr(value if isinstance(value, str | None) else type(value).__name__).encode()
    return hashlib.sha256(content).hexdigest()


def _as_numbers(value: Any) -> np.ndarray | None:
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    try:
        return np.asarray(value, float) if isinstance(first, int | float | np.number | np.ndarray) else None
    except (TypeError, ValueError):
        return None
