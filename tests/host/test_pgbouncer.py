"""The gateway behind PgBouncer."""

import asyncio
import json
from urllib.parse import urlsplit

import pytest

from gateway.store import migrate
from tests.support import pgbouncer
from tests.support.postgres import connected


@pytest.mark.parametrize("mode", ["session", "transaction"])
async def test_two_workers_serve_spend_an_approval_once_and_seal(host, postgres, database_url, crm, upstream, mode):
    weak = (await migrate.prepare(database_url)).service
    # In transaction pooling, so few that the three processes must share them.
    size = {"session": 56, "transaction": 3}[mode]
    async with pgbouncer.before(postgres, {weak.user: weak.password}, pool_mode=mode, default_pool_size=size) as place:
        host.write(crm, f"postgresql://{weak.user}:{weak.password}@{place}/{weak.database}")
        token = await host.found()
        serving = await host.serve("--workers", "2")
        admin = serving.person(token)
        agent = await admin.agent()

        reads = await asyncio.gather(*(agent.get(f"/crm/contacts/{number}") for number in range(30)))
        await admin.approve(await agent.delete("/crm/contacts/7"))
        racing = await asyncio.gather(*(agent.delete("/crm/contacts/7") for _ in range(20)))
        (await admin.delete(agent.path)).ok()

        assert {reply.status for reply in reads} == {200}
        assert sorted(reply.status for reply in racing) == [200] + [428] * 19
        assert [seen.method for seen in upstream.seen].count("DELETE") == 1
        assert (await agent.get("/crm/contacts/7")).status == 401
        host.environment |= {"REMIT_URL": serving.admin_url, "REMIT_TOKEN": token}
        assert json.loads((await host.run("trail", "verify", "--json")).ok())["intact"]
        assert await serving.process.stop() == 0
        assert serving.process.events("job_failed") == []


async def test_the_owner_migrates_and_backs_up_through_it_once_it_can_find_the_weak_role(
    host, postgres, empty_database_url
):
    passwords, name = {"remit_owner": "secret"}, urlsplit(empty_database_url).path

    async with pgbouncer.before(postgres, passwords, pool_mode="transaction") as place:
        host.write(database_url=f"postgresql://remit_owner:secret@{place}{name}")
        assert "A connection pooler must know that role" in (await host.run("migrate")).complaint()

    async with pgbouncer.before(postgres, passwords, pool_mode="transaction", auth_user="remit_owner") as place:
        host.write(database_url=f"postgresql://remit_owner:secret@{place}{name}")
        (await host.run("trail", "rotate-key")).ok()
        await host.found()
        assert json.loads((await host.run("backup", "backup.zip", "--json")).ok())["records"] > 0


async def test_a_direct_connection_keeps_prepared_statements(database_url):
    async with connected(**(await migrate.prepare(database_url)).service.arguments) as connection:
        assert await connection.fetchval("SELECT count(*) FROM pg_prepared_statements WHERE name <> ''")
