"""Wu et al.: UAVs find which of them are compromised, and each claim of the slides is measured."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import structs

from veridic.comparing.compare import compare
from veridic.comparing.result import Entry, mean_interval, share_interval
from veridic.engine.batch import Steps
from veridic.engine.cast import choose_liars, run_keys, simulated_cast
from veridic.engine.job import Job
from veridic.engine.simulate import simulate
from veridic.errors import unknown
from veridic.limits import require_count
from veridic.scenario import Scenario, load
from veridic.studies.uav_result import Claim, Figure, History, Measurement, UavStudy, Verdict, judge

SIGMAS = {"low": 0.2, "high": 2.0}
RULES = {"low": ("sdht", "adht", "adht-avg", "ledger"), "high": ("adht", "adht-avg", "ledger")}
# By example, what the trials are divided by: in general, and for `sdht`. A step of `uav-12` updates
# 4,096 hypotheses, and `sdht` takes thousands of steps there.
THINNING = {"uav": (1, 1), "uav-12": (10, 100)}
MOST_TRIALS = 10**6
# Every rule is watched for this many steps, so that none is judged on a longer run than another.
WINDOW = 100
MOST_WATCHED = 200


def reproduce(*, trials: int = 400, seed: int = 0, examples: Sequence[str] = ("uav", "uav-12")) -> UavStudy:
    require_count("trials", trials, MOST_TRIALS, least=2)
    examples = [examples] if isinstance(examples, str) else examples
    for example in set(examples) - THINNING.keys():
        raise unknown("example", example, THINNING)
    study = UavStudy(seed=seed, claims=[], measurements=[], histories=[])
    for example in examples:
        most, few = (max(trials // divisor, 2) for divisor in THINNING[example])
        entries, histories = {}, {}
        for noise, sigma in SIGMAS.items():
            for rule in RULES[noise]:
                scenario = variant(example, sigma=sigma).replace(rule=rule)
                entry = compare(scenario, trials=few if rule == "sdht" else most, seed=seed).results[0]
                entries[noise, rule] = entry
                study.measurements.append(Measurement(example, noise, sigma, entry))
                if rule != "ledger":
                    histories[noise, rule] = _history(scenario, example, noise, min(few, MOST_WATCHED), seed)
        study.histories += histories.values()
        study.claims += _claims(example, entries, histories)
    order = list(dict.fromkeys(claim.claim for claim in study.claims))
    study.claims.sort(key=lambda claim: order.index(claim.claim))
    return study


def variant(example: str, liar: str | None = None, **camera: float) -> Scenario:
    """A bundled example with these keys of every sensor changed, and with `liar` as every liar's attack."""
    scenario = load(example)
    liars = scenario.simulation.liars
    return scenario.replace(
        agents={name: structs.replace(sensor, **camera) for name, sensor in scenario.agents.items()},
        simulation=structs.replace(scenario.simulation, liars=dict.fromkeys(liars, liar) if liar else liars),
    )


def _history(scenario: Scenario, example: str, noise: str, trials: int, seed: int) -> History:
    cast = simulated_cast(scenario, run_keys(seed, np.arange(trials)), choose_liars(scenario, None, True))
    honest, truth = cast.honest[0], cast.truth[0, 0]
    local, actual, shared = np.empty((3, trials, WINDOW))

    def watch(steps: Steps) -> None:
        columns = {name: column[0] for name, column in steps.columns.items()}
        cells = steps.runs, slice(steps.first - 1, steps.first - 1 + steps.counts[0])
        local[cells] = columns["local"][..., honest, truth].mean(axis=2)
        actual[cells] = columns["actual"][..., honest, truth].mean(axis=2)
        shared[cells] = columns["shared"].mean(axis=3)[..., honest].mean(axis=2)

    simulate(Job(scenario, WINDOW, stories=1, traced=True), cast, WINDOW, stops=False, observer=watch)
    # The interval is exact in whole numbers, where equal runs give it no width.
    updates = WINDOW * int(honest.sum()) * scenario.setting.space.options
    counts = [round(share * updates) for share in shared.mean(axis=1).tolist()]
    low, high = mean_interval(sum(counts), sum(count**2 for count in counts), trials)
    overall = Figure(
        scenario.rule.name, sum(counts) / trials / updates, (low / updates, high / updates), trials
    )
    return History(
        example=example,
        noise=noise,
        rule=scenario.rule.name,
        trials=trials,
        local=local.mean(axis=0).tolist(),
        actual=actual.mean(axis=0).tolist(),
        shared=shared.mean(axis=0).tolist(),
        shared_overall=overall,
    )


def _steps(entry: Entry) -> Figure:
    assert entry.steps_mean is not None and entry.steps_mean_ci
    return Figure(entry.rule, entry.steps_mean, entry.steps_mean_ci, entry.trials)


def _right(entry: Entry) -> Figure:
    """The share of runs in which every honest UAV decided on the truth."""
    assert entry.curve
    share = 1 - entry.curve.error[-1]
    return Figure(entry.rule, share, share_interval(round(share * entry.trials), entry.trials), entry.trials)


def _claims(
    example: str, entries: dict[tuple[str, str], Entry], histories: dict[tuple[str, str], History]
) -> Iterator[Claim]:
    def quicker(claim: str, noise: str, favoured: str, other: str) -> Claim:
        one, two, ledger = (_steps(entries[noise, rule]) for rule in (favoured, other, "ledger"))
        return Claim(claim, example, noise, judge(one, two), "steps", [one, two], ledger)

    *right, ledger = (_right(entries["low", rule]) for rule in ("sdht", "adht", "ledger"))
    converge = all(figure.ci[1] >= 1 - entries["low", figure.rule].error for figure in right)
    verdict: Verdict = "holds" if converge else "does not hold"
    yield Claim("Both rules converge", example, "low", verdict, "runs right", right, ledger)
    yield quicker("ADHT is quicker than SDHT", "low", "adht", "sdht")
    adht, sdht = (histories["low", rule].shared_overall for rule in ("adht", "sdht"))
    claim = "ADHT uses shared beliefs more often"
    yield Claim(claim, example, "low", judge(sdht, adht), "updates shared", [adht, sdht], None)
    yield quicker("The minimum rule is quicker at low noise", "low", "adht", "adht-avg")
    yield quicker("Averaging is quicker at high noise", "high", "adht-avg", "adht")
