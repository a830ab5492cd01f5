"""P1: no byte of a call reaches an upstream before its allow is committed. No database, no forwarding."""

import asyncio
import os
import signal
import tempfile
from contextlib import asynccontextmanager, contextmanager, suppress

import pytest
from aiohttp import web

from tests.support.clients import Client, eventually
from tests.support.interleaving import change_in_progress
from tests.support.postgres import Server
from tests.support.refunds import ASKS, approved_refund, refund, status_of

CANNOT_DECIDE = (503, "cannot_decide")
SOCKET = ".s.PGSQL.5432"


@pytest.fixture(scope="module")
def postgres():
    """A server that no other file uses, because these tests stop and freeze it."""
    with Server.started() as server:
        yield server


def postmaster(postgres):
    return int((postgres.state_dir / "postgres/data/postmaster.pid").read_text().split()[0])


@asynccontextmanager
async def stopped(postgres):
    async def gone():
        return not (postgres.state_dir / "postgres/data/postmaster.pid").exists()

    os.kill(postmaster(postgres), signal.SIGINT)
    try:
        await eventually(gone, seconds=60)
        yield
    finally:
        await asyncio.to_thread(postgres.embedded.revive)


@contextmanager
def frozen(processes):
    def send(number):
        for process in processes:
            with suppress(ProcessLookupError):
                os.kill(process, number)

    try:
        send(signal.SIGSTOP)
        yield
    finally:
        send(signal.SIGCONT)


class Wire:
    """Carries the gateway's connections to the database, and can cut the next one that writes an allow."""

    ALLOW = b'"verdict":"allow"'
    COMMITTED = b"Z\0\0\0\x05I"  # ReadyForQuery, outside any transaction

    def __init__(self, database_folder):
        self.cut = None  # "before the commit" or "after the commit"
        self._database_folder = database_folder

    @asynccontextmanager
    async def laid(self, database_url):
        with tempfile.TemporaryDirectory(prefix="remit-wire-") as folder:
            listener = await asyncio.start_unix_server(self._carry, f"{folder}/{SOCKET}")
            try:
                yield database_url.replace(str(self._database_folder), folder)
            finally:
                listener.close()

    async def _carry(self, from_gateway, to_gateway):
        from_database, to_database = await asyncio.open_unix_connection(self._database_folder / SOCKET)
        doomed = False

        async def requests():
            nonlocal doomed
            while sent := await from_gateway.read(2**16):
                if self.cut and self.ALLOW in sent:
                    when, self.cut, doomed = self.cut, None, True
                    if when == "before the commit":
                        return
                to_database.write(sent)

        async def replies():
            while sent := await from_database.read(2**16):
                if not doomed:
                    to_gateway.write(sent)
                elif sent.endswith(self.COMMITTED):
                    return

        async def until_it_ends(direction):
            try:
                await direction()
            finally:
                to_gateway.close()
                to_database.close()

        await asyncio.gather(until_it_ends(requests), until_it_ends(replies), return_exceptions=True)


@pytest.fixture
async def wired(postgres, database_url, start_remit):
    wire = Wire(postgres.state_dir / "postgres")
    async with wire.laid(database_url) as url:
        yield wire, await start_remit(url=url)


async def probe(remit, path):
    return (await Client(remit.http, remit.metrics_url, None).get(path)).status


async def service_resumes(remit, agent):
    async def allowed():
        return (await agent.get("/crm/contacts/7")).status == 200 and await probe(remit, "/readyz") == 200

    await eventually(allowed)


async def settled(remit):
    """The newest decision and its outcome, once the trail has an outcome that says nothing was sent."""
    query = """
        SELECT d.verdict, d.reason FROM trail d JOIN trail o ON o.id = outcome_id(d.id)
        WHERE d.kind = 'decision' AND o.detail->>'state' = 'not_forwarded'
    """
    return [tuple(row) for row in await eventually(lambda: remit.sql(query))]


