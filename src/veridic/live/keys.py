"""Secret key files, the public roster, and what an agent does with them."""

import hashlib
import ipaddress
import os
import re
import secrets
import socket
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar
from urllib.parse import quote

import msgspec
import tomli_w
from nacl.exceptions import BadSignatureError
from nacl.public import PrivateKey
from nacl.signing import SigningKey, VerifyKey

from veridic.declaration import convert
from veridic.errors import InputError, at, listing, unknown
from veridic.limits import require_count
from veridic.result import Result, text_table

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType

    from veridic.scenario import Source

FORMAT = 1
ROSTER = "roster.toml"
LOOPBACK = "127.0.0.1"
FIRST_PORT = 7400
MOST_AGENTS = 256
MOST_BYTES = 2**20

Key = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]
S = TypeVar("S", bound=msgspec.Struct)


class Member(msgspec.Struct, frozen=True, omit_defaults=True):
    """An agent's entry in the roster."""

    address: str
    """HOST:PORT, where the others reach it."""
    signing_key: Key
    link_key: Key
    listen: str | None = None
    """HOST:PORT to listen on, where that is not `address`."""


class _Roster(msgspec.Struct):
    format: int
    agents: dict[str, Any]


class _KeyFile(msgspec.Struct):
    format: int
    agent: str
    secret: Key


def split_address(address: str) -> tuple[str, int]:
    """The host, in brackets if it is IPv6, and the port."""
    found = re.fullmatch(r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9][A-Za-z0-9._-]*):([0-9]{1,5})", address)
    if not found or not 0 < int(found[2]) < 2**16:
        raise InputError(f"expected HOST:PORT, such as 192.0.2.7:{FIRST_PORT}, not {address!r}")
    return found[1], int(found[2])


class Keyring:
    """One agent's secret, from which its signing and link keys derive, and its team's roster."""

    def __init__(self, name: str, secret: bytes, roster: Mapping[str, Member]) -> None:
        self.name, self.secret, self.roster = name, secret, roster
        signing, link = (
            hashlib.blake2b(key=secret, person=purpose, digest_size=32).digest()
            for purpose in (b"veridic signing", b"veridic link")
        )
        self._signing, self.link_secret = SigningKey(signing), link
        self.public = bytes(self._signing.verify_key).hex(), bytes(PrivateKey(link).public_key).hex()

    @classmethod
    def generate(cls, names: Iterable[str]) -> "dict[str, Keyring]":
        """Fresh keys for a team, by name, that exist only in memory."""
        roster: dict[str, Member] = {}
        rings = {str(name): cls(str(name), secrets.token_bytes(32), roster) for name in names}
        roster.update((name, Member("", *ring.public)) for name, ring in rings.items())
        return rings

    @classmethod
    def load(cls, key: str | PathLike[str], roster: str | PathLike[str] | None = None) -> "Keyring":
        """Read a key file, and the roster, which by default is beside it."""
        path = Path(key)
        with at(path):
            file = _read(path, _KeyFile)
            if os.name == "posix" and path.stat().st_mode & 0o077:
                raise InputError("other users may read or change this secret; run chmod 600 on it")
        listed = path.with_name(ROSTER) if roster is None else Path(roster)
        with at(listed):
            ring = cls(file.agent, bytes.fromhex(file.secret), _members(_read(listed, _Roster).agents))
            member = ring.roster.get(ring.name)
            if member is None or (member.signing_key, member.link_key) != ring.public:
                raise InputError(
                    f"it does not list the key in {path}; they come from different runs of keygen"
                )
        return ring

    def require(self, name: str, team: list[str]) -> None:
        if name != self.name:
            raise InputError(f"these are the keys of {self.name!r}, not {name!r}")
        if absent := [member for member in team if member not in self.roster]:
            raise InputError(f"the roster has no key for {listing(absent)}; run keygen on this scenario")

    def sign(self, statement: bytes) -> bytes:
        return self._signing.sign(statement).signature

    def verify(self, origin: str, statement: bytes, signature: bytes) -> bool:
        try:
            VerifyKey(bytes.fromhex(self.roster[origin].signing_key)).verify(statement, signature)
        except (BadSignatureError, ValueError):  # The second is a signature of the wrong length.
            return False
        return True


