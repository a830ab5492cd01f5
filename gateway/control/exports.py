"""Exporting the trail: whole seals with their records, read a page at a time."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from uuid import UUID

from gateway.control.actor import Actor, Change
from gateway.control.errors import Invalid
from gateway.control.sealing import Sealer
from gateway.core.permissions import READ_TRAIL
from gateway.core.seals import documents, spreadsheet
from gateway.core.seals.documents import Header, Link, Signed, link_to
from gateway.store import database, seals, trail, trail_order
from gateway.store.database import Connection, Unavailable
from gateway.store.organizations import Organization
from gateway.store.seals import Line, StoredSeal

RECORDS_A_PAGE = 500
SEALS_A_PAGE = 100
_SEALING_TRIES = 8
_PAUSE_SECONDS = 0.25

Reading = Callable[[], AbstractAsyncContextManager[Connection]]


@dataclass(frozen=True, slots=True)
class Export:
    """No transaction is open while a piece is with whoever reads it."""

    header: Signed[Header]
    archives: list[bytes]
    last_seq: int
    reading: Reading

    async def as_json_lines(self) -> AsyncIterator[bytes]:
        yield _joined([self.header.line, *self.archives])
        pages, waiting = self._pages(), deque[Line]()
        async for some_seals in self._seals():
            piece = []
            for seal in some_seals:
                while True:
                    while waiting and waiting[0].seq <= seal.last_seq:
                        piece.append(waiting.popleft().text)
                    if waiting or not (page := await anext(pages, None)):
                        break
                    waiting.extend(page)
                    yield _joined(piece)
                    piece = []
                piece.append(seal.line)
            yield _joined(piece)
        # Whatever is left has lost its seal, and is shown all the same.
        yield _joined([line.text for line in waiting])
        async for page in pages:
            yield _joined([line.text for line in page])

    async def as_csv(self) -> AsyncIterator[bytes]:
        yield spreadsheet.heading()
        async for page in self._pages():
            yield await asyncio.to_thread(spreadsheet.rows, [line.text for line in page if line.is_in_range])

    async def _pages(self) -> AsyncIterator[list[Line]]:
        header = self.header.body
        after = (header.after_seq, UUID(int=2**128 - 1)) if header.after else (seals.LOWEST_SEQ, UUID(int=0))
        while True:
            async with self.reading() as tx:
                page = await seals.lines(tx, after, self.last_seq, RECORDS_A_PAGE, header.since, header.until)
            if not page:
                return
            yield page
            after = page[-1].seq, page[-1].id

    async def _seals(self) -> AsyncIterator[list[StoredSeal]]:
        header = self.header.body
        after = header.after.number if header.after else 0
        while True:
            async with self.reading() as tx:
                page = await seals.following(tx, after, header.last.number, SEALS_A_PAGE)
            if not page:
                return
            yield page
            after = page[-1].number


async def for_person(actor: Actor, sealer: Sealer, since: datetime | None, until: datetime | None, form: str) -> Export:
    @asynccontextmanager
    async def still_permitted() -> AsyncIterator[Connection]:
        async with actor.reading() as act:
            act.require(READ_TRAIL)
            yield act.tx

    async with actor.changing(Change.ADDS) as act:
        act.require(READ_TRAIL)
        if since and until and until < since:
            raise Invalid("invalid_request", "until is before since.")
        event = await act.record("trail_exported", since=since, until=until, format=form)
    return await _begin(sealer, actor.organization, event, since, until, still_permitted)


async def for_host(sealer: Sealer, organization: Organization, until: datetime) -> Export:
    reading = partial(sealer.database.transaction, organization.id)
    async with reading() as tx:
        await database.lock(tx, alone=False)
        event = await trail.record_event(
            tx, "trail_exported", trail.HOST, None, since=None, until=until, format="jsonl"
        )
    return await _begin(sealer, organization, event, None, until, reading)


async def _begin(
    sealer: Sealer,
    organization: Organization,
    event: UUID,
    since: datetime | None,
    until: datetime | None,
    reading: Reading,
) -> Export:
    """`event` is this export's own record."""
    async with reading() as tx:
        # Before sealing, so that it is no later than the last seal.
        before = await seals.last_before(tx, since) if since else None
        own_seq = await trail_order.seq_of(tx, event)
    if own_seq is None:
        raise Unavailable("the export was not recorded")
    last, last_seq = await _sealed_through(sealer, organization.id, own_seq)
    async with reading() as tx:
        covering = await seals.first_covering(tx, until) if until else None
        archives = await seals.archive_statements(tx)
        if await seals.last_seq_drawn(tx) < last_seq:
            before = None  # new records are being put among old ones

    # Only a seal's own signed time may narrow the export. Otherwise it runs from the start, or to the end.
    after, after_seq, caught_up_at = None, 0, None
    if since and (start := sealer.own(organization.id, before)) and start.body.at < since:
        after, after_seq, caught_up_at = link_to(start), start.body.last_seq, start.body.caught_up_at
    if until and (end := sealer.own(organization.id, covering)) and end.body.at > until:
        last, last_seq = link_to(end), end.body.last_seq
    header = Header(
        organization=organization.id,
        at=datetime.now(UTC),
        name=organization.name,
        since=since,
        until=until,
        keys=sealer.keys.trusted(),
        after=after,
        after_seq=after_seq,
        caught_up_at=caught_up_at,
        last=last,
        archives=list(map(documents.hash_of, archives)),
        former_id=await sealer.former_id(organization),
    )
    return Export(documents.sign(header, sealer.keys.signer()), archives, last_seq, reading)


async def _sealed_through(sealer: Sealer, organization: UUID, seq: int) -> tuple[Link, int]:
    """If sealing were stalled, an export would leave out the newest records and still verify."""
    for _ in range(_SEALING_TRIES):
        tip = await sealer.seal_pending(organization)
        if tip and tip.link and tip.last_seq >= seq:
            return tip.link, tip.last_seq
        await asyncio.sleep(_PAUSE_SECONDS)
    raise Unavailable("the newest records could not be sealed")


def _joined(lines: list[bytes]) -> bytes:
    return b"\n".join([*lines, b""])
