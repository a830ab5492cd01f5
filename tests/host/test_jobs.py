"""Background work. Each job runs as a gateway starts, so a second node stands for the next hour."""

import asyncio

from gateway.jobs import every
from gateway.store.database import Unavailable
from tests.support.clients import eventually

PARTITIONS = "SELECT inhrelid::regclass::text AS name FROM pg_inherits WHERE inhparent = 'trail'::regclass ORDER BY 1"


async def test_the_trail_has_partitions_for_this_month_and_two_more(remit, start_remit):
    months = await remit.sql("""
        SELECT to_char(timezone('UTC', now()) + make_interval(months => ahead), '"trail_"YYYY_MM') AS name
        FROM generate_series(0, 2) ahead
    """)
    for month in months[1:]:
        await remit.sql(f"DROP TABLE {month['name']}")

    await start_remit()

    assert await remit.sql(PARTITIONS) == months


async def test_stored_requests_are_purged_after_30_days_in_every_organization(remit, agent, start_remit, upstream):
    other = await remit.found("other")
    routes = "tools: {drop: {route: 'DELETE /{id}'}}"
    node = await start_remit(f"upstreams: {{files: {{url: 'UPSTREAM', organization: other, {routes}}}}}")
    other.base_url, other.agents_url = f"{node.admin_url}/api/v1", node.agents_url
    others_agent = await other.agent(["files_drop"], ["files:write"])
    old, young = await agent.delete("/crm/contacts/old"), await agent.delete("/crm/contacts/young")
    assert (await others_agent.delete("/files/old")).status == 428
    await remit.sql("""
        UPDATE stored_requests
        SET stored_at = now() - interval '1 hour' * CASE WHEN target LIKE '%old' THEN 30 * 24 + 2 ELSE 30 * 24 - 2 END
    """)

    await start_remit()

    async def purged():
        return not await remit.sql("SELECT FROM stored_requests WHERE target LIKE '%old'")

    async def request_of(asked):
        return (await remit.admin.get(f"/approvals/{asked.json['approval']['id']}")).ok()["request"]

    await eventually(purged)
    assert await request_of(old) is None
    assert (await request_of(young))["target"].endswith("/contacts/young")
    assert (await remit.admin.decision(old))["resource"] == "/contacts/old"


async def test_a_job_that_fails_is_logged_and_tried_again(caplog):
    failures, succeeded = [ValueError(), Unavailable()], asyncio.Event()

    async def job():
        if failures:
            raise failures.pop()
        succeeded.set()

    running = asyncio.create_task(every(0.001, job, "sample"))
    await asyncio.wait_for(succeeded.wait(), 15)
    running.cancel()

    assert caplog.messages == ["job_postponed", "job_failed"]
