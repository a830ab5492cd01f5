"""A `database_url` with several hosts, of which some are silent, down or standbys."""

import socket
from urllib.parse import quote, urlsplit

import pytest

from gateway.store import database as databases
from gateway.store import migrate
from gateway.store.database import DatabaseProblem, Unavailable
from tests.support.postgres import connected


@pytest.fixture
def silent():
    """It takes connections, and never says a word."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield f"127.0.0.1:{listening.getsockname()[1]}"


@pytest.fixture
def url_with(postgres, database_url):
    def url(*first_hosts):
        hosts = ",".join([*first_hosts, quote(str(postgres.state_dir / "postgres"), safe="")])
        return f"postgresql://remit_owner@{hosts}{urlsplit(database_url).path}?target_session_attrs=read-write"

    return url


async def test_a_silent_first_host_does_not_hide_the_primary(url_with, silent):
    service_url = migrate.url_of((await migrate.prepare(url_with(silent))).service)

    assert service_url.partition("@")[2] == url_with(silent).partition("@")[2]
    async with databases.open_database((await migrate.prepare(service_url)).service, size=1, share=1) as database:
        assert await database.is_up()


async def test_with_no_host_that_takes_writes_the_mend_is_named(postgres, url_with):
    await postgres.execute(f"ALTER DATABASE {urlsplit(url_with()).path[1:]} SET default_transaction_read_only = on")

    with pytest.raises(DatabaseProblem, match="promote a standby"):
        await migrate.prepare(url_with())


async def test_once_a_connection_is_given_up_on_no_older_one_is_tried(database_url, monkeypatch):
    login = (await migrate.prepare(database_url)).service
    async with databases.open_database(login, size=3, share=3, spares=1) as database, connected(database_url) as owner:
        async with database.connection() as one, database.connection() as two, database.connection() as three:
            older = {connection.get_server_pid() for connection in (one, two, three)}
        await owner.execute("SELECT pg_advisory_lock(1)")

        with monkeypatch.context() as hurried, pytest.raises(Unavailable):
            hurried.setattr(databases, "DEADLINE_SECONDS", 0.1)
            async with database.connection() as stuck:
                async with database.connection():
                    pass  # which leaves a spare
                await stuck.execute("SELECT pg_advisory_lock(1)")

        async with database.connection() as one, database.connection() as two:
            assert not older & {one.get_server_pid(), two.get_server_pid()}
