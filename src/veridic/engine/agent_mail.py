"""Between messages and a rule's arrays: what an agent has heard and not yet used, and what it has to say."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from veridic.engine import agent_wire as wire
from veridic.engine.agent_wire import Mark, Message, Record, Refused, Wire
from veridic.engine.cast import BELIEF_TOLERANCE
from veridic.engine.job import Job, Lane
from veridic.rules.base import Inbox, Me
from veridic.rules.ledger import records
from veridic.rules.ledger.state import CONVICTED, STORIES


class Signer(Protocol):
    """An agent's secret key, and its team's public ones."""

    def require(self, name: str, team: list[str]) -> None: ...
    def sign(self, statement: bytes) -> bytes: ...
    def verify(self, origin: str, statement: bytes, signature: bytes) -> bool: ...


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
    """For a rule whose message is its own array. Each sender's latest waits for the next step."""

    def __init__(self, job: Job, seats: list[Seat]) -> None:
        self.rule, self.seats = job.rule, seats
        self.type = seats[0].sending.dtype.newbyteorder("<")
        self.ends = np.cumsum([len(seat.sending) for seat in seats]).tolist()
        self.size = self.ends[-1] * self.type.itemsize
        self.most_bytes = wire.MESSAGE_OVERHEAD + self.size
        self.waiting: dict[int, int] = {}
        """The step of each sender's message."""
        self.lasting = False
        """Whether a message is heard at every step until it is replaced or forgotten."""

    def put(self, sender: int, message: Message) -> None:
        if len(message.values) != self.size or message.marks or message.records:
            raise Refused("its message has the wrong shape")
        values = np.frombuffer(message.values, self.type)
        parts = [
            values[end - len(seat.sending) : end] for seat, end in zip(self.seats, self.ends, strict=True)
        ]
        if not all(map(self._is_sound, parts)):
            raise Refused(f"its message holds values that {self.rule.name} cannot send")
        if message.step >= self.waiting.get(sender, 0):
            self.waiting[sender] = message.step
            for seat, part in zip(self.seats, parts, strict=True):
                seat.heard[sender] = part

    def _is_sound(self, values: Any) -> bool:
        top = values.max(initial=-np.inf) if values.dtype.kind == "f" else 0
        if getattr(self.rule, "sends_belief", False):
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

    def publish(self, arrays: list[Any]) -> None:
        """Make `arrays`, one per question, what the agent has to say."""
        self.values = b"".join(array.astype(self.type, copy=False).tobytes() for array in arrays)

    def body(self, listener: int | None) -> dict[str, Any]:
        return {"values": self.values}


NOTHING: Mark = 0, b""


