import socket
from contextlib import ExitStack

import pytest

import veridic


@pytest.fixture
def enrol(tmp_path):
    """Writes a scenario's keys. Its ports stay reserved, so an agent can reach nothing but its own team."""
    with ExitStack() as stack:

        def reserve():
            held = stack.enter_context(socket.socket())
            held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            held.bind(("127.0.0.1", 0))
            return f"127.0.0.1:{held.getsockname()[1]}"

        def write(scenario):
            addresses = {name: reserve() for name in scenario.agents}
            return veridic.keygen(scenario, tmp_path, addresses=addresses).keys

        yield write
