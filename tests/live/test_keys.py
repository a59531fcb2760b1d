import tomllib

import pytest
from live.teams import NAMES, yard

import veridic
from veridic import InputError, Keyring


@pytest.fixture
def folder(tmp_path):
    veridic.keygen(yard(), tmp_path)
    return tmp_path


def test_secrets_are_private_and_the_roster_is_on_loopback(folder):
    assert {(folder / f"{name}.key").stat().st_mode & 0o777 for name in NAMES} == {0o600}
    one, other = Keyring.load(folder / "a.key"), Keyring.load(folder / "b.key")
    assert [member.address for member in one.roster.values()] == [f"127.0.0.1:{7400 + i}" for i in range(5)]
    assert one.secret.hex() not in (folder / "roster.toml").read_text()
    assert other.verify("a", b"text", one.sign(b"text"))
    assert not other.verify("c", b"text", one.sign(b"text"))


def test_nothing_is_overwritten_or_half_written(folder):
    for name in ("roster.toml", "a.key", "b.key"):
        (folder / name).unlink()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match=r"c\.key: it exists, and keys are never overwritten"):
        veridic.keygen(yard(), folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_addresses_and_odd_names(tmp_path):
    addresses = {"../up": "192.0.2.1", "b c": "robot.example:9", "é": "[2001:db8::1]", "d": "localhost"}
    result = veridic.keygen(yard(names=list(addresses)), tmp_path / "keys", addresses=addresses)
    roster = tomllib.loads((tmp_path / "keys" / "roster.toml").read_text("utf-8"))["agents"]
    assert [(entry["address"], entry.get("listen")) for entry in roster.values()] == [
        ("192.0.2.1:7400", None),
        ("robot.example:9", "0.0.0.0:9"),
        ("[2001:db8::1]:7402", None),
        ("localhost:7403", "127.0.0.1:7403"),
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["keys"]
    assert Keyring.load(result.keys["../up"]).name == "../up"


@pytest.mark.parametrize(
    ("addresses", "cause"),
    [
        ({"z": "192.0.2.1"}, "unknown agent"),
        ({"a": "tcp://192.0.2.1"}, "expected HOST:PORT"),
        ({"a": "192.0.2.1:70000"}, "expected HOST:PORT"),
        ({"a": "192.0.2.1:1", "b": "192.0.2.1:1"}, "agents.b: address: a has the same one"),
    ],
)
def test_bad_addresses_are_refused(tmp_path, addresses, cause):
    with pytest.raises(InputError, match=cause):
        veridic.keygen(yard(), tmp_path, addresses=addresses)
    assert not list(tmp_path.iterdir())


def test_bad_files_are_refused(folder):
    roster, (a, b) = folder / "roster.toml", (Keyring.load(folder / f"{name}.key") for name in "ab")
    text = roster.read_text()
    for old, new, cause in [
        ("format = 1", "format = 2", "format 2"),
        ("address", "adress", "agents.a: unknown key 'adress'"),
        (a.public[0], "0" * 64, "different runs of keygen"),
        (b.public[0], a.public[0], "agents.b: signing_key: a has the same one"),
        (b.public[1], "xyz", "agents.b: link_key"),
        ("[agents.a]", "[agents.a", "not valid TOML"),
    ]:
        roster.write_text(text.replace(old, new))
        with pytest.raises(InputError, match=f"roster.toml: .*{cause}"):
            Keyring.load(folder / "a.key")
    (folder / "a.key").chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        Keyring.load(folder / "a.key")
