"""The charts of `run`."""

from collections.abc import Iterator, Sequence

from veridic.errors import InputError, unknown
from veridic.report.figure import Figure, short
from veridic.report.run import beliefs, follow, outcomes, team
from veridic.report.run.focus import MOST_PANELS, choose_agents
from veridic.report.run.history import record
from veridic.running.result import Episode, RunResult


def figures(
    result: RunResult,
    episode: str | int | None = None,
    agents: Sequence[str] | None = None,
    step: int | None = None,
) -> Iterator[Figure]:
    """`episode` and `agents` pick what is shown step by step, and `step` the moment that the map opens at."""
    chosen = _choose(result.episodes, episode)
    if step is not None and not (isinstance(step, int) and 1 <= step <= chosen.steps):
        raise InputError(f"step: must be a whole number from 1 to {chosen.steps:,}, not {step!r}")
    several = len(result.episodes) > 1
    if several and episode is None and not result.follows:
        yield from outcomes.figures(result.episodes)
    where = f", in episode {short(chosen.episode)}" if several else ""
    for figure in _episode_figures(result, chosen, choose_agents(chosen, agents), step):
        yield figure._replace(title=figure.title + where)
    if len(chosen.agents) > MOST_PANELS and (episode is not None or not several) and not result.follows:
        yield outcomes.progress([chosen])


def caveats(result: RunResult) -> list[str]:
    return [f"Guarantee ({result.rule}): {result.guarantee}. {result.statement}", *result.notes]


def _episode_figures(result: RunResult, episode: Episode, names: list[str], step: int | None) -> list[Figure]:
    if result.follows:
        return [follow.figure(episode, names)]
    if "rerun" not in vars(result):
        raise InputError("only a result straight from run() can be drawn, since its steps are played again")
    history = record(result, episode, names, step)
    return [*beliefs.figures(history), *team.figures(history, step)]


def _choose(episodes: list[Episode], name: str | int | None) -> Episode:
    for episode in episodes:
        if name is None or episode.episode == str(name):
            return episode
    raise unknown("episode", name, [episode.episode for episode in episodes])
