"""Sealing an organization's new records. Any number of nodes may try at once, and one makes each seal."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from gateway import logs, metrics
from gateway.catalogue.model import Settings
from gateway.core.seals import documents
from gateway.core.seals.documents import MOST_RECORDS, Link, Seal, Signed, link_to
from gateway.core.seals.records import Hashed
from gateway.store import seals
from gateway.store.database import Database, Unavailable
from gateway.store.seal_files import KeptSeals, Keys
from gateway.store.seals import StoredSeal
from gateway.store.trail_order import settled_seq


@dataclass(frozen=True, slots=True)
class Tip:
    """Where the chain goes on from."""

    link: Link | None
    next_number: int
    last_seq: int
    is_broken: bool = False


class Sealer:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database = database
        self.keys = Keys(settings.keys_dir)
        self._kept = KeptSeals(settings.state_dir / "seals")
        self._turns: defaultdict[UUID, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._reported: dict[tuple[UUID, str], int] = {}

    def prepare(self) -> None:
        """So that a folder that cannot be used stops the start, and not each seal. Raises DatabaseProblem."""
        self._kept.prepare()
        self.keys.trusted()

    async def seal_pending(self, organization: UUID) -> Tip | None:
        """All that was committed before this call. None if a slow writer is in the way."""
        async with self._turns[organization]:
            tip = await self._tip(organization)
            goal = await settled_seq(self.database, organization, tip.last_seq)
            if goal is None:
                return None
            while tip.last_seq < goal or tip.is_broken:
                await self._extend(organization, tip, max(goal, tip.last_seq))
                before, tip = tip, await self._tip(organization)
                if tip.next_number <= before.next_number or tip.is_broken:
                    raise Unavailable("a seal was not stored")
            return tip

    async def _extend(self, organization: UUID, tip: Tip, goal: int) -> None:
        async with self.database.transaction(organization) as tx:
            records, now = await seals.hashes(tx, tip.last_seq, goal), await seals.now(tx)
        last_seq = records[-1].seq if len(records) == MOST_RECORDS else goal
        seal = await asyncio.to_thread(self._signed, organization, tip, last_seq, records, now)
        async with self.database.transaction(organization) as tx:
            won = await seals.add(tx, seal)
        if won:
            await asyncio.to_thread(self._kept.keep, seal)

    def _signed(self, organization: UUID, tip: Tip, last_seq: int, records: list[Hashed], at: datetime) -> Signed[Seal]:
        seal = Seal(
            organization=organization,
            at=at,
            number=tip.next_number,
            previous=tip.link,
            after_seq=tip.last_seq,
            last_seq=last_seq,
            months=documents.months_of(records),
        )
        return documents.sign(seal, self.keys.signer())

    async def _tip(self, organization: UUID) -> Tip:
        # The copy first: it is written after its seal commits, so what is read next must hold that seal.
        kept = await asyncio.to_thread(self._kept.newest, organization)
        async with self.database.transaction(organization) as tx:
            twin = await seals.find(tx, kept.body.number) if kept else None
            newest, drawn = await seals.newest(tx), await seals.last_seq_drawn(tx)
        next_number, last_seq = (newest.number + 1, newest.last_seq) if newest else (1, 0)
        if kept and (twin is None or twin.line != kept.line):
            # Following the copy leaves a break in the chain that every later export shows.
            self._report(organization, "kept_seal_missing", kept.body.number)
            return Tip(link_to(kept), max(next_number, kept.body.number + 1), last_seq, is_broken=True)
        if drawn < last_seq:
            # New records then fall among those that are sealed already, where the lag does not count them.
            self._report(organization, "order_rewound", next_number - 1)
        if newest is None:
            return Tip(None, next_number, last_seq)
        if own := await asyncio.to_thread(self.own, organization, newest):
            if kept is None or kept.body.number < own.body.number:
                await asyncio.to_thread(self._kept.keep, own)
            return Tip(link_to(own), next_number, own.body.last_seq)
        # It stays in the chain, where it fails verification unless its key turns out to be another node's.
        self._report(organization, "untrusted_seal", newest.number)
        strange = documents.read(Seal, newest.line)
        return Tip(Link(newest.number, strange.sha256 if strange else ""), next_number, last_seq)

    def own(self, organization: UUID, stored: StoredSeal | None) -> Signed[Seal] | None:
        """The seal in that row, if a trusted key made it for that place."""
        if stored is None or (seal := documents.read(Seal, stored.line)) is None:
            return None
        is_in_place = (seal.body.organization, seal.body.number) == (organization, stored.number)
        return seal if is_in_place and seal.is_by(self.keys.trusted()) else None

    def _report(self, organization: UUID, fault: str, number: int) -> None:
        if self._reported.get((organization, fault)) != number:
            self._reported[organization, fault] = number
            metrics.seal_faults.labels(fault).inc()
            logs.warning("seal_fault", fault=fault, organization=organization, seal=number)
