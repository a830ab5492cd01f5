"""Each of an on-call's questions moves a metric."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from aiohttp import web

from tests.promises.test_p1_commit_before_forwarding import wired  # noqa: F401
from tests.support.clients import eventually
from tests.support.plain_mcp import call_tool, fixture_url, mcp_agent, run_approved  # noqa: F401
from tests.support.prometheus import measured
from tests.support.stack import CRM
from tests.support.visitor import Visitor
from tests.support.webhooks import Receiver, notify
from tests.support.wire import free_port

ERRORS = "remit_upstream_errors_total"


async def becomes(remit, name, is_right, **labels):
    async def look():
        return is_right(await measured(remit, name, **labels))

    await eventually(look)


@asynccontextmanager
async def rising(remit, name, by=1, **labels):
    """Those with these labels rise by so much, and no other of that name does."""
    these, every = await measured(remit, name, **labels), await measured(remit, name)
    yield
    await becomes(remit, name, lambda now: now == these + by, **labels)
    assert await measured(remit, name) == every + by


def answering(status):
    async def respond(request):
        return web.Response(status=status)

    return respond


async def breaking_off(request):
    request.transport.abort()
    return web.Response()


async def test_an_http_upstreams_errors_are_counted_by_cause_on_either_surface(remit, agent, upstream):
    for respond, cause, count in [
        (answering(200), "status_5xx", 0),
        (answering(404), "status_5xx", 0),
        (answering(500), "status_5xx", 2),
        (breaking_off, "broke_off", 2),
    ]:
        upstream.respond = respond
        async with rising(remit, ERRORS, count, upstream="crm", cause=cause):
            await agent.get("/crm/contacts")
            await call_tool(agent, "crm_list_contacts")


async def test_an_upstream_that_is_silent_or_absent_is_counted(remit, agent, upstream):
    released = asyncio.Event()

    async def silent(request):
        await released.wait()
        return web.Response()

    upstream.respond = silent
    await remit.reload(CRM.replace("organization: default", "timeout: 1s"))
    async with rising(remit, ERRORS, upstream="crm", cause="timed_out"):
        assert (await agent.get("/crm/contacts")).status == 504
    released.set()

    await remit.reload(CRM.replace("UPSTREAM", f"http://127.0.0.1:{free_port()}"))
    async with rising(remit, ERRORS, upstream="crm", cause="unreachable"):
        assert (await agent.get("/crm/contacts")).status == 502


async def test_an_mcp_upstreams_is_error_is_counted(remit, mcp_agent):  # noqa: F811
    async with rising(remit, ERRORS, upstream="files", cause="mcp_error"):
        await run_approved(remit.admin, mcp_agent, "files_wipe", target="disk-7")
        await run_approved(remit.admin, mcp_agent, "files_wipe", target=None)


async def test_a_decision_that_is_settled_late_is_counted_as_the_trail_has_it(remit, agent):
    await remit.sql("ALTER TABLE trail ADD CONSTRAINT broken CHECK (verdict <> 'allow') NOT VALID")

    async with rising(remit, "remit_decisions_total", 3, tool="crm_list_contacts", reason="cannot_decide"):
        for _ in range(3):
            assert (await agent.get("/crm/contacts")).status == 503

    assert len(await remit.sql("SELECT FROM trail WHERE kind = 'decision'")) == 3


async def test_an_allow_whose_commit_was_never_confirmed_is_counted_once_as_an_allow(wired):  # noqa: F811
    wire, remit = wired
    agent = await remit.admin.agent()
    wire.cut = "after the commit"

    async with rising(remit, "remit_decisions_total", tool="crm_list_contacts", verdict="allow"):
        assert (await agent.get("/crm/contacts")).status == 503


async def test_the_oldest_request_and_the_time_to_answer_are_measured(remit, agent):
    first, second = [await agent.delete(f"/crm/contacts/{number}") for number in (1, 2)]
    await remit.sql("UPDATE approvals SET created_at = now() - interval '20 min' WHERE id = $1", first.decision_id)
    await becomes(remit, "remit_approvals_oldest_seconds", lambda seconds: 1200 <= seconds < 1500)
    waited = await measured(remit, "remit_approval_answer_seconds_sum")

    async with rising(remit, "remit_approval_answer_seconds_count", answer="approved"):
        await remit.admin.approve(first)
        ahead = {"tool": "crm_refund", "resource": "ch_1"}
        (await remit.admin.present("POST", f"{agent.path}/approvals", ahead)).ok()
    async with rising(remit, "remit_approval_answer_seconds_count", answer="denied"):
        (await remit.admin.post(f"/approvals/{second.decision_id}/deny")).ok()

    assert 1200 <= await measured(remit, "remit_approval_answer_seconds_sum") - waited < 1500
    await becomes(remit, "remit_approvals_oldest_seconds", lambda seconds: seconds == 0)


async def test_people_who_fail_to_authenticate_are_counted_by_reason(remit):
    wrong, admin = {"password": "not the password"}, remit.admin
    for reason, count, attempt in [
        ("unauthenticated", 1, admin.holding("nonsense").get("/me")),
        ("sign_in_failed", 1, admin.holding(None).post("/tokens", {"email": admin.email, **wrong})),
        ("sign_in_failed", 1, Visitor(remit).sign_in(**wrong)),
        ("presence_failed", 1, admin.post("/roles", {"name": "new", "permissions": [], "presence": wrong})),
        ("unauthenticated", 0, Visitor(remit).get("/")),
        ("unauthenticated", 0, admin.get("/agents/nobody")),
    ]:
        async with rising(remit, "remit_admin_unauthenticated_total", count, reason=reason):
            await attempt


async def test_a_wait_for_a_connection_and_its_use_are_measured(remit):
    names = ("remit_database_wait_seconds_sum", "remit_database_busy_seconds_total")
    waited, busy = [await measured(remit, name, pool="people") for name in names]

    async with AsyncExitStack() as held:
        for _ in range(4):
            await held.enter_async_context(remit.gateway.database.connection())
        waiting = asyncio.create_task(remit.gateway.database.is_up())
        await asyncio.sleep(0)
        await asyncio.sleep(0.25)
    assert await waiting

    assert await measured(remit, names[0], pool="people") >= waited + 0.2
    assert await measured(remit, names[1], pool="people") >= busy + 4 * 0.2


async def test_the_catalogues_version_is_the_trails_and_a_bad_file_shows_until_it_is_mended(remit):
    async def shown():
        query = "SELECT detail->>'version' FROM trail WHERE reason = 'catalogue_loaded' ORDER BY seq DESC LIMIT 1"
        ((version,),) = await remit.sql(query)
        assert await measured(remit, "remit_catalogue_info", organization="default", version=version) == 1
        assert await measured(remit, "remit_catalogue_info") == 1
        return version, await measured(remit, "remit_catalogue_stale")

    await remit.reload(CRM)
    first, _ = await shown()
    await remit.reload("upstreams: [")
    assert await shown() == (first, 1)
    await remit.reload(CRM.replace("GET /export", "GET /exports"))
    second, stale = await shown()
    assert (second != first, stale) == (True, 0)


@pytest.mark.parametrize("has_destination", [True, False])
async def test_the_outbox_lags_only_by_what_has_somewhere_to_go(remit, agent, has_destination):
    async with Receiver.started() as hook:
        hook.status = 503
        await remit.reload(CRM + notify(default=[hook.webhook()]))
        await agent.delete("/crm/contacts/7")
        await hook.got()
        await remit.sql("UPDATE outbox SET created_at = now() - interval '10 min'")
        await becomes(remit, "remit_outbox_lag_seconds", lambda seconds: seconds >= 600)

        if has_destination:
            hook.status = 200
            await remit.sql("UPDATE outbox SET due_at = now() WHERE due_at IS NOT NULL")
        else:
            await remit.reload(CRM)
        await becomes(remit, "remit_outbox_lag_seconds", lambda seconds: seconds == 0)


async def test_a_database_that_does_not_answer_shows_as_down(remit, postgres):
    ((name,),) = await remit.sql("SELECT current_database()")
    await becomes(remit, "remit_database_up", lambda up: up == 1)

    await postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    await postgres.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")

    await becomes(remit, "remit_database_up", lambda up: up == 0)
