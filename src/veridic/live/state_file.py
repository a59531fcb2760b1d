"""The file in which a live agent keeps its state."""

import os
from pathlib import Path

from veridic.errors import InputError


class StateFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def open(self, new: bool) -> bytes | None:
        """The saved state, or None for a `new` agent."""
        try:
            saved = self.path.read_bytes()
        except FileNotFoundError:
            if new:
                return None
            raise InputError(
                f"{self.path}: there is no saved state. Add --new if this agent has never been on this mission; "
                "to rejoin from nothing would be a second try against the error bound"
            ) from None
        except OSError as error:
            raise InputError(f"{self.path}: cannot read it: {error.strerror}") from None
        if new:
            raise InputError(f"{self.path}: it exists; leave out --new to resume, or start another mission")
        return saved

    def write(self, state: bytes) -> None:
        """Replace the file. Once this returns, the state survives a power cut."""
        # One fixed name, so that crashes leave at most one stray file.
        temporary = self.path.with_name(f".{self.path.name}.new")
        try:
            with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(state)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(self.path)
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            raise InputError(f"{self.path}: cannot save the state: {error.strerror}") from None
