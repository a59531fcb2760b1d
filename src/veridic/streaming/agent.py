"""One agent, a reading at a time, for any transport. It takes the same step as the simulator."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.compiled import specialise
from veridic.engine.guarantee import Guarantee, guarantee
from veridic.engine.job import Job
from veridic.errors import InputError, at
from veridic.limits import STEPS
from veridic.rules.base import UNDECIDED, Inbox, Me
from veridic.rules.ledger import Ledger
from veridic.scenario import Source, load
from veridic.streaming import saving
from veridic.streaming.mail import PlainMail, RelayMail, Seat, relayed_origins
from veridic.streaming.readings import Reader
from veridic.streaming.records import RecordMail
from veridic.streaming.wire import Notary, Refused, Signer, Wire

MOST_SKIPPED = 10**7

# `specialise` binds this name to a rule's step.
rule_step: Any = None


def _step_alone(
    setup: Any, me: Me, log_likelihood: Floats, nobody: Inbox, message: Any, verdict: Ints
) -> None:
    for offset in range(len(log_likelihood)):
        now = Me(me.agent, me.step + offset, me.values, me.notes, me.flags, me.board, me.scratch)
        decision = rule_step(setup, now, log_likelihood[offset], nobody, message)
        if decision >= 0 and verdict[0] < 0:
            verdict[0], verdict[1] = decision, now.step


@lru_cache(maxsize=64)
def _alone(step: Any) -> Any:
    return specialise(_step_alone, rule_step=step)


class AgentState(msgspec.Struct, frozen=True):
    step: int
    """That of the last reading."""
    decision: str | None
    decided_at: int | None
    best: str
    """Its best guess, which carries no guarantee."""
    remaining: list[str]
    suspects: list[str]
    belief: dict[str, float]
    """The belief that the rule shares or, if it shares none, the posterior from the agent's own readings."""


class Opinion(NamedTuple):
    """By question."""

    best: Ints
    remaining: Bools
    suspects: Bools