def _read(path: Path, declared: type[S]) -> S:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise InputError(f"the file is past the limit of {MOST_BYTES >> 20} MB")
        table = tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save the file as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None
    if isinstance(table.get("format"), int) and table["format"] != FORMAT:
        raise InputError(
            f"it is in format {table['format']!r}, and this release reads {FORMAT}; upgrade veridic"
        )
    return convert(table, declared)


def _members(tables: Mapping[str, Any]) -> dict[str, Member]:
    members, owners = {}, dict[str, str]()
    for name, table in tables.items():
        with at(f"agents.{name}"):
            members[name] = member = convert(table, Member)
            for key in ("address", "listen"):
                with at(key):
                    split_address(getattr(member, key) or member.address)
            for key in ("address", "signing_key", "link_key"):
                # Whoever held two agents' keys would count as two of the team.
                if owners.setdefault(getattr(member, key), name) != name:
                    raise InputError(f"{key}: {owners[getattr(member, key)]} has the same one")
    return members


class KeygenResult(Result, kw_only=True):
    roster: str
    keys: dict[str, str]
    """Each agent's secret key file."""
    addresses: dict[str, str]

    def _rows(self) -> list[list[object]]:
        return [[name, self.addresses[name], path] for name, path in self.keys.items()]

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self._rows(), schema=["agent", "address", "key"], orient="row")

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        advice = Text(f"Give each agent its own key file and no other, with a copy of {self.roster}.")
        return Group(text_table(["agent", "address", "secret key"], self._rows()), advice)


def keygen(
    scenario: "Source",
    output: str | PathLike[str] = "keys",
    *,
    addresses: Mapping[str, str] | None = None,
    port: int = FIRST_PORT,
) -> KeygenResult:
    """Write a secret key file per agent and the public roster into the folder `output`. Nothing is overwritten.

    Args:
        addresses: HOST or HOST:PORT by agent. The others are on loopback.
        port: The first agent's port, where its address gives none; the next agents count up from it.
            With 0, each gets one that is now free on this machine.
    """
    from veridic.scenario import load

    names, folder = list(load(scenario).agents), Path(output)
    require_count("the number of live agents", len(names), MOST_AGENTS)
    require_count("port", port, 2**16 - len(names), least=0)
    for name in (addresses or {}).keys() - set(names):
        raise unknown("agent", name, names)
    rings, tables = Keyring.generate(names), {}
    for name, number in zip(
        names, range(port, port + len(names)) if port else _free(len(names)), strict=True
    ):
        given = (addresses or {}).get(name, LOOPBACK)
        address = given if re.search(r":[0-9]*$", given) else f"{given}:{number}"
        with at(f"agents.{name}: address"):
            tables[name] = msgspec.to_builtins(Member(address, *rings[name].public, _listen(address)))
    _members(tables)
    paths = {name: folder / f"{quote(name, safe='')}.key" for name in names}
    files = {folder / ROSTER: _Roster(FORMAT, tables)} | {
        paths[name]: _KeyFile(FORMAT, name, ring.secret.hex()) for name, ring in rings.items()
    }
    _write_new(folder, files)
    return KeygenResult(
        roster=str(folder / ROSTER),
        keys={name: str(path) for name, path in paths.items()},
        addresses={name: table["address"] for name, table in tables.items()},
    )


def _listen(address: str) -> str | None:
    """A host name means nothing to a listening socket, so the roster says where to listen."""
    host, port = split_address(address)
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return f"{LOOPBACK if host == 'localhost' else '0.0.0.0'}:{port}"
    return None


def _free(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in held]


def _write_new(folder: Path, files: Mapping[Path, Any]) -> None:
    """Write all of the files or none."""
    with ExitStack() as undo:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for path, content in files.items():
                mode = 0o600 if isinstance(content, _KeyFile) else 0o644
                descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
                undo.callback(path.unlink)
                with os.fdopen(descriptor, "wb") as file:
                    tomli_w.dump(msgspec.to_builtins(content), file)
        except FileExistsError as error:
            raise InputError(
                f"{error.filename}: it exists, and keys are never overwritten; choose another folder with -o"
            ) from None
        except OSError as error:
            raise InputError(f"{error.filename or folder}: cannot write it: {error.strerror}") from None
        undo.pop_all()
