"""An agent's whole state as bytes: a signature line, the format version, a checksum, and then MessagePack."""

from typing import Any

import msgspec
import numpy as np

from veridic.errors import InputError
from veridic.streaming.wire import DIGEST_BYTES, Record, digest

MAGIC = b"veridic state\n"
# The arrays are the rule's own, so a change to a rule's layout needs a new version, and a reader for the old.
FORMAT = 1


class Saved(msgspec.Struct):
    agent: str
    mission: str
    models: bytes
    signed: bool
    step: int
    sizes: list[int]
    arrays: list[tuple[bytes, bytes]]
    """Of each, a bit per entry that is set unless the entry is zero, and then those entries, little-endian."""
    records: list[Record]


def pack(arrays: list[Any], **fields: Any) -> bytes:
    raw = []
    for array in arrays:
        used = array != 0
        raw.append((np.packbits(used).tobytes(), array[used].astype(array.dtype.newbyteorder("<")).tobytes()))
    body = msgspec.msgpack.encode(Saved(sizes=[array.nbytes for array in arrays], arrays=raw, **fields))
    return MAGIC + bytes([FORMAT]) + digest(body) + body


def unpack(data: bytes, arrays: list[Any], agent: str, mission: str, models: bytes, signed: bool) -> Saved:
    """Fill `arrays`, if `data` is the state of this very agent."""
    rest = data.removeprefix(MAGIC)
    if not data.startswith(MAGIC) or not rest:
        raise InputError("this is not an agent's saved state")
    if rest[0] != FORMAT:
        raise InputError(
            f"the state is in format {rest[0]}, and this release reads {FORMAT}; upgrade veridic"
        )
    checksum, body = rest[1 : 1 + DIGEST_BYTES], rest[1 + DIGEST_BYTES :]
    if digest(body) != checksum:
        raise InputError("the state is damaged; start a new mission, or go on without this agent")
    saved = msgspec.msgpack.decode(body, type=Saved)
    for what, found, wanted in (("agent", saved.agent, agent), ("mission", saved.mission, mission)):
        if found != wanted:
            raise InputError(f"the state is of the {what} {found!r}, not {wanted!r}")
    if saved.models != models or saved.sizes != [array.nbytes for array in arrays]:
        raise InputError(
            "the state was saved under a different scenario; restore that one, or start a new mission"
        )
    if saved.signed != signed:
        raise InputError(f"the state was saved by an agent {'with' if saved.signed else 'without'} keys")
    for array, (bits, raw) in zip(arrays, saved.arrays, strict=True):
        used = np.unpackbits(np.frombuffer(bits, np.uint8), count=array.size).view(bool).reshape(array.shape)
        array[~used & (array != 0)] = 0
        array[used] = np.frombuffer(raw, array.dtype.newbyteorder("<"))
    return saved
