"""Gets a message to an open call, whichever worker holds it: a cancellation, or a user's answer.

An address lies within one credential, so no agent can write to another's call.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import cycle
from typing import Self
from uuid import UUID

from gateway import logs
from gateway.core.model import MAX_CREDENTIAL_LIFE
from gateway.gate.watch import CROWD, TICK_SECONDS
from gateway.store import letters
from gateway.store.database import Database, Unavailable
from gateway.store.gate import Caller
from gateway.store.letters import Address

CANCEL = b""
MOST_PARKED = 20

_LETTER_LIFE = timedelta(seconds=30)
_CROWDED_TURNS = 8  # a crowd's letters are collected in one turn of so many


class Box:
    """Receives for as long as it is entered."""

    __slots__ = ("_boxes", "_letters", "address", "cancelled", "opened_at", "organization_id")

    def __init__(self, boxes: dict[Address, list[Box]], caller: Caller, name: str) -> None:
        self._boxes = boxes
        self.organization_id, self.address = caller.organization_id, (caller.credential_id, name)
        self.opened_at = time.monotonic()
        self.cancelled = False
        self._letters: asyncio.Queue[bytes] | None = None

    def __enter__(self) -> Self:
        self._boxes.setdefault(self.address, []).append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._boxes[self.address].remove(self)
        if not self._boxes[self.address]:
            del self._boxes[self.address]

    def put(self, body: bytes) -> None:
        self.cancelled |= body == CANCEL
        if self._letters:
            self._letters.put_nowait(body)

    @contextmanager
    def expecting(self) -> Iterator[asyncio.Queue[bytes]]:
        """At any other time a letter is dropped, or an agent could pile them up."""
        self._letters = asyncio.Queue()
        try:
            yield self._letters
        finally:
            self._letters = None


class Mail:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._boxes: dict[Address, list[Box]] = {}
        self._parked: dict[UUID, list[Box]] = {}

    def box(self, caller: Caller, name: str) -> Box:
        return Box(self._boxes, caller, name)

    @contextmanager
    def parked(self, caller: Caller, box: Box) -> Iterator[None]:
        """For a call that waits with no connection behind it. Past an agent's share, its oldest is cancelled."""
        waiting = self._parked.setdefault(caller.agent_id, [])
        waiting.append(box)
        for oldest in waiting[:-MOST_PARKED]:
            oldest.put(CANCEL)
        try:
            yield
        finally:
            waiting.remove(box)
            if not waiting:
                del self._parked[caller.agent_id]

    async def post(self, caller: Caller, name: str, body: bytes) -> None:
        if not self._deliver((caller.credential_id, name), body):
            async with self._database.transaction(caller.organization_id) as tx:
                await letters.post(tx, (caller.credential_id, name), body, _LETTER_LIFE)

    async def note(self, caller: Caller, name: str, body: bytes) -> None:
        """Stays for any worker to `recall`."""
        async with self._database.transaction(caller.organization_id) as tx:
            await letters.post(tx, (caller.credential_id, name), body, MAX_CREDENTIAL_LIFE)

    async def recall(self, caller: Caller, name: str) -> bytes | None:
        with suppress(Unavailable):
            async with self._database.transaction(caller.organization_id) as tx:
                return await letters.newest(tx, (caller.credential_id, name))
        return None

    async def run(self) -> None:
        try:
            await self._keep_collecting()
        finally:
            # A call that waits for its client's next request has no connection whose closing would end it.
            for address in self._boxes:
                self._deliver(address, CANCEL)

    async def _keep_collecting(self) -> None:
        """Most calls are over before they would be asked about, and cost the database nothing."""
        for turn in cycle(range(_CROWDED_TURNS)):
            await asyncio.sleep(TICK_SECONDS / 2)
            lasting: defaultdict[UUID, list[Address]] = defaultdict(list)
            opened_before = time.monotonic() - TICK_SECONDS
            for address, boxes in self._boxes.items():
                if boxes[0].opened_at < opened_before:
                    lasting[boxes[0].organization_id].append(address)
            due = (each for each in lasting.items() if turn == 0 or len(each[1]) < CROWD)
            await asyncio.gather(*(self._collect(*each) for each in due))

    async def _collect(self, organization_id: UUID, addresses: list[Address]) -> None:
        try:
            async with self._database.transaction(organization_id) as tx:
                collected = await letters.collect(tx, addresses)
        except Unavailable:
            return
        except Exception:
            logs.exception("mail_failed")
            return
        for address, body in collected:
            self._deliver(address, body)

    def _deliver(self, address: Address, body: bytes) -> bool:
        for box in self._boxes.get(address, ()):
            box.put(body)
        return address in self._boxes
