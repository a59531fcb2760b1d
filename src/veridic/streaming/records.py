"""What a `ledger` agent hears and says: signed records, from which it fills its own board."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np

from veridic.engine.job import Job
from veridic.rules.base import Inbox
from veridic.rules.ledger import records
from veridic.rules.ledger.state import CONVICTED, STORIES
from veridic.streaming import wire
from veridic.streaming.mail import Seat
from veridic.streaming.wire import Mark, Message, Notary, Record, Refused

NOTHING: Mark = 0, b""
# The mark of two records that conflict. No checkpoint is as late.
PAIR: Mark = 2**16 - 1, b""


def _conflict(one: Record, other: Record) -> bool:
    return one.checkpoint == other.checkpoint and one.values != other.values


class RecordMail:
    """It holds each origin's newest record, or two that conflict."""

    def __init__(self, job: Job, seats: list[Seat], notary: Notary) -> None:
        self.seats, self.notary, self.names = seats, notary, job.setting.agents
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
        self.kept: list[list[Record]] = [[] for _ in range(size)]
        self.marks = [NOTHING] * size
        self.known: dict[int, list[Mark]] = {}
        """What each peer last said that it holds."""
        self.waiting: dict[int, list[list[Record]]] = {}
        """Per origin, the news heard: single records, and pairs."""
        self._handles: list[int] = []

    def put(self, sender: int, message: Message) -> None:
        if (
            message.values
            or len(message.marks) != len(self.names)
            or len(message.records) > 2 * len(self.names)
        ):
            raise Refused("its message has the wrong shape")
        news = []
        for origin, group in groupby(message.records, lambda record: record.origin):
            sent = list(group)
            if sent in self.waiting.get(origin, ()) or (
                origin < len(self.kept) and sent == self.kept[origin]
            ):
                continue  # Most records come from several neighbours.
            self._check_shape(sent)
            if self._is_news(sent):
                for record in sent:
                    if not records.is_sound(self._values(record)):
                        raise Refused(
                            f"it sent a record of {self.names[origin]} with values that no readings give"
                        )
                    self.notary.check(record)
                news.append(sent)
        self.known[sender] = message.marks
        for sent in news:
            self.waiting.setdefault(sent[0].origin, []).append(sent)

    def _check_shape(self, sent: list[Record]) -> None:
        for record in sent:
            if record.origin >= len(self.names) or record.checkpoint > self.last_checkpoint:
                raise Refused("it sent a record of no agent, or of no checkpoint")
            if not 0 < len(record.values) == self.sizes[record.origin]:
                raise Refused("it sent a record of the wrong size")
        if len(sent) > 2 or (len(sent) == 2 and not _conflict(*sent)):
            raise Refused("it sent several records of one agent that are no proof of a lie")

    def _is_news(self, sent: list[Record]) -> bool:
        """A pair is news however old it is."""
        record, kept = sent[0], self.kept[sent[0].origin]
        if record.origin == self.agent or len(kept) == 2:
            return False
        return len(sent) > len(kept) or record.checkpoint > kept[0].checkpoint or _conflict(record, kept[0])

    def _values(self, record: Record) -> Any:
        return np.frombuffer(record.values, "<f8").reshape(-1, records.ROWS, self.options)

    def forget(self, sender: int) -> None:
        self.known.pop(sender, None)

    def take(self, weights: Mapping[int, float]) -> list[Inbox]:
        """All news is heard as one message, since under `ledger` it does not matter who relays a record."""
        senders = [0] if self.waiting else []
        for origin, heard in self.waiting.items():
            kept = self._choose(origin, heard)
            self._keep(origin, kept)
            for (seat, member), values in zip(self.places[origin], self._values(kept[0]), strict=True):
                seat.heard[0, member] = (
                    records.copy_in(seat.lane.setup, seat.me, member, kept[0].checkpoint, values)
                    if len(kept) == 1
                    else CONVICTED
                )
        self.waiting.clear()
        return [seat.inbox(senders, []) for seat in self.seats]

    def _choose(self, origin: int, news: list[list[Record]]) -> list[Record]:
        """A pair if there is one, or if a record conflicts with the newest or the one held; else the newest."""
        newest = max(news, key=lambda sent: (len(sent), sent[0].checkpoint))
        for other in (*self.kept[origin], *newest) if len(newest) == 1 else ():
            for (record,) in news:
                if _conflict(record, other):
                    return [other, record]
        return newest

    def _keep(self, origin: int, kept: list[Record]) -> None:
        self.kept[origin] = kept
        one = len(kept) == 1
        self.marks[origin] = (kept[0].checkpoint, wire.digest(kept[0].values)) if one else PAIR

    def publish(self, arrays: list[Any], step: int) -> None:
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
        self._keep(self.agent, [self.notary.sign(self.agent, checkpoint, values)])

    @property
    def news(self) -> object:
        return tuple(self.marks)

    def body(self, listener: int | None) -> dict[str, Any]:
        """Every record held, or only those that `listener` is not known to have."""
        theirs = self.known.get(-1 if listener is None else listener) or [NOTHING] * len(self.marks)
        lacking = [
            record
            for origin, (our, their) in enumerate(zip(self.marks, theirs, strict=True))
            if our != their and our[0] >= their[0] and origin != listener
            for record in self.kept[origin]
        ]
        return {"marks": self.marks, "records": lacking}

    @property
    def held(self) -> list[Record]:
        return [record for kept in self.kept for record in kept]

    @property
    def latest_step(self) -> int:
        """That of the newest record held."""
        return int(
            self.seats[0].lane.setup.checkpoints[max((one.checkpoint for one in self.held), default=0)]
        )

    def restore(self, held: list[Record]) -> None:
        for origin, kept in groupby(held, lambda record: record.origin):
            self._keep(origin, list(kept))
