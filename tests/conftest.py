from pathlib import Path
from typing import NamedTuple

import pytest

from veridic.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        lines = [line for line in err.splitlines() if not line.startswith("Compiling")]
        return Outcome(ended.value.code, out, "\n".join(lines))

    return call


@pytest.fixture(scope="session")
def shared():
    """The folder of recordings beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the recordings are not beside the checkout")
    return folder
