"""Between messages and a rule's arrays: what an agent has heard and not yet used, and what it has to say."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from veridic.arrays import Ints
from veridic.engine.cast import BELIEF_TOLERANCE
from veridic.engine.job import Job, Lane
from veridic.limits import STEPS
from veridic.rules.base import Inbox, Me, Rule
from veridic.rules.consensus import Consensus
from veridic.rules.cusum import Cusum
from veridic.rules.team import Team
from veridic.rules.vote import Vote
from veridic.streaming import wire
from veridic.streaming.wire import Message, Notary, Record, Refused

FLAGS = (1, 2)
Fact = tuple[int, bytes]
"""An origin, and one thing that it has said."""


class Seat(NamedTuple):
    """One agent's arrays for one question."""

    lane: Lane
    me: Me
    sending: Any
    heard: Any
    """[n, width]"""

    @classmethod
    def empty(cls, lane: Lane, agent: int) -> "Seat":
        layout, team = lane.layout, lane.team
        me = Me(
            agent,
            0,
            np.zeros((layout.rows, team.hypotheses)),
            np.zeros(layout.notes, np.int64),
            np.zeros(layout.flags, np.uint8),
            np.zeros(layout.board),
            np.zeros(layout.scratch),
        )
        heard: Any = np.zeros((team.size, layout.width), layout.message_type)
        return cls(lane, me, np.zeros_like(heard[0]), heard)

    def inbox(self, senders: list[int], weights: list[float]) -> Inbox:
        return Inbox(np.array(senders, np.int32), np.array(weights, float), self.heard)


class PlainMail:
    """For a rule whose message is its own array. Each sender's latest waits for the next step.

    A rule with a `block` works in rounds of that many steps, and hears only messages of its own round.
    """

    def __init__(self, job: Job, seats: list[Seat]) -> None:
        self.rule, self.seats = job.rule, seats
        self.type = seats[0].sending.dtype.newbyteorder("<")
        ends = np.cumsum([0, *(len(seat.sending) for seat in seats)]).tolist()
        self.parts, self.size = list(map(slice, ends, ends[1:])), ends[-1] * self.type.itemsize
        self.most_bytes = wire.MESSAGE_OVERHEAD + self.size
        self.block, self.round = getattr(job.rule, "block", STEPS + 1), 0
        self.waiting: dict[int, int] = {}
        """The step of each sender's message."""
        self.early: dict[int, Message] = {}
        """Each sender's latest message of a round still to come."""
        self.proofs: dict[int, dict[Fact, Record]] = {}
        """The signatures that came with each sender's message."""
        self.held: list[Record] = []
        """Those that go with the agent's own."""
        self.lasting = False
        """Whether a message is heard at every step until it is replaced or forgotten."""

    def put(self, sender: int, message: Message) -> None:
        if len(message.values) != self.size or message.marks:
            raise Refused("its message has the wrong shape")
        values = np.frombuffer(message.values, self.type)
        if not all(self._is_sound(values[part]) for part in self.parts):
            raise Refused(f"its message holds values that {self.rule.name} cannot send")
        proofs = self._check_proofs(message, values)
        if message.step // self.block > self.round:
            self.early[sender] = message
        elif message.step >= self.waiting.get(sender, self.round * self.block):
            self.waiting[sender], self.proofs[sender] = message.step, proofs
            for seat, part in zip(self.seats, self.parts, strict=True):
                seat.heard[sender] = values[part]

    def _check_proofs(self, message: Message, values: Any) -> dict[Fact, Record]:
        if message.records:
            raise Refused("its message has the wrong shape")
        return {}

    def _is_sound(self, values: Any) -> bool:
        top = values.max(initial=-np.inf) if values.dtype.kind == "f" else 0
        if getattr(self.rule, "sends_belief", False):
            if top == 0 and not getattr(self.rule, "always_normalises", True):
                return True
            return top <= BELIEF_TOLERANCE and abs(np.exp(values).sum() - 1) <= BELIEF_TOLERANCE
        return top < np.inf

    def forget(self, sender: int) -> None:
        self.waiting.pop(sender, None)

    def take(self, weights: Mapping[int, float]) -> list[Inbox]:
        senders = sorted(self.waiting)
        if not self.lasting:
            self.waiting.clear()
        given = [weights[sender] for sender in senders] if self.rule.weighted else []
        return [seat.inbox(senders, given) for seat in self.seats]

    def publish(self, arrays: list[Any], step: int) -> None:
        """Make `arrays`, one per question, what the agent has to say."""
        self.values = b"".join(array.astype(self.type, copy=False).tobytes() for array in arrays)
        if step // self.block > self.round:
            self.round, self.waiting, early, self.early = step // self.block, {}, self.early, {}
            for sender, message in early.items():
                self.put(sender, message)

    @property
    def news(self) -> object:
        """Changes whenever the agent has something new to say."""
        return self.values, self.round

    def body(self, listener: int | None) -> dict[str, Any]:
        return {"values": self.values, "records": self.held}

    def restore(self, held: list[Record]) -> None:
        self.held = held


