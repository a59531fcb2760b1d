"""A rule made ready for one scenario: its team, constants and state sizes, for each question."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from veridic.errors import InputError
from veridic.hypotheses import Compromised
from veridic.limits import STEPS, require_memory
from veridic.rules.base import Layout
from veridic.rules.team import Team
from veridic.scenario import Scenario


class Inapplicable(InputError):
    """The rule does not apply to the scenario."""


@dataclass(frozen=True)
class Lane:
    """The rule on one question. Named hypotheses have one lane, and the factored form one per agent."""

    team: Team
    setup: Any
    layout: Layout


def teams(scenario: Scenario, horizon: int = STEPS, stories: int = 0, traced: bool = False) -> list[Team]:
    """What the scenario's rule is told about each question. The questions share the error equally."""
    setting, space = scenario.setting, scenario.setting.space
    fixed = setting.topology.fixed if scenario.rule.talks else None
    return [
        Team(
            faults=scenario.faults,
            error=scenario.error / space.questions,
            log_prior=space.log_prior,
            classes=classes,
            independent=setting.independent,
            horizon=horizon,
            product=isinstance(space, Compromised),
            neighbours=None if fixed is None else (fixed.offsets, fixed.senders),
            costs=setting.costs,
            calibration=scenario.calibration,
            clips=np.array([sensor.clip or np.inf for sensor in scenario.agents.values()], float),
            baseline=setting.baseline,
            stories=stories,
            traced=traced,
        )
        for classes in setting.classes
    ]


class Job:
    """Shared, unchanged, by every batch of runs. It refuses a run that would not fit in memory."""

    def __init__(
        self, scenario: Scenario, horizon: int = STEPS, stories: int = 0, traced: bool = False
    ) -> None:
        self.scenario, self.setting, self.rule = scenario, scenario.setting, scenario.rule
        self.traced = traced
        rule, all_teams = self.rule, teams(scenario, horizon, stories, traced)
        if scenario.network.flip and rule.talks and not rule.raw_bits:
            raise Inapplicable(
                f"{rule.name} sends no raw bits, so network.flip does not apply to it; use loss"
            )
        for reason in filter(None, map(rule.refusal, all_teams)):
            raise Inapplicable(f"{rule.name} {reason}")
        layouts = [rule.layout(team) for team in all_teams]
        self.bytes_per_run = sum(map(_bytes_per_run, all_teams, layouts))
        size = f"{all_teams[0].size:,} agents and {all_teams[0].hypotheses:,} hypotheses"
        require_memory(
            self.bytes_per_run, f"{rule.name} with {size}", "use a smaller team or a neighbour rule"
        )
        self.lanes = [
            Lane(team, rule.setup(team), layout) for team, layout in zip(all_teams, layouts, strict=True)
        ]
        self.bytes_per_step = _bytes_per_step(scenario, stories, traced)


def _bytes_per_step(scenario: Scenario, stories: int, traced: bool) -> int:
    """About how much a chunk holds for each step of each run."""
    setting, rule = scenario.setting, scenario.rule
    agents, options = len(setting.agents), setting.space.questions * setting.space.options
    rows = agents * (1 + traced * 4 * rule.traced_rows) + 4 * stories * scenario.faults
    wide = [group for group in setting.groups if group.chain or len(group.model.symbols) > 1]
    readings = sum(len(group.agents) * (len(group.model.symbols) + group.model.laws) for group in wide)
    links = 3 * agents + int(setting.topology.links_per_step() * rule.talks)
    return 8 * (rows * options + readings + links)


def _bytes_per_run(team: Team, layout: Layout) -> int:
    messages = 3 * layout.width * np.dtype(layout.message_type).itemsize
    return (
        team.size * (8 * (layout.rows * team.hypotheses + layout.notes + 4) + layout.flags + messages)
        + 8 * layout.board
    )
