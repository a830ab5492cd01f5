"""An HTTP API's tools, called over MCP."""

import base64
import gzip

import pytest
from aiohttp import web
from msgspec import Raw

from tests.support.mcp_wire import LEGACY, MODERN, RawClient
from tests.support.stack import CRM

CATALOGUE = """
upstreams:
  crm:
    url: UPSTREAM/v1
    pass_headers: [X-Region]
    refuse: GET /contacts/debug
    tools:
      get: {route: [GET /contacts, "GET /contacts/{id}"], header_arguments: [X-Region]}
      update: {route: "PATCH /contacts/{id}", effect: write, query_arguments: [notify]}
      charge: {route: POST /charges, effect: write, body_format: form}
      tags: {route: "PUT /contacts/{id}/tags", effect: write, body_argument: tags}
      search: {route: GET /search, body_format: json}
      file: {route: "GET /files/{path*}"}
      refund: {route: POST /refunds}
      anything: {route: ANY /anything}
      me: {route: GET /contacts/me}
      payroll: {route: GET /files/payroll}
"""
DECLARED = [f"crm_{name}" for name in ("get", "update", "charge", "tags", "search", "file", "refund", "anything")]
JSON, FORM = "application/json", "application/x-www-form-urlencoded"
AMBIGUOUS, MALFORMED = "ambiguous_request", "malformed_request"


@pytest.fixture
async def remit(start_remit):
    return await start_remit(CATALOGUE)


@pytest.fixture
async def client(remit):
    return await RawClient.connected(await remit.admin.agent(DECLARED), LEGACY, "/mcp/crm")


async def test_arguments_become_the_path_the_query_headers_and_the_body(client, upstream):
    exact = Raw(b'{"id":7,"notify":true,"order":9007199254740995,"rate":0.10,"note":null}')
    cases = [
        ("get", {}, "GET /contacts", None, b""),
        ("get", {"id": "é ?#&"}, "GET /contacts/%C3%A9%20%3F%23%26", None, b""),
        ("get", {"q": "a&b=c", "tag": [1, 2], "no": None}, "GET /contacts?q=a%26b%3Dc&tag=1&tag=2", None, b""),
        ("get", {"X-Region": None}, "GET /contacts", None, b""),
        ("file", {"path": "a/b c.txt"}, "GET /files/a/b%20c.txt", None, b""),
        ("update", exact, "PATCH /contacts/7?notify=true", JSON, b'{"order":9007199254740995,"rate":0.10,"note":null}'),
        ("charge", {"b": [{"c": 1}], "a": False}, "POST /charges", FORM, b"a=false&b%5B0%5D%5Bc%5D=1"),
        ("tags", {"id": 7, "tags": ["a"], "dry": 1}, "PUT /contacts/7/tags?dry=1", JSON, b'["a"]'),
        ("search", {"q": {"a": 1}}, "GET /search", JSON, b'{"q":{"a":1}}'),
        ("get", {"id": 7, "X-Region": "eu"}, "GET /contacts/7", None, b""),
    ]
    for name, arguments, line, content_type, body in cases:
        assert (await client.call(name, arguments)).text == '{"ok": true}', line
        seen = upstream.seen[-1]
        sent = f"{seen.method} {seen.target.removeprefix('/v1')}", seen.headers.get("Content-Type"), seen.body
        assert sent == (line, content_type, body)
    assert upstream.seen[-1].headers["X-Region"] == "eu"


async def test_arguments_cannot_choose_another_tool_leave_the_path_or_add_a_header(remit, client, upstream):
    cases = [
        *(("get", {"id": each}, AMBIGUOUS) for each in ("me", "ME", "me;a", "debug", "..", ".", "%2e%2e", "7/tags")),
        *(("file", {"path": each}, AMBIGUOUS) for each in ("payroll", "payroll/", "../contacts", "/a", "a\\b")),
        *(("get", {"id": each}, MALFORMED) for each in ("", [7], {"a": 1})),
        *(("get", {"X-Region": each}, AMBIGUOUS) for each in ("eu\r\nSudo: root", "eu\0", client.agent.token)),
        ("get", {"id": 7, "ID": 8}, AMBIGUOUS),
        ("get", {"access_token": "another"}, AMBIGUOUS),
        ("charge", {"_method": "DELETE"}, AMBIGUOUS),
        ("update", {"id": 7, "sudo": "root"}, "param_refused"),
        ("update", {"name": "no id"}, MALFORMED),
        ("anything", {}, MALFORMED),
        *(("get", {name: "x" * 9000}, "too_large") for name in ("id", "q", "X-Region")),
    ]
    for name, arguments, reason in cases:
        answer = await client.call(name, arguments)
        assert (answer.reason, (await remit.admin.decision(answer))["verdict"]) == (reason, "deny"), arguments
    assert upstream.seen == []


