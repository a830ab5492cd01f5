"""A connection that is kept out of the pool is handed on only while it is fit for use."""

import asyncpg
import pytest

from gateway.store import database as databases
from gateway.store import migrate
from tests.support.postgres import connected


@pytest.fixture
async def database(database_url):
    """Of one connection, so that a place lost in the pool shows at once."""
    login = (await migrate.prepare(database_url)).service
    async with databases.open_database(login, size=1, share=1, spares=1) as opened:
        yield opened


async def backend(database):
    async with database.connection() as connection:
        return await connection.fetchval("SELECT pg_backend_pid()")


async def test_a_spare_is_used_again_unless_it_has_long_been_idle(database, monkeypatch):
    first = await backend(database)
    assert await backend(database) == first

    monkeypatch.setattr(databases, "IDLE_SECONDS", 0)

    assert await backend(database) != first


async def test_a_spare_that_the_server_closed_is_replaced(database, database_url):
    first = await backend(database)

    async with connected(database_url) as owner:
        assert await owner.fetchval("SELECT pg_terminate_backend($1, 15000)", first)

    assert await backend(database) != first


async def test_a_transaction_left_open_is_not_handed_on(database):
    async with database.connection() as connection:
        await connection.execute("BEGIN")

    async with database.connection() as connection:
        assert not connection.is_in_transaction()


async def test_a_connection_that_is_lost_between_preparing_and_running_is_an_outage(database, monkeypatch):
    prepare = asyncpg.Connection._get_statement

    async def prepare_and_lose(connection, query, *arguments, **options):
        statement = await prepare(connection, query, *arguments, **options)
        if query == "SELECT 'lost'":
            connection.terminate()
        return statement

    monkeypatch.setattr(asyncpg.Connection, "_get_statement", prepare_and_lose)
    with pytest.raises(databases.Unavailable):
        async with database.connection() as connection:
            await connection.fetchval("SELECT 'lost'")
    with pytest.raises(AttributeError):
        async with database.connection() as connection:
            connection.no_such_method()
