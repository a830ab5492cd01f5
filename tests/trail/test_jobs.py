"""Sealing and signals as background jobs: their turns, their failures and their end."""

import asyncio
import time

import pytest

from gateway import metrics
from gateway.control import sealing
from gateway.jobs import seals
from gateway.jobs.signals import watcher
from gateway.store import organizations
from tests.support.clients import eventually
from tests.support.postgres import connected
from tests.support.seals import Audit
from tests.support.stack import CRM, Stack

UNSEALED = "SELECT count(*) FROM remit.trail WHERE seq > (SELECT coalesce(max(last_seq), 0) FROM remit.seals)"


def last_success(name, organization):
    labels = {"name": name, "organization": organization}
    return metrics.REGISTRY.get_sample_value("remit_job_last_success_timestamp_seconds", labels) or 0


async def succeeds(name, organization):
    since = time.time()

    async def look():
        return last_success(name, organization) > since

    await eventually(look)


@pytest.mark.parametrize(("name", "table"), [("seal", "seals"), ("signals", "signal_cursors")])
async def test_a_job_that_fails_for_one_organization_shows_it(start_remit, monkeypatch, name, table):
    monkeypatch.setattr(seals, "SECONDS", 0.05)
    monkeypatch.setattr(watcher, "CYCLE_SECONDS", 0.05)
    remit = await start_remit()
    await remit.found("other")
    await succeeds(name, "default")
    ((ours,),) = await remit.sql("SELECT id FROM organizations WHERE name = 'default'")

    await remit.sql(f"ALTER TABLE {table} ADD CONSTRAINT broken CHECK (organization_id <> '{ours}') NOT VALID")
    await remit.admin.agent()
    await succeeds(name, "other")
    stuck_at = last_success(name, "default")
    for _ in range(3):
        await succeeds(name, "other")
    assert last_success(name, "default") == stuck_at

    await remit.sql(f"ALTER TABLE {table} DROP CONSTRAINT broken")
    await succeeds(name, "default")


async def test_a_gateway_that_stops_leaves_nothing_unsealed(tmp_path, database_url, upstream, monkeypatch):
    monkeypatch.setattr(seals, "SECONDS", 3600)
    monkeypatch.setattr(seals, "SECONDS_AT_SHUTDOWN", 60)
    async with Stack.started(tmp_path, database_url, CRM, upstream.url) as remit:
        assert (await (await remit.admin.agent()).get("/crm/contacts/7")).status == 200

    async with connected(database_url) as owner:
        assert await owner.fetchval("SELECT count(*) FROM remit.trail WHERE kind = 'outcome'") == 1
        assert await owner.fetchval(UNSEALED) == 0


async def test_a_backlog_takes_turns_with_another_organizations_seal(start_remit, monkeypatch, tmp_path):
    monkeypatch.setattr(seals, "SECONDS", 3600)
    monkeypatch.setattr(sealing, "_AT_ONCE", 1)
    for module in ("gateway.control.sealing", "gateway.store.seals"):
        monkeypatch.setattr(f"{module}.MOST_RECORDS", 1)
    remit = await start_remit()
    await remit.found("other")
    await remit.sql("""
        INSERT INTO trail (organization_id, id, at, kind, detail)
        SELECT id, new_id(), now(), 'outcome', '{}' FROM organizations, generate_series(1, 20) WHERE name = 'default'
    """)
    ids = {each.name: each.id for each in await organizations.everyone(remit.gateway.database)}
    sealer = Audit(remit, tmp_path).sealer

    behind = asyncio.create_task(sealer.seal_pending(ids["default"]))
    await asyncio.sleep(0)
    assert await sealer.seal_pending(ids["other"])

    assert not behind.done()
    assert await behind
