"""Metrics, health and the log."""

import asyncio
import logging
from uuid import uuid4

import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from tests.support.clients import Client
from tests.support.stack import UPSTREAM_SECRET


async def scrape(remit):
    async with remit.http.get(f"{remit.metrics_url}/metrics", auto_decompress=True) as reply:
        return await reply.text()


async def series(remit):
    """But for the background jobs', which appear as each first runs."""
    families = [each for each in text_string_to_metric_families(await scrape(remit)) if "_job_" not in each.name]
    return {(one.name, *sorted(one.labels.items())): one.value for family in families for one in family.samples}


def refusals_logged(caplog):
    return [record.fields for record in caplog.records if record.getMessage() == "refusal"]


async def test_decisions_latencies_and_strangers_are_counted(remit, agent):
    before = await series(remit)

    await agent.get("/crm/contacts")
    await remit.stranger.get("/crm/contacts")

    after = await series(remit)
    labels = {"organization": "default", "reason": "allowed", "tool": "crm_list_contacts", "upstream": "crm"}
    for key in [
        ("remit_decisions_total", *labels.items(), ("verdict", "allow")),
        ("remit_gate_seconds_count",),
        ("remit_upstream_seconds_count", ("upstream", "crm")),
        ("remit_unauthenticated_total",),
    ]:
        assert after[key] == before.get(key, 0) + 1, key
    assert all(name.startswith("remit_") for name, *_ in after)


async def test_300_unknown_paths_make_no_new_series(remit, agent):
    def wander(number):
        calls = [(agent, f"/place-{number}"), (agent, f"/crm/place-{number}"), (remit.stranger, f"/crm/{number}")]
        return asyncio.gather(*(caller.get(path) for caller, path in calls))

    await agent.get("/first")
    await agent.get("/crm/first")
    await wander("again")
    before = await series(remit)

    for number in range(100):
        await wander(number)

    assert (await series(remit)).keys() == before.keys()


@pytest.mark.parametrize("closed", ["CONNECTION LIMIT 0", "ALLOW_CONNECTIONS false"])
async def test_a_gateway_without_its_database_is_alive_but_not_ready(remit, agent, postgres, caplog, closed):
    caplog.set_level(logging.INFO, "remit")
    probe = Client(remit.http, remit.metrics_url, None)
    assert [(await probe.get(path)).status for path in ("/healthz", "/readyz")] == [200, 200]
    (await agent.get("/crm/contacts")).ok()
    ((name,),) = await remit.sql("SELECT current_database()")

    await postgres.execute(f"ALTER DATABASE {name} {closed}")
    await postgres.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")

    assert [(await probe.get(path)).status for path in ("/healthz", "/readyz")] == [200, 503]
    reply = await agent.get("/crm/contacts")
    assert (reply.refusal, reply.headers["Retry-After"]) == ((503, "cannot_decide"), "1")
    assert [line["reason"] for line in refusals_logged(caplog)] == ["cannot_decide"]


async def test_each_refusal_is_one_log_line_and_an_allow_is_none(remit, agent, caplog):
    caplog.set_level(logging.INFO, "remit")
    (await agent.get("/crm/contacts")).ok()

    replies = [
        await remit.stranger.get("/crm/contacts"),
        await agent.get("/crm/contacts/.."),
        await agent.get("/nowhere"),
        await agent.post("/_remit/sessions", {}),
        await agent.get(f"/_remit/approvals/{uuid4()}"),
        await agent.delete("/crm/contacts/7"),
        await agent.get("/crm/export"),
        await agent.get("/crm/contacts"),
    ]

    logged = [(line["reason"], line.get("decision_id")) for line in refusals_logged(caplog)]
    assert logged == [(reply.json["reason"], reply.json["decision_id"]) for reply in replies]


async def test_no_secret_reaches_a_log_line_a_metric_an_error_or_the_trail(remit, agent, upstream, caplog):
    caplog.set_level(logging.INFO, "remit")
    token, private = agent.token, "private-words"

    async def hang_up(request):
        request.transport.abort()
        return web.Response()

    upstream.respond = hang_up
    replies = [
        await agent.get(f"/crm/contacts?q={private}"),
        await agent.patch("/crm/contacts/7", {"name": token, "note": private}),
        await agent.post("/crm/refunds", {"charge": token, "amount": {token: token}}),
        await agent.post("/_remit/sessions", {"purpose": f"with {token}"}),
        *[await agent.get(path) for path in (f"/{token}", f"/crm/contacts/{token}", f"/nowhere?key={token}")],
        *[
            await agent.get("/crm/contacts", headers={name: token})
            for name in (token, "Referer", "Remit-Session", "Remit-Wait", "Remit-Approval", "X-Forwarded-For")
        ],
        await agent.get("/crm/contacts", headers={"X-Api-Key": private}),
    ]
    await remit.admin.outcome(replies[0])

    places = {
        "log": [(record.getMessage(), getattr(record, "fields", None)) for record in caplog.records],
        "metrics": await scrape(remit),
        "errors": [reply for reply in replies if reply.status >= 400],
        "trail": [tuple(row) for row in await remit.sql("SELECT * FROM trail")],
    }
    for place, content in places.items():
        for secret in (token.rpartition("_")[2], UPSTREAM_SECRET, private):
            assert secret.lower() not in str(content).lower(), place