class Agent:
    """One member of a scenario's team.

    Args:
        scenario: A `Scenario`, a file, or the name of a bundled example. Every member needs the same.
        name: Which of its agents this is.
        keys: A `Keyring`, to sign and check whatever is relayed. The bound of `ledger` against liars needs one.
        mission: Separates one question from the next. Never use one twice with the same keys.
        saved: What `save` returned, to resume from.
    """

    def __init__(
        self,
        scenario: Source | Job,
        name: str,
        *,
        keys: Signer | None = None,
        mission: str = "",
        saved: bytes | None = None,
    ) -> None:
        self.job = job = scenario if isinstance(scenario, Job) else Job(load(scenario))
        self.name, self.mission, self.keys, self.rule = str(name), str(mission), keys, job.rule
        self.index = job.setting.context.index(name)
        if self.rule.pooled:
            raise InputError(
                f"{self.rule.name} needs every honest reading in one place, so no agent can run it"
            )
        if keys is not None:
            keys.require(self.name, job.setting.agents)
            if not self.mission:
                raise InputError(
                    "mission: give one, so that records of an earlier question cannot be replayed"
                )
        self.wire, self.reader = Wire(job.scenario, self.mission), Reader(job.setting, self.index)
        self.seats = [Seat.empty(lane, self.index) for lane in job.lanes]
        self.mail = self._choose_mail(Notary(self.wire, keys, job.setting.agents))
        self.weights, self.listeners = _neighbours(job, self.index)
        self.steps = 0
        self.verdicts = np.tile([UNDECIDED, 0], (len(self.seats), 1))
        """[Q, 2]: the decision on each question, and its step."""
        self.refused: dict[str, str] = {}
        """Why each message of the last `step` or `hear` that counted as not sent did."""
        for seat in self.seats:
            self.rule.start(seat.lane.setup, seat.me, seat.sending)
        if saved is not None:
            self._restore(saved)
        self._publish()

    def step(
        self, reading: Any, heard: Mapping[str, bytes] | None = None, *, step: int | None = None
    ) -> bytes:
        """Take a reading and the neighbours' messages by name, and return the message to send them.

        A reading is a number or symbol, a list of them, a mapping by column, or None if it is missing.
        If its `step` is given, one that is not past the last is ignored, and those skipped are missing.
        """
        self._receive_all(heard)
        if not self.read(reading, step):
            self.settle()
        return self.message

    def hear(self, heard: Mapping[str, bytes]) -> bytes:
        """Take messages between readings. `ledger` acts on them at once, and other rules at the next step."""
        self._receive_all(heard)
        self.settle()
        return self.message

    @property
    def message(self) -> bytes:
        """What the agent has to say, to anyone. One is ready before the first step."""
        return self.wire.encode(self.steps, **self.mail.body(None))

    def message_to(self, listener: str) -> bytes:
        """The same, less the records that this listener has said it holds."""
        return self.wire.encode(self.steps, **self.mail.body(self.job.setting.context.index(listener)))

    @property
    def decision(self) -> str | None:
        answers = self.verdicts[:, 0]
        return self.job.setting.space.name(answers) if answers.min() >= 0 else None

    @property
    def state(self) -> AgentState:
        setting, opinion, decision = self.job.setting, self.opinion(), self.decision
        belief: dict[str, float] = {}
        for question, seat in enumerate(self.seats):
            columns = self.rule.report(seat.lane.team, seat.me.values[None, : self.rule.traced_rows])
            chances = columns.get("actual", columns["local"])[0].tolist()
            belief.update(zip(setting.space.labels(question), chances, strict=True))
        return AgentState(
            self.steps,
            decision,
            None if decision is None else int(self.verdicts[:, 1].max()),
            setting.space.name(opinion.best),
            setting.space.names(opinion.remaining),
            sorted(setting.agents[index] for index in np.flatnonzero(opinion.suspects.any(axis=0))),
            belief,
        )

    @property
    def guarantee(self) -> Guarantee:
        """What may be said of the error: its `kind`, `statement` and `assumptions`."""
        scenario = self.job.scenario
        # A calibration covers only so many steps, and a peer that reads faster may be past them.
        longest = max(self.steps, self.mail.latest_step if isinstance(self.mail, RecordMail) else 0)
        given = guarantee(scenario, 0, longest)
        if (given.kind != "none" or self.rule.promise()) and scenario.faults and self.keys is None:
            return Guarantee(
                "none", "Nothing is signed, so a liar could speak for the others; give the agents keys."
            )
        return given

    def save(self) -> bytes:
        """The whole state. To survive a restart, store it before sending the message or acting on a ruling."""
        return saving.pack(self._arrays(), step=self.steps, records=self.mail.held, **self._identity())

    # The parts of `step`, for a runtime that takes messages and readings as they come.

    def receive(self, sender: str, message: bytes) -> None:
        """Keep a message for `read` or `settle`, or raise `Refused`."""
        index = self.job.setting.context.agents.get(sender)
        if index is None or index not in self.weights:
            raise Refused(f"the scenario gives it no link to {self.name}")
        self.mail.put(index, self.wire.decode(message, self.mail.most_bytes))

    def read(self, reading: Any, step: int | None = None) -> bool:
        """Take a step, unless it has been taken already."""
        step = self.steps + 1 if step is None else step
        if isinstance(step, bool) or not isinstance(step, int | np.integer) or not 1 <= step <= STEPS:
            raise InputError(f"step: must be a whole number from 1 to {STEPS:,}, not {step!r}")
        if step <= self.steps:
            return False
        with at(f"{self.name}, step {step}"):
            if step - self.steps - 1 > MOST_SKIPPED:
                raise InputError(
                    f"the last step was {self.steps}, and at most {MOST_SKIPPED:,} may be skipped; "
                    "steps count readings from 1, and are not times"
                )
            row = self.reader.parse(reading)
            for first, nothing in self.reader.gap(self.steps + 1, int(step) - 1):
                self._skip(first, nothing)
            self.advance(self.reader.score(row, int(step)))
        return True

    def advance(self, log_likelihood: Floats) -> None:
        """Take the next step, given its log-likelihoods [Q, m]."""
        self.steps += 1
        self._update(self.steps, log_likelihood)

    def settle(self) -> bool:
        """Under `ledger`, act on the records received without taking a step. Returns whether there were any."""
        if not (isinstance(self.mail, RecordMail) and self.mail.waiting):
            return False
        # A ruling is marked with its step, and 0 means none, so the time before the first reading is -1.
        self._update(self.steps or -1, np.zeros(self.reader.possible.shape))
        return True

    def opinion(self) -> Opinion:
        shape = self.reader.possible.shape
        best, remaining = np.zeros(shape[0], np.int64), np.zeros(shape, bool)
        suspects = np.zeros((shape[0], len(self.job.setting.agents)), bool)
        for question, seat in enumerate(self.seats):
            me, decision = seat.me._replace(step=self.steps), self.verdicts[question, 0]
            best[question] = self.rule.assess(
                seat.lane.setup, me, decision, remaining[question], suspects[question]
            )
        return Opinion(best, remaining, suspects)

    def _choose_mail(self, notary: Notary) -> PlainMail | RecordMail:
        if isinstance(self.rule, Ledger):
            return RecordMail(self.job, self.seats, notary)
        if self.keys is not None and relayed_origins(self.rule, self.seats[0].lane.team) is not None:
            return RelayMail(self.job, self.seats, notary)
        return PlainMail(self.job, self.seats)

    def _receive_all(self, heard: Mapping[str, bytes] | None) -> None:
        if not isinstance(heard, Mapping | None):
            raise InputError(f"heard: expected messages by the sender's name, not a {type(heard).__name__}")
        self.refused = {}
        for sender, message in (heard or {}).items():
            try:
                if sender != self.name:
                    self.receive(str(sender), message)
            except Refused as refusal:
                self.refused[sender] = str(refusal)

    def _inboxes(self) -> list[Inbox]:
        return self.mail.take(self.weights)

    def _update(self, now: int, log_likelihood: Floats) -> None:
        inboxes = self._inboxes()
        for seat, scores, inbox, verdict in zip(
            self.seats, log_likelihood, inboxes, self.verdicts, strict=True
        ):
            decision = self.rule.step(
                seat.lane.setup, seat.me._replace(step=now), scores, inbox, seat.sending
            )
            if decision >= 0 > verdict[0]:
                verdict[:] = decision, self.steps
        self._publish()

    def _skip(self, first: int, log_likelihood: Floats) -> None:
        for seat, scores, verdict in zip(self.seats, log_likelihood, self.verdicts, strict=True):
            me = seat.me._replace(step=first)
            _alone(self.rule.step)(seat.lane.setup, me, scores, seat.inbox([], []), seat.sending, verdict)
        self.steps = first + log_likelihood.shape[1] - 1
        self._publish()

    def _publish(self) -> None:
        self.mail.publish([seat.sending for seat in self.seats], self.steps)

    def _identity(self) -> dict[str, Any]:
        signed = self.keys is not None
        return {"agent": self.name, "mission": self.mission, "models": self.wire.models, "signed": signed}

    def _arrays(self) -> list[Any]:
        own = [
            (seat.me.values, seat.me.notes, seat.me.flags, seat.me.board, seat.sending) for seat in self.seats
        ]
        return [self.verdicts, *self.reader.arrays(), *(array for arrays in own for array in arrays)]

    def _restore(self, data: bytes) -> None:
        saved = saving.unpack(data, self._arrays(), **self._identity())
        self.steps = saved.step
        self.mail.restore(saved.records)


def _neighbours(job: Job, agent: int) -> tuple[dict[int, float], list[int]]:
    """The weight of each agent that this one may hear, and those that may hear it. Changing links allow all."""
    size, fixed = len(job.setting.agents), job.setting.topology.fixed if job.rule.talks else None
    if fixed is None:
        others = [other for other in range(size) if other != agent and job.rule.talks]
        return dict.fromkeys(others, 1 / size), others
    _, senders, listeners = fixed.pairs(size)
    own = listeners == agent
    weights = zip(senders[own].tolist(), fixed.weighted(size).weights[own].tolist(), strict=True)
    return dict(weights), listeners[senders == agent].tolist()
