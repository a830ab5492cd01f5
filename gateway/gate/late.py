"""Trail entries that no caller waits for, such as outcomes. They ride with a batch, or follow soon."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

from gateway import logs
from gateway.gate.tally import count_decisions, count_repeats
from gateway.store import gate as store
from gateway.store import histories, repeats
from gateway.store.database import Database, Unavailable

MAX_KEPT = 100_000
_MOST_AT_ONCE = 2000
_DELAY_SECONDS = 0.05
_RETRY_SECONDS = 0.5


class LateEntries:
    def __init__(self, database: Database, organization_id: UUID, organization: str) -> None:
        self._database = database
        self._organization_id = organization_id
        self._organization = organization
        self._entries: deque[store.Entry] = deque()
        self._uncounted: list[str] = []  # decisions
        self._flusher: asyncio.Task[None] | None = None

    def add(self, entry: store.Entry) -> None:
        if len(self._entries) >= MAX_KEPT:
            logs.warning("trail_entry_lost", id=entry.id, kind=entry.kind)
            return
        self._entries.append(entry)
        self._flush_soon()

    @contextmanager
    def taken(self, most: int = _MOST_AT_ONCE) -> Iterator[list[store.Entry]]:
        """The entries to write now. They are put back if the write fails; sending one twice does no harm."""
        entries = [self._entries.popleft() for _ in range(min(len(self._entries), most))]
        try:
            yield entries
        except BaseException:
            self._entries.extend(entries)
            self._flush_soon()
            raise
        for entry in entries:
            if entry.kind == "decision":
                self._uncounted.append(entry.id)
                self._flush_soon()
            elif entry.kind == "repeats":
                count_repeats(self._organization, repeats.read(entry.detail))

    async def close(self) -> None:
        if self._flusher:
            self._flusher.cancel()
            with suppress(asyncio.CancelledError):
                await self._flusher
        while self._entries and await self._flush():
            pass
        for entry in self._entries:
            logs.warning("trail_entry_lost", id=entry.id, kind=entry.kind)

    def _flush_soon(self) -> None:
        if self._flusher is None:
            self._flusher = asyncio.create_task(self._keep_flushing())

    async def _keep_flushing(self) -> None:
        while self._entries or self._uncounted:
            await asyncio.sleep(_DELAY_SECONDS)
            if not await self._flush():
                await asyncio.sleep(_RETRY_SECONDS)
        self._flusher = None

    async def _flush(self) -> bool:
        try:
            if self._entries:
                async with self._database.connection(self._organization_id) as connection:
                    with self.taken() as entries:
                        await store.write(connection, self._organization_id, late=entries)
            if self._uncounted:
                await self._count()
        except Unavailable:
            return False
        except Exception:
            logs.exception("late_entries_failed")
            return False
        return True

    async def _count(self) -> None:
        """Only the trail knows which it holds under each id: the late refusal, or the decision itself after all."""
        asked = self._uncounted[:_MOST_AT_ONCE]
        async with self._database.transaction(self._organization_id) as tx:
            records = await histories.records(tx, asked)
        del self._uncounted[: len(asked)]
        count_decisions(self._organization, records)
