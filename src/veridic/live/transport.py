"""Authenticated, encrypted links between the agents of a roster: ZeroMQ with CURVE. Nothing here blocks.

An agent speaks through the one socket on which it listens, and hears each peer through a socket of that
peer's own. So it can leave a flooder unread, and TCP then holds the flooder back, with no cost to the others.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import zmq

from veridic.errors import InputError
from veridic.live.keys import Keyring

QUEUED_FRAMES = 16
# Room for CURVE's handshake, which counts against the limit on a frame, and for its nonce and tag.
CURVE_BYTES = 1024
HANDSHAKE_MS = 5000
RECONNECT_MS, MOST_RECONNECT_MS = 50, 1000
# RFC 27, the ZeroMQ Authentication Protocol.
ZAP_ADDRESS, ZAP_VERSION, ZAP_ALLOW, ZAP_DENY = "inproc://zeromq.zap.01", b"1.0", b"200", b"400"

Socket = zmq.Socket[bytes]


def _has_input(socket: Socket) -> bool:
    return bool(int(socket.getsockopt(zmq.EVENTS)) & zmq.POLLIN)


class Transport:
    """`listeners` are the peers that may connect to hear this agent."""

    def __init__(self, keys: Keyring, listeners: Collection[str], most_bytes: int) -> None:
        self.keys, self.most_bytes, self.listeners = keys, most_bytes, list(listeners)
        self.allowed = {
            bytes.fromhex(keys.roster[name].link_key): b"%d" % index for index, name in enumerate(listeners)
        }
        self.context = zmq.Context()
        # Without a doorman, ZeroMQ would let in any key, so it comes first and leaves last.
        self.doorman = self.context.socket(zmq.REP)
        self.doorman.bind(ZAP_ADDRESS)
        self.mouth = self._socket(zmq.ROUTER, CURVE_BYTES, curve_server=True, zap_domain=b"veridic")
        self.ears: dict[str, Socket] = {}
        self.routes: dict[str, bytes] = {}
        """Each listener's latest connection."""
        self._mid_message = False
        self._broken: set[str] = set()

    def _socket(self, kind: int, most_bytes: int, **options: Any) -> Socket:
        socket = self.context.socket(kind)
        bounds = {"sndhwm": QUEUED_FRAMES, "rcvhwm": QUEUED_FRAMES, "maxmsgsize": most_bytes}
        common = {"linger": 0, "handshake_ivl": HANDSHAKE_MS, "curve_secretkey": self.keys.link_secret}
        for option, value in (bounds | common | options).items():
            setattr(socket, option, value)
        return socket

    def listen(self, address: str) -> str:
        """Listen on HOST:PORT, and return it. The port `*` stands for a free one."""
        self.mouth.ipv6 = address.startswith("[")
        try:
            self.mouth.bind(f"tcp://{address}")
        except zmq.ZMQError as error:
            advice = (
                "is this agent already running?"
                if error.errno == zmq.EADDRINUSE
                else "if that is not an address of this machine, give the agent a `listen` address in the roster"
            )
            raise InputError(
                f"cannot listen on {address}: {zmq.strerror(error.errno or 0)}; {advice}"
            ) from None
        return self.mouth.getsockopt_string(zmq.LAST_ENDPOINT).removeprefix("tcp://")

    def connect(self, peer: str, address: str) -> Socket:
        """Open the link on which `peer` is heard, in place of any that there was."""
        if peer in self.ears:
            self.ears[peer].close()
        self._broken.discard(peer)
        ear = self.ears[peer] = self._socket(
            zmq.DEALER,
            self.most_bytes + CURVE_BYTES,
            curve_publickey=bytes.fromhex(self.keys.roster[self.keys.name].link_key),
            curve_serverkey=bytes.fromhex(self.keys.roster[peer].link_key),
            # Together these send an empty frame on each new connection, which tells the peer where to speak.
            immediate=True,
            probe_router=True,
            reconnect_ivl=RECONNECT_MS,
            reconnect_ivl_max=MOST_RECONNECT_MS,
            ipv6=address.startswith("["),
        )
        ear.connect(f"tcp://{address}")
        return ear

    def admit(self) -> bool:
        """Answer one request to connect, if there is one."""
        if not _has_input(self.doorman):
            return False
        _, request, _, _, _, mechanism, *credentials = self.doorman.recv_multipart()
        user = self.allowed.get(credentials[0]) if mechanism == b"CURVE" else None
        self.doorman.send_multipart(
            [ZAP_VERSION, request, ZAP_ALLOW if user else ZAP_DENY, b"", user or b"", b""]
        )
        return True

    def meet(self) -> str | None:
        """Take one part of what listeners have sent, if there is any, and return whose it is."""
        if not _has_input(self.mouth):
            return None
        part = self.mouth.recv(copy=False)
        peer = self.listeners[int(part.get("User-Id"))]
        if not self._mid_message:
            self.routes[peer] = part.bytes
        self._mid_message = part.more
        return peer

    def send(self, peer: str, frame: bytes) -> None:
        """The frame is dropped if the peer is not connected, or is too far behind."""
        if peer in self.routes:
            self.mouth.send(self.routes[peer], zmq.SNDMORE)
            self.mouth.send(frame)

    def receive(self, peer: str) -> bytes | None:
        """The peer's next frame, if there is one. One in several parts ends the link, and reads as empty."""
        ear = self.ears[peer]
        if not _has_input(ear) or peer in self._broken:
            return None
        with suppress(zmq.Again):  # The peer has hung up since.
            frame = ear.recv(zmq.NOBLOCK)
            if ear.getsockopt(zmq.RCVMORE):
                self._broken.add(peer)
                return b""
            return frame
        return None

    def close(self) -> None:
        for socket in (*self.ears.values(), self.mouth, self.doorman):
            socket.close(linger=0)
        self.context.term()
