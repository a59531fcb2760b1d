"""A scenario's parts, bound to each other and turned into numbers."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.context import Context, numbers, per_hypothesis
from veridic.errors import InputError, at, unknown
from veridic.hypotheses import Compromised, Named, Space
from veridic.limits import require_memory
from veridic.noise import name_keys
from veridic.sensors.base import Model, Sensor
from veridic.sensors.chain import ChainModel

if TYPE_CHECKING:
    from veridic.scenario.schema import Scenario


@dataclass(frozen=True, eq=False)
class Group:
    """The agents that carry one and the same sensor."""

    sensor: Sensor
    model: Model
    agents: Ints
    chain: ChainModel | None

    def columns(self, name: str) -> list[str]:
        """The table columns that the agent of this name reads."""
        return list(self.sensor.columns or self.model.columns or [name])


class Setting:
    def __init__(self, scenario: "Scenario", like: "Setting | None" = None) -> None:
        """`like` has the same hypotheses, network and agents, which need not be bound again."""
        self.space = _space(scenario)
        if like is not None and like.space.questions == self.space.questions:
            vars(self).update(vars(like))
        else:
            self._bind(scenario)
        with at("rule"):
            self.baseline = scenario.rule.baseline(self.space)
        self.change = scenario.simulation.change or 1
        with at("simulation"):
            self._check_simulation(scenario)

    def _bind(self, scenario: "Scenario") -> None:
        self.agents = list(scenario.agents)
        self.agent_keys = name_keys(self.agents)
        cells = len(self.agents) * self.space.questions * self.space.options
        require_memory(64 * cells, "one step of this team", "use fewer agents or hypotheses")
        context = Context(
            {name: index for index, name in enumerate(self.agents)}, self.agent_keys, self.space
        )
        with at("network"):
            self.topology = scenario.network.bind(context)
        self.context = replace(context, topology=self.topology)
        self.chains: dict[str, ChainModel] = {}
        for name, chain in scenario.chains.items():
            with at(f"chains.{name}"):
                self.chains[name] = chain.bind(context.hypotheses)
        self.groups = self._bind_sensors(scenario)
        self.independent = _independent(scenario)
        self.costs = self._costs()

    def _bind_sensors(self, scenario: "Scenario") -> list[Group]:
        carriers: dict[tuple[int, int], list[int]] = {}
        for agent, sensor in enumerate(scenario.agents.values()):
            carriers.setdefault((id(sensor), agent if sensor.positional else -1), []).append(agent)
        groups = []
        for agents in carriers.values():
            sensor = scenario.agents[self.agents[agents[0]]]
            with at(f"agents.{self.agents[agents[0]]}"):
                if sensor.chain is not None and sensor.chain not in self.chains:
                    raise unknown("chain", sensor.chain, self.chains)
                if sensor.clip is not None and not sensor.clip > 0:
                    raise InputError(f"clip: must be a positive number, not {sensor.clip}")
                if not 0 < sensor.temper < np.inf:
                    raise InputError(f"temper: must be a positive number, not {sensor.temper}")
                chain = self.chains.get(sensor.chain)
                states = chain.initial.shape[1] if chain else 0
                model = sensor.bind(replace(self.context, agent=agents[0], states=states))
            groups.append(Group(sensor, model, np.array(agents), chain))
        return groups

    def _costs(self) -> Floats | None:
        given = [group for group in self.groups if group.sensor.costs is not None]
        costs = np.ones((len(self.agents), self.space.options)) if given else np.empty(0)
        for group in given:
            with at(f"agents.{self.agents[group.agents[0]]}"):
                costs[group.agents] = per_hypothesis("costs", group.sensor.costs, self.context.hypotheses)
                if costs[group.agents[0]].min() <= 0:
                    raise InputError("costs: each must be positive")
        return costs if given else None

    def _check_simulation(self, scenario: "Scenario") -> None:
        if scenario.simulation.truth is not None:
            with at("truth"):
                self.space.parse(scenario.simulation.truth)
        for name, liar in scenario.simulation.liars.items():
            with at(f"liars.{name}"):
                self.context.index(name)
                if liar.hypothesis is not None:
                    self.space.parse(liar.hypothesis)

    @cached_property
    def classes(self) -> Ints:
        """[Q, n, m]: labels from 0, equal for the options that an agent cannot tell apart."""
        questions, options = self.space.questions, self.space.options
        classes = np.empty((questions, len(self.agents), options), np.int32)
        for group in self.groups:
            labels = group.chain.hypothesis_classes(group.model) if group.chain else group.model.law_classes()
            rows = np.reshape(labels, (questions, options))
            if options == 2:
                classes[:, group.agents] = (rows != rows[:, :1])[:, None]
            else:
                classes[:, group.agents] = [[_ranks(row)] for row in rows.tolist()]
        return classes


def _ranks(labels: list[int]) -> list[int]:
    ranks = {label: rank for rank, label in enumerate(sorted(set(labels)))}
    return [ranks[label] for label in labels]


def _space(scenario: "Scenario") -> Space:
    names = scenario.hypotheses
    if not isinstance(names, list):
        if scenario.prior is not None:
            raise InputError("prior: sets of compromised agents always have a uniform prior")
        with at("hypotheses"):
            factored = names.form == "factored" if names.form else scenario.rule.proves
            return Compromised(list(scenario.agents), factored)
    if scenario.prior is None:
        return Named(names, np.full(len(names), 1 / len(names)))
    prior = (
        per_hypothesis("prior", scenario.prior, names) if isinstance(scenario.prior, dict) else scenario.prior
    )
    with at("prior"):
        prior = numbers(prior, (len(names),), sums_to_one=True)
        if prior.min() <= 0:
            raise InputError(f"{names[prior.argmin()]!r} has a prior of 0, and every one must be positive")
    return Named(names, prior)


def _independent(scenario: "Scenario") -> bool:
    watchers = Counter(sensor.chain for sensor in scenario.agents.values() if sensor.chain is not None)
    shared = [name for name, count in watchers.items() if count > 1]
    if shared and scenario.independent:
        raise InputError(f"independent: agents that share the chain {shared[0]!r} are not independent")
    return not shared if scenario.independent is None else bool(scenario.independent)
