"""Brings the schema up to date as its owner, and finds the weak role's login."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import asyncpg

from gateway.assets import MIGRATIONS
from gateway.store import hosts
from gateway.store.database import DatabaseProblem, Login
from gateway.store.hosts import Direct

OLDEST_POSTGRES = 15


@dataclass(frozen=True, slots=True)
class Prepared:
    service: Login
    applied: list[str]


async def prepare(url: str) -> Prepared:
    """`url` names the owner, or the weak role of a schema that is up to date. Raises DatabaseProblem."""
    service, applied = Login(url), []
    async with _connected(service) as connection:
        if connection.get_server_version().major < OLDEST_POSTGRES:
            raise DatabaseProblem(f"Remit needs PostgreSQL {OLDEST_POSTGRES} or later; upgrade the server.")
        if await _may_migrate(connection):
            applied = await _apply(connection)
            row = await connection.fetchrow("SELECT current_database(), * FROM remit.service_login")
            service = Login(url, row["current_database"], row["role_name"], row["password"]) if row else service
    async with _connected(service) as connection:
        await _require_weak(connection)
        if await _pending(connection):
            raise DatabaseProblem("The schema is out of date. Run 'remit migrate' with the owner's database_url.")
    return Prepared(service, applied)


def url_of(login: Login) -> str:
    """A `database_url` for this login, password included."""
    if login.user is None or login.password is None:
        return login.dsn
    url = urlsplit(login.dsn)
    query = urlencode([pair for pair in parse_qsl(url.query) if pair[0] not in ("user", "password")])
    place = f"{url.netloc.rpartition('@')[2]}/{quote(login.database or '')}"
    return f"{url.scheme}://{login.user}:{login.password}@{place}{'?' if query else ''}{query}"


@asynccontextmanager
async def _connected(login: Login) -> AsyncIterator[Direct]:
    try:
        connection = await hosts.connect(**login.arguments, timeout=10)
    except (ValueError, asyncpg.InterfaceError):
        raise DatabaseProblem("database_url cannot be read; percent-encode any @, / or # in the password.") from None
    except asyncpg.TargetServerAttributeNotMatched:
        raise DatabaseProblem(
            "No host in database_url takes writes. Start the primary, or promote a standby."
        ) from None
    except (OSError, asyncpg.PostgresError) as error:
        who = f" as {login.user}" if login.user else ""
        raise DatabaseProblem(f"Cannot connect to the database{who}: {str(error) or 'no answer'}.") from None
    try:
        yield connection
    except asyncpg.InsufficientPrivilegeError as error:
        mend = "The role in database_url must own the database and have CREATEROLE."
        raise DatabaseProblem(f"The database refused: {error}. {mend}") from None
    finally:
        await connection.close()


async def _may_migrate(connection: Direct) -> bool:
    owns = await connection.fetchval("SELECT pg_has_role(nspowner, 'USAGE') FROM pg_namespace WHERE nspname = 'remit'")
    return owns is None or bool(owns)


async def _apply(connection: Direct) -> list[str]:
    async with connection.transaction(isolation="read_committed"):
        # Nodes that start together take turns, and the later ones find nothing to do.
        await connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('remit migrations', 0))")
        if await connection.fetchval("SHOW server_encoding") != "UTF8":
            raise DatabaseProblem("The database must be created with ENCODING 'UTF8'.")
        await connection.execute("""
            CREATE SCHEMA IF NOT EXISTS remit;
            SET LOCAL search_path = remit;
            CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY, at timestamptz NOT NULL DEFAULT now())
        """)
        pending = await _pending(connection)
        for file in pending:
            script = file.read_text(encoding="utf-8")
            if ':"service"' in script and await connection.fetchval("SELECT to_regclass('service_login')"):
                role = await connection.fetchval("SELECT quote_ident(role_name) FROM service_login")
                script = script.replace(':"service"', role)
            await connection.execute(script)
            await connection.execute("INSERT INTO migrations (name) VALUES ($1)", file.stem)
    return [file.stem for file in pending]


async def _pending(connection: Direct) -> list[Path]:
    applied = {row["name"] for row in await connection.fetch("SELECT name FROM remit.migrations")}
    files = sorted(MIGRATIONS.glob("*.sql"))
    if applied - {file.stem for file in files}:
        raise DatabaseProblem("The schema is from a newer version of Remit; upgrade this one.")
    return [file for file in files if file.stem not in applied]


async def _require_weak(connection: Direct) -> None:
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
