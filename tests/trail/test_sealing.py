"""Seals cover every record once, whoever writes and whoever seals."""

import asyncio
import json
import os
import signal
from contextlib import suppress
from dataclasses import replace

import aiohttp
import asyncpg
import pytest

from gateway import metrics
from gateway.control.sealing import Sealer
from gateway.core.seals.documents import MOST_RECORDS, public_key
from gateway.jobs.seals import measure_lag
from gateway.store import trail
from gateway.store.seal_files import KeptSeals, Keys
from gateway.store.seals import LINE
from gateway.store.trail_order import settled_seq
from tests.support.clients import eventually
from tests.support.processes import Host, until
from tests.support.stack import CRM


@pytest.fixture
async def organization(remit):
    return (await remit.sql("SELECT id FROM organizations"))[0][0]


async def test_a_records_line_is_the_same_for_ever_and_under_any_settings(remit):
    async with remit.as_owner() as owner:
        await owner.execute("SET timezone = 'Asia/Kathmandu'; SET datestyle = 'German'")
        line = await owner.fetchval(
            f"""
            SELECT {LINE} FROM (VALUES (
                7, '0190a000-0000-7000-8000-000000000002'::uuid, '2026-10-01 12:00:00.25Z'::timestamptz, 'event',
                NULL::uuid, $1::text, NULL::text, 'noted', $2::json
            )) it (seq, id, at, kind, agent_id, tool, verdict, reason, detail)
            """,
            'é"\\\n',
            '{"n":\r\n1.50}',
        )

    assert line == (
        '{"type":"record","seq":7,"id":"0190a000-0000-7000-8000-000000000002","at":"2026-10-01T12:00:00.25Z",'
        r'"kind":"event","agent_id":null,"tool":"é\"\\\n","verdict":null,"reason":"noted","detail":{"n":  1.50}}'
    )


async def test_nothing_is_settled_past_a_writer_that_holds_no_other_lock(audit, remit, organization):
    database = remit.gateway.database
    async with database.transaction(organization) as slow:
        await trail.record_event(slow, "slow", trail.HOST, None)
        async with database.transaction(organization) as quick:
            await trail.record_event(quick, "quick", trail.HOST, None)

        assert await settled_seq(database, organization, 0) is None
        assert await settled_seq(database, organization, 10**9) == 10**9

    assert await audit.places() == []


async def test_a_backlog_is_sealed_in_parts(audit):
    await audit.write(MOST_RECORDS + 1)

    counts = [sum(month.count for month in seal.body.months.values()) for seal in await audit.seals()]
    assert max(counts) == MOST_RECORDS
    report = await audit.verify()
    assert report["intact"]
    assert report["records"] == sum(counts) + 1


async def test_nodes_that_seal_at_once_make_one_chain_and_each_keeps_its_end(audit, remit, organization, tmp_path):
    folders = [tmp_path / f"node-{number}" for number in range(3)]
    nodes = [Sealer(remit.gateway.database, replace(remit.gateway.settings, state_dir=folder)) for folder in folders]

    for _ in range(5):
        async with remit.gateway.database.transaction(organization) as tx:
            await trail.record_event(tx, "noted", trail.HOST, None)
        await asyncio.gather(*(node.seal_pending(organization) for node in nodes))

    first, *_, last = await audit.seals()
    for kept in (KeptSeals(folder / "seals") for folder in folders):
        kept.keep(first)
        assert kept.newest(organization) == last
    assert await audit.places() == []


async def test_a_node_with_another_key_fails_verification_until_its_key_is_trusted(
    audit, remit, organization, tmp_path
):
    settings = replace(remit.gateway.settings, state_dir=tmp_path / "node", keys_dir=tmp_path / "its-keys")
    stranger = Sealer(remit.gateway.database, settings)
    stranger.prepare()
    while not {seal.key for seal in await audit.seals()} & set(stranger.keys.trusted()):
        async with remit.gateway.database.transaction(organization) as tx:
            await trail.record_event(tx, "noted", trail.HOST, None)
        await stranger.seal_pending(organization)
    assert [kind for kind, *_ in await audit.places()] == ["key"]

    (public,) = settings.keys_dir.glob("*.pub")
    public.rename(audit.sealer.keys.folder / public.name)

    assert await audit.places() == []


async def test_processes_that_start_together_agree_on_one_private_key(tmp_path):
    keys = Keys(tmp_path / "state" / "keys")

    def start():
        keys.prepare()
        return keys.signer()

    made = await asyncio.gather(*(asyncio.to_thread(start) for _ in range(8)))

    assert list(set(map(public_key, made))) == keys.trusted()
    assert [path for path in tmp_path.rglob("*") if path.stat().st_mode & 0o077] == []


async def test_the_lag_is_the_age_of_the_oldest_unsealed_record(audit, remit):
    key = audit.sealer.keys.folder / "seal.key"
    good = key.read_bytes()
    key.write_text("damaged")
    await remit.sql("""
        INSERT INTO trail (organization_id, id, at, kind, detail)
        SELECT id, new_id(), now(), 'outcome', '{}' FROM organizations
    """)
    await audit.tamper("UPDATE trail SET at = at - interval '1 hour'")

    await measure_lag(remit.gateway.database)
    assert 3600 <= metrics.REGISTRY.get_sample_value("remit_seal_lag_seconds") < 3900

    key.write_bytes(good)

    async def has_caught_up():
        return "remit_seal_lag_seconds 0.0" in await remit.metrics()

    await eventually(has_caught_up)


async def test_not_even_the_owner_edits_a_seal_with_the_triggers_on(audit, remit):
    await audit.write()

    for attempt in ("UPDATE seals SET line = ''", "DELETE FROM seals", "TRUNCATE seals"):
        with pytest.raises(asyncpg.PostgresError, match="append-only"):
            await remit.sql(attempt)


async def test_a_trail_written_by_two_workers_under_load_and_kill_9_verifies(tmp_path, database_url, upstream):
    async with Host.opened(tmp_path) as host:
        host.write(CRM.replace("UPSTREAM", upstream.url), database_url)
        token = await host.found()
        serving = await host.serve("--workers", "2")
        admin, allowed = serving.person(token), set()
        agent = await admin.agent()

        async def call():
            while True:
                with suppress(aiohttp.ClientError):
                    reply = await agent.get("/crm/contacts/7", headers={"Connection": "close"})
                    if reply.status == 200:
                        allowed.add(reply.decision_id)

        async def load_and_seal():
            for _ in range(3):
                enough = len(allowed) + 40
                await until(lambda enough=enough: len(allowed) >= enough)
                await admin.get("/trail/export?since=2999-01-01T00:00")

        callers = [asyncio.create_task(call()) for _ in range(12)]
        try:
            await load_and_seal()
            os.kill(serving.process.events("worker_started")[0]["pid"], signal.SIGKILL)
            await until(lambda: len(serving.process.events("worker_started")) == 3)
            await load_and_seal()
        finally:
            for caller in callers:
                caller.cancel()

        host.environment |= {"REMIT_URL": serving.admin_url, "REMIT_TOKEN": token}
        (tmp_path / "trail.jsonl").write_text(exported := (await host.run("trail", "export")).ok())
        report = json.loads((await host.run("trail", "verify", "trail.jsonl", "--json")).ok())
        assert report["intact"]
        assert report["seals"] >= 6
        assert allowed <= {json.loads(line).get("id") for line in exported.splitlines()}
        assert serving.process.events("seal_fault") == []
