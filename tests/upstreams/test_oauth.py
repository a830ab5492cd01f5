"""OAuth's client credentials, against a token server on loopback."""

import asyncio
import base64
from urllib.parse import parse_qsl

import pytest
from aiohttp import web

from gateway.upstream import oauth
from tests.support.clients import eventually
from tests.support.mcp_scene import DECLARED, DELEGATION, FILES, placed
from tests.support.mcp_wire import RawClient, ScriptedUpstream, tool
from tests.support.secrets import all_that_is_shown, crm_with, logged
from tests.support.upstream import Upstream


class Issuer(Upstream):
    life = 3600

    def __init__(self):
        super().__init__()
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    async def respond(self, request):
        await self.may_answer.wait()
        return web.json_response({"access_token": f"minted-{len(self.seen)}", "expires_in": self.life})

    def keys(self, more=""):
        return f"oauth: {{token_url: '{self.url}', client_id: remit, client_secret: '${{file:key}}', {more}}}"


@pytest.fixture
async def issuer(aiohttp_raw_server, tmp_path):
    (tmp_path / "key").write_text("hunter2+/\n")
    issuer = Issuer()
    issuer.url = f"http://127.0.0.1:{(await aiohttp_raw_server(issuer.handle)).port}/token/"
    return issuer


@pytest.fixture
async def remit(start_remit, issuer):
    return await start_remit(crm_with(issuer.keys("scope: [read, write]")))


def tokens_at(upstream):
    return [seen.headers["Authorization"].removeprefix("Bearer minted-") for seen in upstream.seen]


async def test_calls_that_come_together_share_one_token_which_outlasts_a_reload(remit, agent, issuer, upstream):
    replies = await asyncio.gather(*(agent.get("/crm/contacts") for _ in range(20)))
    await remit.gateway.reload(remit.file)
    replies.append(await agent.get("/crm/contacts"))

    assert {reply.status for reply in replies} == {200} and set(tokens_at(upstream)) == {"1"}
    (asked,) = issuer.seen
    assert (asked.target, asked.body) == ("/token/", b"grant_type=client_credentials&scope=read+write")
    assert base64.b64decode(asked.headers["Authorization"].removeprefix("Basic ")) == b"remit:hunter2%2B%2F"


async def test_the_secret_can_go_in_the_body_and_a_new_one_gets_a_new_token(remit, agent, issuer, without_pauses):
    await remit.reload(crm_with(issuer.keys("secret_in: body, params: {audience: crm}")))
    await agent.get("/crm/contacts")
    remit.file.with_name("key").write_text("hunter3")
    await agent.get("/crm/contacts")

    common = {"grant_type": "client_credentials", "audience": "crm", "client_id": "remit"}
    forms = [dict(parse_qsl(seen.body.decode())) for seen in issuer.seen]
    assert forms == [common | {"client_secret": secret} for secret in ("hunter2+/", "hunter3")]
    assert "Authorization" not in issuer.seen[0].headers


async def test_a_token_is_renewed_beside_the_calls_before_it_expires_and_not_used_after(
    agent, issuer, upstream, monkeypatch
):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(oauth, "time", clock := Clock())
    issuer.life = "1000"
    await agent.get("/crm/contacts")
    issuer.may_answer.clear()
    clock.now = 800
    for _ in range(2):
        await agent.get("/crm/contacts")
    assert tokens_at(upstream) == ["1", "1", "1"]
    issuer.may_answer.set()

    async def is_renewed():
        await agent.get("/crm/contacts")
        return tokens_at(upstream)[-1] == "2"

    await eventually(is_renewed)
    clock.now = 1790
    await agent.get("/crm/contacts")
    assert tokens_at(upstream)[-1] == "3"


async def test_a_401_drops_the_token_and_only_a_read_is_sent_again(agent, upstream):
    async def refuse(request):
        return web.Response(status=200 if request.headers["Authorization"].endswith("3") else 401)

    upstream.respond = refuse

    assert (await agent.patch("/crm/contacts/7", {})).status == 401
    assert tokens_at(upstream) == ["1"]
    assert (await agent.get("/crm/contacts")).status == 200
    assert tokens_at(upstream) == ["1", "2", "3"]


async def test_a_read_that_is_always_refused_is_sent_twice_and_no_more(agent, upstream):
    async def refuse(request):
        return web.Response(status=401)

    upstream.respond = refuse

    assert ((await agent.get("/crm/contacts")).status, len(upstream.seen)) == (401, 2)


async def test_without_a_token_nothing_is_sent_and_the_log_says_why(
    remit, agent, issuer, upstream, caplog, without_pauses
):
    failures = [
        (web.json_response({"error": "invalid_client", "got": "hunter2"}, status=401), "HTTP 401, invalid_client"),
        (web.json_response({"error": "hunter2"}, status=400), "HTTP 400"),
        (web.Response(status=307, headers={"Location": f"{upstream.url}/token"}), "HTTP 307"),
        (web.Response(text="<p>hunter2"), "not JSON"),
        (web.json_response({"access_token": "a" * 2**20}), "not JSON"),
        (web.json_response({"access_token": "hunter2\r\nSudo: root"}), "not a bearer token"),
        (web.json_response({"access_token": "hunter2", "token_type": "DPoP"}), "not a bearer token"),
        (None, "could not be reached"),
    ]
    for response, why in failures:

        async def fail(request, response=response):
            if response is None:
                request.transport.abort()
            return web.Response() if response is None else response

        issuer.respond = fail

        reply = await agent.patch("/crm/contacts/7", {})

        assert reply.refusal == (502, "upstream_unreachable") and "token URL" in reply.json["message"]
        assert why in logged(caplog, "oauth_token_unavailable")[-1]["why"]
        assert "hunter2" not in await all_that_is_shown(remit, caplog, reply)
    assert (upstream.seen, len(issuer.seen)) == ([], len(failures))


async def test_a_silent_token_url_is_given_up_on_and_then_left_in_peace(agent, issuer, monkeypatch):
    monkeypatch.setattr(oauth, "FETCH_SECONDS", 0.3)
    monkeypatch.setattr(oauth, "PAUSE_AFTER_FAILURE", 3600)
    issuer.may_answer.clear()
    assert (await agent.get("/crm/contacts")).status == 502

    issuer.may_answer.set()
    assert (await agent.get("/crm/contacts")).status == 502
    assert len(issuer.seen) <= 1


async def test_an_mcp_upstream_gets_a_token_too_and_no_write_twice(start_remit, issuer):
    async with ScriptedUpstream().serving() as server:
        server.lists["tools"] = [tool("read"), tool("write")]

        async def refuse_the_first(seen):
            if seen.method == "tools/call" and seen.headers["Authorization"] == "Bearer minted-1":
                return web.Response(status=401)
            return None

        server.intercept = refuse_the_first
        remit = await start_remit(placed(FILES, f"mcp: {server.url}", issuer.keys()))
        client = await RawClient.connected(await remit.admin.agent(DECLARED, DELEGATION))

        assert (await client.call("files_write", {})).result["isError"]
        assert (await client.call("files_write", {})).text == "done"
        assert [call.headers["Authorization"] for call in server.calls] == ["Bearer minted-1", "Bearer minted-2"]
