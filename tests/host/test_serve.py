"""`remit serve`: starting, reloading and draining."""

import asyncio
import signal
import socket

import aiohttp
import pytest
from aiohttp import web

from tests.support.clients import eventually
from tests.support.postgres import connected
from tests.support.processes import until
from tests.support.stack import UPSTREAM_SECRET


@pytest.fixture
async def token(host, crm, database_url):
    host.write(crm, database_url)
    return await host.found()


async def test_sighup_loads_a_good_file_and_keeps_the_old_catalogue_for_a_bad_one(
    host, token, crm, database_url, upstream
):
    serving = await host.serve()
    agent = await serving.person(token).agent()

    async def where_a_call_goes():
        (await agent.get("/crm/contacts/7")).ok()
        return upstream.seen[-1].target

    host.write(crm.replace("/v1", "/v2").replace("effect: write", "effect: wrote"), database_url)
    serving.process.signal(signal.SIGHUP)
    assert "remit.yaml:" in (await serving.process.logged("catalogue_kept"))["problems"][0]
    assert await where_a_call_goes() == "/v1/contacts/7"

    host.write(f"{crm.replace('/v1', '/v3')}state_dir: elsewhere\n", database_url)
    serving.process.signal(signal.SIGHUP)
    await serving.process.logged("catalogue_loaded")
    await serving.process.logged("restart_needed")
    assert await where_a_call_goes() == "/v3/contacts/7"

    serving.process.signal(signal.SIGINT)
    assert (await serving.process.ended()).ok() == ""
    assert not any(secret in serving.process.err for secret in (token, agent.token, UPSTREAM_SECRET))


async def test_sigterm_lets_a_call_in_flight_finish_and_records_its_outcome(host, token, database_url, upstream):
    serving = await host.serve()
    agent = await serving.person(token).agent()
    may_answer = asyncio.Event()

    async def slowly(request):
        await may_answer.wait()
        return web.json_response({"renamed": True}, status=202)

    async def not_ready():
        return (await serving.monitoring.get("/readyz")).status == 503

    upstream.respond = slowly
    asked = await agent.delete("/crm/contacts/7")
    polling = asyncio.create_task(agent.get(f"/_remit/approvals/{asked.json['approval']['id']}?wait=60"))
    in_flight = asyncio.create_task(agent.patch("/crm/contacts/7", {"name": "New"}))
    await until(lambda: upstream.seen)
    assert not await not_ready()

    serving.process.signal(signal.SIGTERM)
    await eventually(not_ready)
    assert (await asyncio.wait_for(polling, 20)).json["status"] == "pending"
    async with aiohttp.ClientSession() as newcomer:
        with pytest.raises(aiohttp.ClientConnectionError):
            await newcomer.get(f"{serving.agents_url}/_remit/whoami")
    may_answer.set()

    reply = await in_flight
    assert (reply.status, reply.json) == (202, {"renamed": True})
    assert (await serving.process.ended()).status == 0
    async with connected(database_url) as owner:
        status = "SELECT detail->>'status' FROM remit.trail WHERE id = remit.outcome_id($1)"
        assert await owner.fetchval(status, reply.decision_id) == "202"


async def test_a_port_in_use_is_named_with_the_setting_that_moves_it(host, database_url):
    host.write(database_url=database_url)
    file = host.folder / "remit.yaml"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        file.write_text(file.read_text().replace("admin: '127.0.0.1:0'", f"admin: '{address}'"))

        complaint = (await host.run("serve")).complaint()

    assert complaint == f"Cannot listen on {address} (Address already in use). Set listen.admin in the file.\n"


async def test_once_there_are_two_organizations_an_upstream_must_name_its_own(host, token, crm, database_url):
    host.write(crm.replace("    organization: default\n", ""), database_url)
    serving = await host.serve()
    agent = await serving.person(token).agent()
    mend = "remit.yaml:5: upstreams.crm: there are several organizations; add 'organization:'"

    added = await host.init("--organization", "second")
    assert added.ok()
    assert mend in added.err

    serving.process.signal(signal.SIGHUP)
    assert mend in (await serving.process.logged("catalogue_kept"))["problems"][0]
    assert (await agent.get("/crm/contacts/7")).status == 200
    assert mend in (await host.run("serve")).complaint()
