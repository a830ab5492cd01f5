"""Brings the schema up to date as its owner, and finds the weak role's login."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import asyncpg

from gateway.assets import MIGRATIONS
from gateway.store import hosts
from gateway.store.database import Connection, DatabaseProblem, Login

OLDEST_POSTGRES = 15


@dataclass(frozen=True, slots=True)
class Prepared:
    service: Login
    applied: list[str]


async def prepare(url: str) -> Prepared:
    """`url` names the owner, or the weak role of a schema that is up to date. Raises DatabaseProblem."""
    service, done = Login(url), []
    async with connected(service) as connection:
        if await may_migrate(connection):
            async with connection.transaction(isolation="read_committed"):
                await take_turn(connection)
                done = await apply(connection)
            row = await connection.fetchrow("SELECT current_database(), * FROM remit.service_login")
            service = Login(url, row["current_database"], row["role_name"], row["password"]) if row else service
    async with connected(service) as connection:
        await _require_weak(connection)
        if await _pending(connection):
            raise DatabaseProblem("The schema is out of date. Run 'remit migrate' with the owner's database_url.")
        # A pooler makes up the process id that it announces.
        is_direct = connection.get_server_pid() == await connection.fetchval("SELECT pg_backend_pid()")
    return Prepared(replace(service, is_direct=is_direct), done)


def url_of(login: Login) -> str:
    """A `database_url` for this login, password included."""
    if login.user is None or login.password is None:
        return login.dsn
    url = urlsplit(login.dsn)
    query = urlencode([pair for pair in parse_qsl(url.query) if pair[0] not in ("user", "password")])
    place = f"{url.netloc.rpartition('@')[2]}/{quote(login.database or '')}"
    return f"{url.scheme}://{login.user}:{login.password}@{place}{'?' if query else ''}{query}"


@asynccontextmanager
async def connected(login: Login) -> AsyncIterator[Connection]:
    try:
        connection = await hosts.connect(**login.arguments, timeout=10)
    except ValueError, asyncpg.InterfaceError:
        raise DatabaseProblem("database_url cannot be read; percent-encode any @, / or # in the password.") from None
    except asyncpg.TargetServerAttributeNotMatched:
        raise DatabaseProblem(
            "No host in database_url takes writes. Start the primary, or promote a standby."
        ) from None
    except (OSError, asyncpg.PostgresError) as error:
        who = f" as {login.user}" if login.user else ""
        was_refused = login.user and isinstance(error, asyncpg.PostgresError)
        mend = " A connection pooler must know that role, and pg_hba.conf must let it in." if was_refused else ""
        raise DatabaseProblem(f"Cannot connect to the database{who}: {str(error) or 'no answer'}.{mend}") from None
    try:
        if connection.get_server_version().major < OLDEST_POSTGRES:
            raise DatabaseProblem(f"Remit needs PostgreSQL {OLDEST_POSTGRES} or later; upgrade the server.")
        yield cast("Connection", connection)  # a pool's stand-in has the same methods
    except asyncpg.InsufficientPrivilegeError as error:
        mend = "The role in database_url must own the database and have CREATEROLE."
        raise DatabaseProblem(f"The database refused: {error}. {mend}") from None
    finally:
        await connection.close()


async def may_migrate(connection: Connection) -> bool:
    owns = await connection.fetchval("SELECT pg_has_role(nspowner, 'USAGE') FROM pg_namespace WHERE nspname = 'remit'")
    return owns is None or bool(owns)


async def has_schema(connection: Connection) -> bool:
    return bool(await connection.fetchval("SELECT count(*) FROM pg_namespace WHERE nspname = 'remit'"))


async def take_turn(tx: Connection) -> None:
    """Nodes that start together take turns, and the later ones find nothing to do."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtextextended('remit migrations', 0))")


async def apply(tx: Connection, only: Collection[str] | None = None) -> list[str]:
    """The caller has its turn."""
    if await tx.fetchval("SHOW server_encoding") != "UTF8":
        raise DatabaseProblem("The database must be created with ENCODING 'UTF8'.")
    await tx.execute("""
        CREATE SCHEMA IF NOT EXISTS remit;
        SET LOCAL search_path = remit;
        CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY, at timestamptz NOT NULL DEFAULT now())
    """)
    pending = [file for file in await _pending(tx) if only is None or file.stem in only]
    for file in pending:
        script = file.read_text(encoding="utf-8")
        if ':"service"' in script and await tx.fetchval("SELECT to_regclass('service_login')"):
            role = await tx.fetchval("SELECT quote_ident(role_name) FROM service_login")
            script = script.replace(':"service"', role)
        await tx.execute(script)
        await tx.execute("INSERT INTO migrations (name) VALUES ($1)", file.stem)
    return [file.stem for file in pending]


async def applied(connection: Connection) -> list[str]:
    names = [row["name"] for row in await connection.fetch("SELECT name FROM remit.migrations ORDER BY name")]
    require_known(names, "The schema")
    return names


def require_known(migrations: Collection[str], subject: str) -> None:
    if set(migrations) - {file.stem for file in MIGRATIONS.glob("*.sql")}:
        raise DatabaseProblem(f"{subject} is from a newer version of Remit; upgrade this one.")


async def _pending(connection: Connection) -> list[Path]:
    done = await applied(connection)
    return [file for file in sorted(MIGRATIONS.glob("*.sql")) if file.stem not in done]


async def _require_weak(connection: Connection) -> None:
    if await connection.fetchval("""
        SELECT rolsuper OR rolbypassrls OR rolcreaterole
               OR has_table_privilege('remit.trail', 'UPDATE, DELETE, TRUNCATE')
               OR EXISTS (SELECT FROM pg_auth_members WHERE member = pg_roles.oid)
               OR current_setting('search_path') <> 'remit'
        FROM pg_roles WHERE rolname = current_user
    """):
        raise DatabaseProblem(
            "Remit serves only as the weak role that its migrations made, with no rights added. "
            "Give database_url the schema's owner, or the URL from 'remit migrate --show-service-url'."
        )
