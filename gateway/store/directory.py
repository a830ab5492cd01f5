"""What the directory's people and groups share: taking turns, and searching."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from gateway.store import rows
from gateway.store.database import Connection


@dataclass(frozen=True, slots=True)
class Search:
    equal: Sequence[tuple[str, object]] = ()  # fields, each with the value that it must have
    skip: int = 0
    most: int = 1

    @classmethod
    def for_id(cls, wanted: UUID) -> Search:
        return cls([("id", wanted)])


@dataclass(frozen=True, slots=True)
class Found[T]:
    items: list[T]
    total: int


@dataclass(frozen=True, slots=True)
class Searchable[T]:
    make: Callable[..., T]
    columns: str
    source: str  # calls its table `it`, and ends in a WHERE clause
    conditions: Mapping[str, str]  # by field; `?` stands for the value

    async def items(self, tx: Connection, search: Search) -> list[T]:
        """Oldest first, so that what is added while a directory pages through moves nothing."""
        window = f"ORDER BY it.id OFFSET {search.skip:d} LIMIT {search.most:d}"
        query = f"SELECT {self.columns} {self._from(search)} {window}"
        return await rows.every(tx, self.make, query, *(value for _, value in search.equal))

    async def page(self, tx: Connection, search: Search) -> Found[T]:
        total = await tx.fetchval(f"SELECT count(*) {self._from(search)}", *(value for _, value in search.equal))
        return Found(await self.items(tx, search), total)

    def _from(self, search: Search) -> str:
        wanted = (self.conditions[field].replace("?", f"${n}") for n, (field, _) in enumerate(search.equal, start=1))
        return " AND ".join([f"FROM {self.source}", *wanted])


async def take_turn(tx: Connection) -> None:
    """One change of an organization's directory at a time. Comes before the organization's lock, which calls need."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtextextended('remit directory ' || current_organization(), 0))")


async def plan_afresh(tx: Connection) -> None:
    """A first sync fills empty tables in minutes, and a plan that was kept from before would read them whole."""
    await tx.execute("SET LOCAL plan_cache_mode = force_custom_plan")


async def ids(tx: Connection, query: str, *arguments: object) -> list[UUID]:
    found: list[UUID] = await tx.fetchval(f"WITH found AS ({query}) SELECT ARRAY(TABLE found)", *arguments)
    return found
