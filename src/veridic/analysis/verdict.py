"""Whether a scenario meets its rule's condition, and for how many liars."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from veridic.analysis.conditions import CONDITIONS, UNKNOWN, Condition, Doubt, Failure, Puzzle
from veridic.analysis.meetings import Meetings, meetings_of
from veridic.analysis.separation import Separation, separation_of
from veridic.analysis.teams import WORK, Budget, TooLong
from veridic.scenario import Scenario

TOO_LONG = "An exact answer would take too long. No counterexample turned up in the part that was searched."


class Verdict(NamedTuple):
    solvable: bool | None
    failure: Failure | None = None
    note: str = ""


@dataclass(frozen=True)
class Case:
    """A scenario reduced to what its verdict depends on, so that changes to it are cheap to try."""

    scenario: Scenario
    condition: Condition
    faults: int
    separation: Separation
    networks: list[Meetings]

    @classmethod
    def of(cls, scenario: Scenario) -> "Case":
        condition = CONDITIONS.get(scenario.rule.name, UNKNOWN)
        return cls(
            scenario, condition, scenario.faults, separation_of(scenario.setting), meetings_of(scenario)
        )

    def verdict(self, budget: Budget | None = None) -> Verdict:
        budget = budget or Budget()
        verdicts = [self._on(meetings, budget) for meetings in self.networks]
        failed = [verdict for verdict in verdicts if verdict.solvable is False]
        if failed and len(verdicts) > 1:
            return failed[0]._replace(note=f"It fails in {len(failed)} of {len(verdicts)} random placements.")
        verdict = failed[0] if failed else min(verdicts, key=lambda verdict: bool(verdict.solvable))
        caveat = _caveat(self.scenario, verdict)
        return Verdict(None, note=caveat) if caveat else verdict

    def _on(self, meetings: Meetings, budget: Budget) -> Verdict:
        puzzle = Puzzle(
            self.scenario.setting.agents, self.faults, self.separation, meetings, self.scenario.rule
        )
        try:
            if failure := self.condition.refute(puzzle, budget):
                return Verdict(False, failure)
            if meetings.doubt and self.condition.refute(
                replace(puzzle, meetings=Meetings(meetings.size)), budget
            ):
                return Verdict(None, note=meetings.doubt)
        except Doubt as doubt:
            return Verdict(None, note=str(doubt))
        except TooLong:
            return Verdict(None, note=TOO_LONG)
        return Verdict(True)

    def tolerated(self, verdict: Verdict) -> int | None:
        """The largest f that is proven to pass, given the verdict at the scenario's own."""
        low, high = (
            (self.faults, (self.separation.size - 1) // 2) if verdict.solvable else (-1, self.faults - 1)
        )
        while low < high:
            middle = (low + high + 1) // 2
            if replace(self, faults=middle).verdict(Budget(WORK // 8)).solvable:
                low = middle
            else:
                high = middle - 1
        return None if low < 0 else low


def _caveat(scenario: Scenario, verdict: Verdict) -> str:
    """Why the condition does not settle this scenario, where it has something that the theory leaves out."""
    rule, graph = scenario.rule, None if scenario.network.name != "edges" else scenario.setting.topology.fixed
    watchers = Counter(sensor.chain for sensor in scenario.agents.values() if sensor.chain)
    if verdict.failure and rule.pooled and max(watchers.values(), default=0) > 1:
        return "A pair has no honest source, but readings of a shared chain may tell it apart jointly."
    if verdict.solvable and rule.name == "linear" and graph is not None and len(graph.weights):
        given_away = np.bincount(graph.pairs(len(scenario.agents))[2], graph.weights).max()
        return "An agent gives itself no weight, which the theorem of linear forbids." * int(
            given_away > 1 - 1e-9
        )
    if verdict.solvable and rule.proves and scenario.calibration and scenario.calibration.witness == np.inf:
        return "The condition is met, but this calibration has no witness test, on which it rests."
    return ""
