"""`check` against simulation, on random scenarios that mix rules, sensors and networks.

Simulation calls a scenario solvable if every honest agent decides on the truth for every set of f liars, every
truth and both `silent` and `fixed` liars. Predicted steps are held against the means of `compare`, over
the trials that finish: in up to α of them the truth is ruled out, and an agent never decides.

Usage: python benchmarks/check.py [COUNT [FIRST_SEED [RULE]]] [-v]
"""

import itertools
import sys
import time
from collections import defaultdict

import networkx as nx
import numpy as np

import veridic
from veridic.engine.cast import Cast, run_keys
from veridic.engine.job import Job
from veridic.engine.simulate import simulate
from veridic.hypotheses import Compromised
from veridic.studies.uav_fleets import random_fleet

# The predictor was developed on seeds below 1,000.
FRESH_SEED = 10_000
RULES = ["ledger"] * 10 + ["adht"] * 3 + ["sdht", "adht-avg", "lfrhe", "pairwise", "local", "central", "min"]
RULES += ["log-linear", "vote"]
SHORT, LONG, RETRIES, TRIALS = 1000, 40_000, 4, 300


def sensor(generator, hypotheses, chains):
    """A sensor that sorts the hypotheses into a few classes."""
    levels = generator.integers(generator.integers(2, 5), size=len(hypotheses))
    gap = np.exp(generator.uniform(np.log(0.25), np.log(1.5)))

    def by_hypothesis(law):
        return {name: law(level * gap) for name, level in zip(hypotheses, levels.tolist(), strict=True)}

    def coin(odds):
        return [1 / (1 + np.exp(odds)), 1 / (1 + np.exp(-odds))]

    match generator.choice(
        ["categorical", "gaussian", "poisson", "mixture", "chain"], p=[0.3, 0.3, 0.15, 0.1, 0.15]
    ):
        case "categorical":
            return {
                "sensor": "categorical",
                "symbols": [0, 1],
                "probabilities": by_hypothesis(lambda x: coin(2 * x - 1)),
            }
        case "gaussian":
            return {
                "sensor": "gaussian",
                "mean": by_hypothesis(float),
                "std": by_hypothesis(lambda x: 1 + x / 8),
            }
        case "poisson":
            return {"sensor": "poisson", "rate": by_hypothesis(lambda x: (1 + x / 2) ** 2)}
        case "mixture":
            return {
                "sensor": "mixture",
                "components": 2,
                "mean": by_hypothesis(lambda x: [[x], [x + 2]]),
                "covariance": 1.0,
            }
    name = f"c{len(chains)}" if not chains or generator.random() < 0.7 else "c0"
    stay = by_hypothesis(lambda x: [coin(-2 * x), coin(1)])
    chains.setdefault(name, {"states": ["low", "high"], "transition": stay})
    return {"sensor": "gaussian", "chain": name, "mean": [0.0, 2.5], "std": 1.0}


def fixed_or_roaming(generator, names):
    match generator.choice(["complete", "edges", "ring", "waypoint"], p=[0.15, 0.4, 0.15, 0.3]):
        case "complete":
            return {"kind": "complete"}
        case "waypoint":
            return {
                "kind": "waypoint",
                "range": generator.uniform(0.2, 0.6),
                "speed": generator.uniform(0.02, 0.1),
            }
        case "ring":
            graph = nx.cycle_graph(len(names))
        case _:
            chance, seed = generator.uniform(0.35, 0.9), int(generator.integers(2**31))
            graph = nx.gnp_random_graph(len(names), chance, seed, directed=generator.random() < 0.3)
    edges = [[names[one], names[other]] for one, other in graph.edges]
    return {"kind": "edges", "edges": edges, "directed": graph.is_directed()}


