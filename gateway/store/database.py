"""Connections as the weak role, each under a deadline and within one organization."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast
from uuid import UUID

import asyncpg

from gateway import metrics
from gateway.store import hosts

if TYPE_CHECKING:
    type Connection = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
else:
    Connection = asyncpg.pool.PoolConnectionProxy

DEADLINE_SECONDS = 5.0
IDLE_SECONDS = 300.0  # after which a firewall may have dropped a connection without a word

OUTAGES = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidTransactionStateError,
    asyncpg.ObjectNotInPrerequisiteStateError,  # a lock not had in time, or a database closed to connections
    asyncpg.OperatorInterventionError,
    asyncpg.PostgresConnectionError,
    asyncpg.TransactionRollbackError,
)


class Unavailable(Exception):
    """The database did not answer, or could not. A write may or may not have been committed."""


class DatabaseProblem(Exception):
    """Something that the host's operator must mend. The text says what, and holds no secret."""


@dataclass(frozen=True, slots=True)
class Login:
    dsn: str = field(repr=False)
    database: str | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    # Known to reach PostgreSQL itself. Behind a pooler, the next transaction may not find a prepared statement.
    is_direct: bool = False

    @property
    def arguments(self) -> dict[str, Any]:
        who = {"dsn": self.dsn, "database": self.database, "user": self.user, "password": self.password}
        return who if self.is_direct else who | {"statement_cache_size": 0}


class _Dated(hosts.Direct):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.opened_at = time.monotonic()


class Database:
    def __init__(self, pool: asyncpg.Pool[asyncpg.Record], share: int, name: str, spares: int) -> None:
        self._pool = pool
        # Kept out of the pool while nobody waits: the way in and out costs a lone call more than its decision.
        self._spares: list[tuple[Connection, float]] = []
        self._most_spares, self._queued = spares, 0
        self._gave_up_at = -math.inf
        self._waits = metrics.database_wait_seconds.labels(name)
        self._busy = metrics.database_busy_seconds.labels(name)
        self._shares: defaultdict[UUID | None, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(share))

    @asynccontextmanager
    async def connection(self, organization: UUID | None = None) -> AsyncIterator[Connection]:
        """In autocommit, counted against the organization's share of the pool. Raises Unavailable."""
        share = self._shares[organization]
        asked_at, given_at, is_sound = time.monotonic(), None, False
        try:
            await (asyncio.wait_for(share.acquire(), DEADLINE_SECONDS) if share.locked() else share.acquire())
            try:
                connection = self._take_spare() or await self._acquire()
                given_at = time.monotonic()
                # Against a frozen server a cancelled query waits for ever; only closing the socket ends it.
                timer = asyncio.get_running_loop().call_later(DEADLINE_SECONDS, self._give_up, connection)
                try:
                    yield connection
                    is_sound = _is_ready(connection)
                except AttributeError as error:
                    # What asyncpg raises if a connection is lost between preparing a statement and running it.
                    if _is_ready(connection):
                        raise
                    raise ConnectionResetError from error
                finally:
                    if is_sound and not self._queued and len(self._spares) < self._most_spares:
                        self._spares.append((connection, time.monotonic()))
                    else:
                        await self._pool.release(connection, timeout=DEADLINE_SECONDS)
                    timer.cancel()
            finally:
                share.release()
        except OUTAGES as error:
            raise Unavailable(type(error).__name__) from error
        finally:
            now = time.monotonic()
            self._waits.observe((given_at or now) - asked_at)
            self._busy.inc(now - (given_at or now))

    @asynccontextmanager
    async def transaction(self, organization: UUID) -> AsyncIterator[Connection]:
        """Sees and changes only this organization's rows."""
        async with self.connection(organization) as tx, tx.transaction():
            await enter(tx, organization)
            yield tx

    def _take_spare(self) -> Connection | None:
        while self._spares:
            spare, since = self._spares.pop()
            if time.monotonic() - since < IDLE_SECONDS and _is_ready(spare) and not self._is_suspect(spare):
                return spare
            _terminate(spare)  # which frees its place in the pool
        return None

    async def _acquire(self) -> Connection:
        self._queued += 1
        try:
            while self._is_suspect(connection := await self._pool.acquire(timeout=DEADLINE_SECONDS)):
                _terminate(connection)
            return connection
        finally:
            self._queued -= 1

    def _give_up(self, connection: Connection) -> None:
        self._gave_up_at = time.monotonic()
        _terminate(connection)

    def _is_suspect(self, connection: Connection) -> bool:
        """If a server is gone without a word, each connection to it would take a whole deadline to find that out."""
        return cast(_Dated, connection).opened_at < self._gave_up_at

    async def is_up(self) -> bool:
        with suppress(Unavailable):
            async with self.connection() as connection:
                return bool(await connection.fetchval("SELECT NOT pg_is_in_recovery()"))
        return False


@asynccontextmanager
async def open_database(
    login: Login, *, size: int, share: int, name: str = "people", spares: int = 0
) -> AsyncIterator[Database]:
    """`name` is the pool's in the metrics."""
    pool = await asyncpg.create_pool(
        **login.arguments,
        connect=hosts.connect,
        connection_class=_Dated,
        min_size=0,
        max_size=size,
        max_inactive_connection_lifetime=IDLE_SECONDS,
        timeout=DEADLINE_SECONDS,
        reset=_leave_as_is,
    )
    try:
        yield Database(pool, share, name, spares)
    finally:
        pool.terminate()


async def enter(tx: Connection, organization: UUID) -> None:
    """Until the transaction ends."""
    await tx.execute("SELECT set_config('remit.organization', $1, true)", str(organization))


async def lock(tx: Connection, *, alone: bool) -> None:
    """Comes before any row lock, and before any trail record."""
    await tx.execute("SELECT lock_organization($1)", alone)


async def try_lock_alone(tx: Connection) -> bool:
    """Gives up after a second, and leaves the transaction usable."""
    try:
        async with tx.transaction():
            await tx.execute("SET LOCAL lock_timeout = '1s'; SELECT lock_organization(true)")
    except asyncpg.LockNotAvailableError:
        return False
    return True


async def _leave_as_is(connection: object) -> None:
    """Spares a round trip. Nothing here sets anything that outlasts a transaction."""


def _is_ready(connection: Connection) -> bool:
    with suppress(asyncpg.InterfaceError):  # the pool has taken back one that the server closed
        return not (connection.is_closed() or connection.is_in_transaction())
    return False


def _terminate(connection: Connection) -> None:
    with suppress(asyncpg.InterfaceError):
        connection.terminate()
