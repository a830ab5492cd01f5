"""Messages that reach no upstream, and are recorded."""

import gzip

from msgspec.json import encode

from tests.support.mcp_scene import DECLARED
from tests.support.mcp_wire import ERAS, LEGACY, META, MODERN, tool

AMBIGUOUS, MALFORMED = "ambiguous_request", "malformed_request"
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "files_read"}}


async def assert_denied(scene, answer, reason, case):
    assert answer.reason == reason, (case, answer.body)
    decision = (await scene.admin.get(f"/decisions/{answer.json['decision_id']}")).ok()
    assert (decision["verdict"], decision["reason"]) == ("deny", reason), case
    assert scene.server.calls == [], case


def with_params(params):
    return b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{%b}}' % params


async def test_a_body_that_is_not_one_plain_message_is_refused(stage):
    scene = await stage()
    client = await scene.client("2025-03-26")
    bodies = [
        ([CALL], MALFORMED),
        ([CALL, CALL], MALFORMED),
        ([], MALFORMED),
        (encode(CALL) * 2, AMBIGUOUS),
        (b"\xef\xbb\xbf" + encode(CALL), AMBIGUOUS),
        (encode(CALL).decode().encode("utf-16"), AMBIGUOUS),
        (b"", AMBIGUOUS),
        ({key: value for key, value in CALL.items() if key != "id"}, MALFORMED),
        *((CALL | {"id": odd}, MALFORMED) for odd in (None, True, 1.5, [1], "a" * 201)),
        (CALL | {"jsonrpc": "1.0"}, MALFORMED),
        (CALL | {"result": {}}, MALFORMED),
        (CALL | {"params": ["files_read"]}, MALFORMED),
        (CALL | {"Method": "ping"}, AMBIGUOUS),
        (CALL | {"paramſ": {"name": "files_delete"}}, AMBIGUOUS),
        (b'{"method":"ping",' + encode(CALL)[1:], AMBIGUOUS),
        (with_params(b'"name":"files_delete","name":"files_read"'), AMBIGUOUS),
        (with_params(rb'"n\u0061me":"files_delete","name":"files_read"'), AMBIGUOUS),
        (with_params(b'"name":"files_read","NAME":"delete"'), AMBIGUOUS),
        (with_params(b'"name":"files_read","Arguments":{}'), AMBIGUOUS),
        (with_params(b'"name":"files_read","requeststate":"a"'), AMBIGUOUS),
        (with_params(b'"name":"files_read","arguments":{"a":{"b":1,"b":2}}'), AMBIGUOUS),
        (with_params(b'"name":"files_read","arguments":{"path":1,"Path":2}'), AMBIGUOUS),
        (with_params(b'"name":"files_read","arguments":{"a":NaN}'), AMBIGUOUS),
        (with_params(b'"name":"files_read","arguments":{"sudo":"root"}'), "param_refused"),
        (with_params(b'"name":"files_read","arguments":[1]'), MALFORMED),
        (with_params(rb'"name":"files_read","arguments":{"a":"\ud800"}'), MALFORMED),
        (with_params(b'"name":"files_read","arguments":{"a":%b}' % (b"[" * 5000 + b"]" * 5000)), "too_large"),
        (with_params(b'"name":"files_read","_meta":[]'), MALFORMED),
        (with_params(b'"name":["files_read"]'), MALFORMED),
    ]
    for body, reason in bodies:
        await assert_denied(scene, await client.post(body), reason, body)
    assert scene.server.seen == []
    assert (await client.post(CALL)).text == "done"