async def test_the_upstream_finds_the_allow_already_in_the_trail(remit, agent, upstream):
    async def look_it_up(request):
        found = await remit.sql("SELECT verdict FROM trail WHERE id = $1", request.headers["Remit-Decision"])
        return web.json_response([row["verdict"] for row in found])

    upstream.respond = look_it_up

    assert (await agent.get("/crm/contacts/7")).ok() == ["allow"]


async def test_nothing_is_sent_while_the_commit_waits(remit, agent, upstream):
    async with change_in_progress(remit) as change:
        call = await change.run_into(agent.put("/crm/files/a", data=b"x", headers={"Content-Type": "image/png"}))
        await asyncio.wait([call], timeout=0.2)
        assert (call.done(), upstream.seen) == (False, [])

    assert (await call).status == 200


async def test_a_failing_trail_insert_forwards_nothing_and_spends_nothing(remit, agent, upstream):
    approval = await approved_refund(remit.admin, agent)
    await remit.sql("ALTER TABLE trail ADD CONSTRAINT broken CHECK (false) NOT VALID")

    assert (await refund(agent)).refusal == CANNOT_DECIDE
    assert upstream.seen == []

    await remit.sql("ALTER TABLE trail DROP CONSTRAINT broken")
    assert await settled(remit) == [("deny", "cannot_decide")]
    assert await status_of(remit.admin, approval["id"]) == "approved"
    assert (await refund(agent)).status == 200


async def test_a_stopped_database_means_503_until_it_is_back(postgres, remit, agent, upstream):
    never_seen = await remit.admin.mint(agent)
    (await agent.get("/crm/contacts/1")).ok()

    async with stopped(postgres):
        for caller in (agent, agent, never_seen):
            assert (await caller.get("/crm/contacts/2")).refusal == CANNOT_DECIDE
        assert (await refund(agent)).refusal == CANNOT_DECIDE
        assert (await probe(remit, "/readyz"), await probe(remit, "/healthz")) == (503, 200)

    await service_resumes(remit, agent)
    assert {seen.target for seen in upstream.seen} == {"/v1/contacts/1", "/v1/contacts/7"}


async def test_a_frozen_database_means_503_until_it_thaws(postgres, remit, agent, upstream):
    never_seen = await remit.admin.mint(agent)
    (await agent.get("/_remit/whoami")).ok()
    backends = [row["pid"] for row in await remit.sql("SELECT pid FROM pg_stat_activity")]

    with frozen([postmaster(postgres), *backends]):
        calls = [caller.get("/crm/contacts/2") for caller in (agent, agent, never_seen)]
        readiness, *replies = await asyncio.gather(probe(remit, "/readyz"), *calls)

    assert (readiness, {reply.refusal for reply in replies}) == (503, {CANNOT_DECIDE})
    await service_resumes(remit, agent)
    assert {seen.target for seen in upstream.seen} == {"/v1/contacts/7"}


async def test_a_write_that_was_lost_on_its_way_is_settled_as_a_refusal(wired, upstream):
    wire, remit = wired
    agent = await remit.admin.agent()
    await approved_refund(remit.admin, agent)
    wire.cut = "before the commit"

    assert (await refund(agent)).refusal == CANNOT_DECIDE

    assert await settled(remit) == [("deny", "cannot_decide")]
    assert upstream.seen == []
    assert (await refund(agent)).status == 200


async def test_an_allow_whose_commit_was_never_confirmed_is_settled_as_not_forwarded(wired, upstream):
    wire, remit = wired
    agent = await remit.admin.agent()
    approval = await approved_refund(remit.admin, agent)
    wire.cut = "after the commit"

    assert (await refund(agent)).refusal == CANNOT_DECIDE

    assert await settled(remit) == [("allow", "allowed")]
    assert await status_of(remit.admin, approval["id"]) == "spent"
    assert (await refund(agent)).refusal == ASKS
    assert upstream.seen == []