class RecordMail:
    """For `ledger`. It holds each origin's newest record, or two that conflict, and fills the agent's board."""

    def __init__(self, job: Job, seats: list[Seat], link: Wire, signer: Signer | None) -> None:
        self.seats, self.wire, self.signer, self.names = seats, link, signer, job.setting.agents
        self.agent, self.options, size = seats[0].me.agent, job.setting.space.options, len(self.names)
        self.places = [
            [(seat, member) for seat in seats if (member := int(seat.lane.setup.member_of[origin])) >= 0]
            for origin in range(size)
        ]
        """Per origin, the questions on which it has something to say."""
        self.sizes = [8 * records.ROWS * self.options * len(places) for places in self.places]
        self.last_checkpoint = len(seats[0].lane.setup.checkpoints) - 1
        extra = size * (wire.DIGEST_BYTES + 2 * wire.SIGNATURE_BYTES + 3 * wire.ITEM_OVERHEAD)
        self.most_bytes = wire.MESSAGE_OVERHEAD + 2 * sum(self.sizes) + extra
        self.held: list[list[Record]] = [[] for _ in range(size)]
        self.marks = [NOTHING] * size
        self.known: dict[int, list[Mark]] = {}
        """What each peer last said that it holds."""
        self.waiting: dict[int, dict[tuple[int, bytes], Record]] = {}
        self._handles: list[int] = []
        self._flaw = lru_cache(maxsize=8 * size)(self._find_flaw)

    def put(self, sender: int, message: Message) -> None:
        if (
            message.values
            or len(message.marks) != len(self.names)
            or len(message.records) > 2 * len(self.names)
        ):
            raise Refused("its message has the wrong shape")
        news = [record for record in message.records if self._is_news(record)]
        for flaw in filter(None, map(self._flaw, news)):
            raise Refused(flaw)
        self.known[sender] = message.marks
        for record in news:
            self.waiting.setdefault(record.origin, {})[record.checkpoint, record.values] = record

    def _is_news(self, record: Record) -> bool:
        origin = record.origin
        if origin >= len(self.names) or record.checkpoint > self.last_checkpoint:
            raise Refused("it sent a record of no agent, or of no checkpoint")
        if not 0 < len(record.values) == self.sizes[origin]:
            raise Refused("it sent a record of the wrong size")
        held = self.marks[origin][0]
        if origin == self.agent or record.checkpoint < held:
            return False
        return record.checkpoint > held or record.values != self.held[origin][0].values

    def _find_flaw(self, record: Record) -> str | None:
        name = self.names[record.origin]
        if not records.is_sound(self._values(record)):
            return f"it sent a record of {name} with values that no readings give"
        statement = self.wire.statement(record.origin, record.checkpoint, record.values)
        if self.signer and not self.signer.verify(name, statement, record.signature):
            return f"it sent a record that {name} did not sign for this mission"
        return None

    def _values(self, record: Record) -> Any:
        return np.frombuffer(record.values, "<f8").reshape(-1, records.ROWS, self.options)

    def forget(self, sender: int) -> None:
        self.known.pop(sender, None)

    def take(self, weights: Mapping[int, float]) -> list[Inbox]:
        """All news is heard as one message, since under `ledger` it does not matter who relays a record."""
        senders = [0] if self.waiting else []
        for origin, heard in self.waiting.items():
            kept = self._choose(origin, list(heard.values()))
            self.hold(origin, kept)
            for (seat, member), values in zip(self.places[origin], self._values(kept[0]), strict=True):
                seat.heard[0, member] = (
                    records.copy_in(seat.lane.setup, seat.me, member, kept[0].checkpoint, values)
                    if len(kept) == 1
                    else CONVICTED
                )
        self.waiting.clear()
        return [seat.inbox(senders, []) for seat in self.seats]

    def _choose(self, origin: int, news: list[Record]) -> list[Record]:
        """The newest record, unless some record conflicts with it or with the one held."""
        newest = max(news, key=lambda record: record.checkpoint)
        for other in (*self.held[origin], newest):
            for record in news:
                if record.checkpoint == other.checkpoint and record.values != other.values:
                    return [other, record]
        return [newest]

    def hold(self, origin: int, kept: list[Record]) -> None:
        self.held[origin] = kept
        one = len(kept) == 1
        self.marks[origin] = (kept[0].checkpoint, wire.digest(kept[0].values)) if one else (CONVICTED, b"")

    def publish(self, arrays: list[Any]) -> None:
        """Sign the agent's own record in `arrays`, one message per question, if it is a new one."""
        places = self.places[self.agent]
        handles = [
            int(array[member])
            for seat, array in zip(self.seats, arrays, strict=True)
            if (member := seat.lane.setup.member_of[self.agent]) >= 0
        ]
        if handles == self._handles or not all(handles):
            return
        values = b"".join(
            records.copy_out(seat.lane.setup, seat.me, member, handle).astype("<f8").tobytes()
            for (seat, member), handle in zip(places, handles, strict=True)
        )
        checkpoint, self._handles = handles[0] // STORIES, handles
        signature = (
            self.signer.sign(self.wire.statement(self.agent, checkpoint, values)) if self.signer else b""
        )
        self.hold(self.agent, [Record(self.agent, checkpoint, values, signature)])

    def body(self, listener: int | None) -> dict[str, Any]:
        """Every record held, or only those that `listener` is not known to have."""
        theirs = self.known.get(-1 if listener is None else listener) or [NOTHING] * len(self.marks)
        lacking = [
            record
            for origin, (our, their) in enumerate(zip(self.marks, theirs, strict=True))
            if our != their and our[0] >= their[0] and origin != listener
            for record in self.held[origin]
        ]
        return {"marks": self.marks, "records": lacking}