async def test_odd_content_types_encodings_origins_and_addresses_are_refused(stage):
    scene = await stage()
    client, other = await scene.client(LEGACY), await scene.admin.mint(scene.agent)
    types = [None, "text/plain", "application/x-www-form-urlencoded", "application/json-patch+json"]
    types += ["application/json; charset=iso-8859-1", "application/jsonp"]
    origins = ["https://pages.example.com", "null", "http://localhost.example.com", "http://localhost@example.com", ""]
    cases = [
        *(({"Content-Type": each}, 415, MALFORMED) for each in types),
        *(({"Content-Encoding": each}, 415, MALFORMED) for each in ("gzip", "identity, gzip")),
        *(({"Origin": each}, 403, MALFORMED) for each in origins),
        ({"Origin": "http://rebound.example.com", "Host": "rebound.example.com"}, 403, MALFORMED),
        ({"Content-Type": "application/json; charset=utf-16"}, 400, AMBIGUOUS),
        ({"Content-Type": "text/plain; a=application/json"}, 400, AMBIGUOUS),
        ({"X-Api-Key": other.token}, 400, AMBIGUOUS),
        ({"MCP-Protocol-Version": "1999-01-01"}, 400, MALFORMED),
        ({"Mcp-Session-Id": "invented"}, 404, MALFORMED),
        ({"Remit-Session": "invented"}, 400, MALFORMED),
    ]
    for headers, status, reason in cases:
        body = gzip.compress(encode(CALL)) if "Content-Encoding" in headers else CALL
        answer = await client.post(body, headers)
        await assert_denied(scene, answer, reason, headers)
        assert answer.status == status, headers
    for client.path, reason in [("/mcp?a=b", AMBIGUOUS), ("/mcp/absent", "unknown_upstream")]:
        await assert_denied(scene, await client.post(CALL), reason, client.path)

    client.path = "/mcp"
    usual = {"Origin": scene.remit.agents_url, "Content-Type": "Application/JSON; charset=UTF-8"}
    assert (await client.post(CALL, usual)).text == "done"


async def test_a_header_that_disagrees_with_the_body_is_refused(stage):
    scene = await stage()
    schema = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
    scene.server.lists["tools"][0] = tool("read", inputSchema=schema)
    modern, legacy = await scene.client(MODERN), await scene.client(LEGACY)
    await modern.tools()
    agreeing = {"Mcp-Param-Region": "=?base64?ZXU=?="}
    disagreeing = [
        {"Mcp-Method": "tools/list"},
        {"Mcp-Method": "Tools/Call"},
        {"Mcp-Name": "files_delete"},
        {"Mcp-Name": "=?base64?ZmlsZXNfZGVsZXRl?="},
        {"Mcp-Name": "=?base64?!?="},
        {"Mcp-Param-Region": "us"},
    ]
    missing = [{name: None} for name in ("MCP-Protocol-Version", "Mcp-Method", "Mcp-Name", "Mcp-Param-Region")]
    cases = [(client, headers) for client in (modern, legacy) for headers in disagreeing]
    cases += [(modern, headers) for headers in (*missing, {"MCP-Protocol-Version": LEGACY})]
    for client, headers in cases:
        answer = await client.call("files_read", {"region": "eu"}, agreeing | headers)
        await assert_denied(scene, answer, AMBIGUOUS, headers)
        assert (answer.status, answer.error["code"]) == (400, -32020), headers

    others = [
        (await modern.call("files_read", {}, agreeing), AMBIGUOUS),
        (await modern.call("files_read", {}, {"Mcp-Name": ["files_read", "files_delete"]}), AMBIGUOUS),
        (await modern.call("files_read", _meta={f"{META}protocolVersion": LEGACY}), AMBIGUOUS),
        (await legacy.call("files_read", {}, {"MCP-Protocol-Version": MODERN}), MALFORMED),
        (await modern.request("tools/call", {"name": "files_read"}, id=None), MALFORMED),
    ]
    for position, (answer, reason) in enumerate(others):
        await assert_denied(scene, answer, reason, position)

    # Towards the upstream they are made from the body, also for a client that sends none.
    for client, headers in [(modern, agreeing), (legacy, {})]:
        assert (await client.call("files_read", {"region": "eu"}, headers)).text == "done"
    assert [call.headers["Mcp-Param-Region"] for call in scene.server.calls] == ["eu", "eu"]


