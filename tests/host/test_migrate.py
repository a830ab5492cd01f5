"""`remit migrate`, and the roles that a gateway may be given."""

import signal
import socket
from urllib.parse import urlsplit

from gateway.assets import MIGRATIONS
from tests.support.postgres import connected

ALL_APPLIED = "".join(f"Applied {file.stem}.\n" for file in sorted(MIGRATIONS.glob("*.sql")))
UP_TO_DATE = "The schema is up to date.\n"


async def as_owner(url, query):
    async with connected(url) as connection:
        return await connection.fetch(query)


async def meeting(host, url, command, count, lock="remit migrations", ending=None):
    """Processes that are held back at a lock until all have come, so that they do meet."""
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
    async with connected(url) as holder:
        await holder.execute("SELECT pg_advisory_lock(hashtextextended($1, 0))", lock)
        racing = [host.start(command) for _ in range(count)]
        while await holder.fetchval(waiting) < count:
            assert [process.status for process in racing] == [None] * count
            await holder.execute("SELECT pg_sleep(0.05)")
        for process in racing if ending else ():
            process.signal(ending)
            await process.ended()
    return racing


async def test_of_several_migrations_at_once_one_does_the_work_and_a_later_one_none(host, empty_database_url):
    host.write(database_url=empty_database_url)

    racing = await meeting(host, empty_database_url, "migrate", 3)

    assert sorted([(await process.ended()).ok() for process in racing]) == [ALL_APPLIED, UP_TO_DATE, UP_TO_DATE]
    assert (await host.run("migrate")).ok() == UP_TO_DATE


async def test_nodes_that_start_together_on_an_empty_database_share_one_role_and_one_key(host, empty_database_url):
    host.write(database_url=empty_database_url)

    nodes = await meeting(host, empty_database_url, "serve", 2)

    for node in nodes:
        await node.logged("listening")
    assert len(await as_owner(empty_database_url, "SELECT FROM remit.service_login")) == 1
    assert len(list(host.state_dir.glob("keys/seal-*.pub"))) == 1
    assert [await node.stop() for node in nodes] == [0, 0]


async def test_a_migration_that_is_killed_leaves_nothing_half_made(host, empty_database_url):
    host.write(database_url=empty_database_url)

    # The first partition is made several files in.
    (killed,) = await meeting(host, empty_database_url, "migrate", 1, "remit partitions", signal.SIGKILL)

    assert killed.status == -signal.SIGKILL
    assert (await host.run("migrate")).ok() == ALL_APPLIED


async def test_an_owner_with_only_createrole_migrates_and_the_weak_roles_url_alone_serves(host, database_of, crm):
    async with await database_of("CREATEROLE") as owner_url:
        host.write(crm, owner_url)
        shown = await host.run("migrate", "--show-service-url")
        (service_url,) = shown.ok().splitlines()
        assert shown.err == ALL_APPLIED

        host.write(crm, service_url)
        token = await host.found()
        serving = await host.serve()
        admin = serving.person(token)
        agent = await admin.agent()
        await admin.approve(await agent.delete("/crm/contacts/7"))
        reply = await agent.delete("/crm/contacts/7")

        assert (await admin.outcome(reply))["status"] == 200
        users = "SELECT DISTINCT usename FROM pg_stat_activity WHERE datname = current_database() AND usename <> user"
        assert [row["usename"] for row in await as_owner(owner_url, users)] == [urlsplit(service_url).username]
        assert await serving.process.stop() == 0
        assert urlsplit(service_url).password not in serving.process.err


async def test_an_owner_without_createrole_is_told_so_and_nothing_is_half_made(host, database_of):
    async with await database_of("NOCREATEROLE") as url:
        host.write(database_url=url)

        assert "must own the database and have CREATEROLE" in (await host.run("migrate")).complaint()
        assert await as_owner(url, "SELECT FROM pg_namespace WHERE nspname = 'remit'") == []


async def test_a_schema_from_a_newer_version_is_refused(host, database_url):
    host.write(database_url=database_url)
    await as_owner(database_url, "INSERT INTO remit.migrations (name) VALUES ('9999_later')")

    for command in ("migrate", "serve"):
        assert "newer version of Remit" in (await host.run(command)).complaint()


async def test_the_weak_role_serves_neither_an_old_schema_nor_with_rights_added(host, empty_database_url):
    host.write(database_url=empty_database_url)
    host.write(database_url=(await host.run("migrate", "--show-service-url")).ok().strip())
    ((role,),) = await as_owner(empty_database_url, "SELECT role_name FROM remit.service_login")

    await as_owner(empty_database_url, "DELETE FROM remit.migrations WHERE name LIKE '0008%'")
    assert "Run 'remit migrate' with the owner's" in (await host.run("serve")).complaint()

    await as_owner(empty_database_url, f"ALTER ROLE {role} BYPASSRLS")
    assert "only as the weak role" in (await host.run("serve")).complaint()


async def test_a_database_out_of_reach_is_explained_without_its_password(host):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host.write(database_url=f"postgresql://owner:hunter2@127.0.0.1:{deaf.getsockname()[1]}/remit")
        complaint = (await host.run("migrate")).complaint()

    assert "Cannot connect to the database" in complaint
    assert "hunter2" not in complaint


async def test_the_embedded_database_has_no_service_url(host):
    host.write()

    assert "Set database_url" in (await host.run("migrate", "--show-service-url")).complaint()
    assert not host.state_dir.exists()
