"""Random worlds, played through the engine in a form that a plain oracle can follow."""

from dataclasses import dataclass

import numpy as np

import veridic
from veridic.engine.batch import Batch, stories_for
from veridic.engine.cast import Attack, named_cast, run_keys, story_count
from veridic.engine.job import Job
from veridic.engine.loop import CLAIMS, FOLLOWS_RULE
from veridic.networks.links import Links, from_pairs

LIARS = ["silent", "random", "fixed", "mimic", "split", "sleeper", "rival", "garbage"]


@dataclass
class World:
    scenario: veridic.Scenario
    probabilities: np.ndarray  # [agent, hypothesis, symbol]
    log_likelihood: np.ndarray  # [step - 1, agent, hypothesis]
    hears: list  # [step - 1][listener] -> sorted senders
    truth: int
    liars: dict  # agent index -> kind

    @property
    def prior(self):
        return np.exp(self.scenario.setting.space.log_prior)

    @property
    def honest(self):
        return [agent for agent in range(len(self.probabilities)) if agent not in self.liars]

    def is_source(self, agent, one, other):
        return not np.array_equal(self.probabilities[agent, one], self.probabilities[agent, other])


def random_world(
    seed, rule, *, agents=7, hypotheses=3, faults=1, steps=40, liar=None, density=0.5, zeros=False, error=0.05
):
    """Each agent has three laws, dealt to the hypotheses at random. Links are directed and drawn each step."""
    random = np.random.default_rng(seed)
    laws = random.dirichlet([4, 4, 4], (agents, 3))
    if zeros:
        laws[::3, 0] = [0.3, 0.7, 0.0]
    probabilities = laws[np.arange(agents)[:, None], random.integers(3, size=(agents, hypotheses))]
    names = [f"h{index}" for index in range(hypotheses)]
    scenario = veridic.Scenario(
        hypotheses=names,
        prior=random.dirichlet([5] * hypotheses),
        faults=faults,
        error=error,
        rule=rule,
        network={"kind": "waypoint", "range": 0.1, "speed": 0.1},  # Says only that links change.
        agents={
            f"a{agent}": veridic.Categorical(
                symbols=["x", "y", "z"], probabilities=dict(zip(names, table, strict=True))
            )
            for agent, table in enumerate(probabilities)
        },
    )
    truth = int(random.integers(hypotheses))
    symbols = np.array([random.choice(3, steps, p=table[truth]) for table in probabilities]).T
    with np.errstate(divide="ignore"):
        log_likelihood = np.log(probabilities[np.arange(agents), :, symbols])
    linked = (random.random((steps, agents, agents)) < density) & ~np.eye(agents, dtype=bool)
    hears = [[np.flatnonzero(row).tolist() for row in step] for step in linked]
    liars = dict.fromkeys(random.choice(agents, faults, replace=False).tolist(), liar) if liar else {}
    return World(scenario, probabilities, log_likelihood, hears, truth, liars)


@dataclass
class Played:
    batch: Batch
    columns: dict  # name -> [step - 1, agent, hypothesis], as in a trace
    decision: np.ndarray  # [agent], -1 if none
    decided_at: np.ndarray  # [agent], 0 if never
    conduct: np.ndarray
    claims: np.ndarray

    def story(self, listener):
        return stories_for(self.batch.job.setting.agent_keys)[listener] % self.conduct.shape[-1]

    def lie(self, step, liar, listener):
        """What `listener` hears of `liar` at `step`: a belief, None, or "rule".

        "rule" means what the rule makes of the liar's own readings, with an inbox that is always empty.
        """
        place = step - 1, self.batch.cast.liar_slot[0, liar], self.story(listener)
        if self.conduct[place] == FOLLOWS_RULE:
            return "rule"
        return np.exp(self.claims[place]) if self.conduct[place] == CLAIMS else None


def play(world, seed=0, traced=True):
    setting, (steps, size, _) = world.scenario.setting, world.log_likelihood.shape
    liars = {setting.agents[agent]: veridic.Liar.parse(kind) for agent, kind in world.liars.items()}
    cast = named_cast(setting, run_keys(seed, np.arange(1)), np.array([[world.truth]]), liars)
    job = Job(world.scenario, steps, story_count(cast.kinds, size), traced)
    triples = [(t, j, i) for t, step in enumerate(world.hears) for i, row in enumerate(step) for j in row]
    graph, senders, listeners = np.array(triples, np.int64).reshape(-1, 3).T
    links = Links(from_pairs(size, senders, listeners, graph, steps), np.arange(steps)[None])
    shown, runs = [], np.arange(1)
    batch = Batch(job, cast, shown.append if traced else None)
    log_likelihood = np.ascontiguousarray(world.log_likelihood[None, None])
    batch.advance(runs, 1, np.array([steps]), log_likelihood, stops=False, links=links)
    conduct, claims = Attack(setting, cast).messages(runs, 1, log_likelihood)
    columns = {name: values[0, 0] for name, values in shown[0].columns.items()} if traced else {}
    decision, decided_at, _ = batch.verdicts()
    return Played(batch, columns, decision[0, :, 0], decided_at[0], conduct[0, 0], claims[0, 0])