async def test_a_uri_that_an_upstream_could_take_for_another_is_refused(stage):
    scene = await stage()
    client = await scene.client(LEGACY)
    tricks = r"""
        ../secret  a/../payroll.txt  ./payroll.txt  %2e%2e/secret  %252e%252e/secret  ..%2fsecret  ..\secret  ..;/secret
        /payroll.txt  a%2Fb  Payroll.txt  payroll.txt;a  payroll.txt?a  payroll.txt#a  a?path=../secret  ．．/secret
    """
    endings = [*tricks.split(), "pay\troll.txt", "payroll.txt\n", "payroll.txt\0", "payroll.txt "]
    cases = [(f"file:///docs/{ending}", AMBIGUOUS) for ending in (*endings, "a" * 8000, scene.agent.token)]
    cases += [("FILE:///docs/a", AMBIGUOUS)]
    cases += [(uri, "route_refused") for uri in ("file:///secret", "file://docs/a", " file:///docs/a", "docs/a", "")]
    for uri, reason in cases:
        await assert_denied(scene, await client.request("resources/read", {"uri": uri}), reason, uri)
    assert scene.agent.token not in str(await scene.remit.sql("SELECT trail::text FROM trail"))

    assert (await client.request("resources/read", {"uri": "file:///docs/a b/c.txt?v=1"})).reason is None
    assert (await client.request("resources/read", {"uri": "file:///docs/%70ayroll.txt"})).reason == "route_refused"
    assert [call.params["uri"] for call in scene.server.calls] == ["file:///docs/a b/c.txt?v=1"]


async def test_a_credential_for_http_or_one_that_is_revoked_gets_401_on_its_next_message(stage):
    scene = await stage()
    clients = [await scene.client(era) for era in ERAS]
    for_http = await scene.client(agent=await scene.admin.mint(scene.agent, kind="api"))
    (await scene.admin.delete(f"{scene.agent.path}/credentials/{scene.agent.credential['id']}")).ok()

    for client, reason in [*((client, "credential_revoked") for client in clients), (for_http, "wrong_surface")]:
        for answer in (await client.call("files_read"), await client.request("tools/list"), await client.cancel()):
            await assert_denied(scene, answer, reason, client.era)
            assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, 'Bearer realm="Remit"')
    assert scene.server.seen == []


async def test_an_undeclared_name_quarantines(stage):
    scene = await stage()
    probes = [
        ("/mcp", "tools/call", "files_export"),
        ("/mcp", "tools/call", "files_uncatalogued"),
        ("/mcp", "tools/call", "files_READ"),
        ("/mcp/files", "tools/call", "export"),
        ("/mcp/files", "prompts/get", "uncatalogued"),
    ]
    for path, method, name in probes:
        client = await scene.client(agent=await scene.new_agent(), path=path)
        answer = await client.request(method, {"name": name})
        assert (answer.status, answer.reason, answer.json["verdict"]) == (200, "tool_undeclared", "quarantine"), name
        client.path = "/mcp"
        assert (await client.call("files_read")).reason == "agent_quarantined"
        assert await client.tools() == {}
    assert scene.server.seen == []


async def test_a_tool_that_was_withdrawn_or_has_left_the_file_is_only_denied(stage):
    scene = await stage()
    whole, scoped = await scene.client(), await scene.client(path="/mcp/files")
    (await scene.admin.put(f"{scene.agent.path}/tools", {"tools": sorted({*DECLARED} - {"files_write"})})).ok()
    kept = [line for line in scene.catalogue.splitlines() if not line.strip().startswith(("delete:", "greeting:"))]
    await scene.remit.reload("\n".join(kept))

    for method, short_name, own_name in [
        ("tools/call", "write", "write"),
        ("tools/call", "delete", "delete"),
        ("prompts/get", "greeting", "greet"),
    ]:
        for client, name in [(whole, f"files_{short_name}"), (scoped, own_name)]:
            await assert_denied(scene, await client.request(method, {"name": name}), "tool_withdrawn", name)
    assert (await whole.call("files_read")).text == "done"


async def test_any_name_can_be_recorded_but_a_credential_in_one_is_not(stage):
    scene = await stage()
    client = await scene.client(LEGACY)

    for name in ("absent_\0", f"absent_{'a' * 100_000}", f"absent_{scene.agent.token}", ""):
        await assert_denied(scene, await client.call(name), "unknown_upstream", name[:20])

    assert scene.agent.token not in str(await scene.remit.sql("SELECT trail::text FROM trail"))


async def test_unknown_names_add_no_metric_series(stage):
    scene = await stage()
    client = await scene.client(LEGACY)

    async def series_after(numbers):
        for n in numbers:
            await client.call(f"files_invented{n}")
            await client.call(f"invented{n}_tool")
            await client.request(f"invented{n}/method")
        return {
            line.rpartition(" ")[0] for line in (await scene.remit.metrics()).splitlines() if "remit_job" not in line
        }

    assert await series_after(range(2)) == await series_after(range(2, 100))
