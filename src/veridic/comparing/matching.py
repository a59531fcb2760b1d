"""Tuning a rule's threshold until its measured error meets the scenario's, on trials set aside for that."""

import math
from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from veridic.comparing.tally import Experiment, Tally
from veridic.comparing.workers import Workers
from veridic.errors import InputError
from veridic.rules.belief import MOST_THRESHOLD

# Enough trials that about this many go wrong at the matched threshold.
EXPECTED_ERRORS = 20
MOST_TRIALS = 10**6
# The search ends this close below the allowed errors, or once the threshold is known to this share of its height.
CLOSE_SHARE, RESOLUTION = 0.85, 0.01
MOST_ROUNDS = 24


def tuning_trials(error: float, trials: int) -> int:
    needed = math.ceil(EXPECTED_ERRORS / error)
    if needed > MOST_TRIALS:
        raise InputError(
            f"matching an error of {error:g} would need {needed:,} trials a round, past the limit of {MOST_TRIALS:,}"
        )
    return min(max(needed, trials), MOST_TRIALS)


def with_threshold(experiment: Experiment, threshold: float) -> Experiment:
    rule = structs.replace(experiment.scenario.rule, threshold=threshold)
    return replace(experiment, scenario=experiment.scenario.replace(rule=rule))


def match_error(
    experiment: Experiment, trials: int, workers: Workers, advance: Callable[[int], None]
) -> float | None:
    """The lowest threshold found at which the error is met, or None if none up to the greatest meets it."""
    error = experiment.scenario.error
    trials = tuning_trials(error, trials)

    def measure(threshold: float) -> float:
        tuning, tally = replace(with_threshold(experiment, threshold), purpose="tuning"), Tally()
        for count in (max(trials // 8, 1), trials):
            workers.fill([(tuning, tally)], count, advance)
            if tally.sums["wrong"] > 2 * error * count + 6:  # Plainly too many: the rest would add nothing.
                break
        return tally.sums["wrong"] / tally.trials

    too_low, enough = -math.inf, math.inf
    # At the prior's own log-odds an agent would decide on no evidence.
    likeliest = math.exp(experiment.scenario.setting.space.log_prior.max())
    floor = min(math.log(likeliest / (1 - likeliest)) if likeliest < 1 else 0.0, 0.0)
    threshold, stride = max(math.log((1 - error) / error), floor), 1.0
    for _ in range(MOST_ROUNDS):
        measured = measure(threshold)
        too_low, enough = (threshold, enough) if measured > error else (too_low, threshold)
        narrow = enough - too_low < RESOLUTION * (too_low - floor)
        if narrow or CLOSE_SHARE * error <= measured <= error or enough <= floor or too_low >= MOST_THRESHOLD:
            break
        # The error of a sequential test falls about as exp(-threshold).
        aim = (1 + CLOSE_SHARE) / 2 * error
        guess = threshold + stride * math.log(max(measured, 0.5 / trials) / aim)
        if math.isfinite(enough - too_low):
            margin = (enough - too_low) / 4
            guess = min(max(guess, too_low + margin), enough - margin)
        else:
            stride *= 2
        threshold = min(max(round(guess, 4), floor), MOST_THRESHOLD)
    return enough if math.isfinite(enough) else None
