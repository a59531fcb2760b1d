"""What to expect of a fitted scenario, measured on evidence from models that never saw its group."""

import math

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.fitting.calibrate import Forecast, Shape
from veridic.fitting.conformal import episodes_needed
from veridic.fitting.episodes import Episodes
from veridic.fitting.result import Expected, Point
from veridic.fitting.statistics import Records
from veridic.running.run import run
from veridic.scenario import Scenario
from veridic.scenario.calibration import Calibration
from veridic.sensors.scores import Scores

CURVE_ERRORS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3)
MOST_GROUPS_LISTED = 30
# The rehearsal plays evenly spaced episodes, up to about this many terms of the team test.
REHEARSAL_TERMS = 2e8
NOBODY = np.empty(0, int)


def rehearse(
    scenario: Scenario, evidence: Floats, episodes: Episodes, strongest: Ints, shape: Shape
) -> tuple[Expected, list[list[float]]]:
    """Play evidence [N, n, m] through the scenario's rule: the figures, and the confusion of `best`."""
    (rows, size, options), levels = evidence.shape, scenario.calibration
    played = (
        np.arange(len(episodes)) % math.ceil(rows * size**2 * options * min(options, 8) / REHEARSAL_TERMS)
        == 0
    )
    evidence, episodes = evidence[episodes.per_row(played)], episodes[played]
    hypotheses, names = [f"h{index}" for index in range(options)], [f"a{index}" for index in range(size)]
    table = {"episode": episodes.per_row(np.arange(len(episodes)))}
    table |= {
        f"a{agent}_h{option}": evidence[:, agent, option] for agent, option in np.ndindex(size, options)
    }
    informed = scenario.setting.classes[0].any(axis=1)
    agents = {
        name: Scores(clip=sensor.clip, blind=[] if sees else [hypotheses])
        for name, sensor, sees in zip(names, scenario.agents.values(), informed, strict=True)
    }
    stand_in = Scenario(
        hypotheses=hypotheses, faults=scenario.faults, error=scenario.error, calibration=levels, agents=agents
    )

    def play(silent: Ints) -> tuple[Ints, Ints, Ints, float]:
        outcomes = run(
            stand_in, table, liars={names[agent]: "silent" for agent in silent}, checks=False
        ).episodes
        honest = [list(outcome.honest.values()) for outcome in outcomes]
        best = np.array([[int(agent.best[1:]) for agent in team] for team in honest])
        moments = np.array([[agent.decided_at or 0 for agent in team] for team in honest])
        return (
            best,
            moments,
            best == episodes.labels[:, None],
            sum(bool(one.suspects) for one in outcomes) / len(best),
        )

    best, moments, right, suspected = play(NOBODY)
    confusion = np.zeros((options, options))
    np.add.at(confusion, (episodes.labels[:, None], best), 1 / size)
    expected = Expected(
        ruled_out=float(shape.loses(levels.witness, levels.team).mean()),
        wrong=float(((moments > 0) & ~right).any(axis=1).mean()),
        decided=float((moments > 0).mean()),
        steps=float(np.median(moments[moments > 0])) if moments.any() else None,
        best_right=float(right.mean()),
        suspected=float(suspected),
        decided_with_silent=float((play(strongest)[1] > 0).mean()) if len(strongest) else None,
    )
    return expected, confusion.round(2).tolist()


def gains(records: Records, shape: Shape, levels: tuple[float, float]) -> list[float]:
    """For each member, how far the share decided falls when its readings are missing."""
    forecast = Forecast(records)
    whole = forecast.decided_in_the_end(shape, levels)
    return [
        whole - forecast.without(member).decided_in_the_end(shape, levels)
        for member in range(records.members)
    ]


def _lost_elsewhere(shape: Shape, units: Ints, parts: Ints, error: float) -> Floats:
    """Per episode, whether it loses the truth at levels set without its part; NaN if there are none."""
    lost = np.full(len(units), np.nan)
    for part in np.unique(parts):
        others = parts != part
        if others.sum() >= episodes_needed(error):
            lost[~others] = shape.loses(*shape.levels(error, units, others))[~others]
    return lost


def by_group(shape: Shape, episodes: Episodes, error: float) -> dict[str, float]:
    """Each group's error under the worst liars, at levels set on the other groups."""
    groups = np.unique(episodes.groups)
    if len(groups) > MOST_GROUPS_LISTED:
        return {}
    lost = _lost_elsewhere(shape, episodes.groups, episodes.groups, error)
    rates = {episodes.group_names[group]: float(lost[episodes.groups == group].mean()) for group in groups}
    return {name: rate for name, rate in rates.items() if not math.isnan(rate)}


def by_label(lost: Bools, episodes: Episodes) -> dict[str, float]:
    rates = np.bincount(episodes.labels, lost) / np.bincount(episodes.labels)
    return dict(zip(episodes.hypotheses, rates.tolist(), strict=True))


def curve(records: Records, shape: Shape, units: Ints, asked: float) -> list[Point]:
    """For several errors, what comes of asking for each."""
    forecast, points = Forecast(records), []
    for error in sorted({*CURVE_ERRORS, asked}):
        lost = _lost_elsewhere(shape, units, np.unique(units, return_inverse=True)[1] % 10, error)
        if not np.isnan(lost).any():
            points.append(
                Point(
                    error, float(lost.mean()), forecast.decided_in_the_end(shape, shape.levels(error, units))
                )
            )
    return points


def warnings(calibration: Calibration, expected: Expected) -> list[str]:
    notes = []
    if not calibration.groups:
        notes.append(
            "Without two or more groups (--group), the error holds only for the people, days or machines "
            "in this table."
        )
    if expected.decided < 0.5:
        notes.append(
            "Most agents will not decide at this error. Longer episodes, more agents, a higher --error "
            "or fewer --faults would help."
        )
    return notes
