"""What a recording's readings take back from a result: decisions, and the guarantee."""

from collections.abc import Mapping

import numpy as np

from veridic.arrays import Bools
from veridic.engine.guarantee import Guarantee, guarantee
from veridic.errors import listing
from veridic.running.assumptions import Assumptions
from veridic.running.follow import ERROR_SPAN
from veridic.running.misfit import Monitor
from veridic.running.recording import Rows
from veridic.running.result import Episode
from veridic.scenario import Scenario

REFIT = "`veridic fit` calibrates on such data."
# A calibration allows for some odd episodes. It is void once their share passes this multiple of the error.
ODD_EPISODES = 2


class Review:
    """Is shown every batch of a recording in order. Unless `enabled`, it finds nothing."""

    def __init__(self, scenario: Scenario, liars: Mapping[str, object], follow: bool, enabled: bool) -> None:
        self.scenario, self.liars, self.follow = scenario, len(liars), follow
        honest = np.array([name not in liars for name in scenario.agents])
        self.monitor = Monitor(scenario, honest) if enabled else None
        # Agents do move together when the truth changes.
        provable = enabled and not follow and guarantee(scenario, self.liars).kind == "proven"
        self.assumptions = Assumptions(scenario.setting, honest) if provable else None

    def watch(self, rows: Rows) -> Bools:
        """[N, n]: where an agent's decision is to be withheld. A rule with no guarantee runs as published."""
        if self.assumptions:
            self.assumptions.watch(rows)
        if self.monitor is None:
            return np.zeros((len(rows.steps), len(self.scenario.agents)), bool)
        return self.monitor.watch(rows) & self.scenario.rule.proves

    def conclude(self, episodes: list[Episode]) -> Guarantee:
        """Enter each episode's misfits, withhold decisions that rest on them, and say what still holds."""
        found = self.monitor.misfits() if self.monitor else {}
        for episode in (one for one in episodes if one.episode in found):
            episode.misfits = found[episode.episode]
            if self.scenario.rule.proves and not self.follow:
                self._withhold(episode)
        longest = 0 if self.follow else max(one.steps for one in episodes)
        claim = guarantee(self.scenario, self.liars, longest)
        if claim.kind == "none":
            return claim
        faulty = [[one.agent for one in misfits if one.cause != "dead"] for misfits in found.values()]
        if self.follow:
            return _across_changes(claim, self.scenario.error, any(faulty))
        return (
            self._proof(claim, faulty)
            if claim.kind == "proven"
            else self._calibration(claim, faulty, episodes)
        )

    def _withhold(self, episode: Episode) -> None:
        space = self.scenario.setting.space
        for name, agent in episode.honest.items():
            tainted = [one.agent for one in episode.misfits if one.taints(agent.decided_at or episode.steps)]
            if name in tainted or len(tainted) > self.scenario.faults:
                agent.withheld, agent.decision, agent.decided_at = agent.decision, None, None
                if agent.remaining:
                    agent.remaining = space.names(np.ones((space.questions, space.options), bool))

    def _proof(self, claim: Guarantee, faulty: list[list[str]]) -> Guarantee:
        broken = self.assumptions.broken() if self.assumptions else []
        if names := sorted({name for names in faulty for name in names}):
            broken.append(f"the readings of {listing(names)} fit no hypothesis")
        if not broken:
            return claim
        return Guarantee(
            "none", f"The data breaks what the error bound assumes: {'; '.join(broken)}. {REFIT}"
        )

    def _calibration(self, claim: Guarantee, faulty: list[list[str]], episodes: list[Episode]) -> Guarantee:
        spare = self.scenario.faults - self.liars
        odd = sum(len(names) > spare for names in faulty)
        if odd > ODD_EPISODES * self.scenario.error * len(episodes):
            return Guarantee(
                "none",
                f"In {odd:,} of {len(episodes):,} episodes more agents misfit or lie than faults = "
                f"{self.scenario.faults} allows, so the data is unlike that of the calibration. {REFIT}",
            )
        if any(faulty):
            return claim._replace(assumptions=(*claim.assumptions, "an agent that misfits counts as lying"))
        return claim


def _across_changes(claim: Guarantee, error: float, misfit: bool) -> Guarantee:
    """A run that spans a change sees readings from no one hypothesis, so nothing bounds its verdict."""
    statement = (
        "No error bound holds across a change: a decision lags it, and may pass through a third hypothesis."
    )
    if claim.kind == "calibrated" or misfit:
        return Guarantee("none", statement)
    steady = (
        f"Of the tests that start in any {ERROR_SPAN:,} steps and meet no change, the chance that one "
        f"decides wrongly is at most {error:g}."
    )
    return Guarantee("none", f"{statement} {steady}", claim.assumptions)
