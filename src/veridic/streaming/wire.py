"""An agent's message as bytes: the format version, and then MessagePack. docs/protocol.md specifies it."""

import hashlib
from functools import lru_cache
from typing import Annotated, Any, Protocol

import msgspec
import numpy as np

from veridic.declaration import Declaration
from veridic.errors import InputError
from veridic.limits import STEPS
from veridic.rules.ledger.checkpoints import carried, checkpoints
from veridic.scenario import Scenario
from veridic.scenario.digest import plain_digest
from veridic.scenario.setting import Group

FORMAT = 1
DIGEST_BYTES = 16
SIGNATURE_BYTES = 64
# The most that MessagePack and the small fields add to a message, and to each record or mark in it.
MESSAGE_OVERHEAD, ITEM_OVERHEAD = 128, 32


class Refused(Exception):
    """The peer's message counts as not sent. The text says why."""


class Record(msgspec.Struct, array_like=True, frozen=True, gc=False, forbid_unknown_fields=True):
    origin: Annotated[int, msgspec.Meta(ge=0)]
    checkpoint: Annotated[int, msgspec.Meta(ge=1, le=STEPS + 1)]
    values: bytes
    signature: Annotated[bytes, msgspec.Meta(max_length=SIGNATURE_BYTES)]


Mark = tuple[int, bytes]
"""The checkpoint and digest of the record that an agent holds of one origin."""


class Message(msgspec.Struct, array_like=True, gc=False, forbid_unknown_fields=True):
    mission: bytes
    models: bytes
    step: Annotated[int, msgspec.Meta(ge=0, le=STEPS)]
    values: bytes = b""
    marks: list[Mark] = []
    records: list[Record] = []


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Message).decode


def digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=DIGEST_BYTES).digest()


class Wire:
    """The messages of one mission of one scenario."""

    def __init__(self, scenario: Scenario, mission: str) -> None:
        self.mission, self.models = digest(mission.encode(errors="surrogatepass")), agreement_digest(scenario)

    def encode(self, step: int, **body: Any) -> bytes:
        return bytes([FORMAT]) + _encode(Message(self.mission, self.models, step, **body))

    def decode(self, frame: bytes, most: int) -> Message:
        if not isinstance(frame, bytes | bytearray | memoryview) or not frame:
            raise Refused("its message is empty, or not bytes")
        if frame[0] != FORMAT:
            raise Refused(f"its message is malformed, or in a format other than {FORMAT}")
        if len(frame) > most:
            raise Refused(f"its message is longer than the {most:,} bytes that this scenario allows")
        try:
            message = _decode(frame[1:])
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise Refused("its message is malformed") from None
        if message.models != self.models:
            raise Refused(
                "it runs a different scenario; every agent needs the same hypotheses, prior, agents, "
                "sensors, rule, faults and error"
            )
        if message.mission != self.mission:
            raise Refused("it is on a different mission")
        return message


class Signer(Protocol):
    """An agent's secret key, and its team's public ones."""

    def require(self, name: str, team: list[str]) -> None: ...
    def sign(self, statement: bytes) -> bytes: ...
    def verify(self, origin: str, statement: bytes, signature: bytes) -> bool: ...


class Notary:
    """Signs and checks the records of one mission. Without keys, every record passes."""

    def __init__(self, wire: Wire, keys: Signer | None, names: list[str]) -> None:
        self.keys, self.names = keys, names
        self.context = b"veridic record" + bytes([FORMAT]) + wire.mission + wire.models
        # Every neighbour relays the same records, and checking one costs as much as a whole step.
        self._is_genuine = lru_cache(maxsize=8 * len(names))(self._verify)

    def sign(self, origin: int, checkpoint: int, values: bytes) -> Record:
        signature = self.keys.sign(self._statement(origin, checkpoint, values)) if self.keys else b""
        return Record(origin, checkpoint, values, signature)

    def check(self, record: Record) -> None:
        if not self._is_genuine(record):
            raise Refused(f"it sent a record that {self.names[record.origin]} did not sign for this mission")

    def _verify(self, record: Record) -> bool:
        statement = self._statement(record.origin, record.checkpoint, record.values)
        return not self.keys or self.keys.verify(self.names[record.origin], statement, record.signature)

    def _statement(self, origin: int, checkpoint: int, values: bytes) -> bytes:
        return self.context + origin.to_bytes(4, "little") + checkpoint.to_bytes(8, "little") + values


def agreement_digest(scenario: Scenario) -> bytes:
    """A digest of all that agents must agree on. It ignores how the file is laid out, and what is simulated."""
    known = vars(scenario)
    if "_agreement" not in known:
        setting, network = scenario.setting, scenario.network
        sensors = {}
        for group in setting.groups:
            described = _canonical(_table(group.sensor) or [group.sensor.name, _probe(group)]).hex()
            sensors.update(dict.fromkeys(group.agents.tolist(), described))
        schedule = checkpoints(STEPS)
        known["_agreement"] = _canonical(
            {
                "agents": [[name, sensors[index]] for index, name in enumerate(setting.agents)],
                "rule": _table(scenario.rule) or scenario.rule.name,
                "independent": setting.independent,
                # Where agents fly is part of what their sensors mean.
                "routes": _table(msgspec.structs.replace(network, loss=0.0, flip=0.0))
                if network.name == "routes"
                else None,
                "schedule": schedule[carried(len(schedule))] if scenario.rule.proves else None,
                **{
                    key: getattr(scenario, key)
                    for key in ("hypotheses", "prior", "faults", "error", "chains", "calibration")
                },
            }
        )
    return known["_agreement"]


def _canonical(value: Any) -> bytes:
    plain = msgspec.to_builtins(value, enc_hook=lambda array: array.tolist())
    return bytes.fromhex(plain_digest(plain))[:DIGEST_BYTES]


def _table(declaration: Declaration) -> dict[str, Any] | None:
    try:
        return declaration.to_table()
    except InputError:
        return None


def _probe(group: Group) -> list[str]:
    """A sensor that exists only in Python is known by how it scores a few readings."""
    if any(symbols is not None for symbols in group.model.symbols):
        return []
    readings = np.array([-10, -1, 0, 0.25, 0.5, 1, 2, 10, 100.0])[:, None].repeat(len(group.model.symbols), 1)
    try:
        with np.errstate(all="ignore"):
            scores = group.model.log_likelihood(readings, np.ones(len(readings), np.int64))
    except (ValueError, LookupError, ArithmeticError):  # They may lie outside what the user's code takes.
        return []
    return [f"{score:.5g}" for score in scores.ravel()]
