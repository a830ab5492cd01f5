"""`traceparent` reaches the upstream and the trail."""

import json
import sys

import pytest

from gateway.core.tracing import traceparent
from tests.support import mcp_wire
from tests.support.mcp_scene import DECLARED, DELEGATION, FILES, over_http, placed
from tests.support.mcp_wire import ERAS, RawClient, ScriptedUpstream
from tests.support.stack import CRM

PARENT, OTHER = f"00-{'a1' * 16}-{'b2' * 8}-01", f"00-{'c3' * 16}-{'d4' * 8}-00"
# What an MCP client sends, and what counts.
WAYS = [
    ({"headers": {"traceparent": PARENT}}, PARENT),
    ({"_meta": {"traceparent": PARENT}}, PARENT),
    ({"headers": {"traceparent": OTHER}, "_meta": {"traceparent": PARENT}}, PARENT),
    ({"headers": {"traceparent": PARENT}, "_meta": {"traceparent": 7}}, PARENT),
    ({"headers": {"traceparent": "nonsense"}}, None),
    ({}, None),
]


async def recorded(remit, reply):
    return (await remit.admin.decision(reply))["call"].get("traceparent")


@pytest.mark.parametrize(
    "text",
    [
        PARENT.upper(),
        f"{PARENT}\n",
        f"{PARENT}-more",
        f"ff{PARENT[2:]}",
        PARENT.replace("a1", "00"),
        PARENT.replace("b2", "00"),
    ],
)
def test_a_value_that_is_nearly_right_is_ignored(text):
    assert traceparent(text) is None


async def test_over_http_it_passes_as_it_is_and_is_recorded_if_well_formed(remit, agent, upstream):
    for given, expected in (([PARENT], PARENT), (["nonsense"], None), ([PARENT, OTHER], None), ([], None)):
        reply = await agent.get("/crm/contacts", headers=[("Traceparent", value) for value in given])

        assert (reply.status, await recorded(remit, reply)) == (200, expected)
        assert upstream.seen[-1].headers.getall("traceparent", []) == given


async def test_a_refusal_records_it_too(remit, agent):
    for path in ("/nowhere", "/crm/debug/x", "/crm/contacts/..", "/crm/export"):
        assert await recorded(remit, await agent.get(path, headers={"traceparent": PARENT})) == PARENT


async def test_an_http_tool_called_over_mcp_gets_it_unless_its_upstream_drops_it(remit, agent, upstream):
    client = await RawClient.connected(agent)
    for sent, expected in WAYS:
        answer = await client.call("crm_list_contacts", **sent)
        assert upstream.seen[-1].headers.get("traceparent") == await recorded(remit, answer) == expected

    await remit.reload(CRM.replace("organization: default", "drop_headers: [traceparent]"))
    assert (await client.call("crm_list_contacts", _meta={"traceparent": PARENT})).reason is None
    assert "traceparent" not in upstream.seen[-1].headers


async def test_a_new_trace_does_not_void_an_approval(remit, agent):
    client, refund = await RawClient.connected(agent), {"id": "7"}
    await remit.admin.approve(await client.call("crm_delete_contact", refund, _meta={"traceparent": PARENT}))

    assert (await client.call("crm_delete_contact", refund, _meta={"traceparent": OTHER})).reason is None


@pytest.mark.parametrize("era", ERAS)
async def test_an_mcp_upstream_over_http_gets_it_as_a_header(start_remit, era):
    async with ScriptedUpstream(era).serving() as server:
        server.lists["tools"] = [mcp_wire.tool("read")]
        remit = await start_remit(placed(FILES, *over_http(server)))
        client = await RawClient.connected(await remit.admin.agent(DECLARED, DELEGATION), era)
        for sent, expected in WAYS:
            answer = await client.call("files_read", **sent)
            assert server.calls[-1].headers.get("traceparent") == await recorded(remit, answer) == expected


@pytest.mark.parametrize("era", ERAS)
async def test_an_mcp_upstream_over_stdio_gets_it_in_meta(start_remit, era, tmp_path):
    command = [sys.executable, "-I", "-S", mcp_wire.__file__.replace("mcp_wire.py", "mcp_stdio.py"), era]
    remit = await start_remit(placed(FILES, f"command: {json.dumps(command)}"))
    client = await RawClient.connected(await remit.admin.agent(DECLARED, DELEGATION), era)
    for sent, _ in WAYS:
        assert (await client.call("files_read", **sent)).reason is None

    received = map(json.loads, (tmp_path / "journal.jsonl").read_text().splitlines())
    passed = [one["params"]["_meta"].get("traceparent") for one in received if one.get("method") == "tools/call"]
    assert passed == [expected for _, expected in WAYS]