def relayed_origins(rule: Rule, team: Team) -> Ints | None:
    """For a rule that relays what other agents say, whose word each cell of a message is; -1 for nobody's."""
    if isinstance(rule, Vote):
        return team.members
    if isinstance(rule, Cusum):
        return np.append(np.arange(team.size).repeat(team.hypotheses), -1)
    if isinstance(rule, Consensus):
        return np.arange(team.size).repeat(rule.layout(team).width // team.size)
    return None


class RelayMail(PlainMail):
    """For a rule with `relayed_origins`. Whatever a message says for an agent bears that agent's signature."""

    def __init__(self, job: Job, seats: list[Seat], notary: Notary) -> None:
        super().__init__(job, seats)
        self.notary, self.agent = notary, seats[0].me.agent
        self.origins = np.hstack([relayed_origins(job.rule, seat.lane.team) for seat in seats])  # type: ignore[misc]
        # Flags are gathered from many messages, so each is signed apart. An entry travels whole.
        self.has_flags = self.type == np.uint8
        self.words = 1 if self.has_flags else len(seats[0].sending) // len(job.setting.agents)
        most_facts = 2 * self.size if self.has_flags else len(self.origins) // self.words
        self.most_bytes += self.size + most_facts * (wire.SIGNATURE_BYTES + wire.ITEM_OVERHEAD)

    def _facts(self, values: Any) -> Iterator[Fact]:
        cells = values.reshape(-1, self.words)
        for row in np.flatnonzero(cells.any(axis=1) & (self.origins[:: self.words] >= 0)).tolist():
            origin, place, entry = int(self.origins[row * self.words]), row.to_bytes(4, "little"), cells[row]
            if not self.has_flags:
                yield origin, place + entry.tobytes()
            elif entry[0] > sum(FLAGS):
                raise Refused(f"its message holds values that {self.rule.name} cannot send")
            else:
                yield from ((origin, place + bytes([flag])) for flag in FLAGS if entry[0] & flag)

    def _check_proofs(self, message: Message, values: Any) -> dict[Fact, Record]:
        proofs = {(record.origin, record.values): record for record in message.records}
        if proofs.keys() != set(self._facts(values)):
            raise Refused("its entries and their signatures do not match")
        for record in proofs.values():
            if record.checkpoint != 1 + message.step // self.block:
                raise Refused("it sent an entry of another round")
            self.notary.check(record)
        return proofs

    def publish(self, arrays: list[Any], step: int) -> None:
        checkpoint, kept = 1 + step // self.block, []
        known = [{(record.origin, record.values): record for record in self.held}, *self.proofs.values()]
        super().publish(arrays, step)
        for fact in self._facts(np.frombuffer(self.values, self.type)):
            found = (
                proofs[fact] for proofs in known if fact in proofs and proofs[fact].checkpoint == checkpoint
            )
            # Whatever the rule relays came with a proof, so what has none is the agent's own.
            kept.append(next(found, None) or self.notary.sign(self.agent, checkpoint, fact[1]))
        self.held = kept
