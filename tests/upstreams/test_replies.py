"""`aliases`, `rewrite_urls` and `error_style`, through a gateway."""

import asyncio
import gzip
import json
import zlib

import aiohttp
import pytest
from aiohttp import web

from tests.support.plain_mcp import call_tool
from tests.support.secrets import crm_with

ALIAS = "https://crm.example.com/api"
BODY = json.dumps({"url": f"{ALIAS}/contacts/7"}).encode()
JSON = {"Content-Type": "application/json; charset=utf-8"}


@pytest.fixture
async def remit(start_remit):
    return await start_remit(crm_with(f"aliases: {ALIAS}", "rewrite_urls: true", "error_style: object"))


@pytest.fixture
def turned(remit):
    return {"url": f"{remit.agents_url}/crm/contacts/7"}


@pytest.fixture
def answer(upstream):
    def with_(body=BODY, status=200, **headers):
        async def respond(request):
            named = {name.replace("_", "-").title(): value for name, value in headers.items()}
            return web.Response(body=body, status=status, headers=JSON | named)

        upstream.respond = respond

    return with_


async def test_the_headers_describe_the_rewritten_body(agent, upstream, answer, turned):
    answer(content_md5="old", accept_ranges="bytes", location=f"{ALIAS}/contacts/7")

    reply = await agent.get("/crm/contacts", headers={"Accept-Encoding": "br"})

    assert reply.json == turned and reply.headers["Location"] == turned["url"]
    assert int(reply.headers.get("Content-Length", len(reply.body))) == len(reply.body)
    assert "Content-MD5" not in reply.headers and "Accept-Ranges" not in reply.headers
    assert upstream.seen[0].headers.getall("Accept-Encoding") == ["identity"]
    assert "Content-Length" not in (await agent.request("HEAD", "/crm/contacts")).headers


async def test_an_etag_is_weakened_and_still_works_in_conditions(agent, upstream, answer):
    answer(etag='"v1"')
    tag = (await agent.get("/crm/contacts/7")).headers["ETag"]
    assert tag.startswith("W/")

    answer(None, 304, etag='"v1"', content_type="text/plain")
    unchanged = await agent.get("/crm/contacts/7", headers={"If-None-Match": tag})
    await agent.patch("/crm/contacts/7", {}, headers={"If-Match": f'{tag}, W/"own"'})

    assert (unchanged.status, unchanged.headers["ETag"]) == (304, tag)
    assert upstream.seen[1].headers["If-None-Match"] == '"v1"'
    assert upstream.seen[2].headers["If-Match"] == '"v1", W/"own"'


async def test_a_reply_compressed_unasked_is_rewritten_or_else_seen_to_fail(agent, answer, turned):
    for encoding, body in [("gzip", gzip.compress(BODY)), ("deflate", zlib.compress(BODY))]:
        answer(body, content_encoding=encoding)
        reply = await agent.get("/crm/contacts")
        assert reply.json == turned and "Content-Encoding" not in reply.headers

    for spoiled in (gzip.compress(BODY)[:-4], BODY):
        answer(spoiled, content_encoding="gzip")
        with pytest.raises(aiohttp.ClientError):
            await agent.get("/crm/contacts")


async def test_other_replies_pass_as_they_are(remit, agent, answer):
    for options in (
        {"content_type": "text/plain"},
        {"content_type": "application/vnd.github.raw+json"},
        {"content_disposition": "attachment; filename=a.json"},
        {"content_encoding": "br"},
        {"status": 206},
    ):
        answer(etag='"v1"', **options)
        reply = await agent.get("/crm/contacts")
        assert (reply.body, reply.headers["ETag"]) == (BODY, '"v1"'), options

    await remit.reload(crm_with(f"aliases: {ALIAS}"))
    answer()
    assert (await agent.get("/crm/contacts")).body == BODY


async def test_a_stream_is_rewritten_as_it_comes(agent, upstream, turned):
    first_was_read = asyncio.Event()

    async def stream(request):
        response = web.StreamResponse(headers=JSON | {"Content-Length": str(2 * len(BODY) + 1)})
        await response.prepare(request)
        await response.write(BODY + b"\n" + BODY[:20])
        await first_was_read.wait()
        await response.write(BODY[20:])
        return response

    upstream.respond = stream

    async with agent.open("GET", "/crm/contacts") as reply:
        assert json.loads(await reply.content.readline()) == turned
        first_was_read.set()
        assert json.loads(await reply.content.read()) == turned


async def test_an_http_tool_called_over_mcp_is_rewritten_too(agent, answer, turned):
    answer(gzip.compress(BODY), content_encoding="gzip")

    result = (await call_tool(agent, "crm_list_contacts")).ok()["result"]

    assert json.loads(result["content"][0]["text"]) == turned


async def test_the_error_is_an_object_only_for_those_who_may_know_of_the_upstream(remit, agent):
    asked = (await agent.post("/crm/refunds", {"charge": "ch_1"})).json
    assert asked["approval"]["url"] in asked["error"]["message"]
    assert asked["error"]["code"] == "approval_required"

    assert (await remit.stranger.get("/crm/contacts")).body == (await remit.stranger.get("/other/contacts")).body
    outsider = await (await remit.found("other")).agent([], [])
    assert isinstance((await outsider.get("/crm/contacts")).json["error"], str)
