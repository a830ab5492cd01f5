"""Sealing an organization's new records. Any number of nodes may try at once, and one makes each seal."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from gateway import logs, metrics
from gateway.catalogue.model import Settings
from gateway.core.seals import documents
from gateway.core.seals.documents import MOST_RECORDS, Link, Seal, Signed, link_to
from gateway.core.seals.records import Hashed
from gateway.store import organizations, seals
from gateway.store.database import Database, Unavailable
from gateway.store.organizations import Organization
from gateway.store.seal_files import KeptSeals, Keys
from gateway.store.seals import StoredSeal
from gateway.store.trail_order import settled_seq

_AT_ONCE = 2  # organizations; they share the pool with people


@dataclass(frozen=True, slots=True)
class Tip:
    """Where the chain goes on from."""

    link: Link | None
    next_number: int
    last_seq: int
    previous: Seal | None = None  # if it is to be believed
    is_broken: bool = False


class Sealer:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database = database
        self.keys = Keys(settings.keys_dir)
        self._kept = KeptSeals.of(settings.state_dir)
        self._turns: defaultdict[UUID, asyncio.Lock] = defaultdict(asyncio.Lock)
        # Taken for one seal at a time, so that a backlog delays no other organization.
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._reported: set[tuple[UUID, str, int | None]] = set()

    def prepare(self) -> None:
        """So that a folder that cannot be used stops the start, and not each seal. Raises DatabaseProblem."""
        self._kept.prepare()
        self.keys.prepare()
        self.keys.trusted()

    async def seal_pending(self, organization: UUID) -> Tip | None:
        """All that was committed before this call. None if a slow writer is in the way."""
        async with self._turns[organization]:
            async with self._room:
                tip, began = await self._tip(organization), datetime.now(UTC)
                goal = await settled_seq(self.database, organization, tip.last_seq)
            if goal is None:
                return None
            while tip.last_seq < goal or tip.is_broken:
                async with self._room:
                    await self._extend(organization, tip, max(goal, tip.last_seq), began)
                    before, tip = tip, await self._tip(organization)
                if tip.next_number <= before.next_number or tip.is_broken:
                    raise Unavailable("a seal was not stored")
            return tip

    async def former_id(self, organization: Organization) -> UUID | None:
        """Under a new id, a forged trail would have no kept seal to contradict it."""
        first = await asyncio.to_thread(self._kept.first_id_of, organization.name, organization.id)
        if first == organization.id:
            return None
        self._report_stranded(organization.id, f"{organization.name} had the id {first}")
        return first

    async def report_gone(self) -> None:
        # The copies first, so that an organization that is founded meanwhile is not taken for one.
        kept = await asyncio.to_thread(self._kept.organizations)
        for gone in kept - {organization.id for organization in await organizations.everyone(self.database)}:
            self._report_stranded(gone, "the organization is not in the database")

    async def _extend(self, organization: UUID, tip: Tip, goal: int, goal_at: datetime) -> None:
        async with self.database.transaction(organization) as tx:
            records = await seals.hashes(tx, tip.last_seq, goal)
        seal = await asyncio.to_thread(self._signed, organization, tip, records, goal, goal_at)
        async with self.database.transaction(organization) as tx:
            won = await seals.add(tx, seal)
        if won:
            await asyncio.to_thread(self._kept.keep, seal)

    def _signed(
        self, organization: UUID, tip: Tip, records: list[Hashed], goal: int, goal_at: datetime
    ) -> Signed[Seal]:
        """Its times are never the database's, which could move a seal out of an auditor's range."""
        now, previous, is_part = datetime.now(UTC), tip.previous, len(records) == MOST_RECORDS
        seal = Seal(
            organization=organization,
            at=max(now, previous.at) if previous else now,
            number=tip.next_number,
            previous=tip.link,
            after_seq=tip.last_seq,
            last_seq=records[-1].seq if is_part else goal,
            caught_up_at=(previous.caught_up_at if previous else None) if is_part else goal_at,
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
            return Tip(link_to(kept), max(next_number, kept.body.number + 1), last_seq, kept.body, is_broken=True)
        if drawn < last_seq:
            # New records then fall among those that are sealed already, where the lag does not count them.
            self._report(organization, "order_rewound", next_number - 1)
        if newest is None:
            return Tip(None, next_number, last_seq)
        if own := await asyncio.to_thread(self.own, organization, newest):
            if kept is None or kept.body.number < own.body.number:
                await asyncio.to_thread(self._kept.keep, own)
            return Tip(link_to(own), next_number, own.body.last_seq, own.body)
        # It stays in the chain, where it fails verification unless its key turns out to be another node's.
        self._report(organization, "untrusted_seal", newest.number)
        strange = documents.read(Seal, newest.line)
        return Tip(
            Link(newest.number, strange.sha256 if strange else ""), next_number, last_seq, kept.body if kept else None
        )

    def own(self, organization: UUID, stored: StoredSeal | None) -> Signed[Seal] | None:
        """The seal in that row, if a trusted key made it for that place."""
        if stored is None or (seal := documents.read(Seal, stored.line)) is None:
            return None
        is_in_place = (seal.body.organization, seal.body.number) == (organization, stored.number)
        return seal if is_in_place and seal.is_by(self.keys.trusted()) else None

    def _report_stranded(self, organization: UUID, why: str) -> None:
        mend = f"If the database is meant to be new, move {self._kept.folder} away. If not, its trail was replaced."
        self._report(organization, "kept_seal_missing", None, why=why, mend=mend)

    def _report(self, organization: UUID, fault: str, number: int | None, **more: str) -> None:
        if (organization, fault, number) not in self._reported:
            self._reported.add((organization, fault, number))
            metrics.seal_faults.labels(fault).inc()
            logs.warning("seal_fault", fault=fault, organization=organization, seal=number, **more)
