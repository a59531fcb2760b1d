"""Raghavan and Baras: two observers of one hidden chain, and the future work that they name."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from veridic.arrays import Bools, Floats
from veridic.comparing.compare import compare
from veridic.comparing.result import Entry, Interval, Z, share_interval
from veridic.engine.cast import run_keys, simulated_cast
from veridic.engine.evidence import Simulator
from veridic.engine.job import Inapplicable
from veridic.limits import require_count
from veridic.rules.consensus import Consensus
from veridic.rules.logs import probabilities
from veridic.scenario import Scenario, load
from veridic.studies.two_observers_result import (
    ChannelPoint,
    Costs,
    InformationState,
    MessagePoint,
    Performance,
    TableRow,
    TwoObservers,
)
from veridic.studies.two_observers_rounds import Blocks, Outcomes, play, play_all

PUBLISHED = {10: 0.2181, 100: 0.2115, 1000: 0.2197, 10_000: 0.2212, 100_000: 0.2198}
MOST_TRIALS = 10**6
FLIPS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
# By the length of a block, the bits of a message's one number.
PRECISIONS = {50: (1, 2, 3, 7, 15), 10: (7,)}
BLOCKS_SHOWN = 20
# The most runs behind a tuning, the joint filter's figures and the mean cost.
SIDE_TRIALS = 20_000
# The paper's rule takes 91 readings. Tuning aims lower, so that other runs stay within that.
READINGS = 90


def reproduce(*, trials: int = 100_000, seed: int = 0) -> TwoObservers:
    require_count("trials", trials, MOST_TRIALS, least=10)
    scenario, fewer = load("two-observers"), min(trials, SIDE_TRIALS)
    noisy = [scenario.replace(network={"flip": flip}) for flip in FLIPS]
    richer = list(_richer(scenario, fewer, seed))
    outcomes = play_all([*noisy, *richer], trials, seed)
    plain, table = outcomes[0], table_one(outcomes[0])
    missed = (plain.first_choices != plain.truth[:, None]).mean(axis=0)
    result = TwoObservers(
        trials=trials,
        seed=seed,
        value_of_information=table[-1].value_of_information,
        net_value_of_information=table[-1].net_value_of_information,
        consensus_error=float(plain.wrong.mean()),
        mean_rounds=float(plain.rounds.mean()),
        first_block_errors=dict(zip(scenario.agents, missed.tolist(), strict=True)),
        table=table,
        information_state=information_state(scenario, seed),
        falling_cost=falling_cost(scenario, fewer, seed),
        channel=list(map(_channel_point, noisy, outcomes)),
        messages=list(map(_message_point, [scenario, *richer], [plain, *outcomes[len(noisy) :]])),
        joint_filter=joint_filter(scenario, fewer, seed),
    )
    vars(result)["scenario"] = scenario
    return result


def table_one(outcomes: Outcomes) -> list[TableRow]:
    """Equation 15, (α - β) / γ, over the first 10, 100, ... of the runs."""
    right = (outcomes.decisions == outcomes.truth[:, None]).all(axis=1)
    disagreed = outcomes.first_choices[:, 0] != outcomes.first_choices[:, 1]
    spoilt = (disagreed & outcomes.wrong).astype(float)
    rows, trials = [], len(right)
    for runs in [*(count for count in PUBLISHED if count < trials), trials]:
        value, net = (
            _ratio((gain - spoilt)[:runs], outcomes.bits[:runs]) for gain in (right, right & disagreed)
        )
        rows.append(TableRow(runs, PUBLISHED.get(runs), *value, *net))
    return rows


def _ratio(above: Floats, below: Floats) -> tuple[float, Interval]:
    """The ratio of two sums over the runs, and its interval by the delta method."""
    ratio = float(above.sum() / below.sum())
    return ratio, _around(ratio, (above - ratio * below) / below.mean())


def _around(centre: float, sample: Floats) -> Interval:
    reach = Z * float(sample.std(ddof=1)) / len(sample) ** 0.5
    return centre - reach, centre + reach


def information_state(scenario: Scenario, seed: int) -> InformationState:
    truth, steps = scenario.hypotheses[1], BLOCKS_SHOWN * scenario.rule.block
    cast = simulated_cast(scenario.replace(simulation={"truth": truth}), run_keys(seed, np.arange(1)), {})
    evidence = Simulator(scenario.setting, cast).log_likelihood(np.arange(1), 1, steps)[0, 0]
    beliefs = _posteriors(scenario, evidence)[..., 1].T.tolist()
    return InformationState(truth, list(range(steps + 1)), dict(zip(scenario.agents, beliefs, strict=True)))


def _posteriors(scenario: Scenario, log_likelihoods: Floats) -> Floats:
    """The beliefs [1 + T, ..., m] before and after each of `log_likelihoods` [T, ..., m]."""
    totals = np.cumulative_sum(log_likelihoods, axis=0, include_initial=True)
    return probabilities(scenario.setting.space.log_prior + totals)


def falling_cost(scenario: Scenario, trials: int, seed: int) -> Costs:
    """Equation 9: the mean of min(C₀₁ (1 - π), C₁₀ π)."""
    runs = np.arange(trials)
    blocks = Blocks(scenario, scenario.rule.block, runs, seed)
    beliefs = _posteriors(
        scenario, np.array([blocks.log_likelihood(block, runs) for block in range(BLOCKS_SHOWN)])
    )
    stakes = beliefs * np.asarray(scenario.setting.costs)
    least = dict(
        zip(scenario.agents, np.minimum(stakes[..., 0], stakes[..., 1]).transpose(2, 0, 1), strict=True)
    )
    return Costs(
        trials,
        [block * blocks.length for block in range(BLOCKS_SHOWN + 1)],
        {name: costs.mean(axis=1).tolist() for name, costs in least.items()},
        {name: [_around(float(row.mean()), row) for row in costs] for name, costs in least.items()},
    )


def _highest_threshold(readings: Callable[[float], float]) -> float:
    """Bisect for a threshold whose mean number of readings is just within the allowance."""
    low, high = 0.0, 4.0
    for _ in range(8):
        middle = (low + high) / 2
        low, high = (middle, high) if readings(middle) <= READINGS else (low, middle)
    return low


def tuned(scenario: Scenario, message: str, precision: int, tuning: Blocks) -> Scenario:
    """With a richer message, whose threshold is set on runs that no reported figure uses."""

    def at_threshold(threshold: float) -> Scenario:
        rule = Consensus(message=message, block=tuning.length, precision=precision, threshold=threshold)  # type: ignore[arg-type]
        return scenario.replace(rule=rule)

    def readings(threshold: float) -> float:
        try:
            return tuning.length * float(play(at_threshold(threshold), tuning).rounds.mean())
        except Inapplicable:  # So coarse a risk cannot express these odds.
            return np.inf

    return at_threshold(_highest_threshold(readings))


def _richer(scenario: Scenario, trials: int, seed: int) -> Iterator[Scenario]:
    for block, precisions in PRECISIONS.items():
        tuning = Blocks(scenario, block, np.arange(trials), seed, "tuning")
        for message, precision in product(("risk", "log-odds"), precisions):
            yield tuned(scenario, message, precision, tuning)


def joint_filter(scenario: Scenario, trials: int, seed: int) -> Performance:
    """`central`, tuned likewise. It goes a step at a time, so its tuning gets fewer runs."""

    def measure(threshold: float, count: int, stream: int) -> Entry:
        central = {"name": "central", "threshold": threshold}
        return compare(scenario, [central], trials=count, seed=stream, workers=1).results[0]

    threshold = _highest_threshold(lambda tried: measure(tried, trials // 4, seed + 1).steps_mean or 0.0)
    entry: Any = measure(threshold, trials, seed)
    return Performance(
        error=entry.wrong,
        error_ci=entry.wrong_ci,
        readings=entry.steps_mean,
        readings_ci=entry.steps_mean_ci,
        bits=0.0,
        undecided=entry.undecided,
    )


def _share(flags: Bools) -> tuple[float, Interval]:
    return float(flags.mean()), share_interval(int(flags.sum()), len(flags))


def _performance(scenario: Scenario, outcomes: Outcomes) -> dict[str, Any]:
    (error, error_ci), readings = _share(outcomes.wrong), scenario.rule.block * outcomes.rounds
    return {
        "error": error,
        "error_ci": error_ci,
        "readings": float(readings.mean()),
        "readings_ci": _around(float(readings.mean()), readings),
        "bits": float(outcomes.bits.mean()),
        "undecided": float((outcomes.decisions < 0).any(axis=1).mean()),
    }


def _channel_point(scenario: Scenario, outcomes: Outcomes) -> ChannelPoint:
    false_agreement, false_agreement_ci = _share(outcomes.false_agreement)
    split, split_ci = _share(outcomes.decisions.sum(axis=1) == 1)
    return ChannelPoint(
        flip=scenario.network.flip,
        false_agreement=false_agreement,
        false_agreement_ci=false_agreement_ci,
        split=split,
        split_ci=split_ci,
        **_performance(scenario, outcomes),
    )


def _message_point(scenario: Scenario, outcomes: Outcomes) -> MessagePoint:
    rule = scenario.rule
    return MessagePoint(
        message=rule.message,
        message_bits=1 + rule.precision * (rule.message != "decision"),
        block=rule.block,
        threshold=rule.threshold,
        **_performance(scenario, outcomes),
    )
