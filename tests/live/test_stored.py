"""Files in each released format must still open. A change that fails here needs a new format version.

`python -m live.test_stored`, run in `tests`, writes the state file of the current format.
"""

import tempfile
from pathlib import Path

from live.teams import NAMES, play, readings, team, yard

import veridic
from veridic.streaming.saving import FORMAT

HERE = Path(__file__).parent


def keys_in_format_1(folder):
    """Each secret is the agent's name, repeated."""
    roster = "format = 1\n"
    for port, name in enumerate(NAMES, 1):
        secret = name.encode() * 32
        signing, link = veridic.Keyring(name, secret, {}).public
        roster += (
            f'[agents.{name}]\naddress = "192.0.2.1:{port}"\nsigning_key = "{signing}"\nlink_key = "{link}"\n'
        )
        (folder / name).write_text(f'format = 1\nagent = "{name}"\nsecret = "{secret.hex()}"\n')
        (folder / name).chmod(0o600)
    (folder / "roster.toml").write_text(roster)
    return {name: veridic.Keyring.load(folder / name) for name in NAMES}


def twelve_steps(keys):
    agents = team(yard(), keys=keys)
    play(agents, readings(12))
    return agents


def test_a_mission_saved_in_format_1_goes_on(tmp_path):
    keys, saved = keys_in_format_1(tmp_path), (HERE / "format-1.state").read_bytes()
    steady, resumed = twelve_steps(keys), twelve_steps(keys)
    resumed["a"] = veridic.Agent(yard(), "a", keys=keys["a"], mission="m", saved=saved)
    veridic.Agent(yard(), "b", keys=keys["b"], mission="m").receive("a", resumed["a"].message)
    for agents in (steady, resumed):
        play(agents, readings(80, seed=1))
    assert resumed["a"].state.decided_at == steady["a"].state.decided_at
    assert (resumed["a"].decision, resumed["a"].steps) == ("mid", 92)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (HERE / f"format-{FORMAT}.state").write_bytes(
            twelve_steps(keys_in_format_1(Path(scratch)))["a"].save()
        )