def random_scenario(seed, rule=None):
    generator = np.random.default_rng(seed)
    rule = rule or str(generator.choice(RULES))
    size, family = (
        int(generator.integers(4, 11)),
        generator.choice(["static", "search", "uav"], p=[0.75, 0.15, 0.1]),
    )
    trusting = rule in ("min", "linear", "log-linear", "belief-consensus", "belief-propagation")
    faults = min(int(generator.choice(3, p=[0.8, 0.2, 0] if trusting else [0.2, 0.6, 0.2])), (size - 1) // 2)
    names, count = (
        [f"a{index}" for index in range(size)],
        2 if rule == "vote" else int(generator.integers(2, 6)),
    )
    if family == "uav" and rule != "vote":
        rate, sigma = generator.choice([0, 0.1]), generator.choice([0.2, 2])
        table = random_fleet(min(size, 7), faults, seed, rate=float(rate), sigma=float(sigma))
        table["network"]["range"] = int(generator.integers(3, 9))
    elif family == "search":
        routes = {name: generator.choice(64, 3, replace=False).tolist() for name in names}
        detector = {
            "sensor": "proximity",
            "range": 2,
            "miss": generator.uniform(0.1, 0.4),
            "false_alarm": 0.1,
        }
        table = {
            "hypotheses": [str(cell) for cell in generator.choice(64, count, replace=False)],
            "network": {
                "kind": "routes",
                "width": 8,
                "height": 8,
                "range": int(generator.integers(1, 4)),
                "routes": routes,
            },
            "agents": dict.fromkeys(names, detector),
        }
    else:
        hypotheses, chains = [f"h{index}" for index in range(count)], {}
        table = {
            "hypotheses": hypotheses,
            "prior": generator.dirichlet(np.full(count, 5)).tolist(),
            "agents": {name: sensor(generator, hypotheses, chains) for name in names},
            "chains": chains,
            "network": fixed_or_roaming(generator, names),
        }
    table["network"]["loss"] = float(generator.choice([0, 0, 0.2, 0.5]))
    error = float(generator.choice([0.001, 0.01, 0.05]))
    return veridic.load(
        table | {"rule": rule, "faults": faults, "error": error, "simulation": {"steps": LONG}}
    )


def succeeds(job, cases, attack, horizon, seed):
    """For each (liars, truth), whether every honest agent decided on the truth."""
    space, keys = job.setting.space, run_keys(seed, np.arange(len(cases)))
    liars, truth = np.array([case[0] for case in cases], np.int64), np.array([case[1] for case in cases])
    targets = np.repeat(space.draw_false(keys, truth)[:, None], liars.shape[1], axis=1)
    cast = Cast(
        keys, truth, liars, (veridic.Liar.parse(attack),) * liars.shape[1], targets, len(job.setting.agents)
    )
    decisions = simulate(job, cast, horizon).verdicts().decision
    return ((decisions == truth[:, None]).all(axis=2) | ~cast.honest).all(axis=1)


def simulation_solves(scenario):
    """A case that fails, by bad luck or for want of time, gets more and longer runs."""
    space, size, job = scenario.setting.space, len(scenario.agents), Job(scenario, LONG, stories=1)
    teams = list(itertools.combinations(range(size), scenario.faults))
    if isinstance(space, Compromised):
        cases = [(team, space.encode(np.isin(np.arange(size), team))) for team in teams]
    else:
        cases = [(team, [truth]) for team in teams for truth in range(space.options)]
    for attack, start in itertools.product(["silent", "fixed"], range(0, len(cases), 16)):
        some = cases[start : start + 16]
        for case in itertools.compress(some, ~succeeds(job, some, attack, SHORT, 0)):
            if not any(succeeds(job, [case], attack, LONG, 1 + retry)[0] for retry in range(RETRIES)):
                return False
    return True


def main(count=200, first=FRESH_SEED, rule=None, verbose=False):
    verdicts, ratios, seconds = defaultdict(list), defaultdict(list), []
    for seed in itertools.count(first):
        if len(seconds) == count:
            break
        scenario, started = random_scenario(seed, rule), time.process_time()
        try:
            result = veridic.check(scenario)
        except veridic.InputError:  # `vote` with too few sensors.
            continue
        seconds.append(time.process_time() - started)
        solves, label = (
            simulation_solves(scenario),
            f"{seed} {result.rule} {scenario.network.name} f={result.faults}",
        )
        for key in (result.rule, "all"):
            verdicts[key].append((result.solvable, solves))
        if verbose and result.solvable != solves:
            print(
                label,
                "check:",
                result.solvable,
                "simulation:",
                solves,
                result.counterexample,
                result.notes[:1],
            )
        for forecast in result.forecasts[:2] if result.solvable else ():
            (entry,) = veridic.compare(scenario, liars=forecast.liars, trials=TRIALS, workers=1).results
            measured = (entry.steps_mean - entry.undecided * LONG) / (1 - entry.undecided)
            for key in (result.rule, "all"):
                ratios[key, forecast.liars == "fixed"].append(forecast.steps / measured)
            if verbose and (
                abs(forecast.steps / measured - 1) > 0.2 or entry.undecided > result.scenario.error
            ):
                print(
                    label,
                    forecast.liars,
                    f"predicted {forecast.steps:.1f}, measured {measured:.1f}",
                    entry.undecided,
                )

    def within(values):
        close = sum(abs(value - 1) <= 0.25 for value in values)
        return f"{close} of {len(values)} (median ratio {np.median(values):.2f})" if values else "-"

    print(
        "| Rule | Scenarios | Solvable | Agree | Disagree | Not settled | Steps within 25% | With fixed liars |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for key, pairs in sorted(verdicts.items(), key=lambda item: -len(item[1])):
        agree, unsettled = sum(said == found for said, found in pairs), sum(said is None for said, _ in pairs)
        counts = [
            len(pairs),
            sum(found for _, found in pairs),
            agree,
            len(pairs) - agree - unsettled,
            unsettled,
        ]
        print(
            "|",
            " | ".join(map(str, [key, *counts, within(ratios[key, False]), within(ratios[key, True])])),
            "|",
        )
    print(f"\n`check` took a median of {np.median(seconds):.2f} s of CPU, and at most {max(seconds):.1f} s.")


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "-v"]
    main(*map(int, words[:2]), *words[2:], verbose="-v" in sys.argv)
