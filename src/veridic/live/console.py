"""`agent`: a live agent that takes readings from standard input and prints its events."""

import asyncio
import codecs
import csv
import json
import os
import selectors
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

from veridic.errors import InputError
from veridic.live import events
from veridic.live.keys import Keyring
from veridic.live.node import LiveAgent
from veridic.scenario import Source, load
from veridic.tables.symbols import as_number, fold

MOST_LINE_BYTES = 2**20
FORMS = '{"step": 1, "reading": VALUE} or STEP,VALUE'


def agent(
    scenario: Source,
    key: str | PathLike[str],
    *,
    mission: str,
    roster: str | PathLike[str] | None = None,
    state: str | PathLike[str] | None = None,
    new: bool = False,
    linger: float | None = None,
    acknowledge: bool = False,
    **changes: Any,
) -> int:
    """Run until stopped, or for `linger` seconds after the input ends. Returns how many lines were refused.

    `changes` replace the scenario's `rule`, `faults` or `error`. For the rest, see `LiveAgent`.
    """
    if linger is not None and not linger >= 0:
        raise InputError(f"linger: must be a number of seconds, 0 or more, not {linger}")
    keys = Keyring.load(key, roster)
    path = state or Path(key).with_name(f"{Path(key).stem}.{quote(mission, safe='', errors='replace')}.state")
    live = LiveAgent(
        load(scenario).replace(**changes),
        keys,
        mission=mission,
        state=path,
        new=new,
        acknowledge=acknowledge,
        on_event=_print,
    )
    feed = _Feed(live)
    # Unlike the default selector, this one accepts a plain file as standard input.
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selectors.SelectSelector())) as runner:
        runner.run(_serve(feed, linger))
    return feed.refused


def _print(event: events.Event) -> None:
    sys.stdout.write(event.to_json() + "\n")
    sys.stdout.flush()
    if isinstance(event, events.PeerRefused):
        print(f"veridic: ignoring {event.peer}: {event.reason}", file=sys.stderr)


async def _serve(feed: "_Feed", linger: float | None) -> None:
    async def play() -> None:
        await feed.run()
        if linger is None:
            print("The input has ended. Relaying for the others until stopped.", file=sys.stderr)
        await asyncio.sleep(float("inf") if linger is None else linger)

    async def watch() -> None:
        async for _ in feed.live.events():  # There are none, but it raises what stops the agent.
            pass

    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    async with feed.live:
        tasks = [asyncio.create_task(work) for work in (play(), watch(), stopped.wait())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            ends = await asyncio.gather(*tasks, return_exceptions=True)
        for error in ends:
            if isinstance(error, Exception):
                raise error


class _Feed:
    """A line that is refused is reported, and its step is missing. The agent goes on, since others need it."""

    def __init__(self, live: LiveAgent) -> None:
        self.live, self.refused = live, 0
        self.header: list[str] | None = None

    async def run(self) -> None:
        number = 0
        async for line in _lines(sys.stdin.fileno()):
            number += 1
            try:
                if parsed := self._parse(line):
                    await self.live.read(reading=parsed[1], step=parsed[0])
            except InputError as error:
                if error is self.live.failure:
                    raise
                self.refused += 1
                print(f"veridic: standard input, line {number}: {error}", file=sys.stderr)

    def _parse(self, line: bytes) -> tuple[Any, Any] | None:
        """The step and the reading, or None for a blank line or a header."""
        if len(line) > MOST_LINE_BYTES:
            raise InputError(f"the line is past the limit of {MOST_LINE_BYTES >> 20} MB")
        try:
            text = line.removeprefix(codecs.BOM_UTF8).decode().strip(" \r")
            if text.startswith("{"):
                return _from_object(json.loads(text))
            delimiter = next((letter for letter in text if letter in ",;\t"), ",")
            (row,) = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
            cells = [cell.strip() for cell in row]
        except UnicodeDecodeError:
            raise InputError("it is not UTF-8 text") from None
        except (ValueError, csv.Error, RecursionError) as error:
            raise InputError(f"expected {FORMS}: {error}") from None
        if not any(cells):
            return None
        # A symbol may be called "step" too, but then the line also holds its step's number.
        if self.header is None and "step" in map(fold, cells) and as_number(cells[0]) is None:
            self.header = ["step" if fold(cell) == "step" else cell for cell in cells]
            return None
        if self.header is None:
            if len(cells) < 2:
                raise InputError(f"expected {FORMS}, not {text[:80]!r}")
            return _step(cells[0]), cells[1:]
        if len(cells) != len(self.header):
            raise InputError(f"there are {len(cells)} cells, and the header has {len(self.header)}")
        named = dict(zip(self.header, cells, strict=True))
        if fold(named["step"]) == "step":  # The feed has started again.
            return None
        return _step(named.pop("step")), named


def _from_object(row: dict[str, Any]) -> tuple[Any, Any]:
    if "step" not in row:
        raise InputError("the key 'step' is required, so that a restart cannot count a reading twice")
    return _step(row.pop("step")), row.get("reading", row)


def _step(cell: Any) -> Any:
    """A whole number, however it is written. Anything else is left for the agent to refuse."""
    number = None if isinstance(cell, bool) else as_number(str(cell)[:40])
    return int(number) if number is not None and abs(number) < 10**20 and number == int(number) else cell


async def _lines(descriptor: int) -> AsyncIterator[bytes]:
    """Each line. One past the limit is cut short, so that memory is bounded."""
    loop, rest = asyncio.get_running_loop(), b""
    while True:
        readable = asyncio.Event()
        loop.add_reader(descriptor, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(descriptor)
        with suppress(BlockingIOError):
            data = os.read(descriptor, 2**16)
            if not data:
                break
            *lines, rest = (rest + data).split(b"\n")
            rest = rest[: MOST_LINE_BYTES + 1]
            for line in lines:
                yield line
    if rest:
        yield rest
