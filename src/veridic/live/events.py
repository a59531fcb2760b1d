"""What a live agent reports. Each is one line of JSON, with its kind under `event`."""

import msgspec


class Event(msgspec.Struct, tag_field="event", frozen=True):
    agent: str
    step: int
    """That of the agent's last reading."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()


class Started(Event, tag="started", frozen=True):
    """Readings are wanted from `step` + 1. A resumed agent then repeats its rulings, decision and suspects."""

    mission: str
    rule: str
    guarantee: str
    statement: str


class Read(Event, tag="read", frozen=True):
    """A reading has been taken, and the events that it caused have gone out. Reported only on request."""

    best: str


class RuledOut(Event, tag="ruled_out", frozen=True):
    hypothesis: str


class Decided(Event, tag="decided", frozen=True):
    hypothesis: str
    decided_at: int
    guarantee: str


class NothingFits(Event, tag="nothing_fits", frozen=True):
    """Every hypothesis is ruled out, so the models do not fit the readings."""


class Suspect(Event, tag="suspect", frozen=True):
    peer: str


class PeerUp(Event, tag="peer_up", frozen=True):
    peer: str


class PeerDown(Event, tag="peer_down", frozen=True):
    peer: str


class PeerRefused(Event, tag="peer_refused", frozen=True):
    """A message counted as not sent. Each reason is reported once per peer."""

    peer: str
    reason: str
