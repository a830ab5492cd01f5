"""Every row at one moment, out of the database and into a new one, as the schema's owner.

Only rows travel. The schema, the weak role and its grants and settings come from the migrations, so a snapshot
fits any server and any owner, and holds no statement that a restore would run.
"""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from graphlib import TopologicalSorter
from typing import BinaryIO

import asyncpg

from gateway.store import archives, migrate
from gateway.store.database import Connection, DatabaseProblem, Login

OpenRows = Callable[[str], BinaryIO]  # by the table's name

_SESSION = """
    SET LOCAL search_path = remit; SET LOCAL datestyle = ISO; SET LOCAL intervalstyle = postgres;
    SET LOCAL extra_float_digits = 3; SET LOCAL synchronous_commit = on;
    SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0
"""
_TABLES = """
    SELECT relname AS name, relforcerowsecurity AS is_walled,
           ARRAY(SELECT attname::text FROM pg_attribute
                 WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
                 ORDER BY attname) AS columns,
           ARRAY(SELECT confrelid::regclass::text FROM pg_constraint
                 WHERE conrelid = c.oid AND contype = 'f' AND confrelid <> c.oid) AS needs,
           NOT row_security_active(c.oid) OR EXISTS (
               SELECT FROM pg_policy
               WHERE polrelid = c.oid AND polname = 'owner' AND pg_has_role(polroles[1], 'USAGE')
           ) AS is_in_full_view
    FROM pg_class c
    WHERE relnamespace = 'remit'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
      AND relname NOT IN ('migrations', 'service_login')
"""


@dataclass(frozen=True, slots=True)
class Table:
    columns: list[str]
    rows: int


@dataclass(frozen=True, slots=True)
class Snapshot:
    """What it takes to load the rows again."""

    at: datetime
    was_at_rest: bool  # no gateway was connected
    migrations: list[str]
    months: list[str]  # of the trail
    tables: dict[str, Table]
    sequences: dict[str, int]


async def take(url: str, open_rows: OpenRows) -> Snapshot:
    """Holds up no call, and migrates nothing, so that it can come before an upgrade. Raises DatabaseProblem."""
    async with _as_owner(url) as tx:
        if not await migrate.has_schema(tx):
            raise DatabaseProblem("This database holds nothing of Remit's. Name the gateway's own file with --config.")
        was_at_rest = await _is_at_rest(tx)
        async with tx.transaction(isolation="repeatable_read", readonly=True):
            await tx.execute(_SESSION)
            # Before the first query, which fixes the moment: a month archived just after it would be lost.
            await tx.execute("LOCK TABLE migrations, trail IN ACCESS SHARE MODE")
            at = await tx.fetchval("SELECT clock_timestamp()")
            migrations, months = await migrate.applied(tx), await archives.months(tx)
            tables = {found["name"]: await _copy_out(tx, found, open_rows) for found in await tx.fetch(_TABLES)}
            query = "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = 'remit' AND last_value > 0"
            sequences = {row["sequencename"]: row["last_value"] for row in await tx.fetch(query)}
        return Snapshot(at, was_at_rest and await _is_at_rest(tx), migrations, months, tables, sequences)


@asynccontextmanager
async def loading(url: str, snapshot: Snapshot, open_rows: OpenRows) -> AsyncIterator[Connection]:
    """Gives the transaction that has loaded it, in which every organization is in view. Raises DatabaseProblem."""
    async with _as_owner(url) as tx, tx.transaction(isolation="read_committed"):
        await tx.execute(_SESSION)
        await migrate.take_turn(tx)
        if await migrate.has_schema(tx):
            raise DatabaseProblem(
                "The database already holds Remit's schema, and a restore overwrites nothing. "
                "Give database_url a new database, or for the embedded one, set a new state_dir."
            )
        await migrate.apply(tx, only=snapshot.migrations)
        for month in snapshot.months:
            await tx.execute("SELECT add_trail_month(($1 || '-01T00:00Z')::timestamptz)", month)
        await _copy_in(tx, snapshot.tables, open_rows)
        for name, value in snapshot.sequences.items():
            await tx.execute("SELECT setval(('remit.' || quote_ident($1))::regclass, $2)", name, value)
        await migrate.apply(tx)
        yield tx


@asynccontextmanager
async def _as_owner(url: str) -> AsyncIterator[Connection]:
    try:
        async with migrate.connected(Login(url)) as connection:
            if not await migrate.may_migrate(connection):
                raise DatabaseProblem("This needs the schema's owner in database_url, not the weak role.")
            yield connection
    except (ConnectionError, asyncpg.InterfaceError, asyncpg.PostgresConnectionError) as error:
        raise DatabaseProblem(f"The database broke off ({type(error).__name__}). Try again.") from None
    except asyncpg.PostgresError as error:  # not its text, which may quote a row
        raise DatabaseProblem(f"The database refused ({type(error).__name__}). Its log says more.") from None


async def _is_at_rest(connection: Connection) -> bool:
    return not await connection.fetchval("""
        SELECT count(*) FROM pg_stat_activity JOIN remit.service_login ON usename = role_name
        WHERE datname = current_database()
    """)


async def _copy_out(tx: Connection, table: asyncpg.Record, open_rows: OpenRows) -> Table:
    name, columns = table["name"], table["columns"]
    if not table["is_in_full_view"]:
        raise DatabaseProblem(f"Row-level security hides {name} from this role. Use the role that ran the migrations.")
    query = f"SELECT {', '.join(map(_quoted, columns))} FROM {_quoted(name)}"
    with open_rows(name) as file:

        async def write(piece: bytes) -> None:
            file.write(piece)

        return Table(columns, _count(await tx.copy_from_query(query, output=write)))


async def _copy_in(tx: Connection, saved: Mapping[str, Table], open_rows: OpenRows) -> None:
    tables = {table["name"]: table for table in await tx.fetch(_TABLES)}
    made = {(name, *table["columns"]) for name, table in tables.items()}
    if odd := {name for name, *_ in made ^ {(name, *table.columns) for name, table in saved.items()}}:
        raise DatabaseProblem(
            f"The backup and its migrations differ in the tables {sorted(odd)}. Use the Remit that made it, "
            "or take a table that was added by hand out of manifest.json."
        )
    for name in TopologicalSorter({name: table["needs"] for name, table in tables.items()}).static_order():
        # Triggers would redraw versions and announce old approvals, and COPY refuses to work under a policy.
        alter = f"ALTER TABLE {_quoted(name)}"
        await tx.execute(f"{alter} DISABLE TRIGGER USER, NO FORCE ROW LEVEL SECURITY")
        with open_rows(name) as file:
            copied = _count(await tx.copy_to_table(name, source=file, columns=saved[name].columns))
        if copied != saved[name].rows:
            raise DatabaseProblem(f"The backup has {copied} rows of {name}, not {saved[name].rows}. Use another copy.")
        await tx.execute(f"{alter} ENABLE TRIGGER USER{', FORCE ROW LEVEL SECURITY' * tables[name]['is_walled']}")
        await tx.execute(f"ANALYZE {_quoted(name)}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _count(status: str) -> int:
    return int(status.removeprefix("COPY "))
