"""The scenario, as its TOML file and its Python constructor declare it."""

import copy
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from typing import Any, Literal, Self

import msgspec
from msgspec.structs import asdict, force_setattr

from veridic import limits
from veridic.context import distinct_names
from veridic.declaration import convert, plain
from veridic.errors import InputError, at
from veridic.liars.base import Liar
from veridic.networks.base import Network
from veridic.rules.base import Rule
from veridic.scenario.calibration import Calibration
from veridic.scenario.digest import models_digest
from veridic.scenario.setting import Setting
from veridic.sensors.base import Sensor
from veridic.sensors.chain import Chain

LEAST_ERROR = 1e-100
# Changing these leaves the sensors and the network as they were bound.
UNBOUND_KEYS = {"rule", "faults", "error", "simulation"}


class Sets(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Hypotheses that say which of the agents are compromised."""

    kind: Literal["compromised"]
    form: Literal["joint", "factored"] | None = None
    """By default factored under `ledger`, and joint under other rules."""


class Data(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The table's special columns, where they do not go by the usual names."""

    episode: str | None = None
    label: str | None = None
    time: str | None = None
    agent: str | None = None
    value: str | None = None


class Simulation(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    steps: int = 1000
    """A simulation that has not ended by this step is given up."""
    truth: str | None = None
    change: int | None = None
    """The first step under the truth. Until then the rule's `before` holds, or else the first hypothesis."""
    liars: dict[str, Any] = {}
    """Each liar's attack, as `KIND` or `KIND:HYPOTHESIS`."""


class Scenario(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, dict=True):
    """Each part may be given as its class or as the table that a file would hold. It is checked at once."""

    hypotheses: Any
    faults: int
    error: float = 0.05
    prior: Any = None
    rule: Any = "ledger"
    independent: bool | None = None
    """Whether sensors are independent given the hypothesis; by default, unless agents share a chain."""
    network: Any = "complete"
    data: Any = None
    simulation: Any = None
    calibration: Any = None
    chains: dict[str, Any] = {}
    agents: dict[str, Any]

    def __post_init__(self) -> None:
        for key, parse in _PARSERS.items():
            with at(key):
                force_setattr(self, key, parse(getattr(self, key)))
        force_setattr(self, "chains", _each("chains", self.chains, lambda table: convert(table, Chain)))
        force_setattr(self, "agents", _each("agents", self.agents, Sensor.parse))
        self._check_numbers()
        self.setting  # noqa: B018  Binding is what checks the parts against each other.

    def _check_numbers(self) -> None:
        size = len(distinct_names("agents", self.agents))
        limits.require_count("the number of agents", size, limits.AGENTS)
        if not hasattr(self.faults, "__index__") or self.faults < 0:
            raise InputError(f"faults: must be a whole number, 0 or more, not {self.faults!r}")
        force_setattr(self, "faults", int(self.faults))
        if 2 * self.faults >= size:
            raise InputError(
                f"faults: {self.faults} is too many for {size} agents; liars must be fewer than half, "
                f"so at most {(size - 1) // 2}"
            )
        if not isinstance(self.error, int | float) or not LEAST_ERROR <= self.error < 1:
            raise InputError(f"error: must be a chance above 0 and below 1, not {self.error!r}")

    @cached_property
    def setting(self) -> Setting:
        """The numeric form that the engine runs."""
        return Setting(self)

    @cached_property
    def digest(self) -> str:
        """Changes with the hypotheses, prior, sensors and chains."""
        return models_digest(self)

    @property
    def source(self) -> str:
        """The file or example that it came from, for messages."""
        return vars(self).get("_source", "")

    def named(self, source: str) -> Self:
        vars(self)["_source"] = source
        return self

    def replace(self, **changes: Any) -> Self:
        """A copy with these top-level keys changed. None leaves a key as it is."""
        changes = {key: value for key, value in changes.items() if value is not None}
        if isinstance(changes.get("rule"), str) and changes["rule"].strip().lower() == self.rule.name:
            del changes["rule"]  # Naming the scenario's own rule keeps its parameters.
        if not changes:
            return self
        with at(self.source):
            if not changes.keys() <= UNBOUND_KEYS:
                return type(self)(**asdict(self) | changes).named(self.source)
            changed = copy.copy(self)
            for key, value in changes.items():
                with at(key):
                    force_setattr(changed, key, _PARSERS[key](value) if key in _PARSERS else value)
            changed._check_numbers()
            vars(changed)["setting"] = Setting(changed, like=self.setting)
            return changed.named(self.source)

    def to_table(self) -> dict[str, Any]:
        """The plain data that a file holds."""
        rule, simulation = self.rule.to_table(), asdict(self.simulation)
        simulation["liars"] = {name: _short(liar.to_table()) for name, liar in self.simulation.liars.items()}
        with at("agents"):
            agents = {name: sensor.to_table() for name, sensor in self.agents.items()}
        parts = {"rule": _short(rule), "network": self.network.to_table(), "agents": agents}
        table = plain(asdict(self) | parts | {"simulation": Simulation(**simulation)})
        return {key: value for key, value in table.items() if value is not None and value != {}}

    def save(self, path: str | PathLike[str]) -> None:
        """Write the scenario as TOML, atomically."""
        from veridic.scenario.files import save

        save(self, path)


def _short(table: dict[str, Any]) -> Any:
    """A declaration with no parameters is written as its name."""
    return next(iter(table.values())) if len(table) == 1 else table


def _each(key: str, tables: Any, parse: Any) -> dict[str, Any]:
    if not isinstance(tables, Mapping):
        raise InputError(f"{key}: expected a table by name, not {type(tables).__name__}")
    parsed: dict[int, Any] = {}
    for name, table in tables.items():
        if id(table) not in parsed:
            with at(f"{key}.{name}"):
                parsed[id(table)] = parse(table)
    return {str(name): parsed[id(table)] for name, table in tables.items()}


def _hypotheses(value: Any) -> list[str] | Sets:
    if isinstance(value, Mapping | Sets):
        return convert(value, Sets)
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        raise InputError(f"expected a list of names, not {value!r}")
    names = distinct_names("the name", value)
    limits.require_count("their number", len(names), limits.HYPOTHESES, least=2)
    return names


def _simulation(value: Any) -> Simulation:
    simulation = convert({} if value is None else value, Simulation)
    limits.require_count("steps", simulation.steps, limits.STEPS)
    if simulation.change is not None:
        limits.require_count("change", simulation.change, simulation.steps)
    return msgspec.structs.replace(simulation, liars=_each("liars", simulation.liars, Liar.parse))


_PARSERS = {
    "hypotheses": _hypotheses,
    "rule": Rule.parse,
    "network": Network.parse,
    "data": lambda value: convert({} if value is None else value, Data),
    "simulation": _simulation,
    "calibration": lambda value: None if value is None else convert(value, Calibration),
}