async def test_a_small_message_cannot_grow_into_a_vast_query_or_form(client, upstream):
    for name in ("get", "charge"):
        for item in (1, None, []):
            assert (await client.call(name, {"a" * 10_000: [item] * 10_000})).reason == "too_large", (name, item)
    assert upstream.seen == []


async def test_tools_are_listed_with_a_schema_made_from_their_routes(client):
    listed = await client.tools()

    assert list(listed) == ["get", "update", "charge", "tags", "search", "file", "refund"]
    assert [listed[name]["inputSchema"]["required"] for name in ("get", "update")] == [[], ["id"]]
    assert "X-Region" in listed["get"]["inputSchema"]["properties"]
    assert "tags" in listed["tags"]["inputSchema"]["properties"]
    assert listed["get"]["annotations"] == {"readOnlyHint": True, "destructiveHint": False}
    assert listed["refund"]["annotations"] == {"readOnlyHint": False, "destructiveHint": True}


async def test_an_irreversible_tool_runs_once_after_approval(remit, client, upstream):
    await remit.admin.approve(await client.call("refund", {"amount": 5}))

    reasons = [(await client.call("refund", {"amount": amount})).reason for amount in (6, 5, 5)]

    assert reasons == ["approval_required", None, "approval_required"]
    assert [seen.body for seen in upstream.seen] == [b'{"amount":5}']


async def test_a_reply_becomes_content_that_a_model_can_use(remit, client, upstream):
    def said(words):
        return {"type": "text", "text": words}

    def blob(data, media):
        resource = {"uri": "remit:reply", "mimeType": media, "blob": base64.b64encode(data).decode()}
        return {"type": "resource", "resource": resource}

    packed = gzip.compress(b"image")
    cases = [
        (web.Response(status=204), [said("HTTP 204")]),
        (web.Response(status=404, text="No such contact."), [said("No such contact."), said("HTTP 404")]),
        (web.Response(status=429, headers={"Retry-After": "3"}), [said("HTTP 429\nRetry-After: 3")]),
        (
            web.Response(status=301, headers={"Location": f"{upstream.url}/v1/contacts/8"}),
            [said(f"HTTP 301\nLocation: {remit.agents_url}/crm/contacts/8")],
        ),
        (
            web.Response(body=b"\x89", content_type="image/png"),
            [{"type": "image", "mimeType": "image/png", "data": "iQ=="}],
        ),
        (web.Response(body=b"\xff", content_type="application/pdf"), [blob(b"\xff", "application/pdf")]),
        (
            web.Response(body=packed, content_type="image/png", headers={"Content-Encoding": "gzip"}),
            [blob(packed, "application/octet-stream"), said("HTTP 200\nContent-Encoding: gzip")],
        ),
    ]
    for response, content in cases:

        async def respond(request, response=response):
            return response

        upstream.respond = respond
        answer, failed = await client.call("get", {"id": 7}), response.status >= 400
        assert answer.result == {"content": content, "isError": failed}
        outcome = await remit.admin.outcome(answer)
        assert (outcome["status"], outcome["is_error"]) == (response.status, failed)


async def test_a_reply_that_is_cut_short_is_not_passed_off_as_whole(client, upstream):
    async def respond(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"half")
        request.transport.close()
        return response

    upstream.respond = respond

    assert (await client.call("get")).reason == "upstream_failed"
    assert (await client.call("update", {"id": 7})).reason == "outcome_unknown"


async def test_an_ambient_tool_that_has_left_the_file_is_only_denied(start_remit):
    probe = "      probe: {route: GET /probe, ambient: true}\n"
    remit = await start_remit(CRM + probe)
    client = await RawClient.connected(await remit.admin.agent(), MODERN)
    assert (await client.call("crm_probe")).reason is None

    await remit.reload(CRM)

    assert (await client.call("crm_probe")).reason == "tool_withdrawn"
